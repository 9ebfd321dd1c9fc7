"""Turns a `Penalty` and a history into the short list of tokens whose scores change."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..settings import Penalty

# Columns of Adjustments.terms. A token scores factor * log-probability - offset, after the bias.
BIAS, FACTOR, OFFSET = range(3)


class Adjustments(NamedTuple):
    tokens: np.ndarray = np.zeros(0, np.int32)  # int32 [entries], ascending
    terms: np.ndarray = np.zeros((0, 3), np.float32)  # float32 [entries, 3]


class History:
    """The tokens inside the penalty's window, with each one's terms kept up to date as tokens are added."""

    def __init__(self, penalty: Penalty, tokens: Iterable[int] = ()) -> None:
        self._penalty = penalty
        self.matters = (penalty.repetition, penalty.presence, penalty.frequency) != (1, 0, 0)
        self._recent = deque(tokens if self.matters else (), penalty.window)
        biases = penalty.logit_bias or {}
        self._tokens, self._counts = np.unique(
            np.array([*self._recent, *biases], np.int32), return_counts=True
        )
        self._terms = np.zeros((len(self._tokens), 3), np.float32)
        biased = self._tokens.searchsorted(list(biases))
        self._counts[biased] -= 1
        self._terms[biased, BIAS] = list(biases.values())
        self._refresh(slice(None))

    def add(self, token: int) -> None:
        if not self.matters:
            return
        if len(self._recent) == self._recent.maxlen:
            self._count(self._recent[0], -1)
        self._recent.append(token)
        self._count(token, 1)

    def adjustments(self, is_penalised: Callable[[np.ndarray], np.ndarray] | None = None) -> Adjustments:
        """Valid until the next `add`. `is_penalised` maps token ids to False for those exempt here."""
        if is_penalised is None:
            return Adjustments(self._tokens, self._terms)
        penalised = is_penalised(self._tokens)
        kept = penalised | (self._terms[:, BIAS] != 0)
        terms = self._terms[kept]
        terms[~penalised[kept], FACTOR:] = 1, 0
        return Adjustments(self._tokens[kept], terms)

    def _count(self, token: int, change: int) -> None:
        index = int(self._tokens.searchsorted(token))
        if index == len(self._tokens) or self._tokens[index] != token:
            self._tokens, self._counts, self._terms = (
                np.insert(column, index, first, 0)
                for column, first in ((self._tokens, token), (self._counts, 0), (self._terms, 0))
            )
        self._counts[index] += change
        self._refresh(slice(index, index + 1))

    def _refresh(self, entries: slice) -> None:
        penalty, counts = self._penalty, self._counts[entries]
        self._terms[entries, FACTOR] = np.where(counts, penalty.repetition, 1)
        self._terms[entries, OFFSET] = np.where(counts, penalty.presence + penalty.frequency * counts, 0)
