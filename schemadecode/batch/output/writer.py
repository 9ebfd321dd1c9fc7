"""A job's output: rows are appended as they finish, and put in input order at the end.

The output is its own checkpoint. The file beside it says which job it belongs to.
"""

from __future__ import annotations

import json
import logging
from array import array
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from ... import storage
from ...errors import InputError
from ..readers.entries import Entry
from .growth import Saved, matched
from .job_file import job_file, read_job

_log = logging.getLogger(__name__)

_MISSING = -1
_COUNTED = ("duplicate_of", "loops", "overruled", "ungrounded", "ambiguous", "unread", "missed", "draft")
_IN_SUMMARY = {"error": "errors", "draft": "drafts", "duplicate_of": "duplicates"}
_START_AGAIN = "Choose another output, or overwrite this one"


def check_same_job(output: Path, header: dict[str, Any]) -> dict[str, Any]:
    """Gives the file of the job that began this output."""
    if not job_file(output).exists():
        raise InputError(f"{output} exists, but has no {job_file(output).name} to resume by. {_START_AGAIN}")
    earlier, job = read_job(output), header["job"]
    if changes := storage.changes(earlier["job"] | {name: job[name] for name in ("rows", "input")}, job):
        raise InputError(f"{output} belongs to another job: {'; '.join(changes)}. {_START_AGAIN}")
    return earlier


class Output:
    """Use it only while holding the output's lock."""

    def __init__(self, path: Path, rows: int, has_promise: bool = False) -> None:
        self._path, self._has_promise = path, has_promise
        self._starts = array("q", [_MISSING]) * rows  # where each row's line is
        self._size = 0
        self.counts: Counter[str] = Counter()  # by the fields of a `Summary`

    def resume(
        self, header: dict[str, Any], entries: Iterable[Entry], retry_failed: bool, rerun_changed: bool
    ) -> None:
        """Takes in the rows that an earlier run of the same job saved. The input may have grown since."""
        earlier, job = read_job(self._path)["job"], header["job"]
        header["job"] = earlier | {
            name: job[name] for name in ("rows", "input")
        }  # corrections know it by this
        if retry_failed or earlier.get("input") != job["input"]:
            self._realign(header, entries, retry_failed, rerun_changed)
        for start, end, row in storage.entries(self._path, "input_digest"):
            if row.get("row") not in range(len(self._starts)):
                raise InputError(f"{self._path} holds a row that the input does not have. {_START_AGAIN}")
            self._size = end
            if not self.has(row["row"]):
                self._note(row, start)

    def _realign(
        self, header: dict[str, Any], entries: Iterable[Entry], retry_failed: bool, rerun_changed: bool
    ) -> None:
        """Rewrites the saved rows with their new places, less the failed ones if those are to be retried."""
        saved: dict[int, Saved] = {}
        for start, _, row in storage.entries(self._path, "input_digest"):
            if not (retry_failed and (row["status"] == "error" or "unread" in row)):
                saved.setdefault(
                    row["row"], Saved(row["row"], row["id"], row["input_digest"], start, row.get("line"))
                )
        found, lost = matched(list(saved.values()), entries)
        if lost and not rerun_changed:
            raise InputError(
                f"{self._path} belongs to another job: its input was another. "
                f"The old line {lost[0].line} of the "
                f"input changed or has gone (id {lost[0].id!r}), and so did {len(lost) - 1:,} more. "
                f"Set rerun_changed to run those again, or retry_failed if they failed. {_START_AGAIN}"
            )
        if lost:
            _log.warning("%d finished rows have changed or left the input, and are dropped", len(lost))
        # Until the job's file is saved again, it matches no input, so a kill here leads back to this.
        storage.save(job_file(self._path), "job", header | {"job": header["job"] | {"input": None}})
        with storage.replacing(self._path) as new, self._path.open("rb") as old:
            for each, place in found:
                old.seek(each.start)
                row = json.loads(old.readline())
                if each.digest != place["input_digest"]:  # corrections know it by its first
                    row.setdefault("first_digest", each.digest)
                row |= place
                new.write(
                    storage.to_json(
                        {name: value for name, value in row.items() if value is not None or name not in place}
                    )
                )

    def has(self, row: int) -> bool:
        return self._starts[row] != _MISSING

    def save(self, header: dict[str, Any], rows: Iterable[dict[str, Any]]) -> None:
        """`header` is the content of the job's file."""
        with closing(storage.Journal(self._path, self._size)) as journal:
            storage.save(job_file(self._path), "job", header)
            for row in rows:
                journal.append(row)
                self._note(row, self._size)
                self._size = journal.size
        is_in_order = all(first <= second for first, second in pairwise(self._starts))
        if not is_in_order or self._line_count() > len(self._starts):
            self._rewrite()

    def _note(self, row: dict[str, Any], start: int) -> None:
        self._starts[row["row"]] = start
        names = [row["status"], *(note for note in _COUNTED if note in row)]
        self.counts.update(_IN_SUMMARY.get(name, name) for name in names)
        if self._has_promise and row["status"] != "error":
            values, doubted = len(row.get("confidence", ())), len(row.get("needs_review", ()))
            self.counts.update(values=values, values_passed=values - doubted, rows_passed=int(not doubted))

    def _line_count(self) -> int:
        with self._path.open("rb") as file:
            return sum(1 for _ in file)

    def _rewrite(self) -> None:
        with storage.replacing(self._path) as new, self._path.open("rb") as old:
            for start in self._starts:
                if start != _MISSING:
                    old.seek(start)
                    new.write(old.readline())
