"""Turns records into documents: an id, and the text that the model is asked about."""

from __future__ import annotations

import json
import re
import sqlite3
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ...settings.model import Example
from ...storage import digest
from ...text.spelling import SURROGATE
from .cells import as_given, as_id, as_json, as_text
from .files import Files
from .records import Columns, Input, Record, listed
from .template import Template

# Tokenising takes over a hundred bytes of memory for each character.
MOST_CHARACTERS = 4_000_000
_VISIBLE = re.compile(r"\S")
_SAMPLE_ROWS = 50  # which show whether a text in braces is a field


class Document(NamedTuple):
    row: int  # from 0
    line: int
    id: Any
    text: str
    fault: str | None = None
    duplicate_of: int | None = None  # the line that first had this id
    expected: Any = None
    margins: tuple[int, int] = (0, 0)  # characters of `text` before and after the source: a template's own
    given: str | None = None  # the source as the input has it, if its white space differs
    pages: tuple[int, ...] | None = None  # as a `Record` has them, but in `source`
    correction: Any = None  # what the review page says of a label
    name: str | None = None  # as a `Record` has it

    @property
    def place(self) -> str:
        return self.name or f"line {self.line}"

    @property
    def source(self) -> str:
        """What is quoted from."""
        return self.text[self.margins[0] : len(self.text) - self.margins[1]]

    @property
    def original(self) -> str:
        """What a row's spans point into."""
        return self.given or self.source

    def as_given(self, spans: dict[str, list[int]]) -> dict[str, list[int]]:
        """Spans in `source`, as spans in `given`. They begin and end with characters that both have."""
        ours, theirs = (
            [match.start() for match in _VISIBLE.finditer(text)] for text in (self.source, self.given or "")
        )
        return {
            pointer: [theirs[bisect_left(ours, start)], theirs[bisect_left(ours, end - 1)] + 1]
            for pointer, (start, end) in spans.items()
        }

    def around(self, piece: str) -> str:
        """The text, with a piece in place of the whole source."""
        return self.text[: self.margins[0]] + piece + self.text[len(self.text) - self.margins[1] :]

    @property
    def digest(self) -> str:
        return digest([self.id, self.text])


class Entry(NamedTuple):
    """A document, and what its output row gets straight from the input."""

    document: Document
    kept: dict[str, Any]
    file: str | None
    digest: str  # of all that the job takes from the row
    shown: dict[str, Any]  # as the input has them

    @property
    def place(self) -> str:
        return f"{self.file}, {self.document.place}" if self.file else self.document.place


