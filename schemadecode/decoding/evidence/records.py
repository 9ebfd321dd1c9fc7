"""What is known of the value that is being written, gathered token by token.

All its numbers are the model's own log-probabilities: after any `logit_bias`, and before any penalty.
"""

from __future__ import annotations

import math

from ...frozen import Frozen
from ...grammar.matcher.position import Position
from ...sampling.row import Pick
from ..roles import Kind
from ..rules.spelling import Moment
from ..tuning import HEAD


class Step(Frozen, frozen=True):
    """A token that was taken."""

    before: Moment
    after: Position
    token: int
    piece: bytes
    at: int  # in the stream
    pick: Pick | None = None  # for a forced token, only once it has been checked
    is_forced: bool = True
    needs_check: bool = False
    counted: float = 0.0  # the part of its log-probability that the evidence has already


class Evidence(Frozen, frozen=True):
    # The way from the value before to this one.
    path: float = 0.0  # the shares of the sides that were taken at forks
    nothing: float = -math.inf  # the share of all the ways to nothing that were passed over
    level: int = -1  # of the container in which the latest of those lay
    forked: int = -1  # the latest fork's place in the text
    is_own: bool = True  # whether the model itself took those sides
    # The value.
    position: Position | None = None  # just inside it, once it has begun
    kind: Kind = "text"
    start: int = 0  # in the text
    entry: float = 0.0  # that the model would begin a value of an allowed type here
    body: float = 0.0  # of its tokens
    head: float = 0.0  # of the first `HEAD` of them
    masked: float = 0.0  # what the mask left at each of those
    margin: float = math.inf  # the least by which a token led all other allowed ones
    tokens: int = 0
    is_chosen: bool = False  # False while all of it is forced

    @property
    def logprob(self) -> float:
        """Of this value, after the one before."""
        return self.path + self.entry + self.body

    @property
    def gap(self) -> float:
        """By which the way here led all ways to nothing. Infinite if there was none."""
        return self.path - self.nothing

    def scored(self, logprob: float, allowed: float, is_chosen: bool = True) -> Evidence:
        """With one more token. `allowed` is that of all the tokens that the mask left in its place."""
        logprob, allowed, is_head = min(logprob, 0.0), min(allowed, 0.0), self.tokens < HEAD
        return self._replace(
            body=self.body + logprob,
            head=self.head + logprob * is_head,
            masked=self.masked + allowed * is_head,
            margin=min(self.margin, log_odds(logprob - allowed)),
            tokens=self.tokens + 1,
            is_chosen=self.is_chosen or is_chosen,
        )


def log_odds(logprob: float) -> float:
    return logprob - math.log(-math.expm1(logprob)) if logprob < 0 else math.inf
