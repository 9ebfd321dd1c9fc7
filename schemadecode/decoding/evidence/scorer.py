"""The one scorer: from a value's evidence to the log-odds that it is right.

It is a logistic regression, with weights for each group of values. eval/fit_scorer.py fits the shipped ones.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

from .context import Features
from .records import Evidence, Kind

_GROUPS = {
    "quote": "quote",
    "listed": "listed",
    "number": "other",
    "patterned": "other",
    "text": "text",
    "nothing": "nothing",
}
_HOPE = 1.5  # nats that the source and the examples may add to a value
_SURE, _HOPELESS = 6.0, 12.0  # nats, past which more says nothing new


def group_of(kind: Kind, is_in_source: bool) -> str:
    """A free string that the model has copied from the source is as good as a quote."""
    return "quote" if kind == "text" and is_in_source else _GROUPS[kind]


def opinion(evidence: Evidence, group: str) -> Features:
    """The model's own part of the evidence."""
    gap = _log_odds(evidence.logprob) if group == "nothing" else evidence.gap
    # Text that the model composes is unlikely word for word, however right it is.
    head = evidence.body / max(evidence.tokens, 1) if group == "text" else evidence.head
    return {
        "bias": 1.0,
        "behind nothing": min(gap, 0.0),
        "ahead of nothing": min(max(gap, 0.0), _SURE) if gap < math.inf or group == "nothing" else 0.0,
        "required": gap == math.inf and group != "nothing",
        "tokens": head,
        "masked": max(evidence.masked + evidence.entry, -_HOPELESS),
        "doubt": min(max(evidence.margin, -_SURE), _SURE) - _SURE,
    }


def _log_odds(logprob: float) -> float:
    return max(logprob - math.log(-math.expm1(logprob)), -_HOPELESS) if logprob < 0 else math.inf


@dataclass(frozen=True)
class Scorer:
    weights: Mapping[str, Mapping[str, float]]  # by group, then by feature

    def log_odds(self, group: str, features: Features) -> float:
        weights = self.weights[group]
        return sum(weights.get(name, 0.0) * value for name, value in features.items() if value)

    def chance(self, group: str, features: Features) -> float:
        return 1 / (1 + math.exp(min(-self.log_odds(group, features), 700)))

    def lead(self, group: str, features: Features) -> float:
        """By how many nats a value is ahead of nothing, once all its evidence has counted."""
        weights = self.weights[group]
        return (self.log_odds(group, features) - weights["bias"]) / weights["tokens"]

    def hope(self, gap: float, head: float) -> float:
        """About the most that a value could lead by, whatever its kind and the rest of its evidence."""
        slopes = self._slopes
        return head + _HOPE + (min(slopes[0], 1.0) * gap if gap < 0 else slopes[1] * min(gap, _SURE))

    @cached_property
    def _slopes(self) -> tuple[float, float]:
        groups = [self.weights[group] for group in ("quote", "listed", "other")]
        behind, ahead = (
            [each.get(name, 0.0) / each["tokens"] for each in groups]
            for name in ("behind nothing", "ahead of nothing")
        )
        return min(behind), max(ahead)


@cache
def shipped() -> Scorer:
    return Scorer(json.loads(files(__package__).joinpath("weights.json").read_text("utf-8")))
