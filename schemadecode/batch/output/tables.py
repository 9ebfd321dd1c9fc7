"""`convert`: a job's output as a table, with a column for each top-level field."""

from __future__ import annotations

import csv
import io
import json
import logging
import os
import re
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ... import storage
from ...errors import InputError, SettingsError
from ...settings.extras import require
from ..readers.cells import as_given
from .corrections import Corrections
from .explosion import Explosion
from .job_file import input_paths, job_file, read_job
from .migration import without_marks

_log = logging.getLogger(__name__)

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_BOOKKEEPING = ("row", "input_digest", "first_digest", "text", "words")
# A kept column has its own name, unless that is one of these.
_OWN_COLUMNS = re.compile(
    r"id|status|error|closed|loops|confidence|reasoning|spans|overruled|disagreements|truncated"
    r"|alternatives|ungrounded|needs_review|ambiguous|draft|written|pages|boxes|unread"
    r"|missed|mappings|second_look|item|reviewed|corrected"
    r"|duplicate_of|prompt_tokens|output_tokens|line|file|value|(value|kept)\..*"
)
_ARROW_TYPES = [
    ({"str"}, "string"),
    ({"bool"}, "bool"),
    ({"int", "long"}, "int64"),
    ({"int", "float"}, "double"),
]
_LONGEST_FIRST = 1 << 26  # bytes of a line
_USUAL_DECIMAL, _WIDE_DECIMAL = 38, 76  # digits, in Arrow's two sizes

Row = dict[str, Any]


def convert(
    output: str | os.PathLike[str],
    table: str | os.PathLike[str],
    *,
    corrections: str | os.PathLike[str] | None = None,
    explode: str | None = None,
) -> int:
    """Writes a job's JSONL output as a .csv or .parquet file, and gives the number of rows.

    `corrections` is a file that the review page saved. `explode` names a list, whose items get a line each.

        convert("records.jsonl", "records.parquet")
    """
    source, target = Path(output), Path(table)
    write = {".csv": Table.write_csv, ".parquet": Table.write_parquet}.get(target.suffix.lower())
    if write is None:
        raise SettingsError(f"the table's name must end in .csv or .parquet, and {target} does not")
    if write is Table.write_parquet:
        require("tables", "writing Parquet", "pyarrow")
    header = read_job(source)
    if target.resolve() in [path.resolve() for path in input_paths(source, header)]:
        raise SettingsError(f"{target} is the job's input: give the table another name")
    apply = (
        dict if corrections is None else Corrections(Path(corrections), header, saved_rows(source)).applied
    )
    rows = table_of(lambda: map(apply, saved_rows(source)), header, explode)
    check_rows(source, sum(1 for _ in saved_rows(source)) if explode is not None else rows.count, header)
    with storage.replacing(target) as file:
        write(rows, file)
    return rows.count


def table_of(read: Callable[[], Iterator[Row]], header: dict[str, Any], explode: str | None = None) -> Table:
    """`header` is the content of the job's file."""
    if explode is None:
        return Table(read, header["keys"], header["types"])
    explosion = Explosion(explode, header["schema"])
    return Table(lambda: explosion.rows(read()), explosion.keys, explosion.types)


def saved_rows(path: Path) -> Iterator[Row]:
    if not path.is_file():
        raise InputError(f"cannot read {path}: it is not a file")
    with path.open("rb") as file:
        if (
            (first := file.readline(_LONGEST_FIRST)).endswith(b"\n")
            and first.strip()
            and b'"status"' not in first
            and not job_file(path).exists()
        ):
            raise InputError(f"{path} is not a job's output: give the file that `extract` wrote")
    return (without_marks(row) for _, _, row in storage.entries(path, "status"))


def check_rows(output: Path, count: int, header: dict[str, Any]) -> None:
    if not count:
        raise InputError(f"{output} holds no rows of a job")
    if count < header["job"].get("rows", 0):
        _log.warning(
            "The job is not finished: %s has %d of its %d rows", output, count, header["job"]["rows"]
        )


class _Typed:
    """A column of decimals or dates, for as long as all its values are such."""

    def __init__(self, kind: str) -> None:
        self._is_date, self.fits = kind == "date", True
        self._whole = self._places = 0  # digits

    def parse(self, value: Any) -> Any:
        return date.fromisoformat(value) if self._is_date else Decimal(str(value))

    def see(self, value: Any) -> None:
        try:
            parsed = None if value is None else self.parse(value)
            if isinstance(parsed, Decimal):
                self._whole = max(self._whole, parsed.adjusted() + 1)
                self._places = max(self._places, -int(parsed.as_tuple().exponent))
        except (ValueError, TypeError, ArithmeticError):
            self.fits = False
        self.fits &= self._whole + self._places <= _WIDE_DECIMAL

    def in_arrow(self) -> Any:
        import pyarrow

        if self._is_date:
            return pyarrow.date32()
        if self._whole + self._places <= _USUAL_DECIMAL:
            return pyarrow.decimal128(_USUAL_DECIMAL, self._places)
        return pyarrow.decimal256(_WIDE_DECIMAL, self._places)


