"""JSON lines, a JSON array, and a table that is saved as one JSON object."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from ....errors import InputError
from ..records import Record, folded, record_of
from ..streams import HEAD, MOST_ROW_CHARACTERS, TOO_LONG, lines

_BETWEEN = re.compile(r"[\s,]*")


def read_lines(text: TextIO, key: str) -> Iterator[Record]:
    for number, line in enumerate(lines(text), 1):
        if len(line) > MOST_ROW_CHARACTERS:
            yield Record(number, {}, TOO_LONG)
        elif line := line.strip("\ufeff\x1a \t\r\n"):
            try:
                yield record_of(number, json.loads(line, strict=False), key)
            except (ValueError, RecursionError) as error:
                yield Record(number, {}, f"broken JSON: {getattr(error, 'msg', error)}")


def read_values(text: TextIO, path: Path, key: str) -> Iterator[Record]:
    """The items of one array, or objects one after another. After a fault, no row's start can be trusted."""
    decode = json.JSONDecoder(strict=False).raw_decode
    buffer = text.read(HEAD)
    in_array = buffer.lstrip().startswith("[")
    at = buffer.index("[") + 1 if in_array else 0
    line, counted = 1, 0
    while True:
        at = _BETWEEN.match(buffer, at).end()  # type: ignore[union-attr]
        line, counted = line + buffer.count("\n", counted, at), at
        if in_array and buffer.startswith("]", at):
            in_array, at = False, at + 1
            continue
        try:
            value, at = decode(buffer, at)
        except (ValueError, RecursionError) as error:
            held = len(buffer) - at
            if held > MOST_ROW_CHARACTERS:
                raise InputError(f"{path}, line {line}: the JSON is broken, or {TOO_LONG}") from error
            if more := text.read(min(max(HEAD, held), MOST_ROW_CHARACTERS + 1 - held)):
                buffer, at, counted = buffer[at:] + more, 0, 0
                continue
            if not held and not in_array:
                return
            line += buffer.count("\n", at, getattr(error, "pos", at))
            raise InputError(f"{path}, line {line}: broken JSON: {getattr(error, 'msg', error)}") from error
        yield record_of(line, value, key)


def unfolded(records: Iterator[Record], path: Path, key: str) -> Iterator[Record]:
    """A file's only object may be a whole table, in one of the layouts of pandas' `to_json`."""
    first = list(islice(records, 2))
    rows = _table(dict(first[0].fields), path, key) if len(first) == 1 else None
    if rows is None:
        return chain(first, records)
    return (record_of(number, row, key) for number, row in enumerate(rows, 1))


def _table(whole: dict[str, Any], path: Path, key: str) -> list[Any] | None:
    texts = [value for name, value in whole.items() if folded(name) == folded(key)]
    if texts:
        return _by_column(whole, texts[0], path, key)
    names, data = whole.get("columns"), whole.get("data")
    if isinstance(names, list) and _all_are(data, list):
        return [dict(zip(map(str, names), row, strict=False)) for row in whole["data"]]
    if _all_are(list(whole.values()), dict):
        return [row if label.isdigit() else {"id": label} | row for label, row in whole.items()]
    lists = [value for value in whole.values() if _all_are(value, dict)]
    return lists[0] if len(lists) == 1 else None


def _by_column(whole: dict[str, Any], texts: Any, path: Path, key: str) -> list[Any] | None:
    if not texts or not isinstance(texts, dict | list) or not _all_are(list(whole.values()), type(texts)):
        return None
    labels = _labels(texts)
    is_numbered = isinstance(texts, dict) and all(label.isdigit() for label in texts)
    if any(_labels(column) != labels for column in whole.values()) or not (is_numbered or len(whole) > 1):
        raise InputError(
            f"{path} holds one object, whose {key!r} may be a column or one document. Save a table with a "
            "row on each line (in pandas, orient='records', lines=True), or set the format to jsonl"
        )
    return [{name: column[label] for name, column in whole.items()} for label in labels]


def _labels(column: dict[str, Any] | list[Any]) -> list[Any]:
    return list(column if isinstance(column, dict) else range(len(column)))


def _all_are(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(each, kind) for each in values)
