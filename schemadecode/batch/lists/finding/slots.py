"""The places in a row that a value may come from, each with a name that the rows of a run share."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from .lines import Cell

_BETWEEN = re.compile(r"; | [/|] |\t| {2,}")
_BEFORE_COLON = re.compile(r"([^\W\d_][^:\d]{0,38}?) ?:(?: +|$)")
_BEFORE_FIGURE = re.compile(r"([^\W\d_][^\d:,]{0,38}?) (?=[#$€£(-]{0,2}[\w-]*\d\S*\.?$|-$)")
# Each with what it leaves.
_PARTS = {
    ("first word", "all but the first word"): r"(\S+) +(?:[-:\u2013] +)?(.+)",
    ("all but the last word", "last word"): r"(.+) (\S+)",
    ("before the comma", "after the comma"): r"(.+?), *(.+)",
    ("before the dash", "after the dash"): r"(.+?) [-\u2013\u2014/] (.+)",
    ("before the brackets", "in brackets"): r"(.+?) *\((.+)\)",
}
REST_OF = {own: other for pair in _PARTS for own, other in (pair, pair[::-1])}
_MATCHERS = {
    name: (re.compile(pattern), at) for pair, pattern in _PARTS.items() for at, name in enumerate(pair, 1)
}
LEAD = "before its labels"


class Slot(NamedTuple):
    place: Literal["column", "note", "above"]
    heading: str  # above, the empty one is a line with no label
    label: str = ""  # that stands before the value, within the cell
    part: str = ""

    def __str__(self) -> str:
        heading = self.heading or "a heading" * (self.place == "above")
        words = (heading, self.label, self.part, "" if self.place == "column" else self.place)
        return ", ".join(filter(None, words))

    @property
    def name(self) -> str:
        """`Name / Notes` names the lines of its cells."""
        names = self.heading.split(" / ")
        if self.part.startswith("line ") and int(self.part[5:]) <= len(names):
            return names[int(self.part[5:]) - 1]
        return self.label or (names[0] if self.part == LEAD else self.heading)


def labelled(cell: Cell) -> Iterator[tuple[str, Cell, int]]:
    """Each value that has words before it, as `Paid: yes` and `paid 12.50` have, and where those begin."""
    gaps = (at for each in _BETWEEN.finditer(cell.text) for at in each.span())
    label = None
    for start, end in pairwise(sorted({0, *gaps, *cell.breaks, len(cell.text)})):
        piece = cell.part(start, end)
        if not piece.text or _BETWEEN.fullmatch(cell.text[start:end]):
            continue
        if label:  # it stood alone
            yield label[0], piece, label[1]
            label = None
            continue
        if match := _BEFORE_COLON.match(piece.text):
            piece = piece.part(match.end(), len(piece.text))
            if not piece.text:
                label = match[1], start
                continue
            yield match[1], piece, start
        if match := _BEFORE_FIGURE.match(piece.text):
            yield match[1], piece.part(match.end(), len(piece.text.rstrip("."))), start


def slots_of(slot: Slot, cell: Cell) -> Iterator[tuple[Slot, Cell]]:
    yield slot, cell
    if not cell.breaks and " " not in cell.text:
        return
    pairs = list(labelled(cell))
    yield from ((slot._replace(label=label.casefold()), value) for label, value, _ in pairs)
    if cell.breaks and " / " in slot.heading:
        yield from ((slot._replace(part=f"line {at}"), line) for at, line in enumerate(cell.lines, 1))
    if start := next((start for _, _, start in pairs if start in cell.breaks), 0):
        yield slot._replace(part=LEAD), cell.part(0, start)


def part_of(cell: Cell, part: str) -> Cell:
    pattern, group = _MATCHERS[part]
    match = pattern.fullmatch(cell.text)
    return cell.part(*match.span(group)) if match else cell
