"""Where in the source each quoted value stands."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...grammar.matcher.position import Phase, Position
from ...text.passages import Passages

Span = tuple[int, int]

STRING = re.compile(rb'"(?:[^"\\]|\\.)*"', re.DOTALL)
_KEY_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+")
_LABEL_REACH = 40  # characters before a value in which its field's name counts as a label


class QuotedValue(NamedTuple):
    pointer: str
    text: str
    field: str  # the pointer, with the indices of lists left out


def quoted_values(position: Position, document: bytes) -> Iterator[QuotedValue]:
    """Follows a document from its start, for as long as it fits the graph."""
    read = 0
    for match in STRING.finditer(document):
        inside = position.feed(document[read : match.end() - 1])
        if inside is None:
            return
        position, read = inside, match.end() - 1
        fitting = [leaf for leaf, state in position.live if state.nullable]
        if position.phase is Phase.STRING and fitting and all(leaf.quoted for leaf in fitting):
            yield QuotedValue(position.pointer(), json.loads(match[0]), position.pointer("*"))


def place(values: list[QuotedValue], passages: Passages) -> dict[str, Span]:
    """A value that stands in several places gets the likeliest, once the others have theirs."""
    choices = [passages.spans(value.text) for value in values]
    chosen = {index: spans[0] for index, spans in enumerate(choices) if len(spans) == 1}
    for index, value in enumerate(values):
        if index not in chosen:
            others = [(values[other].field, span) for other, span in chosen.items()]
            previous = chosen[index - 1][1] if index else 0
            chosen[index] = _likeliest(choices[index], value.field, others, previous, passages.source)
    return {value.pointer: chosen[index] for index, value in enumerate(values)}


def overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _likeliest(
    spans: list[Span], field: str, others: list[tuple[str, Span]], previous: int, source: str
) -> Span:
    """`previous` is where the value before this one ends."""
    taken = {span for other, span in others if other == field}
    covered = {at for _, span in others for at in range(*span)}
    is_listed = "/*" in field
    names = _stems(field.rpartition("/")[2])

    def rank(span: Span) -> tuple[int, ...]:
        before = source[max(0, span[0] - _LABEL_REACH) : span[0]].rstrip().rpartition("\n")[2]
        label = -len(names & _stems(before, last=3))
        is_covered, is_behind = not covered.isdisjoint(range(*span)), span[0] < previous
        # Items follow one another, and a label must not draw one away from its neighbours.
        order = (is_behind, span[0], label) if is_listed else (label, is_behind, span[0])
        return span in taken, is_covered, *order

    return min(spans, key=rank)


def _stems(text: str, last: int = 0) -> set[str]:
    """So that "Ship to" counts as the label of `shipping`."""
    return {word.casefold()[:4] for word in _KEY_WORD.findall(text)[-last:]}
