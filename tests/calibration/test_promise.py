import math
import random

import pytest

from schemadecode.calibration.promise import LEVEL, Checked, Thresholds, documents_needed
from schemadecode.calibration.splits import rows_needed, split_of


def independent(draws):
    """A value is wrong as often as its confidence says."""
    return [(each := draws.uniform(0.6, 1), draws.random() < each) for _ in range(3)]


def together(draws):
    return independent(draws)[:1] * 5


def rare_giants(draws):
    """The rate is 13%, and a quarter of the samples of 63 documents hold no giant at all."""
    size, rate = (60, 0.5) if draws.random() < 0.02 else (4, 0.02)
    return [(draws.uniform(0.9, 1), draws.random() >= rate) for _ in range(size)]


def heavy_tail(draws):
    """Large documents go wrong as a whole, and the confidence does not show it."""
    size = min(int(draws.paretovariate(1.1)), 80)
    is_lost = draws.random() < 0.06 + 0.3 * (size > 6)
    return [(draws.uniform(0.85, 1), not is_lost) for _ in range(size)]


def just_over(draws):
    return [(draws.uniform(0.9, 1), draws.random() >= 0.105)]


def sample(draws, kind, documents):
    return [[(*each, side) for side in (True, False) for each in kind(draws)] for _ in range(documents)]


def checked(documents):
    return tuple(Checked(at, *each) for at, document in enumerate(documents) for each in document)


def outcome(thresholds, documents):
    """For values and for nulls, the share that is wrong among those that pass."""
    passed = {True: [], False: []}
    for document in documents:
        failing = thresholds.failing({at: (each[0], each[2]) for at, each in enumerate(document)})
        for at in set(range(len(document))).difference(failing):
            passed[document[at][2]].append(not document[at][1])
    return [sum(each) / len(each) for each in passed.values() if each]


@pytest.mark.slow
@pytest.mark.parametrize("documents", [63, 250])
@pytest.mark.parametrize("kind", [independent, together, rare_giants, heavy_tail, just_over])
def test_the_promise_is_broken_no_more_often_than_stated(kind, documents):
    draws = random.Random(0)
    to_come, rates = sample(draws, kind, 4000), []
    for _ in range(100):
        tested, planning = (checked(sample(draws, kind, count)) for count in (documents, documents * 3 // 7))
        thresholds = Thresholds.of(tested, planning, 0.1)
        rates.append(outcome(thresholds, to_come) if min(thresholds)[0] < math.inf else [])
    assert sum(max(each, default=0) > 0.1 for each in rates) <= 100 * (1 - LEVEL)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [independent, together, rare_giants])
def test_a_rate_that_holds_with_room_to_spare_is_mostly_promised(kind):
    draws = random.Random(0)
    found = [
        Thresholds.of(*(checked(sample(draws, kind, count)) for count in (600, 250)), 0.15) for _ in range(40)
    ]
    assert sum(each.present.confidence < math.inf for each in found) > 20


def least(values, max_error=0.1):
    return Thresholds.of(tuple(values), tuple(values), max_error).present.confidence


@pytest.mark.parametrize("max_error", [0.5, 0.2, 0.1, 0.02])
def test_a_flawless_result_promises_only_with_enough_documents(max_error):
    flawless = [Checked(at, 0.9 + at / 10_000, True, True) for at in range(documents_needed(max_error))]
    assert (least(flawless, max_error), least(flawless[1:], max_error)) == (0.9, math.inf)
    assert least([each._replace(document=0) for each in flawless], max_error) == math.inf


def test_right_nulls_do_not_hide_wrong_values():
    values = [Checked(at, 0.99, True, False) for at in range(500)]
    values += [Checked(at, 0.99, at % 2 == 0, True) for at in range(50)]
    assert [each.confidence for each in Thresholds.of(tuple(values), tuple(values), 0.1)] == [math.inf, 0.99]


def test_a_document_larger_than_the_labelled_ones_passes_only_its_surest_values():
    values = tuple(Checked(at // 2, 0.95, True, True) for at in range(200))
    large = {"/a": (0.96, True), "/b": (0.99, True), "/c": (0.98, True)}
    assert Thresholds.of(values, values, 0.1).failing(large) == ["/a"]


@pytest.mark.parametrize("trains", [True, False])
def test_the_rows_needed_are_enough(trains):
    rows = rows_needed(45, trains)
    assert split_of(rows - 1, trains).promise < 45 <= split_of(rows, trains).promise
    assert rows_needed(10**6, trains) is None


def test_a_few_confident_errors_do_not_void_the_promise():
    values = [Checked(at, 0.99 - at / 10_000, at not in (3, 9, 20), True) for at in range(150)]
    assert least(values) == values[-1].confidence
