"""A document as the model's text, with the way back from a span to its cell and its boxes."""

from __future__ import annotations

import base64
import re
import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from ..errors import InputError
from . import limits
from .blocks import Block, Box, Cell, Paragraph, Table, Unread, Word

Span = tuple[int, int]

_BREAK_IN_CELL = re.compile(r"(?<=\d)(\s*\t\s*)(?=\d)|\s+")
_UNSEEN = dict.fromkeys(map(ord, "\0\r\u00ad\u200b\ufeff")) | dict.fromkeys(range(0xD800, 0xE000), "\ufffd")
_FIELDS = 6  # of a word in `Document.places`: its box, and its confidence
_MOST_SPARE = 1.5  # the area of a box around several words, over theirs


class Grid(Struct):
    """A table in the text. A cell that is merged downwards is written in each of its rows."""

    edges: bytes  # where each cell begins and ends, row by row
    width: int
    first: int  # the index of the table's first part, if it goes over several pages, or else its own

    @property
    def rows(self) -> list[list[Span]]:
        edges = array("i", self.edges)
        cells = list(zip(edges[::2], edges[1::2], strict=True))
        return [cells[at : at + self.width] for at in range(0, len(cells), self.width)]


class Layout(Struct):
    """What finding a list needs of a document, whose text stands at `offset` in a source."""

    tables: list[Grid]
    line_starts: list[int]
    offset: int


class Document(Struct):
    text: str
    tables: list[Grid]
    unread: list[Unread]
    line_starts: list[int]  # of a cell's further lines, which the text joins to its first
    # Of the words that have a box. They are packed, as a long document has a million.
    starts: bytes
    ends: bytes
    places: bytes

    def require_text(self) -> None:
        if not self.text:
            causes = (f": {each.part} was not read, as {each.why}" for each in self.unread[:1])
            raise InputError(f"it has no text{''.join(causes)}")

    def cells(self, table: Grid) -> list[list[str]]:
        return [[self.text[start:end] for start, end in row] for row in table.rows]

    def boxes(self, start: int, end: int) -> list[Box]:
        """Around the words of a span. Those that stand together share one."""
        found: list[tuple[list[float], float]] = []
        for *box, _ in (word for word in self._words(start, end) if word[0]):  # a picture in text has no page
            if found and found[-1][0][0] == box[0]:
                last, area = found[-1]
                both = [box[0], *map(min, last[1:3], box[1:3]), *map(max, last[3:], box[3:])]
                if _area(both) <= _MOST_SPARE * (area + _area(box)):
                    found[-1] = both, _area(both)
                    continue
            found.append((box, _area(box)))
        return [(int(page), *(round(each, 4) for each in rest)) for (page, *rest), _ in found]  # type: ignore[misc]

    def confidence(self, start: int, end: int) -> float:
        """That OCR has read the least clear word of a span right."""
        return min((word[-1] for word in self._words(start, end)), default=1.0)

    def page_starts(self, count: int) -> list[int]:
        """Where the line of each page's first word begins. A page with no word has no text."""
        pages = np.maximum.accumulate(np.frombuffer(self.places, np.float32)[::_FIELDS])
        starts, firsts = memoryview(self.starts).cast("i"), pages.searchsorted(np.arange(1, count + 1))
        return [
            self.text.rfind("\n", 0, starts[at]) + 1 if at < len(starts) else len(self.text) for at in firsts
        ]

    def packed_words(self, offset: int) -> str:
        """For a job's row, in whose text this one's stands at `offset`. Empty if no word has a box."""
        places = np.frombuffer(self.places, np.float32).reshape(-1, _FIELDS)
        starts, ends = (np.frombuffer(each, np.int32) for each in (self.starts, self.ends))
        boxes = (places[:, 1:5] * 10_000).round()
        words = np.column_stack([starts + offset, ends + offset, places[:, 0].astype(int), boxes])[
            places[:, 0] > 0
        ]
        steps = np.diff(words, axis=0, prepend=0).T.astype("<i4")  # they are small, and so pack well
        return base64.b64encode(zlib.compress(steps.tobytes())).decode() if len(words) else ""

    def _words(self, start: int, end: int) -> list[list[float]]:
        first = bisect_right(memoryview(self.ends).cast("i"), start)
        last = bisect_left(memoryview(self.starts).cast("i"), end)
        places = memoryview(self.places).cast("f")
        return [list(places[at * _FIELDS : (at + 1) * _FIELDS]) for at in range(first, last)]


