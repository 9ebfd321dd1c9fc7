"""Blocks from the formats whose text flows, and has no boxes: Word, HTML and sheets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from ...errors import InputError
from .. import limits
from ..blocks import Block, Cell, Paragraph, Table, Unread, Word, lowered, paragraph, raised

_MOST_IN_CELL = 8  # paragraphs. With more, a table only lays out the page
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


class Look(NamedTuple):
    """How a run of text is set, where that changes what it means."""

    shift: int = 0  # above 0 if it is raised, and below if it is lowered
    is_struck: bool = False


class Flow:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._runs: list[tuple[str, Look]] = []
        self._is_apart = False

    def write(self, text: str, look: Look = Look()) -> None:  # noqa: B008
        self._runs.append((text, look))

    @property
    def last(self) -> str:
        return self._runs[-1][0][-1:] if self._runs else ""

    def end(self, is_apart: bool = False) -> None:
        """Ends the paragraph. `is_apart` leaves room before the next."""
        text = ""
        for look, runs in groupby(self._runs, lambda run: run[1]):
            own = "".join(run[0] for run in runs)
            core = own.strip()
            shown = raised(core) if look.shift > 0 else lowered(core, text) if look.shift < 0 else core
            text += own.replace(core, f"~~{shown}~~" if look.is_struck else shown, 1) if core else own
        self._runs = []
        if text.strip():
            self.blocks.append(paragraph("\n".join(map(str.rstrip, text.split("\n"))), self._is_apart))
        self._is_apart = is_apart or (self._is_apart and not text.strip())

    def add(self, blocks: Iterable[Block]) -> None:
        self.end()
        self.blocks += blocks

    def done(self) -> list[Block]:
        self.end()
        return self.blocks


class Span(NamedTuple):
    """A cell as the file has it. The cells that it is merged over are not given."""

    blocks: list[Block]
    columns: int = 1
    rows: int = 1


def table_of(rows: list[list[Span]]) -> Iterator[Block]:
    """A table that only lays out the page gives its cells' blocks, one after the other."""
    is_single = all(len(row) < 2 for row in rows)
    for is_layout, group in groupby(rows, lambda row: is_single or any(map(_lays_out, row))):
        part = list(group)
        inner = [block for row in part for cell in row for block in cell.blocks]
        if not is_layout:
            yield _grid(part)
        yield from (each for each in inner if is_layout or isinstance(each, Unread))


def _lays_out(cell: Span) -> bool:
    return len(cell.blocks) > _MOST_IN_CELL or any(isinstance(each, Table) for each in cell.blocks)


def _grid(rows: list[list[Span]]) -> Table:
    cells: dict[tuple[int, int], Cell] = {}
    width = 0
    for top, row in enumerate(rows):
        left = 0
        for blocks, columns, height in row:
            while (top, left) in cells:
                left += 1
            width = max(width, left + columns)
            if width * len(rows) > limits.CELLS:
                raise InputError(f"a table is over the limit of {limits.CELLS:,} cells")
            for down in range(min(height, len(rows) - top)):
                for across in range(columns):
                    cells[top + down, left + across] = Cell(joins="above" if down else "left")
            cells[top, left] = Cell([word for block in blocks for word in _words(block)])
    # A span may reach past the last column that any cell begins in.
    used = sorted({left for (_, left), cell in cells.items() if not cell.joins})
    return Table([[cells.get((top, left)) or Cell() for left in used] for top in range(len(rows))])


def _words(block: Block) -> list[Word]:
    words = block.words if isinstance(block, Paragraph) else []
    for last in words[-1:]:
        last.then = "\n"
    return words


def numeral(number: int, style: str) -> str:
    """`style` is how 1 is written: 1, a, A, i or I."""
    if not 0 < number < 4000 or style.lower() not in ("a", "i"):
        return str(number)
    text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    if style.lower() == "i":
        text = ""
        for letters, value in _ROMAN.items():
            count, number = divmod(number, value)
            text += letters * count
    return text.upper() if style.isupper() else text
