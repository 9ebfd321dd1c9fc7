"""Fits the scorer's weights: a logistic regression for each group of values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..decoding.evidence.scorer import RISING

Weights = dict[str, dict[str, float]]

_NEWTON_STEPS = 25


class Case(NamedTuple):
    group: str
    features: Mapping[str, float]
    is_right: bool


def fitted(cases: Sequence[Case], prior: Mapping[str, Mapping[str, float]], strength: float) -> Weights:
    """`strength` draws each weight towards its `prior`, or 0. A group with no cases keeps its prior."""
    return {
        group: _fitted([case for case in cases if case.group == group], prior[group], strength)
        for group in prior
    }


def _fitted(cases: list[Case], prior: Mapping[str, float], strength: float) -> dict[str, float]:
    """Features go together, so one may get the wrong sign. It is then left out."""
    names = {*prior, *(name for case in cases for name in case.features)}
    while True:
        weights = _solved(cases, sorted(names), prior, strength)
        if not (wrong := [name for name in names & RISING if weights[name] < 0]):
            return weights
        names.remove(min(wrong, key=weights.__getitem__))


def _solved(
    cases: list[Case], names: list[str], prior: Mapping[str, float], strength: float
) -> dict[str, float]:
    rows = np.array([[case.features.get(name, 0.0) for name in names] for case in cases]).reshape(
        -1, len(names)
    )
    labels = np.array([case.is_right for case in cases], float)
    start = np.array([prior.get(name, 0.0) for name in names])
    pull = np.array([strength / 10 if name == "bias" else strength for name in names])

    def loss(weights: np.ndarray) -> float:
        scores = rows @ weights
        return np.sum(np.logaddexp(0, scores) - labels * scores) + pull @ (weights - start) ** 2 / 2

    weights = start.copy()
    for _ in range(_NEWTON_STEPS):
        chances = np.exp(-np.logaddexp(0, -rows @ weights))
        slope = rows.T @ (chances - labels) + pull * (weights - start)
        step = np.linalg.solve((rows.T * (chances * (1 - chances))) @ rows + np.diag(pull), slope)
        weights = min((weights - step / 2**halvings for halvings in range(8)), key=loss)
    return {name: round(float(weight), 4) for name, weight in zip(names, weights, strict=True)}
