"""Which values may go unchecked, so that at most a given share of them is wrong.

It is "Learn then Test" (Angelopoulos et al. 2021): thresholds are tested from a strict one down, on labelled
documents that nothing was fitted to, and the last one before a test fails is kept. Each test is a bet on each
document against the rate (Waudby-Smith and Ramdas 2024), so it assumes only that documents are independent.
A bet needs a bound on what one document can lose, so only so many of a document's values may pass.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

LEVEL = 0.9  # the chance that a promise holds, for values and nulls together
_TO_WIN = math.log(2 / (1 - LEVEL))  # by Markov's inequality, for each of the two
_USUAL_STAKE = 0.9  # at most, so that one document that is all wrong does not lose everything
_USUAL_SIZE = 0.75  # the share of documents whose values may all pass
_HOPELESS = 3  # times the rate: a value that is likelier than that to be wrong does not count for the size
_MARGIN = 1.5  # the first test is to have this many times the values that a flawless result needs


class Checked(NamedTuple):
    """A value that was compared with its label."""

    document: int
    confidence: float
    is_right: bool
    is_present: bool


class Threshold(NamedTuple):
    confidence: float  # infinite if nothing can be promised
    most: int  # values of one document, the surest first


class Thresholds(NamedTuple):
    """Nulls are mostly right, and would hide the other values' errors, so each kind has its own."""

    present: Threshold
    absent: Threshold

    @staticmethod
    @lru_cache(16)
    def of(tested: tuple[Checked, ...], planning: tuple[Checked, ...], max_error: float) -> Thresholds:
        """`planning` are other documents' values. They shape the tests, so that `tested` need not."""
        documents = len({each.document for each in tested})

        def own(is_present: bool) -> Threshold:
            kinds = (
                [each for each in values if each.is_present is is_present] for values in (tested, planning)
            )
            return _threshold(next(kinds), next(kinds), documents, max_error)

        return Thresholds(own(True), own(False))

    def failing(self, values: Mapping[str, tuple[float, bool]]) -> list[str]:
        """Of one document's values, each with its confidence and whether it is present."""
        passing = set()
        for is_present, (least, most) in ((True, self.present), (False, self.absent)):
            sure = [at for at, each in values.items() if each[1] is is_present and each[0] >= least]
            passing.update(sorted(sure, key=lambda at: -values[at][0])[:most])
        return [at for at in values if at not in passing]


def documents_needed(max_error: float) -> int:
    """With fewer, not even a flawless result would show that the rate holds."""
    return math.ceil(_TO_WIN / -math.log1p(-max_error))


def surest(values: Sequence[Checked], most: int) -> list[Checked]:
    """So many of each document, in order of falling confidence."""
    counts: Counter[int] = Counter()
    found = []
    for each in sorted(values, key=lambda each: -each.confidence):
        counts[each.document] += 1
        found += [each] * (counts[each.document] <= most)
    return found


def _threshold(tested: list[Checked], planning: list[Checked], documents: int, rate: float) -> Threshold:
    hopeful = (each for each in planning if 1 - each.confidence <= _HOPELESS * rate)
    sizes = sorted(Counter(each.document for each in hopeful).values()) or [1]
    most = sizes[math.ceil(_USUAL_SIZE * len(sizes)) - 1]
    if not tested:
        return Threshold(math.inf, most)
    # The stake that suits a rate which so many documents could just tell from this one.
    scarcity = documents_needed(rate) / documents
    stake = min(
        math.sqrt(2 * _TO_WIN * most * (1 - rate) / (documents * rate)), max(_USUAL_STAKE, scarcity), 1
    )
    gain, loss = stake * rate / (1 - rate) / most, stake / most  # for a right value, and for a wrong one
    start = _first_threshold(surest(planning, most), gain, loss, _MARGIN * scarcity)

    wealths: dict[int, float] = defaultdict(lambda: 1.0)
    won, least = 0.0, math.inf
    steps = [
        (confidence, list(tied))
        for confidence, tied in groupby(surest(tested, most), lambda each: each.confidence)
    ]
    for at, (confidence, tied) in enumerate(steps):
        for each in tied:
            before = wealths[each.document]
            wealths[each.document] += gain if each.is_right else -loss
            won += _log(wealths[each.document]) - _log(before)
        is_tested = confidence <= start or at + 1 == len(steps) or steps[at + 1][0] < start
        if confidence < start and not at:
            break  # no value is as sure as the first threshold, so its test has failed
        if is_tested and won < _TO_WIN:
            break
        least = confidence if is_tested else least
    return Threshold(least, most)


def _first_threshold(planning: list[Checked], gain: float, loss: float, share: float) -> float:
    """Where a value's own confidence makes the bet on it worth while, but low enough to keep that share."""
    fair = _log(1 - loss) / (_log(1 - loss) - _log(1 + gain))
    return min(fair, planning[int(share * len(planning))].confidence) if share < 1 and planning else 0.0


def _log(wealth: float) -> float:
    return math.log(max(wealth, 1e-300))
