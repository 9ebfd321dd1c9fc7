"""Runs labelled rows through a model, and scores them against their expected records."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from ..batch.readers.documents import Reading
from ..batch.task import Examples, loaded_unless_named, make_task, model_for, task_identity, template_for
from ..batch.worker import Worker
from ..engine import fitted_of
from ..schema.comparison import Tally, compare, tally
from ..settings.checks import Count, check
from ..settings.defaults import JOB_DEFAULTS
from ..settings.keywords import LongJobKeywords
from ..storage import digest
from .metrics.confidence import confidence_measures, scored_values
from .metrics.scores import as_case, by_field, flag_counts, total, with_intervals
from .report.reports import (
    PathLike,
    Report,
    Row,
    begun_with,
    check_report,
    make_report,
    mean_share,
    resumable,
    share,
)

_IDENTIFYING = 7  # fields of a document: stored progress has a digest of just these


def evaluate_extraction(
    path: PathLike,
    schema: Any = None,
    model: Any = None,
    *,
    limit: int | None = None,
    text_field: str = "text",
    instruction: str | None = None,
    template: str | None = None,
    examples: Examples = None,
    batch_size: int | None = None,
    device: Any = None,
    dtype: Any = None,
    report: PathLike | None = None,
    progress: bool = True,
    **keywords: Unpack[LongJobKeywords],
) -> Report:
    """Runs the first `limit` rows as `extract` would. Each needs an `expected` record."""
    check_report(report)
    check("limit", limit, Count | None)
    earlier = begun_with(report)
    defaults = earlier.get("defaults") or JOB_DEFAULTS
    model = model_for(model, defaults, earlier.get("settings", {}))
    fitted = fitted_of(model)
    reading = Reading(text_field, template=template_for(template, fitted))
    task = make_task(
        schema, keywords | {"instruction": instruction}, examples, reading, batch_size, fitted, defaults
    )
    documents = reading.labelled(Path(path))[:limit]
    model = loaded_unless_named(model, device, dtype)
    settings = task_identity(task, model, dtype) | {
        "input": digest([each[:_IDENTIFYING] for each in documents])
    }

    def run(names: set[str]) -> Iterator[Row]:
        todo = (document for document in documents if f"row {document.row + 1}" in names)
        for row in Worker(task, model, device, dtype).rows(todo):
            document = documents[row["row"]]
            row = as_case(row, document.expected, task.request.flat)
            fields = compare(row["expected"], row["value"])
            yield {
                "name": f"row {document.row + 1}",
                **{key: row[key] for key in ("id", "status", "value", "error")},
                **{
                    key: row[key]
                    for key in ("spans", "overruled", "ungrounded", "ambiguous", "confidence", "needs_review")
                    if key in row
                },
                "text": document.text,
                "expected": row["expected"],
                "fields": {pointer: right and not row["error"] for pointer, right in fields.items()},
            }

    cases = resumable(
        report, settings, [f"row {each.row + 1}" for each in documents], run, progress, defaults
    )
    return make_report(
        report,
        "extraction",
        settings,
        _summary(cases),
        cases,
        confidence=confidence_measures(scored_values(cases)),
    )


def _summary(cases: list[Row]) -> list[Row]:
    verdicts: dict[str, list[bool]] = {
        "valid": [case["status"] != "error" for case in cases],
        "forced ending": [case["status"] == "closed" for case in cases],
        "whole record right": [all(case["fields"].values()) for case in cases],
    }
    for case in cases:
        for pointer, right in case["fields"].items():
            verdicts.setdefault(f"{pointer or 'value'} right", []).append(right)
    # A row's fields fail together, so the interval is over rows.
    accuracy = mean_share([sum(case["fields"].values()) / len(case["fields"]) for case in cases])
    rows = [{"measure": "fields right", "rows": len(cases), "rate": accuracy}]
    rows += [
        {"measure": name, "rows": len(each), "rate": share(sum(each), len(each))}
        for name, each in verdicts.items()
    ]
    return rows + _scores(cases)


def _scores(cases: list[Row]) -> list[Row]:
    tallies = [tally(case["expected"], case["value"]) for case in cases]
    groups = {"": [total(each.values()) for each in tallies]}
    groups |= {
        f"{field} ": [each.get(field, Tally()) for each in tallies] for field in by_field(cases) if field
    }
    rows = [
        {"measure": f"{prefix}{name}", "rows": len(cases), "rate": rate}
        for prefix, group in groups.items()
        for name, rate in with_intervals(group).items()
    ]
    for name, counts in flag_counts(cases).items():
        if given := sum(counts.values()):
            rows.append(
                {"measure": f"wrong among {name}", "rows": len(cases), "rate": share(counts["wrong"], given)}
            )
    return rows