def unpacked_words(packed: str) -> list[list[int]]:
    """Each word's start and end, its page, and its box in ten-thousandths of that."""
    steps = np.frombuffer(zlib.decompress(base64.b64decode(packed)) if packed else b"", "<i4")
    return steps.reshape(7, -1).cumsum(1).T.tolist()


def _area(box: list[float]) -> float:
    return (box[3] - box[1]) * (box[4] - box[2])


def written(blocks: Iterable[Block]) -> Document:
    """It holds no more than one block at a time."""
    writer = _Writer()
    for block in blocks:
        if isinstance(block, Unread):
            writer.unread.append(block)
        elif isinstance(block, Paragraph):
            writer.paragraph(block)
        else:
            writer.table(block)
        if writer.length > limits.CHARACTERS:
            raise InputError(f"its text is over the limit of {limits.CHARACTERS:,} characters")
    return writer.document()


class _Writer:
    def __init__(self) -> None:
        self.unread: list[Unread] = []
        self.length = 0
        self._blocks: list[str] = []
        self._pieces: list[str] = []
        self._tables: list[Grid] = []
        self._line_starts: list[int] = []
        self._firsts: dict[object, int] = {}
        self._starts, self._ends, self._places = array("i"), array("i"), array("f")
        self._is_apart = False  # whether the next block is to have an empty line above it

    def document(self) -> Document:
        packed = (each.tobytes() for each in (self._starts, self._ends, self._places))
        return Document(
            "".join(self._blocks + self._pieces), self._tables, self.unread, self._line_starts, *packed
        )

    def paragraph(self, block: Paragraph) -> None:
        self._is_apart |= block.is_apart
        if any(word.text.translate(_UNSEEN).strip() for word in block.words):
            self._begin(self._is_apart)
            self._words(block.words, is_cell=False)
            self._is_apart = False

    def table(self, block: Table) -> None:
        """Bars show a blank cell better than tabs do. Labels with their values need none."""
        rows = [(row, cells) for row, cells in zip(_filled(block.rows), block.rows, strict=True) if any(row)]
        if not rows:
            return
        width = len(block.rows[0])
        has_bar = any("|" in word.text for row, _ in rows for cell in row for word in cell)
        is_plain = has_bar or (width <= 2 and all(all(row) for row, _ in rows))
        before, between, after = ("", "\t", "") if is_plain else ("| ", " | ", " |")
        edges = array("i")
        self._begin(is_apart=True)
        for index, (row, cells) in enumerate(rows):
            self._put("\n" * bool(index) + before)
            is_across = all(cell.joins == "left" for cell in cells[1:])
            for column, cell in enumerate(row):
                self._put(between * bool(column and not is_across))
                edges.append(self.length)
                self._words(cell, is_cell=True)
                edges.append(self.length)
            self._put(after)
        own = len(self._tables)
        first = own if block.whole is None else self._firsts.setdefault(block.whole, own)
        self._tables.append(Grid(edges.tobytes(), width, first))
        self._is_apart = True

    def _begin(self, is_apart: bool) -> None:
        self._blocks.append("".join(self._pieces))
        self._pieces = []
        self._put("\n" * (1 + is_apart) if self.length else "")

    def _put(self, text: str) -> None:
        self._pieces.append(text)
        self.length += len(text)

    def _words(self, words: list[Word], is_cell: bool) -> None:
        last, then = "", ""
        for word in words:
            whole = word.text.translate(_UNSEEN).strip()
            if not whole:
                continue
            for text in filter(str.strip, whole.split("\n")) if is_cell else [whole]:
                is_further = is_cell and "\n" in then
                if is_cell:  # a row is one line, and two numbers must not become one
                    text = _BREAK_IN_CELL.sub(lambda match: "; " if match[1] else " ", text.strip())
                    then = then and ("; " if then != " " and (last[-1] + text[0]).isdigit() else " ")
                self._line_starts += [self.length + len(then)] * is_further
                self._put(then + text)
                last, then = text, "\n"
            then = word.then
            if word.box:
                self._starts.append(self.length - len(text))
                self._ends.append(self.length)
                self._places.extend((*word.box, word.confidence))


def _filled(rows: list[list[Cell]]) -> Iterable[list[list[Word]]]:
    above: list[list[Word]] = []
    for row in rows:
        above = [
            above[at]
            if cell.joins == "above" and above
            else [each for each in cell.words if each.text.strip()]
            for at, cell in enumerate(row)
        ]
        yield above
