"""Turns a `Penalty` and a history into the short list of tokens whose scores change."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..settings.penalty import Penalty, discourages_repeats
from .dry import Repeats

# Columns of Adjustments.terms. A token scores factor * log-probability - offset, after the bias.
BIAS, FACTOR, OFFSET = range(3)
_NEUTRAL = np.array([[0, 1, 0]], np.float32)


class Adjustments(NamedTuple):
    tokens: np.ndarray = np.zeros(0, np.int32)  # int32 [entries], ascending
    terms: np.ndarray = np.zeros((0, 3), np.float32)  # float32 [entries, 3]

    def listing(self, tokens: np.ndarray) -> Adjustments:
        """With further tokens, whose scores stay as they are."""
        if len(self.tokens):
            tokens = np.array(sorted({*self.tokens.tolist(), *tokens.tolist()}), np.int32)
        terms = _NEUTRAL.repeat(len(tokens), 0)
        if len(self.tokens):
            terms[tokens.searchsorted(self.tokens)] = self.terms
        return Adjustments(tokens, terms)


_NONE = Adjustments()


class History:
    """The tokens inside the penalty's window, with each one's terms. It never changes."""

    def __init__(
        self,
        penalty: Penalty,
        tokens: Iterable[int] = (),
        pieces: Sequence[bytes] | None = None,
        is_prompt: bool = True,
    ) -> None:
        """`pieces` holds each token's bytes, where they are known."""
        tokens = list(tokens)
        self._scaled = np.zeros(0, np.int32)  # tokens that get the factor, though they are not counted
        if is_prompt and penalty.count_prompt == "repetition":
            self._scaled, tokens = np.unique(np.array(tokens, np.int32)), []
        self._repeats = Repeats.over(tokens, penalty, pieces) if penalty.dry_multiplier else None
        self._penalty = penalty
        self.matters = discourages_repeats(penalty)
        self._recent = deque(
            tokens if self.matters else (), penalty.window and min(penalty.window, sys.maxsize)
        )
        biases = penalty.logit_bias or {}
        self._tokens = np.unique(
            np.array([*(tokens if self.matters else ()), *biases, *self._scaled], np.int32)
        )
        self._terms = np.zeros((len(self._tokens), 3), np.float32)
        self._counts = counts = np.zeros(len(self._tokens), np.int64)
        if len(self._tokens):
            counts += np.bincount(self._tokens.searchsorted(self._recent), minlength=len(counts))
            self._terms[self._tokens.searchsorted(list(biases)), BIAS] = list(biases.values())
            self._terms[:, FACTOR] = np.where(
                (counts > 0) | np.isin(self._tokens, self._scaled), penalty.repetition, 1
            )
            self._terms[:, OFFSET] = np.where(counts, penalty.presence + penalty.frequency * counts, 0)

    def plus(self, token: int) -> History:
        if not self.matters:
            return self
        twin = object.__new__(History)  # `copy.copy` takes five times as long
        vars(twin).update(vars(self))
        twin._recent, twin._counts, twin._terms = self._recent.copy(), self._counts.copy(), self._terms.copy()
        if len(self._recent) == self._recent.maxlen:
            twin._count(self._recent[0], -1)
        twin._recent.append(token)
        twin._count(token, 1)
        twin._repeats = self._repeats and self._repeats.plus(token)
        return twin

    def adjustments(self, is_penalised: Callable[[np.ndarray], np.ndarray] | None = None) -> Adjustments:
        """`is_penalised` maps token ids to False for those exempt here."""
        terms = self._terms
        if self._repeats:
            terms = terms.copy()
            tokens, amounts = self._repeats.penalties()
            terms[self._tokens.searchsorted(tokens), OFFSET] += amounts
        if is_penalised is None or not len(terms):
            return Adjustments(self._tokens, terms)
        penalised = is_penalised(self._tokens)
        if not self._penalty.logit_bias:
            (at,) = penalised.nonzero()
            return Adjustments(self._tokens[at], terms.take(at, 0)) if len(at) else _NONE
        kept = penalised | (self._terms[:, BIAS] != 0)
        terms = terms[kept]
        terms[~penalised[kept], FACTOR:] = 1, 0
        return Adjustments(self._tokens[kept], terms)

    def _count(self, token: int, change: int) -> None:
        index, penalty = int(self._tokens.searchsorted(token)), self._penalty
        if index == len(self._tokens) or self._tokens[index] != token:
            self._tokens, self._counts, self._terms = (
                _with_gap(each, index) for each in (self._tokens, self._counts, self._terms)
            )
            self._tokens[index] = token
        self._counts[index] = count = int(self._counts[index]) + change
        is_scaled = count or (len(self._scaled) and token in self._scaled)
        self._terms[index, FACTOR] = penalty.repetition if is_scaled else 1
        self._terms[index, OFFSET] = penalty.presence + penalty.frequency * count if count else 0


def _with_gap(array: np.ndarray, index: int) -> np.ndarray:
    """As `np.insert` of a zero, in a fifth of its time."""
    wider = np.zeros((len(array) + 1, *array.shape[1:]), array.dtype)
    wider[:index], wider[index + 1 :] = array[:index], array[index:]
    return wider
