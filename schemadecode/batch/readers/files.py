"""An input on disk: a file, a folder, a glob or a list of files."""

from __future__ import annotations

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import IO

from ...documents.kinds import require_reader
from ...errors import InputError, SettingsError
from ...settings.checks import check_choice
from ...settings.extras import require
from .formats import delimited, json_rows
from .formats.header import MOST_TITLE_ROWS
from .listing import (
    CONVERTED,
    FORMATS,
    TEXT,
    choose,
    converted_by_name,
    counting_order,
    format_by_name,
    suffix_of,
)
from .records import Columns, Input, Record, folded
from .streams import MOST_ROW_CHARACTERS, TOO_LONG, WINDOWS, as_text, encoding_of, open_bytes
from .unopened import Unopened

_ARROW_STREAM = b"\xff\xff\xff\xff"
_BINARY = {b"PAR1": "parquet", b"ARROW1": "arrow", _ARROW_STREAM: "arrow", b"PK\x03\x04": "xlsx"}
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel or Word file: save it as .xlsx or CSV",
    b"%PDF": "a PDF, which is one document and no table: leave the format out",
    b"SQLite format 3\0": "an SQLite database: export a table as CSV",
}
_BRACKET_ALONE = re.compile(r"^[ \t]*[\[{]$", re.MULTILINE)
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[{"\[])')
_LONE_RETURN = re.compile(r"\r(?!\n)")
_ROWS_AMONG_DOCUMENTS = "it holds rows, and the files beside it are documents: give it alone, or leave it out"
_TAR = slice(257, 262), b"ustar"


class Files(Input):
    """`ignored` are files that a folder or a glob must not bring in, such as the job's own output."""

    def __init__(
        self,
        paths: Sequence[Path],
        format: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        ignored: Sequence[Path] = (),
    ) -> None:
        super().__init__()
        check_choice("format", format, [None, *FORMATS])
        if sheet is not None and not isinstance(sheet, str):
            raise SettingsError(f"sheet must be a sheet's name, not {sheet!r}")
        self._paths, self._format, self._encoding, self._sheet = paths, format, encoding, sheet
        self._ignored = {path.resolve() for path in ignored}

    def __str__(self) -> str:
        more = f" and {len(self._paths) - 1:,} more" if len(self._paths) > 1 else ""
        return f"{self._paths[0]}{more}"

    def records(self, columns: Columns) -> Iterator[Record]:
        files, are_documents = self._listing(columns.key)
        for number, (name, path) in enumerate(files.items(), 1):
            if are_documents:
                yield self._document(number, name, path, columns.key)._replace(name=name)
                continue
            shard = None if self._is_one_file() else name
            for record in self._rows(path, columns):
                if record.is_composed:
                    self.warn(f"{path} has no column {columns.key!r}, so a row's text is all its cells")
                yield record._replace(file=shard) if shard else record

    def stamp(self) -> object:
        try:
            states = [(name, path.stat()) for name, path in self._listing()[0].items()]
        except (OSError, InputError):
            return None
        return hash(tuple((name, state.st_size, state.st_mtime_ns) for name, state in states))

    def _is_one_file(self) -> bool:
        first = self._paths[0]
        is_glob = not os.path.exists(first) and glob.escape(str(first)) != str(first)
        return len(self._paths) == 1 and not os.path.isdir(first) and not is_glob

    def _listing(self, key: str = "") -> tuple[dict[str, Path], bool]:
        """The files by name, and whether each is one document."""
        if self._is_one_file():
            return {self._paths[0].name: self._paths[0]}, self._is_document(self._paths[0], key)
        is_folder = len(self._paths) == 1 and os.path.isdir(self._paths[0])
        found = [file for path in self._paths for file in sorted(_expanded(path), key=counting_order)]
        found = [Path(os.path.abspath(file)) for file in found if not self._is_ignored(file)]
        if not found:
            raise InputError(f"{self} has no file to read")
        root = os.path.abspath(self._paths[0]) if is_folder else os.path.commonpath([f.parent for f in found])
        files = {file.relative_to(root).as_posix(): file for file in found}
        names, are_documents = choose(list(files), self._format, is_folder, self, self.warn)
        return {name: files[name] for name in names}, are_documents

    def _is_document(self, path: Path, key: str) -> bool:
        """A text file alone is one document, unless it holds rows."""
        if self._format:
            return self._format in (TEXT, *CONVERTED)
        with suppress(OSError), open_bytes(path) as file:
            head = file.peek()
            if self._conversion(path.name, head) in CONVERTED:
                return True
            if (
                key
                and suffix_of(path.name)
                and format_by_name(path.name) == TEXT
                and not _binary_format(head, path)
            ):
                return not _holds_rows(head.decode(encoding_of(head, self._encoding), "replace"), key)
        return False

    def _conversion(self, name: str, head: bytes) -> str | None:
        if self._format:
            return self._format if self._format in CONVERTED else None
        return converted_by_name(name, head)

    def _is_ignored(self, file: Path) -> bool:
        """A job's output and the files beside it are no input, or it would change as the job writes."""
        if file.resolve() in self._ignored or file.name.endswith((".job.json", ".lock", ".tmp")):
            return True
        return file.with_name(file.name + ".job.json").exists()

    def _document(self, number: int, name: str, path: Path, key: str) -> Record:
        self._refuse_sheet(path)
        try:
            with open_bytes(path) as file:
                if kind := self._conversion(name, file.peek()):
                    require_reader(kind)  # it stops the job, since every such row would fail
                    if self._encoding:
                        self.warn(f"The encoding has no effect on {kind} files")
                    unopened = Unopened(path, name, kind).with_digest()
                    return Record(number, {"id": name, key: unopened.digest}, unopened=unopened)
                if not self._format and (named := format_by_name(name)) != TEXT:
                    raise InputError(
                        _ROWS_AMONG_DOCUMENTS
                        if named
                        else "it is in no format that is known: save it as a PDF"
                    )
                encoding = self._encoding_of(file.peek(), path)
                lines = as_text(file, encoding)
                lines.reconfigure(newline="")  # spans count both characters of a Windows line end
                text = _LONE_RETURN.sub("\n", lines.read(MOST_ROW_CHARACTERS + 1))
        except (OSError, UnicodeError, InputError) as error:
            return Record(number, {"id": name}, f"cannot be read: {error}")
        if len(text) > MOST_ROW_CHARACTERS:
            return Record(number, {"id": name}, TOO_LONG)
        return self._checked(Record(number, {"id": name, key: text}), encoding)

    def _rows(self, path: Path, columns: Columns) -> Iterator[Record]:
        try:
            with open_bytes(path) as file:
                head = file.peek()
                if not head:  # Spark writes an empty file for an empty partition
                    return
                format = _binary_format(head, path) or self._format
                if format != "xlsx":
                    self._refuse_sheet(path)
                if format and format in _BINARY.values():
                    yield from self._binary_rows(file, path, columns, format)
                else:
                    encoding = self._encoding_of(head, path)
                    records = self._text_rows(file, path, columns, encoding)
                    yield from (self._checked(record, encoding) for record in records)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror or error}") from error
        except UnicodeError as error:
            raise InputError(f"{path} is not text in the encoding that it starts in: {error}") from error

    def _binary_rows(
        self, file: BufferedReader, path: Path, columns: Columns, format: str
    ) -> Iterator[Record]:
        if self._encoding:
            self.warn(f"The encoding has no effect on {format} files")
        libraries = ["openpyxl", "defusedxml"] if format == "xlsx" else ["pyarrow"]
        require("tables", f"reading {format} files", *libraries)
        is_stream = file.peek().startswith(_ARROW_STREAM)
        with _seekable(file) as whole:
            if format == "xlsx":
                from .formats import excel

                yield from excel.read(whole, path, columns, self._sheet)
            else:
                from .formats import arrow

                yield from arrow.read(whole, path, columns, format, is_stream)

    def _text_rows(
        self, file: BufferedReader, path: Path, columns: Columns, encoding: str
    ) -> Iterator[Record]:
        format = self._format or _text_format(file.peek().decode(encoding, "replace"), path)
        text = as_text(file, encoding)
        if format in ("csv", "tsv"):
            return delimited.read(text, path, columns, "\t" if format == "tsv" else ",;\t|")
        if format == "jsonl":
            records = json_rows.read_lines(text, columns.key)
        else:
            records = json_rows.read_values(text, path, columns.key)
        return records if self._format == "jsonl" else json_rows.unfolded(records, path, columns.key)

    def _refuse_sheet(self, path: Path) -> None:
        if self._sheet is not None:
            raise SettingsError(f"a sheet is given, but {path} is not an Excel workbook")

    def _encoding_of(self, head: bytes, path: Path) -> str:
        encoding = encoding_of(head, self._encoding)
        if encoding == WINDOWS and not self._encoding:
            place = path if self._is_one_file() else f"Some of {self}"
            self.warn(
                f"{place} is not UTF-8, so it is read as Windows-1252; if that is wrong, set the encoding"
            )
        return encoding

    def _checked(self, record: Record, encoding: str) -> Record:
        """One damaged byte makes UTF-8 pass for Windows-1252, which would garble all its other rows."""
        if encoding == WINDOWS and not self._encoding and not record.fault:
            with suppress(UnicodeError):
                cells = "\n".join(value for value in record.fields.values() if isinstance(value, str))
                if cells.encode(WINDOWS, "surrogateescape").decode() != cells:
                    fault = (
                        "the row reads as UTF-8, but the file does not: set the encoding to utf-8 or cp1252"
                    )
                    return record._replace(fault=fault)
        return record


def _expanded(path: Path) -> Iterator[Path]:
    """Hidden files are left out, as a shell does."""
    if os.path.isdir(path):
        found = (file for file in path.rglob("*") if file.is_file())
        yield from (
            file for file in found if not any(p.startswith(".") for p in file.relative_to(path).parts)
        )
    elif os.path.exists(path):
        yield path
    elif matches := glob.glob(str(path), recursive=True):
        for match in map(Path, matches):
            yield from _expanded(match) if match.exists() else ()
    else:
        raise InputError(f"cannot read {path}: no file matches it")


def _binary_format(head: bytes, path: Path) -> str | None:
    for mark, kind in _REFUSED.items():
        if head.startswith(mark):
            raise InputError(f"{path} is {kind}")
    if head[_TAR[0]] == _TAR[1] and b"\0" in head[: _TAR[0].start]:
        raise InputError(f"{path} is a tar archive: unpack it, and give the folder")
    return next((format for mark, format in _BINARY.items() if head.startswith(mark)), None)


def _holds_rows(head: str, key: str) -> bool:
    """JSON, or a table with a header that has the key."""
    cells = (
        cell.strip('" ') for line in head.splitlines()[:MOST_TITLE_ROWS] for cell in re.split("[,;|\t]", line)
    )
    return bool(_JSON_START.match(head)) or folded(key) in map(folded, cells)


def _text_format(head: str, path: Path) -> str:
    head, named = head.replace("\r", "\n").lstrip(), format_by_name(path.name)
    if named in ("csv", "tsv") or (named not in ("json", "jsonl") and not head.startswith(("{", "["))):
        return "csv"
    first, _, rest = (part.strip() for part in head.partition("\n"))
    is_array = first.startswith("[") and not (first.endswith("]") and rest)
    is_indented = first == "{" or (named != "jsonl" and _BRACKET_ALONE.search(head))
    return "json" if is_array or is_indented else "jsonl"


@contextmanager
def _seekable(file: BufferedReader) -> Iterator[IO[bytes]]:
    if file.seekable():
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy
