"""What needs the default model or outside data: the baselines in eval/, and a sample of the long checks."""

from collections import Counter

import pytest

from eval import conformance
from eval.closing import closing_rows, loop_guard_rows
from schemadecode.engine import runtime_of
from schemadecode.evaluation import suite_tests
from schemadecode.evaluation.masks import mask_cases
from tests.conftest import ROOT
from tests.tiny import make_model

pytestmark = pytest.mark.slow

test_our_own_suite = suite_tests(ROOT / "eval" / "suite.yaml", ROOT / "eval" / "baselines" / "suite.json")


@pytest.mark.parametrize("name", ["test suite", "MaskBench", "MaskBench, any key order"])
def test_the_masks_are_no_worse_than_their_baseline(benchmarks, name):
    assert conformance.run(benchmarks, name, every=16)[1] == []


@pytest.fixture(scope="module")
def random_runtime(real_tokenizer):
    return runtime_of((make_model(real_tokenizer, hidden_size=8, num_hidden_layers=1), real_tokenizer))


def test_a_random_model_ends_valid_on_a_tight_budget(benchmarks, random_runtime):
    rows = closing_rows(random_runtime, mask_cases(benchmarks / "jsonschemabench", 50), None)
    counts = Counter(row["outcome"] for row in rows)
    assert counts["invalid"] == 0
    assert counts["valid"] >= 0.98 * sum(counts.values()) > 100


def test_the_loop_guard_is_quiet_on_honest_data(benchmarks, random_runtime):
    rows = loop_guard_rows(random_runtime, mask_cases(benchmarks / "jsonschemabench", 20))
    counts = Counter(row["outcome"] for row in rows)
    assert counts["quiet"] > 400
    assert counts["fires"] <= 0.01 * counts["quiet"]  # twice the aim for the whole, since this is a sample
