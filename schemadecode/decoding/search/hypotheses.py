"""Ways to go on with a document, and the steps at which they part."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...grammar.matcher.position import Position
from ...sampling.row import Pick, Rival
from ..decoders.json_decoder import JsonDecoder
from ..evidence.records import HEAD, Evidence
from ..evidence.sides import mass, settled_by

_MOST_LOOKED_AT = 8  # tokens at one step
_LATER_LOSS = 1.5  # nats that the best token's value may yet lose


class Effort(NamedTuple):
    runners_up: int = 0  # that are written for one value
    reach: float = 0.0  # nats that one may be behind the best


EFFORTS = {"listed": Effort(6, 3.0), "quote": Effort(2, 1.5), "number": Effort(1, 1.0)}


class Hypothesis(NamedTuple):
    decoder: JsonDecoder
    evidence: Evidence = Evidence()
    read: int = 0  # how many of the decoder's steps the evidence has
    fallbacks: tuple[Checkpoint, ...] = ()  # the ways to nothing that it has passed over, innermost last

    def own(self) -> Hypothesis:
        """A copy that may be changed."""
        return self._replace(decoder=self.decoder.copy())


class Checkpoint(NamedTuple):
    """A step that can be taken again, in another way. Its hypothesis is never changed."""

    hypothesis: Hypothesis
    pick: Pick
    token: int
    # For a fallback: the first side of the token's fork that has yet to have its turn, and the fork's place.
    side: int = 0
    offset: int = 0
    level: int = 0
    # For a runner-up: the most that its tokens can score, and the tokens that were ahead of it.
    head: float = 0.0
    ahead: tuple[int, ...] = ()

    def as_if(self, token: int) -> Pick:
        """The pick, had it been one of its rivals."""
        if token == self.pick.token:
            return self.pick
        score, raw, _ = next(rival for rival in self.pick.rivals if rival.token == token)
        return self.pick._replace(token=token, logprob=score - self.pick.allowed, raw=raw)

    def runners_up(self, token: int, after: Position, rivals: Sequence[Rival]) -> list[Checkpoint]:
        """The close rivals of a token that begins or continues a value."""
        evidence = self.hypothesis.evidence
        kind = evidence.kind if evidence.position else "listed" if after.text in ("true", "false") else ""
        if kind not in EFFORTS or evidence.tokens >= HEAD or len(rivals) < 2:
            return []
        reach = EFFORTS[kind].reach
        least = next((rival.score for rival in rivals if rival.token == token), 0.0) - reach - _LATER_LOSS
        close = [each for each in rivals[:_MOST_LOOKED_AT] if each.score > least]
        base = evidence.head if evidence.position else -mass(rivals)
        return [
            self._replace(
                token=each.token,
                side=0,
                head=base + each.score,
                ahead=(token, *(one.token for one in close[:at])),
            )
            for at, each in enumerate(close)
            if each.token != token
        ]

    def reach(self) -> float:
        """How far behind the best value this runner-up is still written."""
        decoder, evidence = self.hypothesis.decoder, self.hypothesis.evidence
        begun = bytes(decoder.text[evidence.start :]) if evidence.position else b""
        piece, *ahead = (decoder.vocabulary.pieces[token] for token in (self.token, *self.ahead))
        whole = settled_by(decoder.position, begun, piece)
        if whole is None:
            is_other_split = ahead[0].startswith(piece) or piece.startswith(ahead[0])
            is_other_split &= evidence.kind != "listed"  # there it may be how another value is written
            return -math.inf if is_other_split else EFFORTS[evidence.kind].reach if evidence.position else 0.0
        if any(settled_by(decoder.position, begun, each) == whole for each in ahead):
            return -math.inf
        # A listed value that one token settles is known without the model, so it is written only to win.
        return EFFORTS[evidence.kind].reach if evidence.position and evidence.kind != "listed" else 0.0
