"""Joins a saved output with the documents that it was made from."""

from __future__ import annotations

from pathlib import Path

from ...errors import InputError
from ...settings.model import Example
from ..readers.documents import Reading
from ..readers.entries import Entry, row_digest
from .answers import job_rows
from .job_file import input_paths, job_file, read_job
from .migration import mended
from .tables import Row


def with_entries(
    output: Path, reading: Reading, paths: list[Path], ignored: list[Path]
) -> tuple[list[Row], dict[int, Entry]]:
    """A job's rows, and by row their documents. Those are found by content, as the input may grow."""
    if not paths:
        raise InputError(f"{output} does not say where its input is")
    input = reading.files(paths, [output, *ignored])
    _, rows = job_rows(output, mended(output, read_job(output), reading, input))
    by_index, by_id = {row["row"]: row for row in rows}, {str(row.get("id")): row for row in rows}
    found: dict[int, Entry] = {}
    stranger = None
    for entry in reading.entries(input):
        at_its_place = by_index.get(entry.document.row)
        for row in filter(None, (at_its_place, by_id.get(str(entry.document.id)))):
            digest = row_digest(entry.document, row.get("kept", {}))
            # A failed row may have been mended since.
            is_mended = row["status"] == "error" and row["row"] not in found
            if row.get("input_digest", digest) == digest or is_mended:
                found[row["row"]] = _as_read(entry, row) if entry.unopened else entry
        if at_its_place and at_its_place["row"] not in found:
            stranger = stranger or entry
    if len(found) < len(by_index) and stranger:
        raise InputError(f"{input}, {stranger.place} is not the document that {output} was made from")
    if len(found) < len(by_index):
        raise InputError(f"{input} has fewer rows than {output}")
    return rows, found


def _as_read(entry: Entry, row: Row) -> Entry:
    """With the text that the row's spans point into, whichever release read the file."""
    source = row.get("text", "")
    after = len(entry.with_text("").document.source) - entry.offset
    return entry.with_text(source[entry.offset : len(source) - after])


def examples_in(path: Path, reading: Reading) -> list[Example]:
    """Rows with a text and an `expected` value, or the finished rows of a job's output."""
    if not job_file(path).exists():
        return reading.examples(path)
    header = read_job(path)
    rows, entries = with_entries(
        path, Reading(**header["reading"] | {"keep": ()}), input_paths(path, header), []
    )
    return [
        Example(entries[row["row"]].document.text, row["value"], f"{path}, row {row['id']}")
        for row in rows
        if row["status"] == "complete"
    ]
