"""Runs the cases of a suite, and says which checks each passes."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ...batch.worker import Worker
from ...errors import SchemaDecodeError
from ...scheduling.runtime import Runtime
from ...scheduling.sequence import Sequence
from ...schema.comparison import comparable, compare
from ...settings.defaults import DEFAULT_BATCH_SIZE
from ..metrics.judge import Judge
from ..metrics.scores import as_case, measures, row_tally, total
from ..report.tables import Row
from .files import CEILINGS, Case


def checked_rows(runtime: Runtime, cases: list[Case]) -> Iterator[Row]:
    single = (case for case in cases if not case.documents)
    work = ((case, runtime.sequence(runtime.prepare(case.task.request), case.prompt)) for case in single)
    for case, sequence in runtime.run(work, DEFAULT_BATCH_SIZE):
        yield _prompt_row(case, sequence)
    for case in cases:
        if case.documents:
            yield _file_row(case, runtime)


def _prompt_row(case: Case, sequence: Sequence) -> Row:
    try:
        result = sequence.result()
        judge = Judge(json.loads(case.task.request.schema.text), case.task.request.check().documents)
        text, value, error = result.text, result.value, judge.fault(result.text)
        checks = {"valid": not error, "ends unforced": not result.closed, "no loop": not result.loops}
        overruled = set(result.overruled)
    except SchemaDecodeError as failure:
        text, value, error, overruled = getattr(failure, "text", ""), None, str(failure), set()
        checks = dict.fromkeys(("valid", "ends unforced", "no loop"), False)
    if case.overruled is not None:
        checks["flags right"] = not error and overruled == set(case.overruled)
    row: Row = {"name": case.name, "text": text, "error": error, "checks": checks}
    flat = case.task.request.flat
    value = comparable(value, flat)
    for expected in (comparable(each, flat) for each in case.expected):
        checks |= {
            f"{at or 'value'} right": right and not error
            for at, right in compare(expected, value, is_partial=True).items()
        }
        # A case may expect only some of the fields.
        is_record = isinstance(expected, dict) and isinstance(value, dict)
        given = {key: value.get(key) for key in expected} if is_record else value
        counts = row_tally({"expected": expected, "value": given})
        row |= {"scores": measures(counts), "tallies": [counts]}
    return row


def _file_row(case: Case, runtime: Runtime) -> Row:
    worker = Worker(case.task, runtime, None, None)
    rows = sorted(worker.rows(case.documents), key=lambda row: row["row"])
    pairs = zip(rows, case.documents, strict=True)
    tallies = [row_tally(as_case(row, document.expected, case.task.request.flat)) for row, document in pairs]
    scores = measures(total(tallies))
    scores |= {flag: sum(bool(row.get(flag)) for row in rows) / len(rows) for flag in CEILINGS}
    error = next((row["error"] for row in rows if row["error"]), None)
    limits = {
        f"{name} at {'most' if name in CEILINGS else 'least'} {limit:g}": (
            scores[name] <= limit if name in CEILINGS else scores[name] >= limit
        )
        for name, limit in case.thresholds.items()
    }
    text = ", ".join(f"{name} {scores[name]:.3f}" for name in ("precision", "recall", "f1", *CEILINGS))
    row = {"name": case.name, "text": text, "error": error, "checks": {"valid": not error} | limits}
    return row | {"scores": scores, "tallies": tallies, "limits": list(limits)}
