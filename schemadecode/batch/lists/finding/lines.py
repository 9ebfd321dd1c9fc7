"""A source as lines of cells: a reader's own tables, and those that plain text lays out."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise
from typing import NamedTuple

from ....documents.document import Layout
from ....documents.layout.aligned import borders_of, table_ranges
from ....documents.layout.marks import Line as Placed
from ....documents.layout.marks import Phrase, is_figure
from ....documents.layout.marks import Placed as Word
from ....documents.layout.rows import Rows, Strip

_LINE = re.compile(r"[^\n]*\S[^\n]*")
_RULE = re.compile(r"[\s|+:]*(?:[-=_\u2500-\u257f]{2,}[\s|+:]*)+")
_PHRASE = re.compile(r"\S+(?: \S+)*")
_SEPARATORS = {"|": r"[^|]*", "\t": r"[^\t]*", ";": r'"[^"]*"|[^;]*', ",": r'"[^"]*"|[^,]*'}
_WIDTH = 0.6  # of a letter, in heights of a line
_LEAST_DELIMITED = 4  # lines, before commas count as a table's


class Cell(NamedTuple):
    text: str
    start: int
    end: int  # where plain text wraps it, that of its first line
    breaks: tuple[int, ...] = ()  # where in `text` its further lines begin

    def part(self, start: int, end: int) -> Cell:
        text = self.text[start:end]
        start += len(text) - len(text.lstrip())
        end = start + len(text := text.strip())
        breaks = tuple(each - start for each in self.breaks if start < each < end)
        return Cell(text, min(self.start + start, self.end), min(self.start + end, self.end), breaks)

    @property
    def lines(self) -> list[Cell]:
        return [self.part(*each) for each in pairwise([0, *self.breaks, len(self.text)])]

    @property
    def is_figure(self) -> bool:
        return is_figure(self.text)


class Line(NamedTuple):
    """A row of a table, or else a line of text as one cell."""

    cells: list[Cell]
    start: int
    end: int
    table: int | None = None
    whole: int | None = None  # the first part of a table that goes over several pages

    @property
    def filled(self) -> list[Cell]:
        return [each for each in self.cells if each.text]


def lines_in(source: str, layout: Layout | None = None) -> list[Line]:
    found: list[Line] = []
    tables, done = layout.tables if layout else [], 0
    breaks, numbers = layout.line_starts if layout else [], count(len(tables))
    for index, table in enumerate(tables):
        offset = layout.offset if layout else 0
        rows = [[_cell(source, start, end, offset, breaks) for start, end in row] for row in table.rows]
        for cells in rows:
            start, end = source.rfind("\n", 0, cells[0].start) + 1, _line_end(source, cells[-1].end)
            found += _plain(source, done, start, numbers) if cells is rows[0] else ()
            found.append(Line(cells, start, done := end, index, table.first))
    return found + list(_plain(source, done, len(source), numbers))


def _line_end(source: str, start: int) -> int:
    return end if (end := source.find("\n", start)) >= 0 else len(source)


def _cell(source: str, start: int, end: int, offset: int, breaks: Sequence[int]) -> Cell:
    own = tuple(each - start for each in breaks[bisect_left(breaks, start) : bisect_left(breaks, end)])
    return Cell(source[start + offset : end + offset], start + offset, end + offset, own)


def _plain(source: str, start: int, end: int, numbers: Iterator[int]) -> Iterator[Line]:
    texts = [Cell(each[0], *each.span()) for each in _LINE.finditer(source, start, end)]
    texts = [each for each in texts if not _RULE.fullmatch(each.text)]
    for shape, group in groupby(texts, _shape):
        alike = list(group)
        if shape and len(alike) >= (2 if shape[0] in "|\t" else _LEAST_DELIMITED):
            number = next(numbers)
            yield from (Line(_split(each, shape[0]), each.start, each.end, number, number) for each in alike)
        else:
            yield from _aligned(alike, numbers)


def _shape(line: Cell) -> tuple[str, int] | None:
    """Its separator and its number of cells. In prose, a space follows a comma."""
    for mark in _SEPARATORS:
        if mark in line.text.strip() and (
            mark in "|\t" or not re.search(rf"  |^[^{mark}]*{mark} |^[^{mark}]* \d+,\d", line.text)
        ):
            width = len(_split(line, mark))
            return (mark, width) if width > 1 + (mark in ",;") else None
    return None


def _split(line: Cell, mark: str) -> list[Cell]:
    found = re.finditer(rf"(?:^|(?<=[{mark}]))({_SEPARATORS[mark]})(?=[{mark}]|$)", line.text)
    cells = [line.part(*each.span()) for each in found]
    cells = [each.part(1, len(each.text) - 1) if re.fullmatch('".*"', each.text) else each for each in cells]
    return cells[1:-1] if mark == "|" and not cells[0].text and not cells[-1].text else cells


def _aligned(texts: list[Cell], numbers: Iterator[int]) -> Iterator[Line]:
    """Columns of spaces are found as a page's are."""
    cells: dict[int, Cell] = {}
    has_columns = sum("  " in each.text.strip() for each in texts) > 2
    placed = [_placed(each, top, cells) for top, each in enumerate(texts)] if has_columns else []
    done = 0
    for part in table_ranges(placed):
        yield from map(_loose, texts[done : part.start])
        lines, done, number = placed[part.start : part.stop], part.stop, next(numbers)
        borders = borders_of(lines)
        for row in Rows([Strip.of(line, borders) for line in lines]).between([]):
            columns = (
                [cells[id(each)] for strip in row for each in strip.cells.get(at, ())]
                for at in range(len(borders) + 1)
            )
            first, last = (texts[round(row[at].line.top)] for at in (0, -1))
            yield Line(
                [_joined(each, first.start) for each in columns], first.start, last.end, number, number
            )
    yield from map(_loose, texts[done:])


def _loose(text: Cell) -> Line:
    return Line([text.part(0, len(text.text))], text.start, text.end)


def _placed(line: Cell, top: int, cells: dict[int, Cell]) -> Placed:
    phrases = []
    for match in _PHRASE.finditer(line.text):
        words = [
            Word(each[0], left=_WIDTH * each.start(), top=top, right=_WIDTH * each.end(), bottom=top + 1)
            for each in re.compile(r"\S+").finditer(line.text, *match.span())
        ]
        phrases.append(Phrase(words, words[0].left, top, words[-1].right, top + 1))
        cells[id(phrases[-1])] = line.part(*match.span())
    return Placed(phrases, top, top + 1)


def _joined(pieces: list[Cell], start: int) -> Cell:
    if not pieces:
        return Cell("", start, start)
    breaks = tuple(sum(len(each.text) + 1 for each in pieces[:at]) for at in range(1, len(pieces)))
    return Cell(" ".join(each.text for each in pieces), pieces[0].start, pieces[0].end, breaks)
