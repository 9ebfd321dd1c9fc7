"""The confidence above which at most a given share of values is wrong.

It is "Learn then Test" (Angelopoulos et al. 2021): thresholds are tested from the strictest down, on labelled
documents that nothing was fitted to, and the last one before a test fails is kept.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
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
    sizes: Counter[int] = Counter()
    wrong: Counter[int] = Counter()
    found, left = math.inf, len(values)
    for confidence, tied in groupby(sorted(values, key=_doubt), lambda each: each.confidence):
        for each in tied:
            sizes[each.document] += 1
            wrong[each.document] += not each.is_right
            left -= 1
        count, errors = sizes.total(), wrong.total()
        usual = sum(size * size for size in sizes.values()) / count
        # Testing starts where one error would pass. That depends on no label, so it costs no confidence.
        if found == math.inf and left and not _is_shown(1, count / usual, max_error):
            continue
        # A document's errors come together, so they count as fewer. One wholly wrong document is assumed.
        cluster = (sum(each * each for each in wrong.values()) + usual**2) / (errors + usual)
        if not _is_shown(errors / cluster, count / cluster, max_error):
            break
        found = confidence
    return found


def _doubt(value: Checked) -> float:
    return -value.confidence


def _is_shown(errors: float, trials: float, rate: float) -> bool:
    """Whether so few errors would be rare at that rate, by the binomial test."""
    count, most = math.floor(trials + 1e-9), math.ceil(errors - 1e-9)
    if most >= count * rate:
        return False
    logs = (
        math.lgamma(count + 1)
        - math.lgamma(k + 1)
        - math.lgamma(count - k + 1)
        + k * math.log(rate)
        + (count - k) * math.log1p(-rate)
        for k in range(most + 1)
    )
    return sum(map(math.exp, logs)) <= 1 - LEVEL
