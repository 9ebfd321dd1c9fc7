"""Mends the rows of an older job file, once, beside the input as it is read today.

Before version 5 a document was known by its text, and not by its bytes, and some of Excel's formats were
misread. Before version 4 a whole number could be read as `4711.0`. Before version 3 so could an id; HTML,
mails and Excel's cells were read as they are stored; and spans counted neither a text's outer white space nor
its carriage returns.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import storage
from ...readings.source import Readings
from ...schema.comparison import value_at
from ...text.passages import Passages
from ..readers.cells import is_whole_float
from ..readers.documents import Reading
from ..readers.entries import Entry, row_digest
from ..readers.opening import opened
from ..readers.records import Input
from .job_file import job_file

_log = logging.getLogger(__name__)

Row = dict[str, Any]
_AS_GIVEN = "spans_as_given"


def without_marks(row: Row) -> Row:
    """For a reader that has no input."""
    row.pop(_AS_GIVEN, None)
    return row


def mended(output: Path, header: dict[str, Any], reading: Reading, input: Input) -> Iterator[Row]:
    """The saved rows. One that gets another digest keeps its first, by which corrections know it."""
    rows = [row for _, _, row in storage.entries(output, "status")]
    if "rows_version" not in header:
        return iter(rows)
    by_id = {(str(row.get("id")).removesuffix(".0"), row.get("row")): row for row in rows}
    by_digest = {row.get("input_digest"): row for row in rows}
    version = header["rows_version"]
    ids = (reading.id_field or "id",) if version < 3 else ()
    watching = replace(reading, shown=(*reading.fields, *ids))
    carried = 0
    for entry in watching.entries(input):
        document = entry.document
        row = by_id.get((str(document.id), document.row)) or by_digest.get(entry.digest)
        if row is None or "input_digest" not in row:
            continue
        if row["input_digest"] == row_digest(document, row.get("kept", {})):
            if version < 4 and document.given and "spans" in row and not row.get(_AS_GIVEN):
                row["spans"] = document.as_given(row["spans"])
                row |= {"text": document.original} if "text" in row else {}
        elif _is_read_anew(entry, input, version):
            row.setdefault("first_digest", row["input_digest"])
            row |= {"id": document.id, "input_digest": entry.digest}
            if (
                "text" not in row and row["status"] != "error"
            ):  # or it keeps the text that its spans point into
                text = next(opened([entry])).document.original if entry.unopened else document.original
                row |= {"spans": dict(_found_again(row, text))} if "spans" in row else {}
                row |= {"text": text} if entry.unopened else {}
            carried += 1
    if carried:
        _log.warning(
            "%d finished rows were read in an older way, so they are matched by their ids alone", carried
        )
    return map(without_marks, rows)


def rewrite(output: Path, header: dict[str, Any], rows: Iterable[Row]) -> None:
    """Under the output's lock. Until the job's file is saved, a mark keeps a row from being mended twice."""
    done = list(rows)
    _write(output, ({**row, _AS_GIVEN: True} for row in done))
    storage.save(
        job_file(output), "job", {name: each for name, each in header.items() if name != "rows_version"}
    )
    _write(output, done)


def _write(output: Path, rows: Iterable[Row]) -> None:
    with storage.replacing(output) as file:
        file.writelines(map(storage.to_json, rows))


def _is_read_anew(entry: Entry, input: Input, version: int) -> bool:
    is_formatted = bool(entry.unopened) or any(".xls" in str(each) for each in (input, entry.file))
    return is_formatted or (version < 4 and any(map(is_whole_float, entry.shown.values())))


def _found_again(row: Row, text: str) -> Iterator[tuple[str, list[int]]]:
    """Each value's place that is nearest to its old one."""
    passages, readings = Passages(text), Readings(text)
    for pointer, (start, _) in row["spans"].items():
        value = str(value_at(row["value"], pointer))
        spans = passages.spans(value) or [each.span for each in readings.of(value)]
        if spans:
            yield pointer, list(min(spans, key=lambda span: abs(span[0] - start)))
