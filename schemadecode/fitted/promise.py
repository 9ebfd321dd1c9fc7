"""The confidence above which at most a given share of values is wrong.

It is "Learn then Test" (Angelopoulos et al. 2021): thresholds are tested from a strict one down, on labelled
documents that nothing was fitted to, and the last one before a test fails is kept.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

LEVEL = 0.9  # the chance that a promise holds


class Checked(NamedTuple):
    """A value that was compared with its label."""

    document: int
    confidence: float
    is_right: bool
    is_present: bool


class Thresholds(NamedTuple):
    """Nulls are mostly right, and would hide the other values' errors, so each kind has its own."""

    present: float
    absent: float

    @staticmethod
    @lru_cache(16)
    def of(values: tuple[Checked, ...], max_error: float) -> Thresholds:
        kinds = ([each for each in values if each.is_present is side] for side in (True, False))
        return Thresholds(*(threshold(each, max_error) for each in kinds))

    def passes(self, confidence: float, is_present: bool) -> bool:
        return confidence >= (self.present if is_present else self.absent)


def documents_needed(max_error: float) -> int:
    """With fewer, not even a flawless result would show that the rate holds."""
    return math.ceil(math.log(1 - LEVEL) / math.log1p(-max_error))


def threshold(values: Sequence[Checked], max_error: float) -> float:
    """Infinite if none can be promised."""
    steps = list(_steps(values))
    # The strictest thresholds keep too few values to show anything. So testing starts where the confidences
    # themselves expect the clearest result. That depends on no label, and costs no confidence.
    enough = [at for at, step in enumerate(steps) if _chance(1, step.expected[1], max_error) <= 1 - LEVEL]
    start = max(enough, key=lambda at: _margin(*steps[at].expected, max_error), default=len(steps) - 1)
    passed = takewhile(lambda step: _chance(*step.found, max_error) <= 1 - LEVEL, steps[start:])
    return min((step.confidence for step in passed), default=math.inf)


class _Step(NamedTuple):
    """The errors and the trials among the values with at least this confidence."""

    confidence: float
    expected: tuple[float, float]
    found: tuple[float, float]


def _steps(values: Sequence[Checked]) -> Iterator[_Step]:
    sizes: Counter[int] = Counter()
    wrong: Counter[int] = Counter()
    doubt = 0.0
    for confidence, tied in groupby(sorted(values, key=_doubt), lambda each: each.confidence):
        for each in tied:
            sizes[each.document] += 1
            wrong[each.document] += not each.is_right
            doubt += 1 - confidence
        count, errors = sizes.total(), wrong.total()
        usual = sum(size * size for size in sizes.values()) / count
        # A document's errors come together, so they count as fewer. One wholly wrong document is assumed.
        cluster = (sum(each * each for each in wrong.values()) + usual**2) / (errors + usual)
        yield _Step(confidence, (doubt / usual, count / usual), (errors / cluster, count / cluster))


def _doubt(value: Checked) -> float:
    return -value.confidence


def _margin(errors: float, trials: float, rate: float) -> float:
    """In proportion to the standard deviations by which the errors lie below that rate."""
    return (trials * rate - errors) / math.sqrt(trials)


def _chance(errors: float, trials: float, rate: float) -> float:
    """Of so few errors at that rate, by the binomial test. A part of an error counts in proportion."""
    count, most = math.floor(trials + 1e-9), math.ceil(errors - 1e-9)
    if errors >= count * rate:
        return 1.0
    logs = (
        math.lgamma(count + 1)
        - math.lgamma(k + 1)
        - math.lgamma(count - k + 1)
        + k * math.log(rate)
        + (count - k) * math.log1p(-rate)
        for k in range(most + 1)
    )
    *terms, last = map(math.exp, logs)
    return sum(terms) + last * (1 - (most - errors))
