"""A job's output: rows are appended as they finish, and put in input order at the end.

The output is its own checkpoint. The file beside it says which job it belongs to.
"""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from .. import storage
from ..errors import InputError
from .documents import Document

_MISSING = -1
_START_AGAIN = "Choose another output, or overwrite this one"


def job_file(output: Path) -> Path:
    return output.with_name(output.name + ".job.json")


class Output:
    """Use it only while holding the output's lock."""

    def __init__(self, path: Path, rows: int) -> None:
        self._path = path
        self._starts = array("q", [_MISSING]) * rows  # where each row's line is
        self._size = 0
        self.counts: Counter[str] = Counter()

    def resume(self, job: dict[str, Any], documents: Iterable[Document], retry_failed: bool) -> None:
        """Takes in the rows that an earlier run of the same job saved."""
        if not self._path.exists() or not self._path.stat().st_size:
            return
        if not job_file(self._path).exists():
            raise InputError(
                f"{self._path} exists, but has no {job_file(self._path).name} to resume by. {_START_AGAIN}"
            )
        earlier = storage.read(job_file(self._path), "job", "job")["job"]
        # Mending a failed row's input is the usual reason for a retry. The other rows are checked below.
        earlier |= {"input": job["input"]} if retry_failed else {}
        if changes := storage.changes(earlier, job):
            raise InputError(f"{self._path} belongs to another job: {'; '.join(changes)}. {_START_AGAIN}")
        digests = array("Q", [0]) * len(self._starts)
        for start, end, row in storage.entries(self._path, "input_digest"):
            if row.get("row") not in range(len(self._starts)):
                raise InputError(f"{self._path} holds a row that the input does not have. {_START_AGAIN}")
            self._size = end
            if not (self.has(row["row"]) or (retry_failed and row["status"] == "error")):
                self._note(row, start)
                digests[row["row"]] = int(row["input_digest"], 16)
        if retry_failed:
            for document in documents:
                if self.has(document.row) and int(document.digest, 16) != digests[document.row]:
                    raise InputError(
                        f"line {document.line} of the input changed, but did not fail. {_START_AGAIN}"
                    )
            self._rewrite()

    def has(self, row: int) -> bool:
        return self._starts[row] != _MISSING

    def save(self, job: dict[str, Any], rows: Iterable[dict[str, Any]]) -> Iterator[None]:
        """Yields after each row."""
        with closing(storage.Journal(self._path, self._size)) as journal:
            storage.save(job_file(self._path), "job", {"job": job})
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
        self.counts.update(
            {row["status"]: 1, "duplicates": int("duplicate_of" in row), "loops": int("loops" in row)}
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
