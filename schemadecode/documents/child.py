"""The process that reads documents. Each message has its length before it."""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import IO

from msgspec import msgpack

from .album import Album
from .document import Document
from .formats.context import cause_of
from .formats.reading import drawn, read

MORE_TIME = b""


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8, "big") + message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes | None:
    """None once the other side has gone."""
    size = int.from_bytes(head := pipe.read(8), "big")
    return message if len(head) == 8 and len(message := pipe.read(size)) == size else None


def main() -> None:
    """It answers with a document or an album, or with why there is none."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library may print
    extend = partial(send, answers, MORE_TIME)
    while message := receive(sys.stdin.buffer):
        name, data, kind, album = msgpack.decode(message, type=tuple[str, bytes, str | None, Album | None])
        answer: Document | Album | str
        try:
            answer = drawn(name, data, kind, album, extend) if album else read(name, data, kind, extend)
        except Exception as error:
            answer = cause_of(error)
        send(answers, msgpack.encode(answer))
