"""What the readers of one file share: the count of its pages, and what is left of its limits."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from ...errors import InputError
from .. import limits
from ..album import Album
from ..blocks import Block, Unread, paragraph

_OLE = b"\xd0\xcf\x11\xe0"


class Context:
    def __init__(
        self,
        read: Callable[[str, bytes, Context], Iterator[Block]],
        extend: Callable[[], None],
        album: Album | None = None,
    ) -> None:
        """`read` takes a file's name and bytes. `extend` asks for more time."""
        self._read, self._extend, self.album = read, extend, album
        self.pages = 0  # so far, with those of attachments
        self._pictures = self._attachments = self._depth = 0

    def begin_picture(self) -> None:
        self._pictures += 1
        if self._pictures > limits.PICTURES:
            raise InputError(f"the file is past the limit of {limits.PICTURES} pictures for OCR")
        self._extend()

    def draws(self, draw: Callable[[], Any]) -> bool:
        """Whether the next page is for an album, and so is not to be read."""
        if self.album:
            self._extend()
            self.album.add(draw)
        return self.album is not None

    def attached(
        self, name: str, data: bytes, read: Callable[[], Iterator[Block]] | None = None
    ) -> Iterator[Block]:
        """A file in the file, under its name. If it cannot be read, the rest still is."""
        name = " ".join(name.split())
        yield paragraph(f"Attached: {name}", is_apart=True)
        self._attachments += 1
        self._depth += 1
        try:
            if self._attachments > limits.ATTACHMENTS:
                raise InputError(f"it is past the limit of {limits.ATTACHMENTS} attachments")
            if self._depth > limits.NESTING:
                raise InputError(f"it is past the limit of {limits.NESTING} attachments in one another")
            for block in read() if read else self._read(name, data, self):
                yield Unread(f"{name}, {block.part}", block.why) if isinstance(block, Unread) else block
        except Exception as error:
            yield Unread(name, cause_of(error))
        finally:
            self._depth -= 1


def cause_of(error: Exception) -> str:
    """Each library has its own kinds of error."""
    if isinstance(error, InputError):
        return str(error)
    return f"it is broken ({type(error).__name__}: {error!s:.200})"


def office_zip(data: bytes, suffix: str) -> zipfile.ZipFile:
    if data.startswith(_OLE):
        raise InputError(f"it is encrypted, or in Office's old format: save it as a plain {suffix}")
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > limits.UNPACKED:
        raise InputError(f"it unpacks to over the limit of {limits.UNPACKED >> 20} MiB")
    return archive
