"""Collects, at one step, the best token on each side of a fork that could still win."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...sampling.row import Pick
from ..decoders.json_decoder import JsonDecoder, Verdict
from .forks import Fork

_MOST_ASKED = 8


class Candidate(NamedTuple):
    side: int
    pick: Pick
    verdict: Verdict


def left_over(pick: Pick) -> float:
    """The model's log-probability of all the other tokens that the mask allowed."""
    return pick.raw - pick.logprob + math.log(-math.expm1(pick.logprob)) if pick.logprob < 0 else -math.inf


class Rivals(NamedTuple):
    fork: Fork
    reach: float  # a side that is less likely than this has no chance against the model's own pick
    unseen: tuple[int, ...]  # sides
    found: tuple[Candidate, ...] = ()  # the model's own pick first
    mask: np.ndarray | None = None  # for the next pick, if one is needed
    asked: int = 0
    is_held_back: bool = False  # whether the budget refused a side that had a chance

    @staticmethod
    def of(fork: Fork, pick: Pick, verdict: Verdict, decoder: JsonDecoder, reach: float) -> Rivals:
        """`reach`: how many nats a side may be behind the model's own pick."""
        return Rivals(fork, pick.raw - reach, tuple(range(fork.last + 1))).plus(pick, verdict, decoder)

    def plus(self, pick: Pick, verdict: Verdict, decoder: JsonDecoder) -> Rivals:
        sides = self.fork.sides_of(decoder.vocabulary.pieces[pick.token])
        side = next((side for side in sides if side in self.unseen), sides[0])
        is_held_back = verdict.over_budget and side < self.found[0].side and pick.raw >= self.reach
        grown = self._replace(
            unseen=tuple(each for each in self.unseen if each not in sides),
            found=self.found + (Candidate(side, pick, verdict),) * verdict.is_good,
            asked=self.asked + 1,
            is_held_back=self.is_held_back or is_held_back,
        )
        return grown._replace(mask=grown._next_mask(left_over(pick), decoder))

    def _next_mask(self, rest: float, decoder: JsonDecoder) -> np.ndarray | None:
        own = self.found[0].side
        has_fallback = any(each.side > own for each in self.found)
        is_in_reach = rest >= self.reach
        wanted = [side for side in self.unseen if (is_in_reach if side < own or has_fallback else True)]
        if not wanted or rest == -math.inf or self.asked == _MOST_ASKED:
            return None
        mask = decoder.mask() & self.fork.tokens(wanted, decoder.vocabulary)
        return mask if mask.any() else None
