"""Lowers the tokens that would say something again, so that a repeat seldom has to be taken back.

In a list those begin an earlier item, and in a text they go on with an earlier phrase.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...sampling.penalty import OFFSET, Adjustments
from ...sampling.row import Pick
from ...text.repeats import LOOK_BACK
from ...text.vocabulary import Vocabulary
from ..tuning import CLOSING, NEVER, PHRASE, USUAL_CHANCE

CLOSER = -1  # stands for every token that ends a string


class Stride(NamedTuple):
    """A token of free text."""

    offset: int
    token: int
    probability: float
    before: bytes = b""  # its member's text so far

    @staticmethod
    def of(offset: int, pick: Pick, closes: bool, is_known: bool) -> Stride:
        chance = math.exp(pick.logprob) if is_known or closes else USUAL_CHANCE
        return Stride(offset, CLOSER, chance**CLOSING) if closes else Stride(offset, pick.token, chance)


# By a member's text so far and then by token: its probability, and the share of what follows that is spent.
Paths = Mapping[bytes, Mapping[int, tuple[float, float]]]


def with_path(paths: Paths, strides: Sequence[Stride], sharpness: float = 1.0) -> Paths:
    """Takes a member's probability off the tokens that lead to it. Below 1, `sharpness` takes more."""
    found, spent = dict(paths), 1.0
    for _, token, probability, before in reversed(strides):
        others = {each: way for each, way in found.get(before, {}).items() if each != token}
        found[before] = others | {token: (probability, spent)}
        elsewhere = min(sum(map(math.prod, others.values())), 1 - probability)
        spent = min(probability * spent + elsewhere, 1.0) ** sharpness
    return found


def losses_at(paths: Paths, before: bytes, most: float = math.inf) -> dict[int, float]:
    """What each token loses, in nats, so that it keeps only the probability of what is new."""
    ways = paths.get(before, {}).items()
    return {token: min(-math.log(max(1 - spent, 1e-22)), most) for token, (_, spent) in ways}


def phrase_losses(
    text: bytes, start: int, vocabulary: Vocabulary, is_penalised: Callable[[np.ndarray], np.ndarray]
) -> dict[int, float]:
    """For the open string, which begins at `start`. A token loses more the second time.

    The loss is bounded, since tables and code repeat phrases, and there the model is sure.
    """
    recent, found = text[max(start, len(text) - LOOK_BACK) :], dict[int, float]()
    phrase = recent[-PHRASE:]
    at = recent.find(phrase) if b" " in phrase else -1  # encoded data repeats honestly
    while 0 <= at < len(recent) - len(phrase):
        for token in vocabulary.starting(recent, at + len(phrase)):
            found[token] = min(found.get(token, 0.0) + NEVER / 2, NEVER)
        at = recent.find(phrase, at + 1)
    counts = is_penalised(np.array(list(found))) if found else ()
    return {token: loss for (token, loss), each in zip(found.items(), counts, strict=True) if each}


def lowered(adjustments: Adjustments, lost: dict[int, float], most: float = math.inf) -> Adjustments:
    """`most` bounds what a token loses in all."""
    if not lost and most == math.inf:
        return adjustments
    tokens = np.array(sorted(lost), np.int32)
    listed = adjustments.listing(tokens)
    listed.terms[listed.tokens.searchsorted(tokens), OFFSET] += [lost[each] for each in tokens.tolist()]
    listed.terms[:, OFFSET] = np.minimum(listed.terms[:, OFFSET], most)
    return listed
