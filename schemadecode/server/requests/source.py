"""The text that a reply quotes from, and which message each part of it belongs to."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from ...text.passages import BREAK
from .shapes import Message


class _Part(NamedTuple):
    start: int  # in the source
    message: int
    skipped: int  # characters of white space at the message's start


class Source(NamedTuple):
    text: str
    parts: tuple[_Part, ...] = ()

    @staticmethod
    def of(messages: list[Message], is_quoted: bool) -> Source:
        """The last user message. For quotes, the others that are not the assistant's follow, latest first."""
        indices = [index for index in reversed(range(len(messages))) if messages[index].role != "assistant"]
        asking = next((index for index in indices if messages[index].role == "user"), None)
        if not is_quoted:
            return Source("" if asking is None else messages[asking].text)
        parts, texts, start = [], [], 0
        for index in sorted(indices, key=lambda each: each != asking):
            whole = messages[index].text
            if text := whole.strip():
                parts.append(_Part(start, index, len(whole) - len(whole.lstrip())))
                texts.append(text)
                start += len(text) + len(BREAK)
        return Source(BREAK.join(texts), tuple(parts))

    def located(self, spans: dict[str, tuple[int, int]]) -> dict[str, object]:
        """The spans within their messages, and each one's message."""
        if not self.parts:
            return {"spans": spans, "span_messages": {}}
        parts = {
            at: self.parts[bisect_right(self.parts, span[0], key=lambda part: part.start) - 1]
            for at, span in spans.items()
        }
        moved = {at: [each - part.start + part.skipped for each in spans[at]] for at, part in parts.items()}
        return {"spans": moved, "span_messages": {at: part.message for at, part in parts.items()}}
