"""Streams records from the files that people hold. A bad record is yielded with its fault, not raised."""

from __future__ import annotations

import codecs
import csv
import json
import logging
import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from ..checks import check_choice
from ..errors import InputError, SettingsError

_log = logging.getLogger(__name__)

FORMATS = ("jsonl", "json", "csv", "tsv", "parquet")
_TEXT_SUFFIXES = (".txt", ".md", ".text", ".rst", ".html", ".htm", ".xml", ".eml", ".log", "")
_BINARY = {
    b"PK\x03\x04": "a zip or Excel file",
    b"\xd0\xcf\x11\xe0": "an Excel file",
    b"\x1f\x8b": "gzip",
    b"%PDF": "a PDF",
}
_CHUNK = 1 << 20
_MOST_TITLE_LINES = 50
_BETWEEN = re.compile(r"[\s,]*")


class Record(NamedTuple):
    line: int  # for Parquet and folders, the record's number
    fields: dict[str, Any]
    fault: str | None = None


def folded(name: Any) -> str:
    """A field's name as it is compared: `Review Text` is `review_text`."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def read_records(
    path: Path, key_field: str, format: str | None = None, encoding: str | None = None
) -> Iterator[Record]:
    """`key_field` marks a table's header, and is the field that a bare text goes in."""
    check_choice("format", format, None, *FORMATS)
    try:
        if path.is_dir():
            yield from _folder(path, key_field, encoding)
            return
        with path.open("rb") as file:
            head = file.read(4)
        if format == "parquet" or head == b"PAR1":
            yield from _parquet(path)
            return
        for mark, kind in _BINARY.items():
            if head.startswith(mark):
                raise InputError(f"{path} is {kind}: unpack it, or save it as CSV or JSONL")
        with _open_text(path, encoding) as text:
            format = format or _format_of(text, path.suffix.lower())
            text.seek(0)
            if format in ("csv", "tsv"):
                yield from _table(text, path, key_field, "\t" if format == "tsv" else ",;\t|")
            else:
                yield from _json_lines(text, key_field) if format == "jsonl" else _json(text, path, key_field)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not text in the encoding that it starts in: {error}") from error


def _open_text(path: Path, encoding: str | None) -> TextIO:
    """Bytes that do not decode become surrogates, for which their record is later refused."""
    with path.open("rb") as file:
        head = file.read(_CHUNK) + file.readline(_CHUNK)
    if encoding is None:
        encoding = json.detect_encoding(head)
        if encoding == "utf-8" and not head.isascii() and head.decode(errors="ignore").isascii():
            encoding = _assume_windows(path)
    try:
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise SettingsError(f"unknown encoding {encoding!r}") from None
    return path.open(encoding=encoding, errors="surrogateescape")


@cache
def _assume_windows(path: Path) -> str:
    _log.warning("%s is not UTF-8, so it is read as Windows-1252; if that is wrong, set the encoding", path)
    return "cp1252"


def _format_of(text: TextIO, suffix: str) -> str:
    head = text.read(_CHUNK).lstrip()
    if suffix in (".csv", ".tsv") or (
        suffix not in (".json", ".jsonl", ".ndjson") and not head.startswith(("{", "["))
    ):
        return "csv"
    first, _, rest = (part.strip() for part in head.partition("\n"))
    is_array = first.startswith("[") and not (first.endswith("]") and rest)
    return "json" if is_array or first == "{" else "jsonl"


def _record(line: int, value: Any, key_field: str) -> Record:
    if isinstance(value, dict | str):
        return Record(line, value if isinstance(value, dict) else {key_field: value})
    return Record(line, {}, f"a row must be an object or a string, not {json.dumps(value):.40}")


def _json_lines(text: TextIO, key_field: str) -> Iterator[Record]:
    for number, line in enumerate(text, 1):
        if line := line.strip("\ufeff\x1a \t\r\n"):
            try:
                yield _record(number, json.loads(line, strict=False), key_field)
            except (ValueError, RecursionError) as error:
                yield Record(number, {}, f"broken JSON: {getattr(error, 'msg', error)}")


