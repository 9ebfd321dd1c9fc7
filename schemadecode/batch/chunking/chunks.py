"""Splits a long document into pieces, at paragraphs and sentences where it can."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from semantic_text_splitter import TextSplitter

from ...settings.checks import Count, check_fields

_OVERLAP = 0.2  # of a piece, at most
_LARGEST_BY_DEFAULT = 2048  # tokens: a model overlooks more of a longer piece
# The splitter's time grows faster than its text, so it is given a stretch of some pieces at a time.
_STRETCH = 64  # characters for each token of a piece
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_ENOUGH = 1 / 3  # of `chunk_tokens`, past which a paragraph's end is the piece's


class Piece(NamedTuple):
    start: int  # in the source
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class Chunking:
    on_long: Literal["error", "chunk", "truncate"] = "error"
    chunk_tokens: Count | None = None

    def __post_init__(self) -> None:
        check_fields(self)
        if self.chunk_tokens and self.on_long == "error":
            object.__setattr__(self, "on_long", "chunk")

    @property
    def is_on(self) -> bool:
        return self.on_long != "error"

    @property
    def identity(self) -> dict[str, Any]:
        return asdict(self) if self.is_on else {}

    def pieces(self, source: str, room: int, count: Callable[[str], int]) -> list[Piece]:
        """`room`: the most tokens that the model can take. A document that needs no cut is its own piece."""
        most = min(room, self.chunk_tokens or room)
        if len(source) <= _STRETCH * most and count(source) <= most:
            return [Piece(0, source)]
        if self.on_long == "truncate":
            return [Piece(0, source[: next(_split(source, most, 0, count), Piece(0, "")).end])]
        size = most if self.chunk_tokens else min(most, _LARGEST_BY_DEFAULT)
        sections = _sections(source, _ENOUGH * size, count) if self.chunk_tokens else [Piece(0, source)]
        pieces = [
            Piece(section.start + each.start, each.text)
            for section in sections
            for each in _split(section.text, size, int(_OVERLAP * size), count)
        ]
        return pieces or [Piece(0, "")]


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
