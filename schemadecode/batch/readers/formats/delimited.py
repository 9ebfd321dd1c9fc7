"""CSV and TSV. `csv` reads the cells; this decides which lines make a row where the quoting is broken."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from ....errors import InputError
from ..records import Columns, Record, folded
from ..streams import HEAD, MOST_ROW_CHARACTERS, TOO_LONG, lines
from .header import MOST_TITLE_ROWS, Row, find_header, named

_MOST_BROKEN_LINES = 200  # how far to look for the end of a cell whose quoting is broken
_NUMBERED = re.compile(r"\s*[^\s\d]*\d\S*\s*")  # an id such as 17 or A-17, unlike prose
_BACKSLASHED = re.compile(r'\\(["\\])')
_BACKSLASHED_QUOTE = re.compile(r'\\"[^"\n,;\t|]')  # which a cell with doubled quotes cannot hold


def read(text: TextIO, path: Path, columns: Columns, delimiters: str) -> Iterator[Record]:
    # The default is less than a long document.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MOST_ROW_CHARACTERS))
    source = _Lines(lines(text))
    head = [line[:HEAD] for line in islice(source.ahead(HEAD), MOST_TITLE_ROWS)]
    splits = [list(_head_rows(head, delimiter)) for delimiter in delimiters]
    index, header = find_header(splits, columns.key, path, columns.may_compose)
    source.drop(header.line + sum(cell.count("\n") for cell in header.cells))
    splitter = _Splitter(source, delimiters[index], header, columns.key)
    yield from named(header, splitter.rows(path), columns, path)


def _parse(lines: Iterable[str], delimiter: str) -> tuple[list[str], int] | None:
    """The first row's cells and its number of lines, unless its quoting is broken."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None


def _head_rows(head: list[str], delimiter: str) -> Iterator[Row]:
    at = 0
    while at < len(head):
        cells, count = _parse(head[at:], delimiter) or (head[at].rstrip("\n").split(delimiter), 1)
        yield Row(at + 1, cells)
        at += count


