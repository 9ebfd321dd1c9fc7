"""Evaluations. Each gives its report as a dict, and with `report=DIR` writes report.json and report.html."""

from .explanation import explain
from .extraction import evaluate_extraction
from .gauge import evaluate_gauge
from .masks import evaluate_masks
from .metrics.scores import score
from .suite.run import run_suite, suite_tests
from .validity import evaluate_validity

__all__ = [
    "evaluate_extraction",
    "evaluate_gauge",
    "evaluate_masks",
    "evaluate_validity",
    "explain",
    "run_suite",
    "score",
    "suite_tests",
]
