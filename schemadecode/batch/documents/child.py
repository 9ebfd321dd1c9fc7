"""The process that reads documents. It takes a format and a file's bytes, and answers with a line of JSON."""

from __future__ import annotations

import json
import sys
from typing import Any

from ...errors import InputError
from .formats import READERS

MOST_CHARACTERS = 4_000_000


def _answer(format: str, data: bytes) -> dict[str, Any]:
    try:
        pages = READERS[format](data)
    except InputError as error:
        return {"fault": str(error)}
    except Exception as error:  # each library has its own kinds
        return {"fault": f"it is broken ({type(error).__name__}: {error!s:.200})"}
    if sum(map(len, pages)) > MOST_CHARACTERS:
        return {"fault": f"its text is over the limit of {MOST_CHARACTERS:,} characters"}
    return {"pages": pages}


def main() -> None:
    while line := sys.stdin.buffer.readline():
        format, size = line.decode().split()
        print(json.dumps(_answer(format, sys.stdin.buffer.read(int(size)))), flush=True)
