"""A workbook as one document: each sheet that is shown is a table."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

import openpyxl

from ...errors import InputError
from .. import limits
from ..blocks import Block, Cell, Table, Word, paragraph
from .context import Context, office_zip
from .shown_cells import shown


def read(data: bytes, context: Context) -> Iterator[Block]:
    office_zip(data, ".xlsx")
    workbook = openpyxl.load_workbook(io.BytesIO(data), data_only=True, keep_links=False)
    sheets = [each for each in workbook.worksheets if each.sheet_state == "visible"]
    for sheet in sheets:
        if len(sheets) > 1:
            yield paragraph(sheet.title, is_apart=True)
        yield _table(sheet)


def _table(sheet: Any) -> Table:
    hidden = {
        at for each in sheet.column_dimensions.values() if each.hidden for at in range(each.min, each.max + 1)
    }
    cells = {
        (row, column): Cell([Word(str(shown(cell)))])
        for (row, column), cell in sheet._cells.items()  # the public way makes every blank cell too
        if cell.value is not None and column not in hidden and not sheet.row_dimensions[row].hidden
    }
    rows, columns = (sorted({place[axis] for place in cells}) for axis in (0, 1))
    if len(rows) * len(columns) > limits.CELLS:
        raise InputError(f"the sheet {sheet.title!r} is over the limit of {limits.CELLS:,} cells")
    for merged in sheet.merged_cells.ranges:
        for row, column in list(merged.cells)[1:]:
            cells[row, column] = Cell(joins="above" if row > merged.min_row else "left")
    return Table([[cells.get((row, column)) or Cell() for column in columns] for row in rows])
