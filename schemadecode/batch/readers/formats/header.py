"""Finds a table's header under its title, and names the cells of the rows below. For CSV and Excel."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median_high
from typing import Any, NamedTuple

from ....errors import InputError
from ..cells import as_text
from ..records import Columns, Record, folded

MOST_TITLE_ROWS = 50
_LONGEST_HEADING = 80
_ANSWERS = ("expected", "correction")  # columns that the model must not see
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]
    fault: str | None = None

    @property
    def filled(self) -> list[str]:
        return [str(cell).strip() for cell in self.cells if not _is_blank(cell)]


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def find_header(
    splits: Sequence[Sequence[Row]], key: str, place: object, may_lack: bool = False
) -> tuple[int, Row]:
    """`splits` are ways to read the first rows, the likeliest first. Gives the right one and its header."""
    candidates = [
        (index, row)
        for index, rows in enumerate(splits)
        for row in rows
        if folded(key) in map(folded, row.filled)
    ]
    if not candidates:
        if may_lack and (found := _headings(splits)):
            return found
        firsts = [next((row.filled for row in rows if row.filled), []) for rows in splits]
        start = max(firsts, key=len)
        if not start:
            raise InputError(f"{place} holds no rows")
        raise InputError(f"{place} has no column {key!r}; it starts with {start!r:.200}. Set the text field")
    # A title may hold the field's name too, but it has no other cell.
    index, header = min(
        candidates, key=lambda each: (len(each[1].filled) < 2, each[1].line, -len(each[1].cells))
    )
    if "id" not in map(folded, header.filled) or not _has_names(header):
        for rows in splits:
            if rival := _header_above(header, rows):
                raise InputError(
                    f"{place} has no column {key!r}; line {rival.line} has {rival.filled!r:.200}. Set the "
                    f"text field, or, if line {header.line} is the header, delete the lines above it"
                )
    return index, header


def _headings(splits: Sequence[Sequence[Row]]) -> tuple[int, Row] | None:
    """The first row that names the columns below it. A title, or a note, has fewer cells."""
    index, rows = max(enumerate(splits), key=lambda each: _usual_width(each[1]), default=(0, ()))
    width = max(_usual_width(rows), 2)
    row = next((each for each in rows if len(each.filled) >= width), None)
    if row is None or not _has_names(row) or len(set(row.filled)) < len(row.filled):
        return None
    is_short = all(len(cell) <= _LONGEST_HEADING for cell in row.filled)
    return (index, row) if is_short and any(each.filled and each.line > row.line for each in rows) else None


def _usual_width(rows: Sequence[Row]) -> int:
    return median_high([len(row.filled) for row in rows if row.filled] or [0])


def _has_names(row: Row) -> bool:
    return not any(_NUMBER_OR_DATE.fullmatch(cell) or cell.endswith(":") for cell in row.filled)


def _header_above(candidate: Row, rows: Sequence[Row]) -> Row | None:
    """A row that shows the candidate to be data, in which a cell happens to be the field's name."""
    wanted = len(candidate.filled)
    for row, below in pairwise(row for row in rows if row.filled):
        if row.line >= candidate.line:
            break
        width = len(row.filled) + _is_blank(row.cells[0])  # pandas leaves its index unnamed
        if width > 1 and not _has_names(candidate):
            return row
        if width < wanted or not _has_names(row) or len(below.filled) > len(row.cells):
            continue
        # Unlike a header, a title is a phrase, and notes such as `Author,Kim` have a gap below them.
        is_title = width == 1 and not row.filled[0].isidentifier()
        has_gap = any(not each.filled for each in rows if row.line < each.line < candidate.line)
        if not is_title and not (has_gap and width <= 2):
            return row
    return None


def named(header: Row, rows: Iterable[Row], columns: Columns, place: object) -> Iterator[Record]:
    names = ["" if cell is None else str(cell) for cell in header.cells]
    if [folded(name) for name in names].count(folded(columns.key)) > 1:
        raise InputError(f"{place}, line {header.line}: two columns are named {columns.key!r}")
    is_composed = folded(columns.key) not in map(folded, names)
    columns.among([*names, *[columns.key] * is_composed], place)
    for line, cells, fault in rows:
        if not all(map(_is_blank, cells[len(names) :])):
            fault = f"the row has {len(cells)} cells, but the header has {len(names)}: quote its text"
        # Files that were joined repeat their header.
        is_header = cells == header.cells and len(names) > 1
        if fault or not (is_header or all(map(_is_blank, cells))):
            fields = dict(zip(names, cells, strict=False))
            fields |= {columns.key: _composed(names, cells)} if is_composed else {}
            yield Record(line, fields, fault, is_composed=is_composed)


def _composed(names: list[str], cells: Sequence[Any]) -> str:
    shown = ((name.strip(), as_text(cell)) for name, cell in zip(names, cells, strict=False))
    return "\n".join(
        f"{name}: {text}" if name else text for name, text in shown if text and folded(name) not in _ANSWERS
    )
