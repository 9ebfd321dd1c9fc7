"""Ways to go on with a document, and the steps at which they part."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...grammar.matcher.position import Position
from ...sampling.row import Pick, Rival
from ..decoders.json_decoder import JsonDecoder
from ..evidence.records import HEAD, Evidence
from ..evidence.sides import mass, settled_by

_MOST_LOOKED_AT = 8  # tokens at one step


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
    # For a runner-up: the most that its tokens can score, and how far behind the best it is still written.
    head: float = 0.0
    reach: float = 0.0

    def as_if(self, token: int) -> Pick:
        """The pick, had it been one of its rivals."""
        if token == self.pick.token:
            return self.pick
        score, raw, _ = next(rival for rival in self.pick.rivals if rival.token == token)
        return self.pick._replace(token=token, logprob=score - self.pick.allowed, raw=raw)

    def runners_up(self, token: int, after: Position, rivals: Sequence[Rival]) -> list[Checkpoint]:
        """The close rivals of a token that begins or continues a value, if they would make it another."""
        decoder, evidence = self.hypothesis.decoder, self.hypothesis.evidence
        kind = evidence.kind if evidence.position else "listed" if after.text in ("true", "false") else ""
        if kind not in EFFORTS or evidence.tokens >= HEAD or len(rivals) < 2:
            return []
        pieces, reach = decoder.vocabulary.pieces, EFFORTS[kind].reach
        own = next((rival.score for rival in rivals if rival.token == token), 0.0)
        close = [
            each for each in rivals[:_MOST_LOOKED_AT] if each.token != token and each.score > own - 2 * reach
        ]
        if not close:
            return []
        begun = bytes(decoder.text[evidence.start :]) if evidence.position else b""
        base = evidence.head if evidence.position else -mass(rivals)
        piece, found = pieces[token], []
        seen = {settled_by(decoder.position, begun, piece) or piece}
        for rival in close:
            other = pieces[rival.token]
            whole = settled_by(decoder.position, begun, other)
            is_other_split = not whole and (piece.startswith(other) or other.startswith(piece))
            if (whole or other) not in seen and not is_other_split:
                # A listed value that one token settles needs no model, so it is written only to win.
                own_reach = 0.0 if whole and kind == "listed" else reach
                found.append(
                    Checkpoint(
                        self.hypothesis, self.pick, rival.token, head=base + rival.score, reach=own_reach
                    )
                )
            seen.add(whole or other)
        return found
