"""Parquet, Arrow files, and any table that offers Arrow's stream interface."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow
import pyarrow.ipc
import pyarrow.parquet

from ....errors import InputError
from ..records import Columns, Record
from ..streams import check_unpacked

_BATCH_ROWS = 128  # few, since a row may be a long document
_UNREADABLE = (pyarrow.ArrowException, OverflowError, ValueError)


def read(file: IO[bytes], path: Path, columns: Columns, format: str, is_stream: bool) -> Iterator[Record]:
    try:
        if format == "parquet":
            # With a buffer, a column is read by the page and not by the row group.
            table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            check_unpacked(path, path.stat().st_size, sum(group.total_byte_size for group in groups))
            names = columns.among(table.schema_arrow.names, path)
            yield from _records(table.iter_batches(_BATCH_ROWS, columns=names, use_threads=False), names)
        elif is_stream:
            yield from read_stream(pyarrow.ipc.open_stream(file), path, columns)
        else:
            reader = pyarrow.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
            yield from _records(batches, columns.among(reader.schema.names, path))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as {format.title()}: {error}") from error


def read_stream(reader: Any, place: object, columns: Columns) -> Iterator[Record]:
    return _records(reader, columns.among(reader.schema.names, place))


def _records(batches: Iterable[Any], names: list[str]) -> Iterator[Record]:
    number = 1
    for batch in batches:
        wanted = batch.select([index for index, name in enumerate(batch.schema.names) if name in names])
        for start in range(0, len(wanted), _BATCH_ROWS):
            yield from _converted(wanted.slice(start, _BATCH_ROWS), number + start)
        number += len(wanted)


def _converted(batch: Any, first: int) -> list[Record]:
    try:
        return [Record(number, fields) for number, fields in enumerate(batch.to_pylist(), first)]
    except _UNREADABLE:
        return [_cell_by_cell(batch, index, first + index) for index in range(len(batch))]


def _cell_by_cell(batch: Any, index: int, number: int) -> Record:
    """Arrow holds values that Python cannot, such as a date after the year 9999."""
    fields, fault = {}, None
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        try:
            fields[name] = column[index].as_py()
        except _UNREADABLE as error:
            fault = f"cannot read the value in {name!r}: {error}"
    return Record(number, fields, fault)
