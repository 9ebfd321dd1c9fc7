"""Reads a job's input once to know it, and again to run it, watching that it stays the same."""

from __future__ import annotations

import logging
from array import array
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import to_builtins

from ... import storage
from ...documents.kinds import PICTURED
from ...errors import InputError
from .documents import Reading
from .entries import Document, Entry
from .opening import Opening
from .records import Input

_log = logging.getLogger(__name__)

# A notebook shows the first documents, up to either of these.
_PREVIEW_ROWS, _PREVIEW_CHARACTERS = 2_000, 4_000_000
_CLEAR = 0.9  # OCR's confidence, below which a value needs review if any does


class Feed:
    def __init__(self, reading: Reading, input: Input, has_promise: bool = False) -> None:
        self._reading, self._input, self._has_promise = reading, input, has_promise
        self._stamp = input.stamp()
        self._digests = array("Q")
        self._running: dict[int, Entry] = {}
        self._change: InputError | None = None
        self.digest, self.has_pages = "", False
        self.preview: list[Document] = []
        self._survey()

    def __len__(self) -> int:
        return len(self._digests)

    def _survey(self) -> None:
        faults, first_fault, characters = 0, None, 0
        for entry in self._reading.entries(self._input):
            self._digests.append(int(entry.digest, 16))
            self.digest = storage.digest([self.digest, entry.digest])
            self.has_pages |= bool(entry.unopened and entry.unopened.kind in PICTURED)
            if len(self) <= _PREVIEW_ROWS and characters < _PREVIEW_CHARACTERS:
                self.preview.append((entry.with_text("") if entry.unopened else entry).document)
                characters += len(entry.document.text)
            if entry.document.fault:
                faults += 1
                first_fault = first_fault or f"{entry.place}: {entry.document.fault}"
        if faults == len(self):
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

    def waiting(self, is_done: Callable[[int], bool]) -> Iterator[Entry]:
        """If the input changes, these end early, so that the running rows are saved before `check` raises."""
        try:
            yield from (entry for entry in self.entries() if not is_done(entry.document.row))
        except InputError as error:
            self._change = error

    def documents(self, opening: Opening) -> Iterator[Document | None]:
        """None while a file is still being read."""
        try:
            for entry in opening:
                if entry:
                    self._running[entry.document.row] = entry
                yield entry.document if entry else None
        except InputError as error:
            self._change = error

    def completed(self, row: dict[str, Any]) -> dict[str, Any]:
        """A worker's row, with what no worker needs to see."""
        entry = self._running.pop(row["row"])
        row["input_digest"] = entry.digest
        if (entry.opened or entry.is_composed) and not entry.document.fault:
            row["text"] = entry.document.original
        if entry.opened:
            _add_file_notes(row, entry, self._has_promise)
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
            for _ in self.waiting(lambda row: True):
                pass
        if self._change is not None:
            raise InputError(
                f"{self._input} changed while the job ran: {self._change}. The finished rows are saved. "
                "Put it back as it was and run the job again, or overwrite the output"
            )


def _add_file_notes(row: dict[str, Any], entry: Entry, has_promise: bool) -> None:
    assert entry.opened
    if entry.unread:
        row["unread"] = to_builtins(entry.unread)
        row["status"] = "flagged" if row["status"] == "complete" else row["status"]
    if words := entry.opened.packed_words(entry.offset):
        row["words"] = words
    for pointer, span in row.get("spans", {}).items():
        start, end = (at - entry.offset for at in span)
        if boxes := entry.opened.boxes(start, end):
            row.setdefault("boxes", {})[pointer] = list(map(list, boxes))
            row.setdefault("pages", {})[pointer] = boxes[0][0]
        clear = entry.opened.confidence(start, end)
        if pointer in row.get("confidence", ()):
            row["confidence"][pointer] *= clear
        if clear < _CLEAR and has_promise and pointer not in row.setdefault("needs_review", []):
            row["needs_review"].append(pointer)
