"""A baseline with scores. Scripted models stand in for the one that made it."""

from pathlib import Path

import pytest

from schemadecode.evaluation import run_suite


@pytest.mark.parametrize(
    "sample", sorted(Path(__file__).parent.glob("baseline-*")), ids=lambda path: path.name
)
def test_its_checks_and_its_scores_are_still_compared(wanting, sample):
    def worse(answer):
        files = sample / "suite.yaml", sample / "baseline.json"
        report = run_suite(*files, model=wanting(answer), allow_changes=True, progress=False)
        return [case["worse"] for case in report["cases"]]

    assert worse("7") == [[], []]
    assert worse("8") == [["value right"], ["F1 as in the baseline"]]
