"""Turns records into documents: an id, and the text that the model is asked about."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...documents import limits
from ...errors import InputError
from ...settings.model import Example
from ...text.spelling import SURROGATE
from .cells import as_given, as_id, as_json, as_text
from .entries import Document, Entry, row_digest
from .files import Files
from .opening import opened
from .records import Columns, Input, Record, listed
from .template import Template

_SAMPLE_ROWS = 50  # which show whether a text in braces is a field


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
        return (entry.document for entry in opened(self.entries(self.files([path]), with_expected=True)))

    def entries(self, input: Input, with_expected: bool = False) -> Iterator[Entry]:
        """Files that are documents are still to be `opened`."""
        template = self._template()
        records = input.records(self._columns(template, with_expected))
        records = filter(partial(self._teaches, input), records) if with_expected else records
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

    def _teaches(self, input: Input, record: Record) -> bool:
        """The review page also takes a record for a document that it has no text of. That is no label."""
        if record.get("correction") is None or any(as_text(record.get(name)) for name in self.fields):
            return True
        input.warn(f"{input} has corrections of rows with no text. They teach nothing, and are left out")
        return False

    def _template(self) -> Template:
        return Template("{text}" if self.template is None else self.template)

    def _field(self, placeholder: str) -> str:
        return self.text_field if placeholder == "text" else placeholder

    def _columns(self, template: Template, with_expected: bool) -> Columns:
        optional = [*self.fields, self.id_field or "id"]
        optional += ["expected", "correction"] if with_expected else []
        may_compose = (self.text_field, self.template) == ("text", None)
        return Columns(
            self._field("text" if "text" in template.plain else template.first),
            self.keep,
            tuple(optional),
            may_compose,
        )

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
            return empty._replace(fault=str(error))
        expected, margins = record.get("expected"), template.margins(filled)
        given = template.fill(filled, lambda placeholder: as_given(record.get(self._field(placeholder))))
        own = None if given == text else given[margins[0] : len(given) - margins[1]]
        document = empty._replace(
            text=text, expected=expected, margins=margins, given=own, correction=record.get("correction")
        )
        return document._replace(stand_in=text) if record.unopened else document

    def _entry(self, document: Document, record: Record) -> Entry:
        kept = {name: as_json(record.get(name)) for name in self.keep}
        shown = {name: record.get(name) for name in self.shown if record.has(name)}
        unopened = None if document.fault else record.unopened
        entry = Entry(
            document, kept, record.file, row_digest(document, kept), shown, unopened, None, record.is_composed
        )
        if len(document.text) > limits.CHARACTERS:
            return entry.failed(
                f"the text has {len(document.text):,} characters, and the limit is {limits.CHARACTERS:,}"
            )
        return entry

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
