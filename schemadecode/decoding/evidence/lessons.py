"""What the source and the worked examples say about a value, apart from the model's opinion."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import regex

from ...readings.reading import Reading, Sign
from ...readings.source import Readings, majority
from ...schema.pointers import child_pointer
from ..tuning import REACH
from .spans import Span

Features = dict[str, float]

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:['\u2019]\p{L}+)*|\S")


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _shape(text: str) -> str:
    return "0" if any(map(str.isdigit, text)) else "A" if text[:1].isupper() else "a"


def _is_mixed(text: str) -> bool:
    """Whether it begins with a capital and ends without one, or the other way round."""
    return len({word[:1].isupper() for word in text.split()[:1] + text.split()[-1:]}) > 1


def _word_before(source: str, span: Span) -> str:
    """Within its line. Any number counts as the same word."""
    words = words_of(source[max(span[0] - REACH, 0) : span[0]].rpartition("\n")[2])
    word = next((each for each in reversed(words) if each.isalnum()), "")
    return "0" if word.isdigit() else word


@dataclass
class _Field:
    """Its values in the examples."""

    places: int = 0
    values: list[str] = field(default_factory=list)
    words: set[str] = field(default_factory=set)
    before: set[str] = field(default_factory=set)
    located: int = 0


class Lessons:
    """What the worked examples show about each field."""

    def __init__(self, examples: Iterable[tuple[str, str]] = ()) -> None:
        self._fields: dict[str, _Field] = defaultdict(_Field)
        self._filler: set[str] = set()  # words of the texts that are in no value
        self._readings: list[Reading] = []
        self.count, self._shares_words = 0, False
        self.repeats_items = False  # whether a list has an item more often than its text does
        for text, answer in examples:
            self._learn(text, json.loads(answer))
        self._fields = dict(self._fields)
        self.conventions = majority(self._readings)  # by which they read numbers and dates
        self._all = _Field()
        for each in self._fields.values():
            self._all.words |= each.words
            self._all.before |= each.before
        self._filler -= self._all.words

    def features(self, name: str, value: Any, source: str, span: Span | None, is_held: bool) -> Features:
        """Each is 0 where the examples have nothing to say."""
        if not self.count:
            return {}
        own = self._fields.get(name) or _Field()
        rate = (len(own.values) + 0.5) / (max(own.places, self.count) + 1)
        found = {"taught": 1.0, "field rate": rate - 0.5, "field unseen": float(not own.values)}
        if value in (None, [], {}):
            return found
        text = _as_text(value)
        words = words_of(text)
        fillers = [word in self._filler for word in words] or [False]
        found |= {
            "known value": text.casefold() in map(str.casefold, own.values),
            "known word": not own.words.isdisjoint(words),
            "other field's words": bool(words)
            and all(word in self._all.words and word not in own.words for word in words),
            "filler": sum(fillers) / len(fillers),
            "filler at an end": fillers[0] or fillers[-1],
            "held, unlike the examples": is_held and not self._shares_words,
            "missing, unlike the examples": span is None and 0 < own.located == len(own.values),
        }
        if own.values:
            lengths = [max(len(words_of(each)), 1) for each in own.values]
            nearest = min(abs(math.log(max(len(words), 1) / each)) for each in lengths)
            found |= {"odd shape": _shape(text) not in map(_shape, own.values), "odd length": min(nearest, 2)}
        if span:
            before = _word_before(source, span)
            found |= {
                "known lead-in": before in own.before,
                "other field's lead-in": before in self._all.before and before not in own.before,
                "mixed case": _is_mixed(text) and not any(map(_is_mixed, own.values)),
            }
        return found

    def _learn(self, text: str, record: Any) -> None:
        self.count += 1
        self._filler.update(words_of(text))
        self.repeats_items |= _repeats_item(record, text)
        spans: list[Span] = []
        source = Readings(text)
        for name, value in _leaves(record):
            own = self._fields[name]
            own.places += 1
            if value is None:
                continue
            own.values.append(shown := _as_text(value))
            own.words.update(words_of(shown))
            readings = source.of(shown)
            self._readings += [each._replace(sign=Sign.SURE) for each in readings[:1]]
            pattern = rf"(?<!\w){regex.escape(shown)}(?!\w)"
            found = [each.span for each in readings] or [
                each.span() for each in regex.finditer(pattern, text, regex.I)
            ]
            if shown and found:
                free = [
                    span for span in found if all(span[1] <= start or end <= span[0] for start, end in spans)
                ]
                self._shares_words |= not free
                spans.append((free or found)[0])
                own.before.add(_word_before(text, spans[-1]))
                own.located += 1


def _repeats_item(value: Any, text: str) -> bool:
    inner = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    strings = Counter(each for each in inner if each and isinstance(each, str) and isinstance(value, list))
    has_repeat = any(count > max(text.count(each), 1) for each, count in strings.items())
    return has_repeat or any(_repeats_item(each, text) for each in inner)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each with its field: its pointer, with `*` for a list's index."""
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else (("*", each) for each in value):
            yield from _leaves(item, child_pointer(name, key))
    else:
        yield name, None if isinstance(value, dict | list) else value