def _json(text: TextIO, path: Path, key_field: str) -> Iterator[Record]:
    """The items of one array, or objects one after another. After a fault, no row's start can be trusted."""
    decode, buffer, line = json.JSONDecoder(strict=False).raw_decode, text.read(_CHUNK), 1
    in_array = buffer.lstrip().startswith("[")
    at = buffer.index("[") + 1 if in_array else 0
    counted = 0
    while True:
        at = _BETWEEN.match(buffer, at).end()  # type: ignore[union-attr]
        line, counted = line + buffer.count("\n", counted, at), at
        if in_array and buffer.startswith("]", at):
            in_array, at = False, at + 1
            continue
        try:
            value, at = decode(buffer, at)
        except (ValueError, RecursionError) as error:
            if more := text.read(max(_CHUNK, len(buffer) - at)):
                buffer, at, counted = buffer[at:] + more, 0, 0
                continue
            if at == len(buffer) and not in_array:
                return
            line += buffer.count("\n", at, getattr(error, "pos", at))
            raise InputError(f"{path}, line {line}: broken JSON: {getattr(error, 'msg', error)}") from error
        yield _record(line, value, key_field)


def _table(text: TextIO, path: Path, key_field: str, delimiters: str) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))  # the default is less than a long document
    head = list(islice(text, _MOST_TITLE_LINES))
    headers = [
        (len(cells), -number, -delimiters.index(delimiter), cells)
        for delimiter in delimiters
        for number, cells in enumerate(
            (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in head), 1
        )
        if folded(key_field) in map(folded, cells)
    ]
    if not headers:
        first = next((line.strip() for line in head if line.strip()), "")
        raise InputError(
            f"{path} has no column {key_field!r}; it starts with {first[:200]!r}. Set the text field"
        )
    # A title may hold the field's name too, but it does not fill as many cells as the header does.
    _, before, index, names = max(
        headers, key=lambda header: (min(2, sum(map(bool, header[3]))), header[1], header)
    )
    if [*map(folded, names)].count(folded(key_field)) > 1:
        raise InputError(f"{path}, line {-before}: two columns are named {key_field!r}")
    for number, cells, fault in _rows(deque(head[-before:]), text, delimiters[-index], 1 - before):
        if any(cell.strip() for cell in cells[len(names) :]):
            fault = f"the row has {len(cells)} cells, but the header has {len(names)}: quote its text"
        if fault or (any(cell.strip() for cell in cells) and (cells != names or len(names) == 1)):
            yield Record(number, dict(zip(names, cells, strict=False)), fault)


def _rows(
    ahead: deque[str], text: TextIO, delimiter: str, number: int
) -> Iterator[tuple[int, list[str], str | None]]:
    """A quote that is never closed costs one line: those that it swallowed are read again."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        while line := ahead.popleft() if ahead else text.readline():
            taken.append(line)
            yield line

    while True:
        taken.clear()
        try:
            yield (
                number,
                next(csv.reader(lines(), delimiter=delimiter, strict=True, skipinitialspace=True)),
                None,
            )
            number += len(taken)
        except StopIteration:
            return
        except csv.Error as error:
            ahead.extendleft(reversed(taken[1:]))
            yield number, [], f"broken quoting: {error}"
            number += 1


def _parquet(path: Path) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(1024)
        for number, fields in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield Record(number, fields)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error


def _folder(path: Path, key_field: str, encoding: str | None) -> Iterator[Record]:
    names = sorted(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
    shown = [name for name in names if not re.search(r"(^|/)\.", name)]
    texts = [name for name in shown if Path(name).suffix.lower() in _TEXT_SUFFIXES]
    if len(texts) < len(shown):
        _log.info(
            "Passing over %d files in %s whose names do not mark them as text", len(shown) - len(texts), path
        )
    for number, name in enumerate(texts, 1):
        try:
            with _open_text(path / name, encoding) as text:
                yield Record(number, {"id": name, key_field: text.read()})
        except (OSError, UnicodeError) as error:
            yield Record(number, {"id": name}, f"cannot read {name}: {error}")
