"""What a fit says of itself."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ..calibration.folder import Fitted
from ..calibration.promise import LEVEL, documents_needed, surest
from ..calibration.splits import rows_needed
from ..evaluation.metrics.confidence import confidence_measures, scored_values
from ..evaluation.metrics.scores import by_field, row_tally, total, with_intervals
from ..evaluation.report.reports import make_report
from ..evaluation.report.tables import Report, Row, as_text
from ..schema.comparison import Tally, tally
from .scoring import Outcome

_ERROR_RATES = (0.2, 0.1, 0.05, 0.02, 0.01)
_MOST_DISPUTES, _PRINTED_DISPUTES = 20, 3


class Fit(NamedTuple):
    fitted: Fitted
    before: list[Outcome]
    after: list[Outcome]  # of the same rows
    others: list[Outcome]  # these were not kept back, and show only disputes
    notes: list[str]


def f1_of(outcomes: list[Outcome]) -> float:
    return total(row_tally(each.case) for each in outcomes).f1


def write_report(folder: Path, fit: Fit, settings: Row, unquoted: list[tuple[str, str]]) -> Report:
    fitted, before, after, others, notes = fit
    return make_report(
        folder,
        "fit",
        settings,
        _summary(before, after),
        sorted(filter(None, map(_dispute, after + others)), key=lambda case: -case["confidence"])[
            :_MOST_DISPUTES
        ],
        confidence=confidence_measures(scored_values(each.case for each in after)),
        promises=[_promise(fitted, rate) for rate in _ERROR_RATES],
        notes=notes,
        unquoted=unquoted,
    )


def printed(report: Report) -> str:
    disputes = [
        f"  {case['place']}, at {case['pointer'] or 'the root'} ({case['confidence']:.0%})"
        for case in report["cases"][:_PRINTED_DISPUTES]
    ]
    parts = [
        "\n".join(report["notes"]),
        f"F1 on the rows that were kept back, with 95% intervals:\n{as_text(report['summary'])}",
        f"What max_error can promise, with {LEVEL:.0%} confidence:\n{as_text(report['promises'])}",
        "\n".join(["The labels that the model most disputes:", *disputes]) * bool(disputes),
    ]
    return "\n\n".join(filter(None, parts))


def _summary(before: list[Outcome], after: list[Outcome]) -> list[Row]:
    runs = {"before": before, "after": after}
    tallies = {name: [tally(each.label.value, each.value) for each in run] for name, run in runs.items()}

    def row(field: str | None) -> Row:
        own = {
            name: [total(each.values()) if field is None else each.get(field, Tally()) for each in rows]
            for name, rows in tallies.items()
        }
        rates = {name: with_intervals(each)["f1"] for name, each in own.items()}
        return {"field": field or "all", "labelled": total(own["after"]).expected, **rates}

    # A field that no label fills has no F1 of its own. What the model put there still counts in the whole.
    fields = map(row, filter(None, by_field([each.case for each in before + after])))
    return [row(None), *(each for each in fields if each["labelled"])]


def _promise(fitted: Fitted, rate: float) -> Row:
    if fitted.documents < documents_needed(rate):
        rows = rows_needed(documents_needed(rate), fitted.has_adapter)
        return {"max_error": f"{rate:g}", "values that pass": None, "rows needed": rows or "too many"}
    (least, most), present = (
        fitted.thresholds(rate).present,
        [each for each in fitted.checked if each.is_present],
    )
    passing = sum(each.confidence >= least for each in surest(present, most))
    return {
        "max_error": f"{rate:g}",
        "values that pass": f"{passing / max(len(present), 1):.0%}",
        "rows needed": None,
    }


def _dispute(outcome: Outcome) -> Row | None:
    wrong = [
        (outcome.confidence.get(at, 0.0), at) for at, is_right in outcome.verdicts.items() if not is_right
    ]
    if not wrong:
        return None
    (confidence, pointer), label = max(wrong), outcome.label
    return outcome.case | {
        "place": label.place,
        "text": label.document.text,
        "pointer": pointer,
        "confidence": confidence,
    }
