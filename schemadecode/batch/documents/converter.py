"""Reads documents in a process of their own, so that none can crash the job, stall it or fill its memory."""

from __future__ import annotations

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from hashlib import blake2b
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from ...errors import InputError
from ...settings.extras import require

MOST_BYTES, MOST_SECONDS, MOST_MEMORY = 100 << 20, 60.0, 1 << 30
_BETWEEN_PAGES = "\n\n"
_LIBRARIES = {"pdf": ["pypdfium2"], "docx": ["docx"], "html": ["bs4", "inscriptis"], "eml": ["inscriptis"]}


class Converted(NamedTuple):
    text: str
    pages: tuple[int, ...]  # where each of a PDF's begins in the text


class Converter:
    """A job reads its input more than once, so texts are kept in a temporary database."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._kept = sqlite3.connect("", check_same_thread=False)
        self._kept.execute("CREATE TABLE texts (digest BLOB PRIMARY KEY, answer BLOB)")
        weakref.finalize(self, self._kept.close)

    def convert(self, format: str, data: bytes) -> Converted:
        # It stops the job. As an error row, the document would pass for one that has changed.
        require("documents", f"reading {format} files", *_LIBRARIES[format])
        if len(data) > MOST_BYTES:
            raise InputError(f"it is over the limit of {MOST_BYTES >> 20} MiB")
        key = format.encode() + blake2b(data, digest_size=16).digest()
        row = self._kept.execute("SELECT answer FROM texts WHERE digest = ?", (key,)).fetchone()
        if row is None:
            row = (self._ask(format, data),)
            self._kept.execute("INSERT INTO texts VALUES (?, ?)", (key, *row))
        answer = json.loads(row[0])
        if "fault" in answer:
            raise InputError(answer["fault"])
        pages = [each.replace("\r\n", "\n").strip() for each in answer["pages"]]
        text = _BETWEEN_PAGES.join(pages)
        skipped = len(text) - len(text.lstrip())
        ends = accumulate(len(each) + len(_BETWEEN_PAGES) for each in pages[:-1])
        return Converted(
            text.strip(), (0, *(max(end - skipped, 0) for end in ends)) if format == "pdf" else ()
        )

    def _ask(self, format: str, data: bytes) -> bytes:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        is_over, causes = threading.Event(), ["it crashed the reader"]
        watcher = threading.Thread(target=_watch, args=(process, is_over, causes), daemon=True)
        watcher.start()
        line = b""
        try:
            with suppress(OSError):
                process.stdin.write(b"%s %d\n%s" % (format.encode(), len(data), data))
                process.stdin.flush()
                line = process.stdout.readline()
        finally:
            is_over.set()
            watcher.join()
            if not line.endswith(b"\n") or len(causes) > 1:
                _stop(process)
                self._process = None
        return line if line.endswith(b"\n") else json.dumps({"fault": causes[-1]}).encode()

    def _start(self) -> subprocess.Popen[bytes]:
        # With our own search path, and not the working folder, which may hold anything.
        code = f"import sys; sys.path[:] = {_search_path()!r}; from {__package__}.child import main; main()"
        pipes: dict[str, Any] = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.DEVNULL,
        }
        process = subprocess.Popen([sys.executable, "-c", code], **pipes)
        weakref.finalize(self, _stop, process)
        return process


def _search_path() -> list[str]:
    return [*filter(os.path.isabs, sys.path), str(Path(__file__).parents[3])]


def _watch(process: subprocess.Popen[bytes], is_over: threading.Event, causes: list[str]) -> None:
    deadline = time.monotonic() + MOST_SECONDS
    with suppress(psutil.Error):
        while len(causes) == 1 and not is_over.wait(0.02):
            if time.monotonic() > deadline:
                causes.append(f"reading it took over the limit of {MOST_SECONDS:g} seconds")
            elif psutil.Process(process.pid).memory_info().rss > MOST_MEMORY:
                causes.append(f"reading it took over the limit of {MOST_MEMORY >> 20:,} MiB of memory")
    if len(causes) > 1:
        process.kill()


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
