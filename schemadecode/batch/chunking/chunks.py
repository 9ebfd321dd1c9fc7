"""Splits a long document into pieces, at paragraphs and sentences where it can."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from semantic_text_splitter import TextSplitter

from ...settings.checks import Count, check_fields
from .excerpts import Excerpt, Span

_OVERLAP = 0.2  # of a piece, at most
_LARGEST_BY_DEFAULT = 2048  # tokens: a model overlooks more of a longer piece
# The splitter's time grows faster than its text, so it is given a stretch of some pieces at a time.
_STRETCH = 64  # characters for each token of a piece
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_ENOUGH = 1 / 3  # of `chunk_tokens`, past which a paragraph's end is the piece's
_LEAST_NOTES, _MOST_JUDGED, _LONGEST_NOTE = 10, 200, 600


class Piece(NamedTuple):
    start: int  # in the source
    text: str
    lead: Excerpt = Excerpt()  # from earlier in the source, such as its table's header
    images: tuple[bytes, ...] = ()  # of the pages that a vision model is shown with it

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def shown(self) -> str:
        return f"{self.lead.text}\n{self.text}" if self.lead.text else self.text

    def locate(self, span: Span) -> Span | None:
        """From what is shown to the source."""
        before = len(self.lead.text) + bool(self.lead.text)
        return (
            self.lead.locate(span)
            if span[0] < before
            else (self.start + span[0] - before, self.start + span[1] - before)
        )


NOWHERE = Piece(0, "")  # for a value that no piece gave


@dataclass(frozen=True)
class Chunking:
    """With no `on_long`, only a document that does not fit is split."""

    on_long: Literal["error", "chunk", "truncate"] | None = None
    chunk_tokens: Count | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        if self.chunk_tokens and self.on_long in ("error", None):
            object.__setattr__(self, "on_long", "chunk")

    @property
    def is_on(self) -> bool:
        """Whether pieces were asked for."""
        return self.on_long not in ("error", None)

    @property
    def identity(self) -> dict[str, Any]:
        return asdict(self) if self.is_on else {}

    def pieces(
        self, source: str, room: int, count: Callable[[str], int], only_lists: bool = False
    ) -> list[Piece]:
        """`room`: the most tokens that the model can take. `only_lists`: of the schema."""
        most = min(room, self.chunk_tokens or room)
        is_collection = only_lists and self.on_long != "truncate" and _is_collection(source)
        if len(source) <= _STRETCH * most and count(source) <= most and not (is_collection and self.is_on):
            return [Piece(0, source)]
        if self.on_long == "truncate":
            return [Piece(0, source[: next(_split(source, most, 0, count), Piece(0, "")).end])]
        size = most if self.chunk_tokens else min(most, _LARGEST_BY_DEFAULT)
        enough = 1 if is_collection else _ENOUGH * size if self.chunk_tokens else None
        sections = _sections(source, enough, count) if enough else [Piece(0, source)]
        pieces = [
            Piece(section.start + each.start, each.text)
            for section in sections
            for each in _split(section.text, size, int(_OVERLAP * size), count)
        ]
        return pieces or [Piece(0, "")]


def _is_collection(source: str) -> bool:
    """Of short texts, such as posts. For a list, each is read best by itself."""
    paragraphs = _BLANK_LINE.split(source, _MOST_JUDGED)[:_MOST_JUDGED]
    short = sum(len(each) <= _LONGEST_NOTE and "\n" not in each.strip() for each in paragraphs)
    return short >= max(_LEAST_NOTES, 0.8 * len(paragraphs))


def _sections(source: str, enough: float, count: Callable[[str], int]) -> Iterator[Piece]:
    """Runs of paragraphs. A small model overlooks much that stands after the first paragraph of a piece."""
    start = counted = tokens = 0
    for gap in _BLANK_LINE.finditer(source):
        tokens, counted = tokens + count(source[counted : gap.start()]), gap.end()
        if tokens >= enough:
            yield Piece(start, source[start : gap.start()])
            start, tokens = gap.end(), 0
    yield Piece(start, source[start:])


def _split(source: str, size: int, overlap: int, count: Callable[[str], int]) -> Iterator[Piece]:
    splitter = TextSplitter.from_callback(count, size, overlap)
    start, length = 0, _STRETCH * size
    while start < len(source):
        stretch = source[start : start + length]
        pieces = [Piece(start + at, text) for at, text in splitter.chunk_indices(stretch)]
        # The stretch's end may have cut its last piece, so the next stretch begins with that one.
        start = pieces.pop().start if len(pieces) > 1 and start + length < len(source) else start + length
        yield from pieces
