"""What a result says about its values: their spans, their confidence and their alternatives."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ...fitted.promise import Thresholds
from ...grammar.matcher.position import Phase
from ...text.vocabulary import Vocabulary
from ..grounding.spans import Span, place
from .scorer import Scorer
from .sides import settled_by
from .values import Assessor, Value

Alternatives = list[tuple[Any, float]]

_LEAST_CHANCE, _MOST_ALTERNATIVES = 0.001, 16


class Finding(NamedTuple):
    value: Value  # with the evidence of the whole document
    chance: float
    alternatives: Alternatives


def spans_of(values: list[Value], assessor: Assessor) -> dict[str, Span]:
    quotes = [value for value in values if value.evidence.kind == "quote" or (value.is_read and value.span)]
    spans = place([value.located for value in quotes], assessor.passages) if quotes else []
    return {value.pointer: span for value, span in zip(quotes, spans, strict=True)}


def findings_of(
    values: list[Value], assessor: Assessor, vocabulary: Vocabulary, closed: Collection[str] = ()
) -> dict[str, Finding]:
    """By pointer. A value that the budget shaped is not the model's, so it has no chance."""
    scorer, found = assessor.scorer, {}
    for value in in_hindsight(values):
        chance = 0.0 if value.pointer in closed else chance_of(value, scorer)
        readings = [json.loads(each) for each in value.others]
        others = [(each, chance) for each in readings]
        others += [each for each in _alternatives(value, assessor, vocabulary) if each[0] not in readings]
        # The chances of values that exclude one another add up to 1 at most.
        scale = min((1 - chance) / max(sum(each for _, each in others), 1e-9), 1.0)
        kept = [(other, each * scale) for other, each in others if each * scale >= _LEAST_CHANCE]
        found[value.pointer] = Finding(value, chance, kept[:_MOST_ALTERNATIVES])
    return found


def chance_of(value: Value, scorer: Scorer) -> float:
    chance = scorer.chance(value.group, value.features)
    if not (scorer.scale or value.features.get("taught")) and value.group != "text":
        # With no examples, nothing speaks for more than the model's own share among the allowed values.
        evidence = value.evidence
        chance = min(chance, math.exp(min(evidence.path + evidence.head - evidence.masked, 0.0)))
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
                if len(wanting[at]) < _MOST_ALTERNATIVES:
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


def _alternatives(value: Value, assessor: Assessor, vocabulary: Vocabulary) -> Alternatives:
    """Among listed values, the model's own probabilities. For the rest, the scorer's chances."""
    chances: dict[str, float] = {}
    for each in (value, *value.rivals):
        choices: dict[str, float] = defaultdict(float)
        for other, chance in _choices(each, vocabulary):
            choices[json.dumps(other)] += chance
        if each.group not in ("listed", "nothing"):
            choices[json.dumps(each.value)] = assessor.scorer.chance(each.group, each.features)
        for other, chance in choices.items():
            chances[other] = max(chances.get(other, 0.0), chance)
    evidence = value.evidence
    if evidence.nothings and evidence.position and evidence.position.frame.is_object:
        chances.setdefault("null", _share(0.0, evidence.gap))
    chances.pop(json.dumps(value.value), None)
    return sorted(
        ((json.loads(other), chance) for other, chance in chances.items()), key=lambda pair: -pair[1]
    )


def _choices(value: Value, vocabulary: Vocabulary) -> Iterator[tuple[Any, float]]:
    """The listed values that one token at one of its steps would have settled, with their probabilities."""
    if value.group not in ("listed", "nothing"):
        return
    steps = value.evidence.steps
    written = json.dumps(value.value, ensure_ascii=False).encode()
    reached = 0.0 if steps and steps[0].before.phase is not Phase.STRING else value.evidence.path
    for step in steps:
        assert step.pick
        begun = written[: max(step.offset - value.evidence.start, 0)]
        for rival in step.pick.rivals:
            chance = math.exp(min(reached + rival.score - step.pick.allowed, 0.0))
            if chance < _LEAST_CHANCE / 10:
                break
            if whole := settled_by(step.before, begun, vocabulary.pieces[rival.token]):
                yield json.loads(whole), chance
        reached += step.pick.logprob
