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
from ...settings.defaults import IMAGE_MEGABYTES
from ..output.answers import expected_records, job_rows
from ..output.corrections import job_key
from ..output.job_file import input_paths, job_file
from ..output.sources import with_entries
from ..readers.cells import as_json
from ..readers.documents import Reading
from ..readers.entries import Entry
from .images import image_views
from .labels import Label
from .page import render
from .rules import Rules
from .views import row_view

_log = logging.getLogger(__name__)

_NO_DOCUMENTS = "The page has the records without their documents, so `fit` cannot learn from its corrections"


def write_review(
    output: Path,
    page: Path,
    input: Path | None,
    given: dict[str, Any],
    expected: Path | None,
    fields: Sequence[str] = (),
    skip: Sequence[str] = (),
    megabytes: float = IMAGE_MEGABYTES,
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
    notices: list[str] = []
    try:
        rows, entries = with_entries(output, replace(reading, shown=reading.fields), paths, [page])
    except (InputError, SettingsError) as error:
        advice = "Give the job's input with --input, and any --text-field, --id-field and --template it had"
        if input or given:
            raise type(error)(f"{error}. {advice}") from error
        has_texts = all("text" in row or row["status"] == "error" for row in rows)
        if not has_texts or reading.template:
            notices.append(f"{_NO_DOCUMENTS}: {error}. {advice}")
        elif any("words" in row for row in rows):
            notices.append(f"The page has no images of the documents: {error}. {advice}")
    answers = expected_records(rows, expected, reading, paths) if expected else {}
    is_chosen = chooser(fields, skip, [*answers.values(), *(row.get("value") for row in rows)])
    views, rules, images = [], Rules(header), image_views(rows, entries, megabytes)
    for row in rows:
        entry, index = entries.get(row["row"]), row["row"]
        text = row.get("text") or (entry.document.original if entry else None)
        label = Label.of(answers[index], row.get("value"), flat, is_chosen) if index in answers else None
        shown = as_json(entry.shown) if entry and reading.fields != ("text",) else None
        views.append(row_view(row, text, label, shown) | rules.readings(text) | images.get(index, {}))
    for notice in notices:
        _log.warning("%s", notice)
    # The page is passed on, and an error names paths.
    facts = {"job": job_key(header), "lacks": [each.partition(":")[0] for each in notices], **rules.facts()}
    total = header["job"].get("rows", len(rows))
    with storage.replacing(page) as file:
        file.write(render(output.name, views, total, **facts).encode())
    return len(rows)
