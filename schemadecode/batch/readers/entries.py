"""A row of a job's input, as the model and the output need it."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import Any, NamedTuple

from msgspec import structs

from ...documents import document as files
from ...documents.blocks import Unread
from ...storage import digest
from .unopened import Unopened

_VISIBLE = re.compile(r"\S")


class Page(NamedTuple):
    start: int  # of its text in the source
    image: bytes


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
    stand_in: str | None = (
        None  # for a file that must be opened: the text, with its digest in place of its own
    )
    correction: Any = None  # what the review page says of a label
    name: str | None = None  # as a `Record` has it
    layout: files.Layout | None = None
    pages: tuple[Page, ...] = ()  # for a vision model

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

    def as_given(self, spans: dict[Any, list[int]]) -> dict[Any, list[int]]:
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
        return digest([self.id, self.stand_in or self.text])


class Entry(NamedTuple):
    """A document, and what its output row gets straight from the input."""

    document: Document
    kept: dict[str, Any]
    file: str | None
    digest: str  # of all that the job takes from the row
    shown: dict[str, Any]  # as the input has them
    unopened: Unopened | None = None
    opened: files.Document | None = None
    is_composed: bool = False  # as a `Record` may be

    @property
    def place(self) -> str:
        return f"{self.file}, {self.document.place}" if self.file else self.document.place

    @property
    def unread(self) -> list[Unread]:
        return self.opened.unread if self.opened else []

    @property
    def offset(self) -> int:
        """Of the file's text in the source. A template may put other fields before it."""
        assert self.unopened and self.document.stand_in
        return max(self.document.stand_in.find(self.unopened.digest) - self.document.margins[0], 0)

    def with_text(self, text: str) -> Entry:
        """The file's."""
        assert self.unopened
        layout = (
            files.Layout(self.opened.tables, self.opened.line_starts, self.offset) if self.opened else None
        )
        filled = self.document.text.replace(self.unopened.digest, text)
        return self._replace(
            document=self.document._replace(text=filled, layout=layout), shown=self._shown_with(text)
        )

    def with_pages(self, images: list[bytes]) -> Entry:
        """A page that OCR could not read is then unread no more."""
        assert self.opened
        starts = [0, *(self.offset + each for each in self.opened.page_starts(len(images))[1:])]
        unread = [each for each in self.unread if not re.fullmatch(r"page \d+", each.part)]
        document = self.document._replace(pages=tuple(map(Page, starts, images)))
        return self._replace(document=document, opened=structs.replace(self.opened, unread=unread))

    def failed(self, fault: str) -> Entry:
        document = self.document._replace(text="", fault=fault, margins=(0, 0), given=None)
        return self._replace(document=document, shown=self._shown_with(""))

    def _shown_with(self, text: str) -> dict[str, Any]:
        return {
            name: text if self.unopened and each == self.unopened.digest else each
            for name, each in self.shown.items()
        }


def row_digest(document: Document, kept: dict[str, Any]) -> str:
    return digest([document.digest, kept]) if kept else document.digest
