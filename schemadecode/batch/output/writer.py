"""A job's output: rows are appended as they finish, and put in input order at the end.

The output is its own checkpoint. The file beside it says which job it belongs to.
"""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from ... import storage
from ...errors import InputError
from ..readers.documents import Entry
from .job_file import job_file, read_job

_MISSING = -1
_COUNTED = ("duplicate_of", "loops", "overruled")
_START_AGAIN = "Choose another output, or overwrite this one"


class Output:
    """Use it only while holding the output's lock."""

    def __init__(self, path: Path, rows: int, has_promise: bool = False) -> None:
        self._path, self._has_promise = path, has_promise
        self._starts = array("q", [_MISSING]) * rows  # where each row's line is
        self._size = 0
        self.counts: Counter[str] = Counter()

    def resume(self, job: dict[str, Any], entries: Iterable[Entry], retry_failed: bool) -> None:
        """Takes in the rows that an earlier run of the same job saved."""
        if not self._path.exists() or not self._path.stat().st_size:
            return
        if not job_file(self._path).exists():
            raise InputError(
                f"{self._path} exists, but has no {job_file(self._path).name} to resume by. {_START_AGAIN}"
            )
        earlier = read_job(self._path)["job"]
        # Mending a failed row's input is the usual reason for a retry. The other rows are checked below.
        earlier |= {"input": job["input"]} if retry_failed else {}
        if changes := storage.changes(earlier, job):
            advice = _START_AGAIN
            if earlier | {"input": job["input"]} == job:
                advice += ", or retry the failed rows if only those have changed"
            raise InputError(f"{self._path} belongs to another job: {'; '.join(changes)}. {advice}")
        digests = array("Q", [0]) * len(self._starts)
        for start, end, row in storage.entries(self._path, "input_digest"):
            if row.get("row") not in range(len(self._starts)):
                raise InputError(f"{self._path} holds a row that the input does not have. {_START_AGAIN}")
            self._size = end
            if not (self.has(row["row"]) or (retry_failed and row["status"] == "error")):
                self._note(row, start)
                digests[row["row"]] = int(row["input_digest"], 16)
        if retry_failed:
            for entry in entries:
                index = entry.document.row
                if index < len(digests) and self.has(index) and int(entry.digest, 16) != digests[index]:
                    raise InputError(f"{entry.place} of the input changed, but did not fail. {_START_AGAIN}")
            self._rewrite()

    def has(self, row: int) -> bool:
        return self._starts[row] != _MISSING

    def save(self, header: dict[str, Any], rows: Iterable[dict[str, Any]]) -> Generator[None]:
        """Yields after each row. `header` is the content of the job's file."""
        with closing(storage.Journal(self._path, self._size)) as journal:
            storage.save(job_file(self._path), "job", header)
            for row in rows:
                journal.append(row)
                self._note(row, self._size)
                self._size = journal.size
                yield
        if any(first > second for first, second in pairwise(self._starts)) or self._line_count() > len(
            self._starts
        ):
            self._rewrite()

    def _note(self, row: dict[str, Any], start: int) -> None:
        self._starts[row["row"]] = start
        self.counts.update([row["status"], *(note for note in _COUNTED if note in row)])
        if self._has_promise and row["status"] != "error":
            values, doubted = len(row.get("confidence", ())), len(row.get("needs_review", ()))
            self.counts.update(
                {"values": values, "values passed": values - doubted, "rows passed": int(not doubted)}
            )

    def _line_count(self) -> int:
        with self._path.open("rb") as file:
            return sum(1 for _ in file)

    def _rewrite(self) -> None:
        with storage.replacing(self._path) as new, self._path.open("rb") as old:
            for row, start in enumerate(self._starts):
                if start != _MISSING:
                    old.seek(start)
                    self._starts[row] = new.tell()
                    new.write(old.readline())
            self._size = new.tell()
