"""`convert`: a job's output as a table, with a column for each top-level field."""

from __future__ import annotations

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

from .. import storage
from ..errors import InputError, SettingsError
from .output import job_file

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_BOOKKEEPING = ("row", "input_digest")

Columns = dict[str, set[str]]  # each column's kinds of value


def convert(output: str | os.PathLike[str], table: str | os.PathLike[str]) -> int:
    """Writes a job's JSONL output as a .csv or .parquet file, and gives the number of rows.

    convert("records.jsonl", "records.parquet")
    """
    source, target = Path(output), Path(table)
    write = {".csv": _write_csv, ".parquet": _write_parquet}.get(target.suffix.lower())
    if write is None:
        raise SettingsError(f"the table's name must end in .csv or .parquet, and {target} does not")
    if job_file(source).exists():
        storage.read(job_file(source), "job")
    columns: Columns = {"id": set(), "status": set()}
    count = 0
    for row in _flat_rows(source):
        count += 1
        for name, value in row.items():
            columns.setdefault(name, set()).update([] if value is None else [_kind(value)])
    if not count:
        raise InputError(f"{source} holds no rows of a job")
    order = sorted(columns, key=lambda name: (name not in ("id", "status"), not name.startswith("value")))
    with storage.replacing(target) as file:
        write(file, {name: columns[name] for name in order}, _flat_rows(source))
    return count


def _flat_rows(path: Path) -> Iterator[dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"cannot read {path}: it is not a file")
    for _, _, row in storage.entries(path, "status"):
        value = row.pop("value", None)
        fields = {f"value.{key}": each for key, each in value.items()} if isinstance(value, dict) else {}
        whole = {} if value is None or isinstance(value, dict) else {"value": value}
        yield {name: each for name, each in row.items() if name not in _BOOKKEEPING} | fields | whole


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


def _write_csv(file: IO[bytes], columns: Columns, rows: Iterator[dict[str, Any]]) -> None:
    # With a byte order mark, which Excel needs to read UTF-8. All quoted, for those that split at semicolons.
    text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    text.detach()


def _write_parquet(file: IO[bytes], columns: Columns, rows: Iterator[dict[str, Any]]) -> None:
    import pyarrow
    import pyarrow.parquet

    native = [
        ({"str"}, "string"),
        ({"bool"}, "bool"),
        ({"int", "long"}, "int64"),
        ({"int", "float"}, "double"),
    ]
    types = {
        name: next((to for fits, to in native if kinds <= fits), None) for name, kinds in columns.items()
    }

    def stored(name: str, value: Any) -> Any:
        if value is not None and types[name] is None:  # nested or mixed: JSON text
            value = str(value) if name == "id" else _as_json(value)
        return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value

    schema = pyarrow.schema([(name, kind or "string") for name, kind in types.items()])
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        while batch := list(islice(rows, 10_000)):
            writer.write_table(
                pyarrow.table(
                    {name: [stored(name, row.get(name)) for row in batch] for name in columns}, schema
                )
            )
