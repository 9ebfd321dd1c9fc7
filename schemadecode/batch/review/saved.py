"""Joins a saved output with its input and with the expected records."""

from __future__ import annotations

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ... import storage
from ...errors import InputError, SettingsError
from ..output.answers import expected_records, job_rows
from ..output.job_file import job_file
from ..output.tables import Row
from ..readers.documents import Reading, row_digest, text_for
from ..readers.files import Files
from .page import render
from .views import Label, row_view

_log = logging.getLogger(__name__)


def write_review(
    output: Path,
    page: Path,
    input: Path | None,
    given: dict[str, Any],
    expected: Path | None,
    compare: Callable[[Any, Any], dict[str, bool]],
) -> int:
    """`given` overrides how the job read its input. Gives the number of rows."""
    header, rows = job_rows(output)
    paths = [input] if input else [output.parent / path for path in header["paths"]]
    if page.resolve() in [each.resolve() for each in (output, job_file(output), expected, *paths) if each]:
        raise SettingsError(f"the page would replace {page}, which it is made from")
    reading = Reading(**header["reading"] | given | {"keep": ()})
    texts: dict[int, str] = {}
    try:
        if not paths:
            raise InputError(f"{output} does not say where its input is")
        texts = _texts(rows, reading, reading.files(paths, [output, page]), output)
    except InputError as error:
        advice = "Give the job's input with --input, and any --text-field, --id-field and --template it had"
        if input or given:
            raise InputError(f"{error}. {advice}") from error
        _log.warning("The page has the records without their documents: %s. %s", error, advice)
    answers = expected_records(rows, expected, reading, paths) if expected else {}
    views = []
    for row in rows:
        label = None
        if row["row"] in answers:
            label = Label(answers[row["row"]], compare(answers[row["row"]], row.get("value")))
        views.append(row_view(row, texts.get(row["row"]), label))
    with storage.replacing(page) as file:
        file.write(render(output.name, views, header["job"].get("rows", len(rows))).encode())
    return len(rows)


def _texts(rows: list[Row], reading: Reading, input: Files, output: Path) -> dict[int, str]:
    """Marks on another text would mislead, so each document is checked against its row."""
    by_index = {row["row"]: row for row in rows}
    texts = {}
    for entry in reading.entries(input):
        row = by_index.get(entry.document.row)
        if row is None:
            continue
        digest = row_digest(entry.document, row.get("kept", {}))
        # A failed row may have been mended since.
        if row.get("input_digest", digest) != digest and row["status"] != "error":
            raise InputError(f"{input}, {entry.place} is not the document that {output} was made from")
        texts[entry.document.row] = text_for(row, entry.document)
    if len(texts) < len(by_index):
        raise InputError(f"{input} has fewer rows than {output}")
    return texts
