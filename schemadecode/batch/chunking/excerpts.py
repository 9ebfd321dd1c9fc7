"""A text that is put together from passages of a source, and the way back from its spans."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

Span = tuple[int, int]


class Excerpt(NamedTuple):
    text: str = ""
    parts: tuple[tuple[int, int, int], ...] = ()  # each passage's start here, and its span in the source

    @staticmethod
    def of(pieces: Iterable[str | tuple[str, int, int]]) -> Excerpt:
        """A piece is words of our own, or a passage with its span."""
        texts, parts, length = [], [], 0
        for piece in pieces:
            if not isinstance(piece, str):
                parts.append((length, *piece[1:]))
                piece = piece[0]
            texts.append(piece)
            length += len(piece)
        return Excerpt("".join(texts), tuple(parts))

    @staticmethod
    def of_lines(source: str, spans: Iterable[Span]) -> Excerpt:
        pieces = [piece for start, end in spans for piece in ("\n", (source[start:end], start, end))]
        return Excerpt.of(pieces[1:])

    def locate(self, span: Span) -> Span | None:
        """None for our own words. One over several passages ends with the first, unless they adjoin."""
        index = bisect_right(self.parts, (span[0], 1 << 62)) - 1
        if index < 0:
            return None
        at, start, end = self.parts[index]
        for later in self.parts[index + 1 : bisect_right(self.parts, (span[1],))]:
            end = later[2] if later[1] - later[0] == start - at else end
        return (start + span[0] - at, min(start + span[1] - at, end)) if start + span[0] - at < end else None
