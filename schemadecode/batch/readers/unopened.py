"""A file that is one document, and whose text has to be worked out."""

from __future__ import annotations

from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from ...documents import limits
from ...errors import InputError
from .streams import open_bytes


class Unopened(NamedTuple):
    """A job knows it by its bytes, so a better reader or another machine's OCR does not make it another."""

    path: Path
    name: str
    kind: str
    digest: str = ""

    def with_digest(self) -> Unopened:
        return self._replace(digest=_digest(self._bytes()))

    def read(self) -> bytes:
        try:
            if _digest(data := self._bytes()) == self.digest:
                return data
        except OSError as error:
            raise InputError(f"{self.name} can no longer be read: {error.strerror or error}") from error
        raise InputError(f"{self.name} is not as it was")

    def _bytes(self) -> bytes:
        with open_bytes(self.path) as file:
            return file.read(limits.BYTES + 1)


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=16).hexdigest()