class _Lines:
    """A text's lines, which can be looked at before they are taken."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self._held: list[str] = []
        self._next = 0  # its place in those held
        self.number = 1  # of the next line

    def ahead(self, characters: int = MOST_ROW_CHARACTERS) -> Iterator[str]:
        """The next lines, until they have more than this many characters."""
        index = self._next
        while characters >= 0:
            if index == len(self._held):
                self._held.extend(islice(self._lines, 1))
            if index == len(self._held):
                return
            yield self._held[index]
            characters -= len(self._held[index])
            index += 1

    def drop(self, count: int) -> None:
        self.number += count
        self._next += count
        if 2 * self._next >= len(self._held):
            del self._held[: self._next]
            self._next = 0


def _with_doubled_quotes(lines: Iterator[str]) -> Iterator[str]:
    """Spark writes a backslash before each quote and backslash of a quoted cell."""
    bare, quote, rest = next(lines).partition('"')
    for start, line in chain([(bare + quote, rest)], (("", line) for line in lines)):
        yield start + _BACKSLASHED.sub(lambda match: '""' if match[1] == '"' else "\\", line)


class _Splitter:
    """A broken row costs only itself: it swallows no other row, and its own lines become none."""

    def __init__(self, source: _Lines, delimiter: str, header: Row, key: str) -> None:
        self._source, self._delimiter = source, delimiter
        self._width = len(header.cells)
        # A column before the text shows where a row starts.
        self._is_text_first = folded(header.cells[0]) == folded(key)
        edge = re.escape(delimiter)
        self._opening = re.compile(f'(^|{edge}) *"[^{edge}\n]')
        self._closing = re.compile(f'"({edge}|$)')
        self._has_backslashes = any(map(_BACKSLASHED_QUOTE.search, source.ahead(HEAD)))
        # Many programs write TSV with no quoting at all. One that quotes gives itself away by such a line.
        uneven = (line for line in source.ahead(HEAD) if line.count(delimiter) + 1 != self._width)
        self._may_be_plain = delimiter == "\t" and self._width > 1 and not any(map(self._closes, uneven))

    def rows(self, path: Path) -> Iterator[Row]:
        while first := next(self._source.ahead(), ""):
            number = self._source.number
            cells, count, fault = self._row(first)
            if fault not in (None, TOO_LONG) and self._is_endless():
                raise InputError(f"{path}, line {number}: a quote is never closed, or {TOO_LONG}")
            self._source.drop(count)
            yield Row(number, cells, fault)

    def _row(self, first: str) -> tuple[list[str], int, str | None]:
        """The next row's cells, its number of lines, and its fault."""
        if len(first) > MOST_ROW_CHARACTERS:
            return [], 1, TOO_LONG
        parsed = self._cells()
        if self._may_be_plain and self._is_plain(first, parsed):
            return self._plain(first), 1, None
        if parsed and not self._swallows_rows(parsed[1]):
            return *parsed, None
        count = 1 if parsed else 1 + self._rest_of_broken_row(first)
        last = self._source.number + count - 1
        reach = f" in a row that runs to line {last}" if count > 1 else ""
        fault = f"broken quoting{reach}: a quote inside a cell must be doubled, and a quoted cell closed"
        return [], count, fault

    def _is_endless(self) -> bool:
        """Whether a cell is still open at the limit, so that no line after it is known to start a row."""
        ahead = self._source.ahead()
        _parse(ahead, self._delimiter)
        return next(ahead, None) is None and sum(map(len, self._source.ahead())) > MOST_ROW_CHARACTERS

    def _cells(self) -> tuple[list[str], int] | None:
        """By the file's way to escape a quote, or else by the other way."""
        parsed = self._whole(self._has_backslashes)
        if parsed and len(parsed[0]) <= self._width:
            return parsed
        if not any('\\"' in line for line in self._next_lines()):
            return parsed
        other = self._whole(not self._has_backslashes)
        return other if other and len(other[0]) == self._width else parsed

    def _is_plain(self, first: str, parsed: tuple[list[str], int] | None) -> bool:
        """Whether the line's quotes are only text, since the lines make rows without them."""
        if parsed and parsed[1] == 1:
            return len(parsed[0]) < self._width == len(self._plain(first))
        count = parsed[1] if parsed else 2
        taken = [line for line in islice(self._source.ahead(), count) if line.strip()]
        if self._starts_numbered_row(first, first):
            return all(self._starts_row(line, first) for line in taken)
        return all(len(self._plain(line)) >= self._width for line in taken)

    def _whole(self, has_backslashes: bool) -> tuple[list[str], int] | None:
        ahead = self._source.ahead()
        parsed = _parse(_with_doubled_quotes(ahead) if has_backslashes else ahead, self._delimiter)
        return None if parsed is None or self._ends_early(*parsed) else parsed

    def _ends_early(self, cells: list[str], count: int) -> bool:
        """A stray quote at a line's end closes its cell, and the true closing quote is left further down."""
        taken = list(islice(self._source.ahead(), count + 1))
        if len(taken) <= count or not taken[count - 1].endswith('"\n'):
            return False
        if self._starts_row(taken[count], taken[0]) and len(cells) >= self._width:
            return False
        for offset, line in enumerate(self._next_lines(count)):
            if self._opening.search(line) or self._starts_numbered_row(line, taken[0]):
                return False
            if self._closes(line):
                return offset > 0 or not self._starts_row(line, taken[0])
        return False

    def _swallows_rows(self, count: int) -> bool:
        """Whether two stray quotes only seem to make one cell: its lines count on from its row's number."""
        if self._width == 1 or count == 1:
            return False
        taken = [line for line in islice(self._source.ahead(), count) if line.strip()]
        start = self._number(taken[0]) if len(taken) > 1 else None
        if start is None:
            return False
        after = next(self._next_lines(count), "")
        counts_on = all(self._number(line) == number for number, line in enumerate(taken, start))
        return counts_on and self._number(after) != start + 1

    def _rest_of_broken_row(self, first: str) -> int:
        """How many of the following lines belong to it: up to its closing quote, or else the next row."""
        following = list(self._next_lines(1))
        count = 0
        for index, line in enumerate(following):
            is_quoted_row = self._opening.search(line) and self._starts_row(line, first)
            if is_quoted_row or self._starts_numbered_row(line, first):
                break
            if self._closes(line):
                count = index + 1
                break
        for index in range(count, len(following)):
            if self._starts_row(following[index], first):
                break
            count = index + 1 if following[index].strip() else count
        return count

    def _next_lines(self, skipped: int = 0) -> Iterator[str]:
        return islice(self._source.ahead(), skipped, skipped + _MOST_BROKEN_LINES)

    def _plain(self, line: str) -> list[str]:
        return line.rstrip("\n").split(self._delimiter)

    def _closes(self, line: str) -> bool:
        return line.count('"') % 2 == 1 and bool(self._closing.search(line))

    def _starts_row(self, line: str, first: str) -> bool:
        """Whether `line` has cells enough for a row, and starts as `first` does."""
        cells = self._plain(line)
        if len(cells) < self._width:
            return False
        if self._is_text_first:
            return True
        if self._is_numbered(first):
            return self._is_numbered(line)
        return self._is_spaced(first) or not self._is_spaced(line)

    def _starts_numbered_row(self, line: str, first: str) -> bool:
        return self._is_numbered(first) and self._starts_row(line, first)

    def _is_numbered(self, line: str) -> bool:
        return not self._is_text_first and bool(_NUMBERED.fullmatch(self._plain(line)[0]))

    def _is_spaced(self, line: str) -> bool:
        """Prose has a space after its comma, and a row seldom does."""
        return not line.startswith('"') and line.partition(self._delimiter)[2].startswith(" ")

    def _number(self, line: str) -> int | None:
        cells = self._plain(line)
        match = re.fullmatch(r"[^\s\d]*(\d{1,18})", cells[-1 if self._is_text_first else 0])
        return int(match[1]) if match and len(cells) >= self._width else None
