"""Tables whose cells are boxed in by rules."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..blocks import Block, Cell, Paragraph, Table
from .joining import joined
from .marks import Line, Phrase, Rect, lines_of
from .rows import Rows, Strip, cells_of

_MOST_RULES = 2000  # of one direction. More are a drawing


class _Box(NamedTuple):
    """A cell, by the grid's columns and rows."""

    left: int
    top: int
    right: int
    bottom: int


class Ruled(NamedTuple):
    place: Rect
    blocks: list[Block]
    phrases: list[Phrase]


def merged(rules: list[Rect], slack: float, is_level: bool) -> list[Rect]:
    """Rules of one direction, each at its whole length and with no thickness."""
    pieces = sorted(
        ((each.top + each.bottom) / 2, each.left, each.right)
        if is_level
        else ((each.left + each.right) / 2, each.top, each.bottom)
        for each in rules
        if (each.right - each.left > each.bottom - each.top) == is_level
    )
    places = _clustered([each[0] for each in pieces], slack)
    found: list[list[float]] = []
    for at, start, end in sorted((places[at], start, end) for at, start, end in pieces):
        if found and found[-1][0] == at and start <= found[-1][2] + slack:
            found[-1][2] = max(found[-1][2], end)
        else:
            found.append([at, start, end])
    long = [each for each in found if each[2] - each[1] > 2 * slack]
    return [Rect(start, at, end, at) if is_level else Rect(at, start, at, end) for at, start, end in long]


def _clustered(values: list[float], slack: float) -> dict[float, float]:
    places, first = {}, -np.inf
    for value in sorted(values):
        places[value] = first = value if value - first > slack else first
    return places


def ruled_tables(
    phrases: list[Phrase], levels: list[Rect], uprights: list[Rect], slack: float
) -> list[Ruled]:
    found: list[Ruled] = []
    for across, down in _frames(levels, uprights, slack):
        taken = {id(phrase) for each in found for phrase in each.phrases}
        found += _Grid(across, down, slack).tables([each for each in phrases if id(each) not in taken])
    return found


def _frames(levels: list[Rect], uprights: list[Rect], slack: float) -> list[tuple[list[Rect], list[Rect]]]:
    """The sets of rules that touch one another, the smallest first."""
    if not (0 < len(levels) < _MOST_RULES and 0 < len(uprights) < _MOST_RULES):
        return []
    across, down = np.array(levels)[:, None], np.array(uprights)[None]
    touches = ((across[..., :2] <= down[..., 2:] + slack) & (down[..., :2] <= across[..., 2:] + slack)).all(
        -1
    )
    frames, left = [], touches.any(0)
    while left.any():
        own = np.arange(len(left)) == left.argmax()
        while (more := touches[touches[:, own].any(1)].any(0)).sum() > own.sum():
            own = more
        left &= ~own
        crossing = np.flatnonzero(touches[:, own].any(1))
        frames.append(([levels[at] for at in crossing], [uprights[at] for at in np.flatnonzero(own)]))
    return sorted(frames, key=lambda frame: max(each.right - each.left for each in frame[0]))


