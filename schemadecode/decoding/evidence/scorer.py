"""The one scorer: from a value's evidence to the log-odds that it is right.

It is a logistic regression, with weights for each group of values. eval/fit_scorer.py fits the shipped ones.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from ...calibration.promise import Thresholds
from ..roles import Kind
from ..tuning import GAP_SHARE, SLACK, SURE, USUAL_ALLOWANCE, WORTH_WRITING
from .lessons import Features
from .records import Evidence, log_odds

_GROUPS = {
    "quote": "quote",
    "listed": "listed",
    "number": "other",
    "patterned": "other",
    "text": "text",
    "nothing": "nothing",
}


def group_of(kind: Kind, is_in_source: bool) -> str:
    """A free string that the model has copied from the source is as good as a quote."""
    return "quote" if kind == "text" and is_in_source else _GROUPS[kind]


# More of any of these never speaks against a value.
RISING = frozenset(["behind nothing", "ahead of nothing", "tokens", "masked", "likely", "doubt", "certainty"])


def opinion(evidence: Evidence, group: str) -> Features:
    """The model's own part of the evidence."""
    gap = max(log_odds(evidence.logprob), -2 * SURE) if group == "nothing" else evidence.gap
    # Text that the model composes is unlikely word for word, however right it is.
    head = evidence.body / max(evidence.tokens, 1) if group == "text" else evidence.head
    return {
        "bias": 1.0,
        "behind nothing": min(gap, 0.0),
        "ahead of nothing": min(max(gap, 0.0), SURE) if gap < math.inf or group == "nothing" else 0.0,
        "required": gap == math.inf and group != "nothing",
        "tokens": head if group == "text" else min(head - evidence.masked, 0.0),
        "masked": max(evidence.masked + evidence.entry, -2 * SURE),
        "likely": math.expm1(head),
        "doubt": min(max(evidence.margin, -SURE), SURE) - SURE,
        # A trained model is nearly always past that, and still says something by how far.
        "certainty": min(max(min(evidence.margin, gap) - SURE, 0.0), SURE),
    }


@dataclass(frozen=True)
class Scorer:
    weights: Mapping[str, Mapping[str, float]]  # by group, then by feature
    scale: tuple[float, float] | None = None  # once fitted to a task: the slope and the shift of its log-odds
    thresholds: Thresholds | None = None  # for `max_error`

    def log_odds(self, group: str, features: Features) -> float:
        weights = self.weights[group]
        return sum(weights.get(name, 0.0) * value for name, value in features.items() if value)

    def chance(self, group: str, features: Features) -> float:
        slope, shift = self.scale or (1.0, 0.0)
        return 1 / (1 + math.exp(min(-slope * self.log_odds(group, features) - shift, 700)))

    def lead(self, group: str, features: Features) -> float:
        """By how many nats a value is ahead of nothing, once all its evidence has counted.

        A flawless value that ties with nothing has 0. One that is just worth writing has -`USUAL_ALLOWANCE`.
        """
        return (self.log_odds(group, features) - self.weights[group]["bias"]) / self._unit(group)

    def _unit(self, group: str) -> float:
        return max(self.weights[group]["bias"] - WORTH_WRITING, 1.0) / USUAL_ALLOWANCE


def hope(gap: float, head: float) -> float:
    """About the most that a value could lead by, whatever its kind and the rest of its evidence."""
    return min(gap, 0.0) * GAP_SHARE + min(head + min(max(gap, 0.0), SURE) * GAP_SHARE + SLACK, 0.0)


@cache
def shipped() -> Scorer:
    return Scorer(json.loads(files(__package__).joinpath("weights.json").read_text("utf-8")))