class Table:
    """`read` gives the rows, once to find the columns and again to write them. `keys` always get a column."""

    def __init__(self, read: Callable[[], Iterator[Row]], keys: list[str], types: dict[str, str]) -> None:
        """`types` has the keys that the schema gives a decimal or a date."""
        self._read = read
        self._typed = {f"value.{key}": _Typed(kind) for key, kind in types.items()}
        kinds: dict[str, set[str]] = {
            name: set() for name in ["id", "status", *(f"value.{key}" for key in keys)]
        }
        self.count = 0
        for row in map(_flat, read()):
            self.count += 1
            for name, value in row.items():
                kinds.setdefault(name, set()).update([] if value is None else [_kind(value)])
            for name, typed in self._typed.items():
                typed.see(row.get(name))
        self._typed = {name: typed for name, typed in self._typed.items() if typed.fits}
        order = sorted(kinds, key=lambda name: (name not in ("id", "status"), name.split(".")[0] != "value"))
        # Each column's type in Arrow. None is for nested or mixed values, which are stored as JSON text.
        self._types = {
            name: next((to for fits, to in _ARROW_TYPES if kinds[name] <= fits), None) for name in order
        }

    def write_csv(self, file: IO[bytes]) -> None:
        # With a byte order mark, which Excel needs for UTF-8. All quoted, for those that split at semicolons.
        text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        writer.writerow(map(_cell, self._types))
        writer.writerows(
            [self._cell(name, row.get(name)) for name in self._types] for row in map(_flat, self._read())
        )
        text.detach()

    def write_parquet(self, file: IO[bytes]) -> None:
        import pyarrow.parquet

        with pyarrow.parquet.ParquetWriter(file, self._schema()) as writer:
            for batch in self._batches():
                writer.write_batch(batch)

    def to_arrow(self) -> Any:
        require("tables", "to_arrow(), unlike to_rows(),", "pyarrow")
        import pyarrow

        return pyarrow.Table.from_batches(self._batches(), self._schema())

    def to_pandas(self) -> Any:
        if find_spec("pyarrow"):
            return self.to_arrow().to_pandas(integer_object_nulls=True)
        # An error here would come after the job, whose rows may be saved nowhere else.
        import pandas

        columns = self._columns(list(map(_flat, self._read())))
        for name, values in columns.items():
            if self._types[name] == "int64" and None in values:  # or they would become floats
                columns[name] = pandas.Series(values, dtype=object)
        return pandas.DataFrame(columns)

    def _schema(self) -> Any:
        import pyarrow

        types = self._types | {name: typed.in_arrow() for name, typed in self._typed.items()}
        return pyarrow.schema([(name, kind or "string") for name, kind in types.items()])

    def _cell(self, name: str, value: Any) -> str:
        if name in self._typed and value is not None:
            return str(value)
        return (
            _cell(value)
            if name.partition(".")[0] == "value" or not isinstance(value, float)
            else as_given(value)
        )

    def _batches(self) -> Iterator[Any]:
        import pyarrow

        rows = map(_flat, self._read())
        while batch := list(islice(rows, 10_000)):
            yield pyarrow.RecordBatch.from_pydict(self._columns(batch), self._schema())

    def _columns(self, rows: list[Row]) -> dict[str, Any]:
        return {name: [self._stored(name, row.get(name)) for row in rows] for name in self._types}

    def _stored(self, name: str, value: Any) -> Any:
        if value is not None and name in self._typed:
            return self._typed[name].parse(value)
        if value is not None and self._types[name] is None:
            value = str(value) if name == "id" else _as_json(value)
        return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _flat(row: Row) -> Row:
    flat = {name: each for name, each in row.items() if name not in (*_BOOKKEEPING, "value", "kept")}
    value = row.get("value")
    if isinstance(value, dict):
        flat |= {f"value.{key}": each for key, each in value.items()}
    elif value is not None:
        flat["value"] = value
    for name, each in row.get("kept", {}).items():
        flat[f"kept.{name}" if _OWN_COLUMNS.fullmatch(name) else name] = each
    return flat


def _kind(value: Any) -> str:
    if type(value) is int and abs(value) > 2**53:
        return "long" if abs(value) < 2**63 else "json"
    return type(value).__name__ if isinstance(value, str | int | float) else "json"


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return "" if value is None else _as_json(value)
