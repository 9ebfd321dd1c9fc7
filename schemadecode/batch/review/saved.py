"""Joins a saved output with its input and with the expected records."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import storage
from ...errors import InputError, SettingsError
from ...schema.comparison import chooser
from ..output.answers import expected_records, job_rows
from ..output.corrections import job_key
from ..output.job_file import input_paths, job_file
from ..output.sources import with_entries
from ..readers.cells import as_json
from ..readers.documents import Reading
from ..readers.entries import Entry
from .page import render
from .views import Label, row_view

_log = logging.getLogger(__name__)


def write_review(
    output: Path,
    page: Path,
    input: Path | None,
    given: dict[str, Any],
    expected: Path | None,
    fields: Sequence[str] = (),
    skip: Sequence[str] = (),
) -> int:
    """`given` overrides how the job read its input. Gives the number of rows."""
    header, rows = job_rows(output)
    paths, flat = [input] if input else input_paths(output, header), header["schema"]
    if page.resolve() in [each.resolve() for each in (output, job_file(output), expected, *paths) if each]:
        raise SettingsError(f"the page would replace {page}, which it is made from")
    if (fields or skip) and not expected:
        raise SettingsError("--field and --skip-field choose what is scored, so they need --expected")
    reading = Reading(**header["reading"] | given | {"keep": ()})
    entries: dict[int, Entry] = {}
    try:
        if input or not all("text" in row or row["status"] == "error" for row in rows) or reading.template:
            rows, entries = with_entries(output, replace(reading, shown=reading.fields), paths, [page])
    except InputError as error:
        advice = "Give the job's input with --input, and any --text-field, --id-field and --template it had"
        if input or given:
            raise InputError(f"{error}. {advice}") from error
        _log.warning("The page has the records without their documents: %s. %s", error, advice)
    answers = expected_records(rows, expected, reading, paths) if expected else {}
    is_chosen = chooser(fields, skip, [*answers.values(), *(row.get("value") for row in rows)])
    views = []
    for row in rows:
        entry, index = entries.get(row["row"]), row["row"]
        text = row.get("text") or (entry.document.original if entry else None)
        label = Label.of(answers[index], row.get("value"), flat, is_chosen) if index in answers else None
        views.append(
            row_view(
                row, text, label, as_json(entry.shown) if entry and reading.fields != ("text",) else None
            )
        )
    total = header["job"].get("rows", len(rows))
    with storage.replacing(page) as file:
        file.write(render(output.name, views, total, job_key(header), flat).encode())
    return len(rows)
