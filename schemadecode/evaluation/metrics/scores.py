"""Precision, recall and F1 over the values that are present, and `score`, which needs no model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from ...batch.output.answers import expected_records, job_rows
from ...batch.output.job_file import input_paths
from ...batch.readers.documents import Reading
from ...schema.comparison import Tally, chooser, comparable, only, tally, verdicts
from ..report.reports import share
from ..report.tables import Row
from .confidence import confidence_measures, scored_values

_RESAMPLES, _LEVEL = 1000, 95


def total(tallies: Iterable[Tally]) -> Tally:
    return reduce(Tally.plus, tallies, Tally())


def as_case(row: Row, expected: Any, flat: list[Any]) -> Row:
    """A job's row with its label, both ready to be compared."""
    return row | {"value": comparable(row.get("value"), flat), "expected": comparable(expected, flat)}


def row_tally(case: Row) -> Tally:
    """A case has a `value` and an `expected` one. A failed row has given nothing."""
    return total(tally(case["expected"], case["value"]).values())


def by_field(cases: list[Row]) -> dict[str, Tally]:
    found: dict[str, Tally] = {}
    for case in cases:
        for field, counts in tally(case["expected"], case["value"]).items():
            found[field] = found.get(field, Tally()).plus(counts)
    return found


def measures(counts: Tally) -> dict[str, Any]:
    return {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1, **counts._asdict()}


def with_intervals(tallies: list[Tally]) -> dict[str, dict[str, float]]:
    """A row's values fail together, so each 95% interval comes from resampling the rows."""
    samples, whole = [Tally(*each) for each in _resampled(np.array(tallies)).tolist()], total(tallies)
    found = {}
    for name, count in (("precision", "given"), ("recall", "expected"), ("f1", "expected")):
        rate = getattr(whole, name)
        # A sample with nothing to count says nothing, and one that cannot differ shows no spread.
        rates = [
            getattr(each, name) for each in samples if getattr(each, count) or (name == "f1" and each.given)
        ]
        low, high = _interval(rates or [0.0, 1.0] * _RESAMPLES)
        if low == high and (rows := sum(bool(getattr(each, count)) for each in tallies)):
            bounds = share(round(rate * rows), rows) or {}
            low, high = bounds["low"], bounds["high"]
        found[name] = {"share": rate, "low": min(low, rate), "high": max(high, rate)}
    return found


def f1_change(before: list[Tally], after: list[Tally]) -> dict[str, float]:
    """On the same rows, which are resampled in pairs. It is more than noise if its interval leaves out 0."""
    samples = _resampled(np.hstack([np.array(before), np.array(after)])).tolist()
    low, high = _interval([Tally(*each[3:]).f1 - Tally(*each[:3]).f1 for each in samples])
    return {"change": total(after).f1 - total(before).f1, "low": low, "high": high}


def flag_counts(cases: list[Row]) -> dict[str, dict[str, int]]:
    """How many of the values given are right and wrong, among those that are overruled and the others."""
    counts: Counter[tuple[bool, bool]] = Counter()
    for case in cases:
        flagged = [f"{pointer}/" for pointer in case.get("overruled", ())]
        for pointer, is_right in verdicts(case["expected"], case["value"]).items():
            counts[any(each.startswith(f"{pointer}/") for each in flagged), is_right] += 1
    return {
        name: {"right": counts[is_flagged, True], "wrong": counts[is_flagged, False]}
        for name, is_flagged in (("overruled", True), ("others", False))
    }


def score(
    output: str | Path, expected: str | Path, *, fields: Iterable[str] = (), skip: Iterable[str] = ()
) -> dict[str, Any]:
    """Scores a job's output against the `expected` records of a file, matching rows by their ids.

    `fields` has the only fields to score, and `skip` those to leave out, each as a name or a pointer.
    """
    header, rows = job_rows(Path(output))
    inputs = input_paths(Path(output), header)
    answers = expected_records(rows, Path(expected), Reading(**header["reading"] | {"keep": ()}), inputs)
    cases = [as_case(row, answers[row["row"]], header["schema"]) for row in rows if row["row"] in answers]
    is_chosen = chooser(fields, skip, [case[name] for case in cases for name in ("value", "expected")])
    cases = [case | {name: only(case[name], is_chosen) for name in ("value", "expected")} for case in cases]
    return measures(total(map(row_tally, cases))) | {
        "rows": len(cases),
        "unscored": len(rows) - len(cases),
        "errors": sum(case.get("status") == "error" for case in cases),
        "fields": {field: measures(counts) for field, counts in by_field(cases).items()},
        "flags": flag_counts(cases),
        "confidence": confidence_measures(scored_values(cases)),
    }


def _resampled(rows: np.ndarray) -> np.ndarray:
    """Each sample's sums. Equal rows are drawn together, so the time does not grow with their number."""
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    return np.random.default_rng(0).multinomial(len(rows), counts / len(rows), _RESAMPLES) @ kinds


def _interval(values: list[float]) -> list[float]:
    return np.percentile(values, [(100 - _LEVEL) / 2, (100 + _LEVEL) / 2]).tolist()
