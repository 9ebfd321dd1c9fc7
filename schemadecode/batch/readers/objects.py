"""An input in Python: a table that offers Arrow's stream interface, or any iterable of texts or dicts."""

from __future__ import annotations

import io
import os
import pickle
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...settings.extras import require
from .listing import converted_by_name, format_by_name, suffix_of
from .records import Columns, Input, Record, record_of

_SAMPLE, _LONGEST_NAME, _MOST_WORDS = 50, 1024, 3
_OTHER_SUFFIXES = (".doc", ".xls", ".msg", ".odt", ".rtf", ".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp")
_REFUSED: list[tuple[Any, str]] = [
    (Mapping, "give a list of rows, a data frame, or one split of a dataset"),
    (Set, "it has no order, so give a list"),
    (bytes | bytearray | io.IOBase, "give a file's path"),
]


class Objects(Input):
    """The rows are copied to `spool` as they are first read, since an iterator can be read only once."""

    def __init__(self, data: Any, spool: Path, refuses_names: bool = True) -> None:
        super().__init__()
        self._data, self._spool, self._refuses_names = data, spool, refuses_names
        for kind, advice in _REFUSED:
            if isinstance(data, kind):
                raise InputError(f"{self} cannot be the input: {advice}")
        if not isinstance(data, Iterable) and not _is_table(data):
            advice = "collect it first" if hasattr(data, "collect") else "give a path, a table or a list"
            raise InputError(f"{self} cannot be the input: {advice}")

    def __str__(self) -> str:
        return f"the {type(self._data).__name__}"

    def records(self, columns: Columns) -> Iterator[Record]:
        if not self._spool.exists():
            with self._spool.open("wb") as copy:
                copy.writelines(_pickled(record, columns) for record in self._read(columns))
        with self._spool.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)

    def _read(self, columns: Columns) -> Iterator[Record]:
        data = self._data
        # A Hugging Face dataset would otherwise decode its images and sound.
        if hasattr(data, "select_columns") and getattr(data, "column_names", None):
            data = data.select_columns(columns.among(data.column_names, self))
        records = self._table(data, columns) if _is_table(data) else self._items(data, columns)
        first = list(islice(records, _SAMPLE))
        texts = [
            os.fspath(each) if isinstance(each, os.PathLike) else each
            for one in first
            if (each := one.get(columns.key)) is not None
        ]
        if self._refuses_names and texts and all(map(_is_a_name, texts)):
            raise InputError(
                f"{self} holds the names of files, such as {texts[0]!r}, but a string is a document: "
                "to read the files, pass a list of `Path`s. If the names are the documents, give a template"
            )
        return (record._replace(line=number) for number, record in enumerate(chain(first, records), 1))

    def _items(self, items: Iterable[Any], columns: Columns) -> Iterator[Record]:
        for item in items:
            if _is_table(item):  # as from a reader that gives a frame at a time
                yield from self._table(item, columns)
            elif isinstance(item, os.PathLike):
                raise InputError(f"{self} holds files: to read them, pass a list of `Path`s")
            elif isinstance(item, tuple) and len(item) == 2 and columns.wants("expected"):  # as in `examples`
                yield Record(0, {columns.key: item[0], "expected": item[1]})
            else:
                yield record_of(0, item.as_py() if hasattr(item, "as_py") else item, columns.key)

    def _table(self, table: Any, columns: Columns) -> Iterator[Record]:
        require("tables", f"reading a {type(table).__name__}", "pyarrow")
        import pyarrow

        from .formats.arrow import read_stream

        try:
            reader = pyarrow.RecordBatchReader.from_stream(table)
        except (pyarrow.ArrowException, ValueError, TypeError, OverflowError):
            # One column alone is no table, and pandas lets a column mix types, which Arrow does not.
            is_pandas = hasattr(table, "itertuples")
            return self._items(self._pandas_rows(table, columns) if is_pandas else table, columns)
        return read_stream(reader, self, columns)

    def _pandas_rows(self, frame: Any, columns: Columns) -> list[dict[str, Any]]:
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        return list(frame[columns.among(list(frame.columns), self)].to_dict("records"))


def _is_a_name(text: Any) -> bool:
    """A sentence may end with a file's name, and a word may happen to be a folder's."""
    if (
        not isinstance(text, str)
        or len(text) > _LONGEST_NAME
        or "\n" in text
        or not (suffix := suffix_of(text))
    ):
        return False
    is_readable = format_by_name(text) or converted_by_name(text) or suffix in _OTHER_SUFFIXES
    return os.path.isfile(text) or (bool(is_readable) and len(text.split()) <= _MOST_WORDS)


def _is_table(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__")


def _pickled(record: Record, columns: Columns) -> bytes:
    """Only the wanted values are copied: the others may be images, or things that cannot be."""
    fields = {str(name): record.fields[name] if columns.wants(name) else None for name in record.fields}
    try:
        return pickle.dumps(record._replace(fields=fields))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        return pickle.dumps(Record(record.line, {}, f"the row holds a value that is not data: {error}"))
