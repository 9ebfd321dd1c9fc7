"""Matches the rows of a saved output with the records that were expected of them."""

from __future__ import annotations

import logging
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..readers.cells import as_id, as_json
from ..readers.documents import Reading, parse_expected
from ..readers.files import Files
from ..readers.records import Columns
from .job_file import job_file, read_job
from .tables import Row, check_rows, saved_rows

_log = logging.getLogger(__name__)


def job_rows(output: Path, rows: Iterable[Row] | None = None) -> tuple[dict[str, Any], list[Row]]:
    """The job's file, and its rows in the input's order."""
    header, rows = read_job(output), list(saved_rows(output) if rows is None else rows)
    check_rows(output, len(rows), header)
    return header, sorted(
        ({"row": index} | row for index, row in enumerate(rows)), key=lambda row: row["row"]
    )


def expected_records(rows: list[Row], path: Path, reading: Reading, inputs: list[Path]) -> dict[int, Any]:
    """Each row's expected record, found by its id, or by its place where the file has no ids."""
    is_input = path.resolve() in [each.resolve() for each in inputs]
    file = reading.files([path]) if is_input else Files([path])
    id_field, key = reading.id_field or "id", "value" if job_file(path).exists() else "expected"
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for row in rows:
        waiting[str(row.get("id"))].append(row["row"])
    indices = {row["row"] for row in rows}
    answers, strangers = {}, 0
    for number, record in enumerate(file.records(Columns(key, optional=(id_field, "id")))):
        try:
            if record.fault:
                raise InputError(record.fault)
            expected = parse_expected(as_json(record.get(key)))
        except InputError as error:
            raise InputError(f"{path}, line {record.line}: {error}") from error
        identifier = as_id(record.get(id_field if record.has(id_field) else "id"))
        index: int | None = number
        if identifier is not None:
            queue = waiting[str(identifier)]
            index = queue.popleft() if queue else None
        if expected in (None, ""):
            continue
        if index is not None and index in indices:
            answers[index] = expected
        else:
            strangers += 1
    if not answers:
        raise InputError(f"no row of {path} has both an `expected` record and the id of a row of the output")
    if strangers:
        _log.warning("%d expected records of %s belong to no row of the output", strangers, path)
    return answers
