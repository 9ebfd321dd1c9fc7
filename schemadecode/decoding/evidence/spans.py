"""Where in the source each value stands."""

from __future__ import annotations

import re
from bisect import bisect_left
from itertools import groupby

from ...frozen import Frozen
from ..tuning import MOST_PLACES, REACH, STEM

Span = tuple[int, int]

_KEY_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+")


class Located(Frozen, frozen=True):
    field: str  # the value's pointer, with `*` for a list's index
    spans: list[Span]  # all its places, in order


class Cover(Frozen, frozen=True):
    """The parts of a source that values hold."""

    bits: int = 0  # one for each character
    last: int = 0  # where the latest value ends

    def holds(self, span: Span) -> bool:
        return bool(self.bits >> span[0] & (1 << span[1] - span[0]) - 1)

    def plus(self, span: Span) -> Cover:
        return Cover(self.bits | _bits(span), span[1])

    def less(self, span: Span) -> Cover:
        return self._replace(bits=self.bits & ~_bits(span))

    def likeliest(self, value: Located, source: str) -> Span:
        """By preference a place that is free, comes after the latest value, and follows its field's name."""
        if len(value.spans) == 1:
            return value.spans[0]
        ahead = bisect_left(value.spans, (self.last, 0))
        names = _stems(value.field.rpartition("/")[2])

        def rank(span: Span) -> tuple[int, ...]:
            is_behind = span[0] < self.last
            if "/*" in value.field:  # items follow one another, and a label must not draw one away
                return self.holds(span), is_behind, span[0]
            before = source[max(0, span[0] - REACH) : span[0]].rstrip().rpartition("\n")[2]
            return self.holds(span), -len(names & _stems(before)), is_behind, span[0]

        return min({*value.spans[:MOST_PLACES], *value.spans[ahead : ahead + MOST_PLACES]}, key=rank)

    def nearest(self, value: Located, anchor: Span, source: str) -> Span:
        """By preference a place that is free, and is on the anchor's line or else after it."""

        def rank(span: Span) -> tuple[int, ...]:
            start, end = min(span[1], anchor[1]), max(span[0], anchor[0])
            is_apart = "\n" in source[start:end]
            return self.holds(span), is_apart, is_apart and span < anchor, end - start

        at = bisect_left(value.spans, anchor)
        return min(value.spans[max(at - MOST_PLACES, 0) : at + MOST_PLACES], key=rank)


def place(values: dict[str, Located], source: str) -> dict[str, Span]:
    """By pointer. A value that stands in several places gets the likeliest, once the others have theirs.

    An item's values stand together: its rarest is placed first, and the rest as near to that as they can be.
    """
    cover, chosen = Cover(), {}
    for value in values.values():
        cover = cover.plus(value.spans[0]) if len(value.spans) == 1 else cover
    cover = cover._replace(last=0)
    for _, together in groupby(values, lambda pointer: _item_of(pointer, values[pointer].field)):
        first, *others = sorted(together, key=lambda pointer: len(values[pointer].spans))
        chosen[first] = anchor = cover.likeliest(values[first], source)
        cover = cover.plus(anchor)
        for pointer in others:
            chosen[pointer] = cover.nearest(values[pointer], anchor, source)
            cover = cover.plus(chosen[pointer])._replace(last=anchor[1])
    return {pointer: chosen[pointer] for pointer in values}


def _item_of(pointer: str, field: str) -> str:
    """The pointer of the innermost item that holds a value. Outside any list, its own."""
    depth = field.rpartition("/*")[0].count("/") + 2
    return "/".join(pointer.split("/")[:depth]) if "/*" in field else pointer


def overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _bits(span: Span) -> int:
    return (1 << span[1] - span[0]) - 1 << span[0]


def _stems(text: str) -> set[str]:
    return {word.casefold()[:STEM] for word in _KEY_WORD.findall(text)}
