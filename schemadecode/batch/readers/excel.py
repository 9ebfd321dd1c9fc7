"""Excel workbooks."""

from __future__ import annotations

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from ...errors import InputError
from .header import MOST_TITLE_ROWS, Row, find_header, named
from .records import Columns, Record, folded, listed
from .shown import as_shown, merged_ranges
from .streams import check_unpacked

# openpyxl has no error of its own for a damaged part. SyntaxError is that of the XML parser.
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError, ValueError)


class _ErrorCell(str):
    """What Excel shows for a formula that failed, such as #N/A."""


def read(file: IO[bytes], path: Path, columns: Columns, sheet: str | None) -> Iterator[Record]:
    try:
        with closing(_open(file, path)) as workbook:
            chosen, header = _choose(workbook, path, columns.key, sheet)
            rows = _unmerged(
                islice(_rows(chosen, len(header.cells)), header.line, None), chosen, columns, header
            )
            for record in named(header, rows, columns, f"{path}, sheet {chosen.title!r}"):
                yield _checked(record, columns.key)
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"{path} cannot be read as an Excel workbook: {error}") from error


def _open(file: IO[bytes], path: Path) -> Any:
    parts = zipfile.ZipFile(file).infolist()
    if not any(part.filename == "xl/workbook.xml" for part in parts):
        raise InputError(
            f"{path} is a zip file, but no .xlsx workbook: unpack it, or save it as .xlsx or CSV"
        )
    check_unpacked(path, sum(part.compress_size for part in parts), sum(part.file_size for part in parts))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles, which are not read
        return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)


def _choose(workbook: Any, path: Path, key: str, name: str | None) -> tuple[Any, Row]:
    """The sheet of that name, or else the only one that is shown and has the column."""
    titles = listed(sheet.title for sheet in workbook.worksheets)
    if name is None:
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    else:
        sheets = [sheet for sheet in workbook.worksheets if sheet.title.casefold() == name.casefold()]
    if not sheets:
        raise InputError(f"{path} has no sheet {name!r}; it has {titles}")
    found, refusals = [], []
    for sheet in sheets:
        head = list(islice(_rows(sheet), MOST_TITLE_ROWS))
        try:
            found.append((sheet, find_header([head], key, f"{path}, sheet {sheet.title!r}")[1]))
        except InputError as error:
            refusals.append(error)
    if not found:
        raise InputError(f"{refusals[0]}. The sheets are {titles}")
    if len(found) > 1:
        holders = listed(sheet.title for sheet, _ in found)
        raise InputError(f"{path} has a column {key!r} in the sheets {holders}: set the sheet")
    return found[0]


def _rows(sheet: Any, width: int | None = None) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state too few rows
    for number, cells in enumerate(sheet.iter_rows(max_col=width), 1):
        yield Row(number, [_shown(cell) for cell in cells])


def _unmerged(rows: Iterator[Row], sheet: Any, columns: Columns, header: Row) -> Iterator[Row]:
    """A cell that is merged down over several rows belongs to each. The text's own makes them one row."""
    with sheet._get_source() as source:
        starting = {(top, left - 1): bottom for left, top, _, bottom in merged_ranges(source) if bottom > top}
    own = [folded(name) for name in header.cells].index(folded(columns.key))
    carried: dict[int, tuple[int, Any]] = {}  # by column: the last row, and the value
    for row in rows:
        cells = list(row.cells)
        carried = {column: each for column, each in carried.items() if row.line <= each[0]}
        for column, value in enumerate(cells):
            if (row.line, column) in starting and column != own:
                carried[column] = starting[row.line, column], value
            elif column in carried and any(each is not None for each in row.cells):
                cells[column] = carried[column][1]
        yield row._replace(cells=cells)


def _shown(cell: Any) -> Any:
    is_number = type(cell.value) in (int, float) and abs(cell.value) < 1e15
    return (is_number and as_shown(cell.value, cell.number_format)) or _value(cell)


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ErrorCell(value) if cell.data_type == "e" else unescape(value)
    # Excel has one type for all numbers, and one for dates and times.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    return value


def _checked(record: Record, key: str) -> Record:
    for name, value in record.fields.items():
        if isinstance(value, _ErrorCell) and folded(name) == folded(key):
            return record._replace(fault=f"the cell in {name!r} holds Excel's error {value}")
    return record
