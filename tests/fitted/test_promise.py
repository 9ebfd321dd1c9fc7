import math
import random

import pytest

from schemadecode.fitted.promise import LEVEL, Checked, Thresholds, documents_needed, threshold
from schemadecode.fitted.splits import rows_needed, split_of


def sample(draws, documents, size, together):
    """A value is wrong as often as its confidence says. `together`: a document's values are all alike."""
    found = []
    for document in range(documents):
        pairs = [(draws.uniform(0.6, 1), draws.random()) for _ in range(size)]
        for confidence, luck in pairs[:1] * size if together else pairs:
            found.append(Checked(document, confidence, luck < confidence, True))
    return found


@pytest.mark.parametrize(("size", "together"), [(1, False), (3, False), (5, True)])
@pytest.mark.slow
def test_the_promise_is_broken_no_more_often_than_stated(size, together):
    draws = random.Random(0)
    found = [threshold(sample(draws, 150, size, together), 0.15) for _ in range(200)]
    # Above a threshold t, the share that is wrong is (1 - t) / 2.
    assert sum(each < 0.7 for each in found) <= 200 * (1 - LEVEL)
    assert sum(each < math.inf for each in found) > 100


def test_a_flawless_result_promises_only_with_enough_documents():
    needed = documents_needed(0.1)
    flawless = [Checked(at, 0.9 + at / 1000, True, True) for at in range(needed)]
    assert (threshold(flawless, 0.1), threshold(flawless[1:], 0.1)) == (0.9, math.inf)
    assert threshold([each._replace(document=0) for each in flawless], 0.1) == math.inf


def test_right_nulls_do_not_hide_wrong_values():
    values = [Checked(at, 0.99, True, False) for at in range(500)] + [
        Checked(at, 0.99, at % 2 == 0, True) for at in range(50)
    ]
    assert Thresholds.of(tuple(values), 0.1) == (math.inf, 0.99)


@pytest.mark.parametrize("trains", [True, False])
def test_the_rows_needed_are_enough(trains):
    rows = rows_needed(45, trains)
    assert split_of(rows - 1, trains).promise < 45 <= split_of(rows, trains).promise
    assert rows_needed(10**6, trains) is None


def test_a_few_confident_errors_do_not_void_the_promise():
    values = [Checked(at, 0.99 - at / 10_000, at not in (3, 9, 20), True) for at in range(150)]
    assert threshold(values, 0.1) == values[-1].confidence
