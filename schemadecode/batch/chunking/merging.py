"""Merges the records of a document's pieces into one. Each value keeps its span and its flags."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

from ...decoding.evidence.spans import Span, overlap
from ...decoding.repetition.sameness import is_blank
from ...decoding.result import Result
from ...schema.pointers import child_pointer, existing_part
from .chunks import Piece

FLAGS = ("closed", "loops", "overruled", "ungrounded")
_IN_LIST = re.compile(r"/\d+(/|$)")


class Found(NamedTuple):
    """A value with what is known of it. A container holds more of these."""

    value: Any
    piece: Piece
    span: Span | None = None  # in the whole document
    flags: frozenset[str] = frozenset()
    confidence: float = 1.0
    others: tuple[Any, ...] = ()  # what it was chosen over
    alternatives: tuple[tuple[Any, float], ...] = ()
    readings: tuple[Any, ...] = ()  # what its passage may mean as well

    @staticmethod
    def of(result: Result, piece: Piece, loads: Callable[[str], Any] = json.loads) -> Found:
        record = loads(result.text)
        flagged = {name: {existing_part(each, record) for each in getattr(result, name)} for name in FLAGS}

        def wrapped(value: Any, pointer: str) -> Found:
            if isinstance(value, dict):
                value = {key: wrapped(item, child_pointer(pointer, key)) for key, item in value.items()}
            elif isinstance(value, list):
                value = [wrapped(item, child_pointer(pointer, at)) for at, item in enumerate(value)]
            span = result.spans.get(pointer)
            flags = frozenset(name for name in FLAGS if pointer in flagged[name])
            confidence = (result.confidence or {}).get(pointer, 1.0)
            span = span and piece.locate(span)
            alternatives = tuple((result.alternatives or {}).get(pointer, ()))
            readings = tuple(result.ambiguous.get(pointer, ()))
            return Found(value, piece, span, flags, confidence, (), alternatives, readings)

        return wrapped(record, "")

    @property
    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain for key, item in self.value.items()}
        return [item.plain for item in self.value] if isinstance(self.value, list) else self.value

    @property
    def text(self) -> str:
        """Equal for equal values."""
        return json.dumps(self.plain, sort_keys=True)

    def moved(self, locate: Callable[[Span], Span | None]) -> Found:
        """From an excerpt to its source."""
        value = self.value
        if isinstance(value, dict):
            value = {key: item.moved(locate) for key, item in value.items()}
        elif isinstance(value, list):
            value = [item.moved(locate) for item in value]
        return self._replace(value=value, span=self.span and locate(self.span))

    def walk(self, pointer: str = "") -> Iterator[tuple[str, Found]]:
        yield pointer, self
        if isinstance(self.value, dict | list):
            for key, item in self.value.items() if isinstance(self.value, dict) else enumerate(self.value):
                yield from item.walk(child_pointer(pointer, key))


def merged(records: list[Found]) -> Found:
    """`records` are for one place in the record, in the order of their pieces."""
    given = [each for each in records if each.value is not None]
    given = [each for each in given if not is_blank(each.value)] or given
    # A piece that had to give up on a value says nothing against another that found it.
    flags = frozenset(
        name for each in records for name in each.flags if name in ("closed", "loops") or not given
    )
    groups: dict[Any, list[Found]] = {}
    for each in given:
        is_container = isinstance(each.value, dict | list)
        groups.setdefault(type(each.value) if is_container else each.text, []).append(each)
    if not groups:
        return records[0]._replace(flags=flags)
    # A value that its piece does not hold has no vote against one that stands in the text.
    winners, *losers = sorted(
        groups.values(), key=lambda group: (any(each.span for each in group), _support(group)), reverse=True
    )
    best = max(winners, key=lambda each: (not each.flags, each.confidence))
    value = best.value
    if isinstance(value, dict):
        keys = dict.fromkeys(key for each in winners for key in each.value)
        value = {key: merged([each.value[key] for each in winners if key in each.value]) for key in keys}
    elif isinstance(value, list):
        value = _joined(winners)
    others = tuple(group[0].plain for group in losers)
    return best._replace(value=value, flags=flags | best.flags, others=others)


def _support(group: list[Found]) -> float:
    """A value's chances, summed. A place that two pieces share counts once."""
    by_place: dict[Any, float] = {}
    for each in group:
        place = each.span or each.piece.start
        weight = each.confidence / (2 if each.flags else 1)
        by_place[place] = max(by_place.get(place, 0.0), weight)
    return sum(by_place.values())


