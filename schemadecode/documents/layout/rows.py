"""Which lines of a table make one row, where no rule says so."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

from msgspec import Struct

from ..blocks import Cell
from .joining import joined
from .marks import Line, Phrase

_LOOSER = 0.25  # than a table's closest lines, in heights of a line
_MOST_PADDING = 2.5  # between two columns


class Strip(Struct):
    """A line in a table's columns. `reach` has the last column of a phrase that goes across several."""

    line: Line
    cells: dict[int, list[Phrase]]
    reach: dict[int, int]

    @staticmethod
    def of(line: Line, borders: Sequence[float]) -> Strip:
        cells: dict[int, list[Phrase]] = {}
        reach: dict[int, int] = {}
        for phrase in line.phrases:
            slack = min(0.3 * phrase.height, (phrase.right - phrase.left) / 2)
            first, last = (bisect_right(borders, x) for x in (phrase.left + slack, phrase.right - slack))
            first = next((start for start, end in reach.items() if start <= first <= end), first)
            cells.setdefault(first, []).append(phrase)
            if last > first:
                reach[first] = last
        return Strip(line, cells, reach)

    @property
    def figures(self) -> set[int]:
        return {at for at, phrases in self.cells.items() if all(each.is_figure for each in phrases)}


def cells_of(row: list[Strip], width: int) -> list[Cell]:
    cells = [Cell(joined(strip.cells.get(at, []) for strip in row)) for at in range(width)]
    for strip in row:
        for first, last in strip.reach.items():
            for cell in cells[first + 1 : last + 1 if len(strip.cells) > 1 else width]:
                cell.joins = "" if cell.words else "left"
    return cells


class Rows:
    def __init__(self, strips: list[Strip]) -> None:
        self._strips = strips
        columns: dict[int, list[Phrase]] = defaultdict(list)
        for strip in strips:
            for at in strip.cells.keys() - strip.reach.keys():
                columns[at] += strip.cells[at]
        self._room = {at: max(each.right - each.left for each in found) for at, found in columns.items()}
        self._figures = {
            at for at, found in columns.items() if 2 * sum(each.is_figure for each in found) >= len(found)
        }

    def between(self, rules: Sequence[float]) -> list[list[Strip]]:
        """`rules` are the heights of level ones, in order."""
        bands = groupby(
            self._strips, lambda strip: bisect_left(rules, (strip.line.top + strip.line.bottom) / 2)
        )
        found = [list(band) for _, band in bands]
        rows = []
        for band in found:
            is_parted = any(
                below.line.top - above.line.bottom > below.line.height for above, below in pairwise(band)
            )
            rows += self.in_ruled(band) if len(found) > 2 and not is_parted else self._split(band)
        return rows

    def in_ruled(self, band: list[Strip]) -> list[list[Strip]]:
        """Rules may part only the heading, the body and the total, or every fifth row."""
        full = [strip for strip in band if len(strip.cells) > 1]
        has_figures = any(sum(at in strip.figures for strip in full) > 1 for at in self._figures)
        is_body = len(full) > 3 and 3 * len(band) > 2 * len(self._strips)
        return self._split(band) if has_figures or is_body or any(each.reach for each in band) else [band]

    def _split(self, band: list[Strip]) -> list[list[Strip]]:
        gaps = [(below.line.top - above.line.bottom) / below.line.height for above, below in pairwise(band)]
        loose = min((gap for gap in gaps if gap > -0.3), default=0) + _LOOSER
        is_spaced = 4 * sum(gap > loose for gap in gaps[1:]) >= len(gaps)  # so a close line is likely wrapped
        rows = [band[:1]]
        for strip, gap in zip(band[1:], gaps, strict=True):
            # A cell that is centred beside a wrapped one stands between its lines.
            if gap <= -0.3 or (gap <= min(loose, 0.9) and self._goes_on(rows[-1], strip, is_spaced)):
                rows[-1].append(strip)
            else:
                rows.append([strip])
        return rows

    def _goes_on(self, row: list[Strip], strip: Strip, is_spaced: bool) -> bool:
        held = {at: phrases[-1] for each in row for at, phrases in each.cells.items()}
        shared = held.keys() & strip.cells.keys()
        if strip.reach != row[-1].reach:
            return False
        if 0 in shared and not (is_spaced or _is_full(held[0], strip.cells[0][0], [*row, strip])):
            return False
        if figures := strip.figures & self._figures:
            return not (figures & shared or any(each.figures & self._figures - {0} for each in row))
        if shared & self._figures and any(each.figures & shared & self._figures for each in row):
            return False
        wrapped = {at for at in shared if self._wraps(at, held[at], strip.cells[at][0])}
        if 0 not in shared:
            return bool(self._figures or wrapped or is_spaced)
        is_less = len(strip.cells) < len(held) and len(held[0].words) > 1
        return wrapped == shared and (is_less or is_spaced) and not held[0].text.endswith(":")

    def _wraps(self, column: int, above: Phrase, phrase: Phrase) -> bool:
        """Whether its first word would not have fitted on the line above."""
        word = phrase.words[0]
        return above.right - above.left + 0.3 * word.height + word.right - word.left > self._room.get(
            column, 0
        )


def _is_full(above: Phrase, phrase: Phrase, row: list[Strip]) -> bool:
    """Whether a line of the first column reaches so near the next that this phrase had to go below it."""
    word, others = phrase.words[0], (each[0].left for strip in row for at, each in strip.cells.items() if at)
    return above.right + word.right - word.left + _MOST_PADDING * word.height > min(others, default=1e9)
