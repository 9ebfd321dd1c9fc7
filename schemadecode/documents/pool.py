"""Reads documents in processes of their own, so that none can crash a job, stall it or fill its memory."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from queue import LifoQueue
from typing import Any

import psutil
from msgspec import msgpack

from ..errors import InputError
from . import limits
from .album import Album
from .child import MORE_TIME, receive, send
from .document import Document

_MOST_READERS = 4


class Pool:
    """Any thread may ask. A process starts when all others are busy. Half of the cores are the model's."""

    def __init__(self) -> None:
        self.size = min(max((psutil.cpu_count() or 1) // 2, 1), _MOST_READERS)
        self._readers = [_Reader() for _ in range(self.size)]
        self._idle: LifoQueue[_Reader] = LifoQueue()
        for reader in self._readers:
            self._idle.put(reader)

    def read(self, name: str, data: bytes, kind: str | None = None) -> Document:
        return self._ask(name, data, kind, None)

    def album(
        self, name: str, data: bytes, kind: str | None, pages: Iterable[int], room: int, quality: int = 50
    ) -> Album:
        """The images of these pages, as far as they fit in so many bytes."""
        return self._ask(name, data, kind, Album(set(pages), room, quality))

    def _ask(self, name: str, data: bytes, kind: str | None, album: Album | None) -> Any:
        if len(data) > limits.BYTES:
            raise InputError(f"it is over the limit of {limits.BYTES >> 20} MiB")
        reader = self._idle.get()
        try:
            answer = reader.ask(
                msgpack.encode([name.encode(errors="replace").decode(), data, kind, album]),
                Album if album else Document,
            )
        finally:
            self._idle.put(reader)
        if isinstance(answer, str):
            raise InputError(answer)
        return answer

    def close(self) -> None:
        """Whatever is being read fails."""
        for reader in self._readers:
            reader.close()


class _Reader:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._deadline, self._cause, self._is_closed = 0.0, "", False

    def ask(self, question: bytes, kind: type) -> Any:
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        is_over, message, self._cause = threading.Event(), None, ""
        self._deadline = time.monotonic() + limits.SECONDS
        watcher = threading.Thread(target=self._watch, args=(process, is_over), daemon=True)
        watcher.start()
        try:
            with suppress(OSError):
                send(process.stdin, question)
                while (message := receive(process.stdout)) == MORE_TIME:
                    self._deadline = time.monotonic() + limits.SECONDS
        finally:
            is_over.set()
            watcher.join()
            if not message or self._cause:
                _stop(process)
                self._process = None
        return msgpack.decode(message, type=kind | str) if message else self._cause or "it crashed the reader"

    def close(self) -> None:
        self._is_closed = True
        if process := self._process:
            process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        # With our own search path, and not the working folder, which may hold anything.
        path = [*filter(os.path.isabs, sys.path), str(Path(__file__).parents[2])]
        code = f"import sys; sys.path[:] = {path!r}; from {__package__}.child import main; main()"
        pipes: dict[str, Any] = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.DEVNULL,
        }
        process = subprocess.Popen([sys.executable, "-c", code], **pipes)
        weakref.finalize(self, _stop, process)
        return process

    def _watch(self, process: subprocess.Popen[bytes], is_over: threading.Event) -> None:
        with suppress(psutil.Error):
            while not self._cause and not is_over.wait(0.02):
                if self._is_closed:
                    self._cause = "the job was stopped"
                elif time.monotonic() > self._deadline:
                    self._cause = f"reading it took over the limit of {limits.SECONDS:g} seconds"
                elif psutil.Process(process.pid).memory_info().rss > limits.MEMORY:
                    self._cause = f"reading it took over the limit of {limits.MEMORY >> 20:,} MiB of memory"
        if self._cause:
            process.kill()


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
