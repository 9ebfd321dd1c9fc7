"""Where in the source each value stands."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import NamedTuple

from ...text.passages import Passages

Span = tuple[int, int]

_KEY_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+")
_LABEL_REACH = 40  # characters before a value in which its field's name counts as a label
_MOST_PLACES = 12  # that are ranked at the source's start, and again after the value before


class Located(NamedTuple):
    field: str  # the value's pointer, with `*` for a list's index
    spans: list[Span]  # all its places, in order


class Cover(NamedTuple):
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
            before = source[max(0, span[0] - _LABEL_REACH) : span[0]].rstrip().rpartition("\n")[2]
            return self.holds(span), -len(names & _stems(before, last=3)), is_behind, span[0]

        return min({*value.spans[:_MOST_PLACES], *value.spans[ahead : ahead + _MOST_PLACES]}, key=rank)


def place(values: list[Located], passages: Passages) -> list[Span]:
    """A value that stands in several places gets the likeliest, once the others have theirs."""
    cover, chosen = Cover(), []
    for value in values:
        cover = cover.plus(value.spans[0]) if len(value.spans) == 1 else cover
    cover = cover._replace(last=0)
    for value in values:
        chosen.append(cover.likeliest(value, passages.source))
        cover = cover.plus(chosen[-1])
    return chosen


def overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _bits(span: Span) -> int:
    return (1 << span[1] - span[0]) - 1 << span[0]


def _stems(text: str, last: int = 0) -> set[str]:
    """So that "Ship to" counts as the label of `shipping`."""
    return {word.casefold()[:4] for word in _KEY_WORD.findall(text)[-last:]}
