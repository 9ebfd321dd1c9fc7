"""Makes more rows: a value that stands in its text is exchanged, in both, for another row's of that field."""

from __future__ import annotations

import json
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..decoding.evidence.spans import Span, overlap
from ..readings.source import Readings
from ..schema.pointers import scalars_in, with_scalars
from ..text.passages import Passages

_EXCHANGED = 0.5  # of the values, in each new row


class Labelled(NamedTuple):
    text: str
    value: Any


class _Mention(NamedTuple):
    """A value, wherever its row has it."""

    field: str
    value: Any
    passage: str
    spans: list[Span]


class Exchanges:
    def __init__(self, rows: Sequence[Labelled], locale: str | None = None) -> None:
        self._rows = rows
        self._mentions = [_mentions(row, locale) for row in rows]
        self._by_field: dict[str, list[_Mention]] = defaultdict(list)
        for mention in (each for mentions in self._mentions for each in mentions):
            self._by_field[mention.field].append(mention)

    def can_vary(self, index: int) -> bool:
        return bool(self._mentions[index])

    def varied(self, index: int, draws: random.Random) -> Labelled:
        text, value = self._rows[index]
        chosen = [each for each in self._mentions[index] if draws.random() < _EXCHANGED]
        pairs = [(old, draws.choice(self._by_field[old.field])) for old in chosen]
        edits = [(span, new.passage) for old, new in pairs for span in old.spans]
        for (start, end), passage in sorted(edits, reverse=True):
            text = text[:start] + passage + text[end:]
        changes = {json.dumps(old.value): new.value for old, new in pairs}
        return Labelled(text, with_scalars(value, lambda _, each: changes.get(json.dumps(each), each)))


def _mentions(row: Labelled, locale: str | None) -> list[_Mention]:
    """Those that can change alone: none lies inside another."""
    passages, readings = Passages(row.text), Readings(row.text, locale)
    found: dict[str, _Mention] = {}
    for field, value in scalars_in(row.value, index="*"):
        if value in (None, "") or isinstance(value, bool):
            continue
        spans = [each.span for each in readings.of(str(value))]
        spans = passages.spans(value) if isinstance(value, str) and not spans else spans
        if spans:
            found.setdefault(json.dumps(value), _Mention(field, value, row.text[slice(*spans[0])], spans))
    taken: list[Span] = []
    mentions = []
    for each in sorted(found.values(), key=lambda each: -len(each.passage)):
        free = []
        for span in each.spans:
            if not any(overlap(span, other) for other in taken):
                free.append(span)
                taken.append(span)
        if free:
            mentions.append(each._replace(spans=free))
        else:  # its words are another value's, which must therefore stay
            mentions = [one for one in mentions if not any(overlap(each.spans[0], at) for at in one.spans)]
    return mentions
