"""One way to go on with a document, with the trials that it has yet to pass."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...grammar.matcher.position import Phase, Position
from ...sampling.row import Pick
from ...text.passages import Passage
from ..decoders.json_decoder import JsonDecoder, Verdict
from ..guards.overruling import Blame
from .forks import ended_by

EVIDENCE = 8  # tokens of a value that are scored: more would count against a long one for its length


class Trial(NamedTuple):
    """Something against nothing. Scores are sums of the model's own log-probabilities."""

    floor: float
    slack: float  # how much lower the floor is for a quote
    gap: float  # by which the first token of something led that of nothing
    is_own: bool  # whether the model itself picked that token
    fallback: Way
    level: int  # of the container in which it began
    offset: int  # in the text, where it began


class Opening(NamedTuple):
    """Of the string that is being written."""

    offset: int  # in the text
    score: float
    position: Position


class Way(NamedTuple):
    decoder: JsonDecoder
    score: float = 0.0
    trials: tuple[Trial, ...] = ()  # innermost last
    scored: int = 0  # tokens of the open value
    opening: Opening | None = None
    is_unquoted: bool = False  # whether the open value is known to be no quote
    hope: float = 0.0  # at most what its next token can add
    kept: int | None = None  # once it has finished a value, how many trials outlast that
    then: Way | None = None  # what it becomes, if the token that finished the value also came to a fork

    @property
    def promise(self) -> float:
        return self.score + self.hope

    @property
    def floor(self) -> float:
        floors = (trial.floor - (0 if self.is_unquoted else trial.slack) for trial in self.trials)
        return max(floors, default=-math.inf)

    def taking(
        self, decoder: JsonDecoder, pick: Pick, verdict: Verdict, start: Position, skipped: int
    ) -> Way:
        """`decoder` takes the token, whose first `skipped` bytes lead to `start`."""
        offset = len(decoder.text)
        was_open = decoder.position.phase in (Phase.STRING, Phase.BARE) and not skipped
        decoder.accept(pick, verdict)
        picked = len(decoder.vocabulary.pieces[pick.token]) - skipped
        kept = self.outlasting(start, bytes(decoder.text[offset + skipped :]), picked)
        position, score, scored = decoder.position, self.score + pick.raw, self.scored + was_open
        opening, is_unquoted = self.opening, self.is_unquoted
        if not was_open and position.phase in (Phase.STRING, Phase.BARE):
            is_unquoted = not is_quote(position)
            opening = None if is_unquoted else Opening(decoder.text.rindex(b'"'), score, position)
        if scored >= EVIDENCE or _is_composed(position):
            kept = 0
        return Way(decoder, score, self.trials, scored, opening, is_unquoted, kept=kept)

    def outlasting(self, position: Position, text: bytes, picked: int) -> int | None:
        """If a text ends a value, how many trials go on. The model chose its first `picked` bytes.

        A scalar that the model chose settles them all. A null settles only those of its own member.
        """
        if position.phase is Phase.STRING and b'"' not in text:
            return None
        level, is_chosen = math.inf, False
        for at in range(len(text)):
            byte, is_scalar = text[at : at + 1], position.phase in (Phase.STRING, Phase.BARE)
            is_chosen |= is_scalar and at <= picked
            here = ended_by(position, byte)
            following = here.feed(byte)
            if here is not position or (is_scalar and following and following.phase is not position.phase):
                if is_chosen and position.text != "null":
                    return 0
                level, is_chosen = min(level, position.frame.level), False
            if following is None:
                break
            if following.frame.level < here.frame.level:
                level = min(level, following.frame.level)
            position = following
        return None if level == math.inf else sum(trial.level < level for trial in self.trials)

    def fallen_back(self) -> Way:
        """If the model wanted a value that the schema rules out, the nothing in its place is flagged."""
        trial = self.trials[-1]
        known = trial.fallback.decoder.overrulings
        lost = [each for each in self.decoder.overrulings if each.blame is Blame.OPEN and each not in known]
        if not trial.is_own or not lost:
            return trial.fallback
        decoder = trial.fallback.decoder.copy()
        decoder.overrulings += tuple(lost)
        return trial.fallback._replace(decoder=decoder)


def is_quote(position: Position) -> bool:
    return any(isinstance(state, Passage) for _, state in position.live)


def _is_composed(position: Position) -> bool:
    """Text that the model composes is unlikely word for word, however right it is."""
    live = position.live if position.phase is Phase.STRING else ()
    return any(leaf.role == "free" and not isinstance(state, Passage) for leaf, state in live)