class _Item(NamedTuple):
    found: Found
    spans: dict[str, Span]  # by pointer, where its values stand


def _joined(lists: list[Found]) -> list[Found]:
    items: list[_Item] = []
    recent: list[int] = []  # of the items that the next piece may have as well
    for each in lists:
        recent = [at for at in recent if items[at].found.piece.end > each.piece.start]
        unmatched = list(recent)
        for index, item in enumerate(_located(each)):
            twin = next((at for at in unmatched if _is_double(items[at], item)), None)
            if twin is None and items and not index and _goes_on(items[-1].found, item.found):
                twin = len(items) - 1
            if twin is None:
                recent.append(len(items))
                items.append(item)
            else:
                unmatched = [at for at in unmatched if at != twin]
                items[twin] = _Item(_whole(items[twin].found, item.found), items[twin].spans | item.spans)
    return [each.found for each in items]


def _located(items: Found) -> Iterator[_Item]:
    """Where an item has no spans, its first text is looked for, after the places that items like it took."""
    piece = items.piece
    taken: dict[str, int] = {}
    for item in items.value:
        spans = {at: each.span for at, each in item.walk() if each.span}
        spans = {at: span for at, span in spans.items() if not _IN_LIST.search(at)} or spans
        texts = ((at, str(each.value)) for at, each in item.walk() if type(each.value) in (str, int, float))
        for at, text in () if spans else sorted(texts, key=lambda pair: not pair[1][:1].isalpha()):
            if text and (start := piece.text.find(text, taken.get(text, 0))) >= 0:
                taken[text] = start + len(text)
                spans = {at: (piece.start + start, piece.start + taken[text])}
                break
        yield _Item(item, spans)


def _is_double(earlier: _Item, later: _Item) -> bool:
    """Whether two items, of pieces that overlap, stand for the same place."""
    if shared := earlier.spans.keys() & later.spans.keys():
        return all(overlap(earlier.spans[pointer], later.spans[pointer]) for pointer in shared)
    return earlier.found.text == later.found.text


def _goes_on(last: Found, first: Found) -> bool:
    """Whether a piece's first item is the rest of the one before, whose inner list the cut has parted."""
    if not (isinstance(last.value, dict) and isinstance(first.value, dict)):
        return False
    pairs = [(last.value[key], each) for key, each in first.value.items() if key in last.value]
    own = [(old, new) for old, new in pairs if not isinstance(new.value, list)]
    has_lists = any(isinstance(old.value, list) and new.value for old, new in pairs)
    return has_lists and all(
        old.text == new.text or is_blank(new.value) or ("ungrounded" in new.flags) for old, new in own
    )


def _whole(first: Found, second: Found) -> Found:
    """Each piece may have seen only a part of the item, or of one of its texts."""
    if isinstance(first.value, dict) and isinstance(second.value, dict):
        both = {
            key: [each.value[key] for each in (first, second) if key in each.value]
            for key in first.value | second.value
        }
        return first._replace(value={key: reduce(_whole, each) for key, each in both.items()})
    short, long = sorted((first, second), key=lambda each: len(each.text))
    is_cut = isinstance(short.value, str) and isinstance(long.value, str) and short.value in long.value
    return long if is_cut else merged([first, second])
