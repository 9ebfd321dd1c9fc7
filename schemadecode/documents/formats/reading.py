"""From a file's bytes to its document, in this process and with no limit on time or memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from importlib import import_module

from ...errors import InputError, SettingsError
from ..album import Album
from ..blocks import Block
from ..document import Document, written
from ..kinds import kind_of, require_reader
from .context import Context

_MODULES = {
    "pdf": "pdf.file",
    "docx": "word.file",
    "eml": "mail",
    "picture": "pictures",
    "xlsx": "sheets",
    None: "plain",
}


def read(
    name: str, data: bytes, kind: str | None = None, extend: Callable[[], None] = lambda: None
) -> Document:
    return written(_blocks(name, data, Context(_blocks, extend), kind))


def drawn(name: str, data: bytes, kind: str | None, album: Album, extend: Callable[[], None]) -> Album:
    deque(_blocks(name, data, Context(_blocks, extend, album), kind), maxlen=0)
    return album


def _blocks(name: str, data: bytes, context: Context, kind: str | None = None) -> Iterator[Block]:
    kind = kind or kind_of(name, data[:16])
    try:
        require_reader(kind)
    except SettingsError as error:
        raise InputError(str(error)) from error
    return import_module(f"{__package__}.{_MODULES.get(kind, kind)}").read(data, context)
