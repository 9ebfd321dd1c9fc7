"""Excel workbooks."""

from __future__ import annotations

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.utils.cell import range_boundaries

from ....documents.formats.shown_cells import ErrorCell, shown
from ....errors import InputError
from ..records import Columns, Record, folded, listed
from ..streams import check_unpacked
from .header import MOST_TITLE_ROWS, Row, find_header, named

# openpyxl has no error of its own for a damaged part. SyntaxError is that of the XML parser.
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError, ValueError)
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s[^>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_CHUNK, _LONGEST_TAG = 1 << 20, 200


def read(file: IO[bytes], path: Path, columns: Columns, sheet: str | None) -> Iterator[Record]:
    try:
        with closing(_open(file, path)) as workbook:
            chosen, header = _choose(workbook, path, columns, sheet)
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


def _choose(workbook: Any, path: Path, columns: Columns, name: str | None) -> tuple[Any, Row]:
    """The sheet of that name, or else the only one that is shown and has the column."""
    key, titles = columns.key, listed(sheet.title for sheet in workbook.worksheets)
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
            found.append(
                (sheet, find_header([head], key, f"{path}, sheet {sheet.title!r}", columns.may_compose)[1])
            )
        except InputError as error:
            refusals.append(error)
    if not found:
        raise InputError(f"{refusals[0]}. The sheets are {titles}")
    holders = [each for each in found if folded(key) in map(folded, each[1].filled)]
    if len(found := holders or found) > 1:
        what = f"a column {key!r}" if holders else "tables"
        raise InputError(
            f"{path} has {what} in the sheets {listed(each.title for each, _ in found)}: set the sheet"
        )
    return found[0]


def _rows(sheet: Any, width: int | None = None) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state too few rows
    for number, cells in enumerate(sheet.iter_rows(max_col=width), 1):
        yield Row(number, [shown(cell) for cell in cells])


def _unmerged(rows: Iterator[Row], sheet: Any, columns: Columns, header: Row) -> Iterator[Row]:
    """A cell that is merged down over several rows belongs to each. The text's own makes them one row."""
    with sheet._get_source() as source:
        starting = {
            (top, left - 1): bottom for left, top, _, bottom in _merged_ranges(source) if bottom > top
        }
    own = next((at for at, name in enumerate(header.cells) if folded(name) == folded(columns.key)), None)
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


def _merged_ranges(source: IO[bytes]) -> list[Any]:
    """They stand after the rows, and openpyxl reads them only with the whole sheet in memory."""
    found, tail = set(), b""
    while chunk := source.read(_CHUNK):
        found.update(_MERGED.findall(tail + chunk))
        tail = chunk[-_LONGEST_TAG:]
    return [range_boundaries(each.decode()) for each in found]


def _checked(record: Record, key: str) -> Record:
    for name, value in record.fields.items():
        if isinstance(value, ErrorCell) and folded(name) == folded(key):
            return record._replace(fault=f"the cell in {name!r} holds Excel's error {value}")
    return record
