"""What a result says about its values: their spans, their confidence and their alternatives."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ...calibration.promise import Thresholds
from ..tuning import MOST_PLACES, SURE
from .records import Evidence
from .scorer import Scorer
from .spans import Span, place
from .values import Value

Alternatives = list[tuple[Any, float]]


class Finding(NamedTuple):
    value: Value  # with the evidence of the whole document
    chance: float
    alternatives: Alternatives


def spans_of(values: list[Value], source: str) -> dict[str, Span]:
    quotes = [value for value in values if value.evidence.kind == "quote" or (value.is_read and value.span)]
    return place({value.pointer: value.located for value in quotes}, source)


def findings_of(values: list[Value], scorer: Scorer, closed: Collection[str]) -> dict[str, Finding]:
    """By pointer. A value that the budget shaped is not the model's, so it has no chance."""
    found = {}
    for value in in_hindsight(values):
        chance = 0.0 if value.pointer in closed else chance_of(value, scorer)
        readings = [json.loads(each) for each in value.others]
        others = [(each, chance) for each in readings]
        others += [each for each in _alternatives(value, scorer) if each[0] not in readings]
        # The chances of values that exclude one another add up to 1 at most.
        scale = min((1 - chance) / max(sum(each for _, each in others), 1e-9), 1.0)
        kept = [(other, each * scale) for other, each in others if each * scale >= math.exp(-SURE)]
        found[value.pointer] = Finding(value, chance, kept)
    return found


def chance_of(value: Value, scorer: Scorer) -> float:
    chance = scorer.chance(value.group, value.features)
    if not (scorer.scale or value.features.get("taught")) and value.group != "text":
        # With no examples, nothing speaks for more than the model's own share among the allowed values.
        chance = min(chance, _own_share(value.evidence))
    return chance / (1 + len(value.others))


def needing_review(
    findings: dict[str, Finding], thresholds: Thresholds | None, doubted: list[str]
) -> tuple[str, ...]:
    """`doubted` need it whatever their confidence."""
    if thresholds is None:
        return ()
    failing = thresholds.failing({at: (each.chance, each.value.is_present) for at, each in findings.items()})
    return tuple(dict.fromkeys([*failing, *doubted]))


def in_hindsight(values: list[Value]) -> Iterator[Value]:
    """Adds how much other places wanted each value's words, and how good the values were that lost to it."""
    wanting: dict[int, list[tuple[int, Value]]] = defaultdict(list)  # by offset in the source
    for index, value in enumerate(values):
        for each in (value, *value.rivals):
            for at in range(*each.span or (0, 0)) if each.holds_words else ():
                if len(wanting[at]) < MOST_PLACES:
                    wanting[at].append((index, each))
    for index, value in enumerate(values):
        claims = [claim for at in range(*value.span or (0, 0)) for claim in wanting.get(at, ())]
        lead = 0.0 if value.group == "nothing" else value.lead
        hindsight = {
            "wanted later": max(
                (math.exp(each.evidence.head) for at, each in claims if at > index), default=0.0
            ),
            "wanted earlier": max(
                (math.exp(each.evidence.logprob) for at, each in claims if at < index), default=0.0
            ),
            "runner-up": max((_share(each.lead, lead) for each in value.rivals), default=0.0),
        }
        yield value._replace(features=value.features | hindsight)


def _share(logprob: float, other: float) -> float:
    return 1 / (1 + math.exp(min(other - logprob, 50)))


def _alternatives(value: Value, scorer: Scorer) -> Alternatives:
    """Among listed values, the model's own probabilities. For the rest, the scorer's chances."""
    found = [
        (
            each.value,
            _own_share(each.evidence) if each.group == "listed" else scorer.chance(each.group, each.features),
        )
        for each in value.rivals
    ]
    if value.evidence.gap < math.inf and value.is_present and value.frame.is_object:
        found.append((None, _share(0.0, value.evidence.gap)))
    return sorted(found, key=lambda pair: -pair[1])


def _own_share(evidence: Evidence) -> float:
    """The model's probability of a value, among those that are allowed."""
    return math.exp(min(evidence.path + evidence.head - evidence.masked, 0.0))