class _Grid:
    def __init__(self, levels: list[Rect], uprights: list[Rect], slack: float) -> None:
        """A table may be open at its sides, so the ends of the rules close it."""
        rules = [*levels, *uprights]
        self._xs = _edges(
            [each.left for each in uprights], [(each.left, each.right) for each in rules], slack
        )
        self._ys = _edges([each.top for each in levels], [(each.top, each.bottom) for each in rules], slack)
        self._walls = _cover([(each.left, each.top, each.bottom) for each in uprights], self._xs, self._ys)
        self._floors = _cover([(each.top, each.left, each.right) for each in levels], self._ys, self._xs)

    def tables(self, phrases: list[Phrase]) -> Iterator[Ruled]:
        if len(self._xs) < 3 or len(self._ys) < 2:
            return
        owners = self._boxes()
        held: dict[_Box, list[Phrase]] = {box: [] for row in owners for box in row}
        for phrase in phrases:
            word = phrase.words[0]
            row, column = (
                bisect_right(self._ys, phrase.middle),
                bisect_right(self._xs, (word.left + word.right) / 2),
            )
            if 0 < row < len(self._ys) and 0 < column < len(self._xs):
                held[owners[row - 1][column - 1]].append(phrase)
        lines = {box: lines_of(found) for box, found in held.items()}
        for part in self._parts(owners, lines):
            boxes = list(dict.fromkeys(box for row in part for box in owners[row]))
            own = [phrase for box in boxes for phrase in held[box]]
            if sum(bool(held[box]) for box in boxes) > 1:
                place = Rect(self._xs[0], self._ys[part.start], self._xs[-1], self._ys[part.stop])
                yield Ruled(place, self._blocks(boxes, lines), own)

    def _boxes(self) -> list[list[_Box]]:
        height, width = len(self._ys) - 1, len(self._xs) - 1
        owners: dict[tuple[int, int], _Box] = {}
        for top, left in np.ndindex(height, width):
            if (top, left) in owners:
                continue
            right, bottom = left + 1, top + 1
            while right < width and not self._walls[right, top] and (top, right) not in owners:
                right += 1
            while bottom < height and self._is_open_below(left, right, bottom):
                bottom += 1
            box = _Box(left, top, right, bottom)
            owners |= {(row, column): box for row in range(top, bottom) for column in range(left, right)}
        return [[owners[row, column] for column in range(width)] for row in range(height)]

    def _is_open_below(self, left: int, right: int, row: int) -> bool:
        sides = [side for side in (left, right) if 0 < side < len(self._xs) - 1]
        is_crossed = self._floors[row, left:right].any() or self._walls[left + 1 : right, row].any()
        return not is_crossed and bool(self._walls[sides, row].all())

    def _parts(self, owners: list[list[_Box]], lines: dict[_Box, list[Line]]) -> Iterator[range]:
        """A form is one frame, in which the columns change. Its large open spaces belong to no table."""
        start, known = 0, set[int]()
        for at, row in enumerate(owners):
            if any(box.top < at for box in row):
                known |= {box.left for box in row}
                continue
            own = {box.left for box in row}
            is_space = len(own) == 1 and len(lines[row[0]]) > 2 and self._is_crossed(lines[row[0]], known)
            later = {box.left for each in owners[at + 1 : at + 4] for box in each}
            is_other = not (own <= known or known <= own or (known <= later | own and len(known) > 1))
            if is_space or is_other:
                yield range(start, at)
                start, known = at + is_space, set()
            known |= set() if is_space else own
        yield range(start, len(owners))

    def _is_crossed(self, lines: list[Line], columns: set[int]) -> bool:
        borders = sorted(self._xs[at] for at in columns - {0})
        return not borders or any(Strip.of(line, borders).reach for line in lines)

    def _blocks(self, boxes: list[_Box], lines: dict[_Box, list[Line]]) -> list[Block]:
        lefts = sorted({box.left for box in boxes})
        borders = [self._xs[at] for at in lefts[1:]]
        tops = sorted({box.top for box in boxes})
        bands = {
            top: self._band([box for box in boxes if box.top == top], lines, lefts, borders) for top in tops
        }
        splitter, rows = Rows([strip for band in bands.values() for strip in band]), []
        for top, band in bands.items():
            own = [box for box in boxes if box.top <= top < box.bottom]
            for row in splitter.in_ruled(band):
                rows.append(cells := cells_of(row, len(lefts)))
                for box in own:
                    first, end = lefts.index(box.left), bisect_right(lefts, box.right - 1)
                    if box.top < top:
                        cells[first:end] = [Cell(joins="above") for _ in range(first, end)]
                    for cell in cells[first + 1 : end]:
                        cell.joins = cell.joins or ("" if cell.words else "left")
        if len(rows) == 1 and any(len(lines[box]) > 2 for box in boxes):  # such as addresses, side by side
            return [Paragraph(joined(line.phrases for line in lines[box]), True) for box in boxes]
        return [Table(rows, tuple(round(self._xs[at] / 3) for at in lefts))]

    def _band(
        self, boxes: list[_Box], lines: dict[_Box, list[Line]], lefts: list[int], borders: list[float]
    ) -> list[Strip]:
        """A merged cell's text is in its first column, unless its phrases stand side by side."""
        columns: dict[int, int] = {}
        for box in boxes:
            is_parted = any(len(line.phrases) > 1 for line in lines[box])
            first, last = lefts.index(box.left), bisect_right(lefts, box.right - 1) - 1
            for phrase in (phrase for line in lines[box] for phrase in line.phrases):
                own = bisect_right(borders, (phrase.words[0].left + phrase.words[0].right) / 2)
                columns[id(phrase)] = min(max(own, first), last) if is_parted else first
        strips = []
        for line in lines_of([phrase for box in boxes for each in lines[box] for phrase in each.phrases]):
            strips.append(strip := Strip(line, {}, {}))
            for phrase in line.phrases:
                strip.cells.setdefault(columns[id(phrase)], []).append(phrase)
        return strips


def _edges(places: list[float], extents: list[tuple[float, float]], slack: float) -> list[float]:
    start, end = min(each[0] for each in extents), max(each[1] for each in extents)
    inner = sorted(set(places))
    return [start] * (start < inner[0] - 3 * slack) + inner + [end] * (end > inner[-1] + 3 * slack)


def _cover(rules: list[tuple[float, float, float]], places: list[float], others: list[float]) -> np.ndarray:
    """For each line of the grid, the cells along which it is drawn."""
    middles = np.array([(first + second) / 2 for first, second in pairwise(others)])
    covered = np.zeros((len(places), len(middles)), bool)
    for at, start, end in rules:
        covered[places.index(at)] |= (start <= middles) & (middles <= end)
    return covered