@dataclass(frozen=True)
class Reading:
    """How an input is read. In `template`, `{text}` and other fields' names in braces are filled in."""

    text_field: str = "text"
    id_field: str | None = None
    template: str | None = None
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    keep: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()  # fields that the review page saves with a row

    def __post_init__(self) -> None:
        self._template()

    def files(self, paths: Sequence[Path], ignored: Sequence[Path] = ()) -> Files:
        return Files(paths, self.format, self.encoding, self.sheet, ignored)

    def documents(self, path: Path) -> Iterator[Document]:
        return (entry.document for entry in self.entries(self.files([path]), with_expected=True))

    def entries(self, input: Input, with_expected: bool = False) -> Iterator[Entry]:
        template = self._template()
        records = input.records(self._columns(template, with_expected))
        sample = list(islice(records, _SAMPLE_ROWS if template.others else 0))
        fields = self._fields(template, sample, input)
        unseen, has_rows = set(self.keep), False
        # A temporary database on disk, so that memory does not grow with the rows.
        with closing(sqlite3.connect("", check_same_thread=False)) as ids:
            ids.execute("CREATE TABLE ids (id TEXT PRIMARY KEY, line INTEGER) WITHOUT ROWID")
            for row, record in enumerate(chain(sample, records)):
                document = _with_own_id(self._document(row, record, template, fields), ids)
                unseen = {name for name in unseen if not record.has(name)}
                has_rows = True
                yield self._entry(document, record)
        if unseen and has_rows:
            raise InputError(f"no row of {input} has the field {min(unseen)!r}, so it cannot be kept")

    @property
    def fields(self) -> tuple[str, ...]:
        """Those that a prompt may be made of."""
        template = self._template()
        return tuple(dict.fromkeys([*map(self._field, template.plain), *template.others]))

    def _template(self) -> Template:
        return Template("{text}" if self.template is None else self.template)

    def _field(self, placeholder: str) -> str:
        return self.text_field if placeholder == "text" else placeholder

    def _columns(self, template: Template, with_expected: bool) -> Columns:
        optional = [*self.fields, self.id_field or "id"]
        optional += ["expected", "correction"] if with_expected else []
        return Columns(self._field(template.first), self.keep, tuple(optional))

    def _fields(self, template: Template, sample: list[Record], input: Input) -> set[str]:
        """The texts in braces that every row must fill."""
        found = {name for name in template.others if any(record.has(name) for record in sample)}
        fields = {template.first, *template.plain, *found}
        for name in template.likely:
            if name not in fields:
                input.warn(f"{input} has no field {name!r}, so {{{name}}} stays in the prompt as it is")
        return fields

    def _document(self, row: int, record: Record, template: Template, fields: set[str]) -> Document:
        def value_of(placeholder: str) -> str:
            name = self._field(placeholder)
            if not record.has(name):
                raise InputError(f"no field {name!r}; the row has {listed(record.fields)}")
            text = as_text(record.get(name))
            if not text and name == self.text_field:
                raise InputError("it has no text" if record.name else f"no text: the field {name!r} is empty")
            return text

        identifier = as_id(record.get(self.id_field or "id"))
        empty = Document(row, record.line, identifier, "", name=record.name)
        try:
            if record.fault:
                raise InputError(record.fault)
            if self.id_field and identifier is None:
                raise InputError(f"no id: the field {self.id_field!r} is missing or empty")
            filled = fields.union(filter(record.has, template.others))
            text = template.fill(filled, value_of)
            if SURROGATE.search(text):
                raise InputError("the text holds bytes that its encoding does not have: set the encoding")
        except InputError as error:
            return empty._replace(fault=str(error), pages=record.pages)
        expected, margins = record.get("expected"), template.margins(filled)
        given = template.fill(filled, lambda placeholder: as_given(record.get(self._field(placeholder))))
        own = None if given == text else given[margins[0] : len(given) - margins[1]]
        document = empty._replace(
            text=text, expected=expected, margins=margins, given=own, correction=record.get("correction")
        )
        if record.pages is None:
            return document
        start = max(document.source.find(as_text(record.get(self.text_field))), 0)
        return document._replace(pages=tuple(start + each for each in record.pages))

    def _entry(self, document: Document, record: Record) -> Entry:
        kept = {name: as_json(record.get(name)) for name in self.keep}
        whole = row_digest(document, kept)
        if len(document.text) > MOST_CHARACTERS:
            fault = f"the text has {len(document.text):,} characters, and the limit is {MOST_CHARACTERS:,}"
            document = document._replace(text="", fault=fault, margins=(0, 0), given=None)
        shown = {name: record.get(name) for name in self.shown if record.has(name)}
        return Entry(document, kept, record.file, whole, shown)

    def examples(self, path: Path) -> list[Example]:
        """An examples file has a format of its own, and needs no ids."""
        worked = replace(self, id_field=None, format=None, encoding=None, sheet=None, keep=())
        return [Example(each.text, each.expected, f"{path}, {each.place}") for each in worked.labelled(path)]

    def labelled(self, path: Path) -> list[Document]:
        """Documents that each have an `expected` value, which in a table is JSON text."""
        found = []
        for document in self.documents(path):
            expected, fault = document.expected, document.fault
            try:
                expected = parse_expected(expected)
            except InputError as error:
                fault = str(error)
            if not fault and expected is None:
                fault = "no field 'expected', which holds the right answer"
            if fault:
                raise InputError(f"{path}, {document.place}: {fault}")
            found.append(document._replace(expected=expected))
        if not found:
            raise InputError(f"{path} holds no rows")
        return found


def row_digest(document: Document, kept: dict[str, Any]) -> str:
    return digest([document.digest, kept]) if kept else document.digest


def parse_expected(value: Any) -> Any:
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return json.loads(value)
    except ValueError as error:
        raise InputError(f"'expected' is broken JSON: {error}") from error


def _with_own_id(document: Document, ids: sqlite3.Connection) -> Document:
    if document.id is None:
        return document._replace(id=document.row + 1)
    key = ascii(str(document.id))
    if ids.execute("INSERT OR IGNORE INTO ids VALUES (?, ?)", (key, document.line)).rowcount:
        return document
    (first,) = ids.execute("SELECT line FROM ids WHERE id = ?", (key,)).fetchone()
    return document._replace(duplicate_of=first)
