"""Reads a job's input once to know it, and again to run it, watching that it stays the same."""

from __future__ import annotations

import logging
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any

from ... import storage
from ...errors import InputError
from .documents import Document, Entry, Reading
from .records import Input

_log = logging.getLogger(__name__)

# A notebook shows the first documents, up to either of these.
_PREVIEW_ROWS, _PREVIEW_CHARACTERS = 2_000, 4_000_000


class Feed:
    def __init__(self, reading: Reading, input: Input) -> None:
        self._reading, self._input = reading, input
        self._stamp = input.stamp()
        self._digests = array("Q")
        self._running: dict[int, Entry] = {}
        self._change: InputError | None = None
        self.digest = ""
        self.preview: list[Document] = []
        self._survey()

    def __len__(self) -> int:
        return len(self._digests)

    def _survey(self) -> None:
        faults, first_fault, characters = 0, None, 0
        for entry in self._reading.entries(self._input):
            self._digests.append(int(entry.digest, 16))
            self.digest = storage.digest([self.digest, entry.digest])
            if len(self) <= _PREVIEW_ROWS and characters < _PREVIEW_CHARACTERS:
                self.preview.append(entry.document)
                characters += len(entry.document.text)
            if entry.document.fault:
                faults += 1
                first_fault = first_fault or f"{entry.place}: {entry.document.fault}"
        # A document that cannot be converted is an error row even if it is the only one.
        if faults == len(self) and not any(each.pages is not None for each in self.preview):
            raise InputError(f"{self._input} holds no usable row; {first_fault or 'it has no rows'}")
        if faults:
            _log.warning("%d of %d rows cannot be used, first %s", faults, len(self), first_fault)

    def entries(self) -> Iterator[Entry]:
        """Raises at the first one that is not as it was."""
        count = 0
        for entry in self._reading.entries(self._input):
            if count == len(self):
                raise InputError(f"it had {count:,} rows, and now has more")
            if int(entry.digest, 16) != self._digests[count]:
                raise InputError(f"{entry.place} is not as it was")
            count += 1
            yield entry
        if count < len(self):
            raise InputError(f"it had {len(self):,} rows, and now has {count:,}")

    def documents(self, is_done: Callable[[int], bool]) -> Iterator[Document]:
        """If the input changes, these end early, so that the running rows are saved before `check` raises."""
        try:
            for entry in self.entries():
                if not is_done(entry.document.row):
                    self._running[entry.document.row] = entry
                    yield entry.document
        except InputError as error:
            self._change = error

    def completed(self, row: dict[str, Any]) -> dict[str, Any]:
        """A worker's row, with what no worker needs to see."""
        entry = self._running.pop(row["row"])
        row["input_digest"] = entry.digest
        if (pages := entry.document.pages) is not None and not entry.document.fault:
            row["text"] = entry.document.original
        if pages and "spans" in row:
            row["pages"] = {at: bisect_right(pages, start) for at, (start, _) in row["spans"].items()}
        if entry.kept:
            row["kept"] = entry.kept
        if entry.file:
            row["file"] = entry.file
        if entry.file and row["error"]:
            row["error"] = f"{entry.file}, {row['error']}"
        return row

    def check(self) -> None:
        # The reader runs ahead of the model, so it may have missed a late change.
        if self._change is None and self._input.stamp() != self._stamp:
            for _ in self.documents(lambda row: True):
                pass
        if self._change is not None:
            raise InputError(
                f"{self._input} changed while the job ran: {self._change}. The finished rows are saved. "
                "Put it back as it was and run the job again, or overwrite the output"
            )
