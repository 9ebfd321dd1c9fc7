"""What a decoder tells the fused step about its row, and what it hears back."""

from __future__ import annotations

import numpy as np

from ..frozen import Frozen
from ..settings.parts import Sampling
from .penalty import Adjustments


class Row(Frozen, frozen=True):
    adjustments: Adjustments = Adjustments()
    sampling: Sampling = Sampling()
    draw: float = 0.0  # uniform in [0, 1): the token is the one at this point of the cumulative distribution
    ctrl: bool = False
    top: int = 0  # how many of the likeliest tokens the pick should list
    watched: np.ndarray | None = None  # int32, ascending: the tokens that the pick should have as rivals


class Rival(Frozen, frozen=True, order=True):
    score: float  # `raw`, after the bias and the penalty
    raw: float
    token: int


class Pick(Frozen, frozen=True):
    token: int
    logprob: float = 0.0  # among the allowed tokens, after the bias and before the penalty
    raw: float = 0.0  # the model's own log-probability, among all tokens
    unmasked_top: int | None = None  # if it is likelier than all the allowed tokens together
    top: tuple[tuple[int, float], ...] = ()  # tokens, with their own log-probabilities
    allowed: float = 0.0  # the log-probability of all allowed tokens together, after the bias
    wanted: float = 0.0  # the log-probability of the model's top token, allowed or not
    # If tokens are watched: each allowed one that is watched or adjusted, and the best other. Best first.
    rivals: tuple[Rival, ...] = ()
    favourite: int = -1  # the model's top token, allowed or not
