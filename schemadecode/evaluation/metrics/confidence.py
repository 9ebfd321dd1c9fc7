"""How well `confidence` ranks values, and how near it is to a probability."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...schema.comparison import verdicts

_BINS, _POINTS = 10, 20

Scored = Sequence[tuple[float, bool]]  # each value's confidence, and whether it is right


def scored_values(cases: Iterable[Mapping[str, Any]]) -> Scored:
    """The values that are present. An item that is an object is as sure as all its values together."""
    found = []
    for case in (case for case in cases if case.get("confidence")):
        for pointer, is_right in verdicts(case["expected"], case["value"]).items():
            inside = (each for at, each in case["confidence"].items() if f"{at}/".startswith(f"{pointer}/"))
            found.append((case["confidence"].get(pointer) or math.prod(inside), is_right))
    return found


def auroc(scored: Scored) -> float | None:
    """The chance that a right value scores above a wrong one. None unless there are both."""
    right, wrong = (
        np.sort([score for score, verdict in scored if verdict == side]) for side in (True, False)
    )
    if not len(right) or not len(wrong):
        return None
    return float(
        (wrong.searchsorted(right, "left") + wrong.searchsorted(right, "right")).mean() / 2 / len(wrong)
    )


def calibration_error(scored: Scored) -> float:
    """The mean gap between confidence and the share that is right, over ten bands of confidence."""
    scores, labels = np.array(scored, float).T
    bands = np.minimum((scores * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bands, scores - labels)).sum() / len(scores))


def error_by_share(scored: Scored) -> list[dict[str, float]]:
    """The error among the surest values, as more of them are kept."""
    ranked = sorted(scored, key=lambda each: -each[0])
    wrong = np.cumsum([not is_right for _, is_right in ranked])
    counts = sorted({math.ceil(len(ranked) * point / _POINTS) for point in range(1, _POINTS + 1)})
    return [
        {
            "kept": count / len(ranked),
            "error": float(wrong[count - 1] / count),
            "threshold": ranked[count - 1][0],
        }
        for count in counts
    ]


def confidence_measures(scored: Scored) -> dict[str, Any] | None:
    if not scored:
        return None
    return {
        "values": len(scored),
        "auroc": auroc(scored),
        "calibration_error": calibration_error(scored),
        "curve": error_by_share(scored),
    }
