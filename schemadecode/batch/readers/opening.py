"""Reads the files that are documents, ahead of the model. Until then, a digest stands in for each text."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice

from ...documents import limits
from ...documents.kinds import PICTURED
from ...documents.pool import Pool
from ...errors import InputError
from .entries import Entry
from .unopened import Unopened

_AHEAD = 64  # documents
_ROOM, _QUALITY = 64 << 20, 90  # of one file's images
_PAUSE = 0.02  # seconds


class Opening:
    """The entries in order, each with its text. It begins at once, and must be closed."""

    def __init__(self, entries: Iterable[Entry], draws: bool = False) -> None:
        """`draws`: whether PDFs and pictures get their pages' images too."""
        self._entries, self._pool, self._draws = iter(entries), Pool(), draws
        self._threads = ThreadPoolExecutor(self._pool.size, "schemadecode-reader")
        self._waiting: deque[Entry | Future[Entry]] = deque()
        self._fill()

    def __iter__(self) -> Iterator[Entry | None]:
        """None while the next is not ready, so that the caller can go on with what it has."""
        while self._waiting:
            first = self._waiting[0]
            if isinstance(first, Future) and not wait([first], _PAUSE).done:
                yield None
            else:
                self._waiting.popleft()
                yield first.result() if isinstance(first, Future) else first
                self._fill()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()

    def _fill(self) -> None:
        """Rows that have their text already are not held."""
        for entry in islice(self._entries, _AHEAD - len(self._waiting)):
            self._waiting.append(self._threads.submit(self._opened, entry) if entry.unopened else entry)
            if len(self._waiting) == 1 and not entry.unopened:
                return

    def _opened(self, entry: Entry) -> Entry:
        assert entry.unopened
        file, data = entry.unopened, entry.unopened.read()
        try:
            entry = entry._replace(opened=(found := self._pool.read(file.name, data, file.kind)))
            images = self._images(file, data) if self._draws and file.kind in PICTURED else []
            if not images:
                found.require_text()
        except InputError as error:
            return entry.failed(str(error) if entry.opened else f"cannot be read: {error}")
        entry = entry.with_text(found.text)
        return entry.with_pages(images) if images else entry

    def _images(self, file: Unopened, data: bytes) -> list[bytes]:
        album = self._pool.album(file.name, data, file.kind, range(1, limits.PICTURES + 1), _ROOM, _QUALITY)
        if album.count > limits.PICTURES or album.is_full:
            most = f"{limits.PICTURES} pages and {_ROOM >> 20} MiB of images"
            raise InputError(f"a vision model is shown at most {most}: use --no-images")
        for page in (each for each in range(1, album.count + 1) if each not in album.images):
            raise InputError(f"its page {page} cannot be drawn")
        return list(album.images.values())


def opened(entries: Iterable[Entry]) -> Iterator[Entry]:
    with closing(Opening(entries)) as opening:
        yield from filter(None, opening)
