"""Text that is attached to another file, and the one call that turns bytes into text."""

from __future__ import annotations

from collections.abc import Iterator

from w3lib.encoding import html_to_unicode

from ...errors import InputError
from ..blocks import Block, Unread, paragraph
from .context import Context


def decoded(data: bytes, charset: str | None = None) -> str:
    """As a browser would. Programs write `us-ascii` when they do not know."""
    return html_to_unicode(None if charset in (None, "us-ascii") else f"text/plain; charset={charset}", data)[
        1
    ]


def losses(text: str) -> Iterator[Unread]:
    if count := text.count("\ufffd"):
        yield Unread(f"{count:,} of its characters", "their bytes are not in the encoding that it names")


def read(data: bytes, context: Context, charset: str | None = None) -> Iterator[Block]:
    text = decoded(data, charset)
    if "\0" in text or text.startswith("{\\rtf"):
        raise InputError("it is in no format that can be read: save it as a PDF")
    yield paragraph(text.replace("\r\n", "\n").replace("\r", "\n"), is_apart=True)
    yield from losses(text)
