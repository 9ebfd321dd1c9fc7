"""Runs labelled rows, and fits the scorer of values to how they came out."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tqdm import tqdm

from ..calibration.promise import Checked
from ..decoding.evidence.findings import chance_of, in_hindsight
from ..decoding.evidence.scorer import Scorer
from ..decoding.evidence.values import Value
from ..errors import SchemaDecodeError
from ..requests.request import Request
from ..scheduling.runtime import Runtime
from ..schema.comparison import comparable, leaf_verdicts, leaves
from ..settings.defaults import DEFAULT_BATCH_SIZE
from .labels import Label
from .regression import Case, Weights, fitted

_TO_THE_PRIOR, _TO_NO_SCALING = 10.0, 8.0  # how strongly a few rows' fit is held


class Outcome(NamedTuple):
    label: Label
    value: Any  # None for a row that failed
    confidence: dict[str, float]
    values: list[Value]

    @property
    def case(self) -> dict[str, Any]:
        """As the metrics take it."""
        return {"expected": self.label.value, "value": self.value, "confidence": self.confidence}

    @property
    def verdicts(self) -> dict[str, bool]:
        return leaf_verdicts(self.label.value, self.value) if self.confidence else {}


def outcomes_of(
    labels: list[Label], runtime: Runtime, request: Request, progress: str | None
) -> list[Outcome]:
    """`progress` names the bar, if there is to be one."""
    settings = request.settings.but(confidence=True)
    prepared = runtime.prepare(request.but(confidence=True))
    work = (
        (each, runtime.sequence(prepared, each.document.text, settings.but(source=each.document.source)))
        for each in labels
    )
    found = []
    ended = runtime.run(work, DEFAULT_BATCH_SIZE)
    for label, sequence in tqdm(ended, progress, len(labels), unit="row", disable=not progress):
        label = label._replace(value=comparable(label.value, request.flat))
        try:
            result = sequence.result()
        except SchemaDecodeError:
            found.append(Outcome(label, None, {}, []))
        else:
            found.append(
                Outcome(
                    label,
                    comparable(json.loads(result.text), request.flat),
                    result.confidence or {},
                    values_of(sequence.decoder),
                )
            )
    return found


def values_of(decoder: Any) -> list[Value]:
    return list(in_hindsight(decoder.values()[1]))


def judged(values: list[Value], expected: Any, written: Any) -> Iterator[tuple[Value, bool, bool]]:
    """Each value and runner-up, whether it was written, and whether it is right.

    A runner-up is right if its field has a value like it that none before has taken.
    """
    verdicts, left = leaf_verdicts(expected, written), Counter(leaves(expected))
    for value in values:
        yield value, True, verdicts[value.pointer]
        for each in value.rivals:
            yield each, False, left[each.located.field, json.dumps(each.value)] > 0
        left[value.located.field, json.dumps(value.value)] -= 1


def fitted_weights(
    outcomes: list[Outcome], prior: Mapping[str, Mapping[str, float]], with_rivals: bool
) -> Weights:
    cases = [
        Case(value.group, value.features, is_right)
        for each in outcomes
        for value, is_written, is_right in judged(each.values, each.label.value, each.value)
        if is_written or with_rivals
    ]
    return fitted(cases, prior, _TO_THE_PRIOR)


def fitted_scale(outcomes: list[Outcome], weights: Weights) -> tuple[float, float]:
    """The slope and the shift that make the scorer's log-odds true on these rows."""
    scorer = Scorer(weights)
    cases = [
        Case("all", {"bias": 1.0, "slope": scorer.log_odds(value.group, value.features)}, is_right)
        for each in outcomes
        for value, is_written, is_right in judged(each.values, each.label.value, each.value)
        if is_written and value.is_present
    ]
    found = fitted(cases, {"all": {"bias": 0.0, "slope": 1.0}}, _TO_NO_SCALING)["all"]
    return max(found["slope"], 0.1), found["bias"]


def rescaled(outcome: Outcome, weights: Weights, scale: tuple[float, float]) -> Outcome:
    """With the confidence that the finished folder would give."""
    scorer = Scorer(weights, scale)
    return outcome._replace(confidence={each.pointer: chance_of(each, scorer) for each in outcome.values})


def checked_values(outcomes: list[Outcome]) -> tuple[Checked, ...]:
    return tuple(
        Checked(index, each.confidence[value.pointer], is_right, value.is_present)
        for index, each in enumerate(outcomes)
        for value, is_written, is_right in judged(each.values, each.label.value, each.value)
        if is_written
    )
