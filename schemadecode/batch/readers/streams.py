"""From a file to its bytes, unpacked, and from bytes to lines of text."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

import chardet

from ...errors import InputError, SettingsError
from ...settings.extras import require

# A row with all its fields and escapes, as a text file holds it.
MOST_ROW_CHARACTERS = 64_000_000
TOO_LONG = f"the row is longer than the limit of {MOST_ROW_CHARACTERS:,} characters"
HEAD = 1 << 20  # how much of a file's start tells its format and its encoding
WINDOWS = "cp1252"
# Left to choose among all that it knows, chardet takes a short Western text for Cyrillic or Baltic.
_DETECTED = (
    *("ascii", "utf-8", "utf-8-sig", WINDOWS),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
# Text shrinks to a tenth or so. A file past both of these is made to fill memory.
_FREE_BYTES, _MOST_RATIO = 256 << 20, 200


def _open_zstd(file: IO[bytes]) -> Any:
    require("tables", "unpacking zstd", "pyarrow")
    import pyarrow

    return pyarrow.CompressedInputStream(file, "zstd")


_UNPACKERS: dict[tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(
        b"BZh%d%s" % (level, mark) for level in range(1, 10) for mark in (b"1AY&SY", b"\x17rE8P")
    ): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): _open_zstd,
}


def check_unpacked(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > max(_FREE_BYTES, _MOST_RATIO * packed):
        raise InputError(
            f"{path} unpacks to over {_FREE_BYTES >> 20} MiB and over {_MOST_RATIO} times its size, "
            "which is the limit. If you trust it, save it without compression"
        )


class _Unpacking(io.RawIOBase):
    def __init__(self, path: Path, packed: IO[bytes], unpacker: Callable[[IO[bytes]], Any]) -> None:
        self._path, self._packed, self._size = path, packed, 0
        self._stream = unpacker(packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"cannot unpack {self._path}, which is damaged or cut short: {error}") from error
        self._size += len(data)
        check_unpacked(self._path, self._packed.tell(), self._size)
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Its `peek` gives the head. It can seek only if the file is not compressed."""
    with path.open("rb", buffering=0) as file:
        start = file.read(16)
        file.seek(0)
        unpacker = next((each for marks, each in _UNPACKERS.items() if start.startswith(marks)), None)
        if unpacker is None:
            yield io.BufferedReader(file, HEAD)
            return
        # Unpacking alone is far quicker than reading rows, so this finds a bomb before any row is read.
        with path.open("rb") as ahead:
            trial = _Unpacking(path, ahead, unpacker)
            while ahead.tell() < _FREE_BYTES / _MOST_RATIO and trial.read(HEAD):
                pass
        yield io.BufferedReader(_Unpacking(path, file, unpacker), HEAD)


def encoding_of(head: bytes, given: str | None) -> str:
    name = given or chardet.detect(head, max_bytes=HEAD, include_encodings=_DETECTED)["encoding"]
    name = "utf-8" if not given and name in (None, "ascii") else name
    try:
        "".encode(str(name))  # also refuses codecs that are not for text, such as base64
    except LookupError:
        raise SettingsError(f"unknown encoding {given!r}") from None
    name = codecs.lookup(str(name)).name
    return "utf-8-sig" if name == "utf-8" else name


def as_text(file: io.BufferedReader, encoding: str) -> io.TextIOWrapper:
    """Bytes that do not decode become surrogates, for which their record is later refused."""
    return io.TextIOWrapper(file, encoding, "surrogateescape")


def lines(text: TextIO) -> Iterator[str]:
    """A line over the limit is cut just past it, so that it is never held whole."""
    while line := text.readline(MOST_ROW_CHARACTERS + 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(HEAD)
        yield line
