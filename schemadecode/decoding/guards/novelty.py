"""The part of the loop guard that looks ahead: it lowers the tokens that would say something again.

In a list those begin an earlier item, and in a text they go on with an earlier phrase.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...grammar.matcher.position import Phase, Position
from ...sampling.dry import Repeats
from ...sampling.penalty import OFFSET, Adjustments
from ...sampling.row import Pick
from ...settings.penalty import Penalty
from ...text.vocabulary import Vocabulary
from ..evidence.sides import ended_by
from .items import CLOSER, Items, Paths, Repeat, may_be_free, offsets, with_path

# In nats. An earlier item's path is only an estimate, which a model that is sure must be able to get past.
_LOOKING_AHEAD, _NO_WAY_BACK, _TRIED = 4.0, 10.0, 50.0
_USUAL_CHANCE = 0.9  # of a token that another loop has picked
_NOTHING_NEW = math.log(0.01)
_PHRASES = Penalty(dry_multiplier=2, dry_allowed_length=4, dry_penalty_last_n=1024)
_FOR_EACH_TIME, _MOST_FOR_A_PHRASE = 4.5, 9.0  # nats; tables and code repeat phrases, and the model is sure
_SHORT_TEXT = 16  # tokens

Text = bytes | bytearray


class Comma(NamedTuple):
    """The token that leads on to a member."""

    offset: int
    piece: bytes
    closing: bytes | None  # what ends the container instead, if it may end there
    pointer: str  # the container's

    @staticmethod
    def within(position: Position, piece: bytes, offset: int, at: int) -> Comma | None:
        before = position.feed(piece[:at]) if at else position
        between = before and ended_by(before, b",")
        if not between or between.phase is not Phase.GAP:
            return None
        may_close = any(thread.machine.can_close(thread.state) for thread in between.frame.threads)
        closing = piece[:at] + between.frame.closing() if may_close else None
        return Comma(offset, piece, closing, between.pointer())


class Retry(NamedTuple):
    """What the tries at one member have shown."""

    member: int  # where it begins in the text
    comma: Comma
    paths: Paths = {}  # noqa: RUF012
    tries: int = 0
    ends: bool = False  # whether the model has nothing new, so that the container is to end

    def after(self, repeat: Repeat) -> Retry:
        """With each try, more of a path counts as spent, so that the next one leaves it earlier."""
        tries = self.tries + 1
        return self._replace(paths=with_path(self.paths, repeat, 0.5**tries), tries=tries)

    @property
    def lead(self) -> bytes:
        """What is written at the comma's place."""
        return self.comma.closing if self.ends and self.comma.closing else self.comma.piece


class Novelty(NamedTuple):
    vocabulary: Vocabulary
    items: Items | None  # None if the schema has no lists and no free keys
    goes_back: bool = False  # whether a repeated item will be taken back
    words: tuple[int, ...] = ()  # the open string's tokens, while they are few
    phrases: Repeats | None = None  # after that
    retry: Retry | None = None

    def after(self, text: Text, position: Position, token: int, pick: Pick | None, is_text: bool) -> Novelty:
        """`text` and `position` are those before the token. `pick` is None for a forced one."""
        vocabulary, items, goes_back, words, phrases, retry = self
        piece = vocabulary.pieces[token]
        if items:
            chance = pick and (
                math.exp(pick.logprob) if goes_back else 1.0 if b'"' in piece else _USUAL_CHANCE
            )
            items = items.after(text, position, token, piece, chance)
        if position.phase is not Phase.STRING or (b'"' in piece and not is_text):
            words, phrases = (), None
        elif phrases:
            phrases = phrases.plus(token)
        elif len(words := (*words, token)) >= _SHORT_TEXT:
            phrases = Repeats.over(list(words), _PHRASES, vocabulary.pieces)
        return Novelty(vocabulary, items, goes_back, words, phrases, retry)

    def item_losses(self, text: Text, position: Position) -> dict[int, float]:
        """By token, in nats. Looking ahead never mends a member at its last token."""
        found: dict[int, float] = {}
        if not self.items or not may_be_free(position):
            return found
        for branches in self.items.paths_here(text):
            found |= offsets(branches, _LOOKING_AHEAD if self.goes_back else _NO_WAY_BACK)
        found.pop(CLOSER, None)
        if (retry := self.retry) and any(each.member == retry.member for each in self.items.containers):
            found |= offsets(retry.paths.get(bytes(text[retry.member :]).lstrip(), {}), _TRIED)
        if CLOSER in found:
            found = dict.fromkeys(self.vocabulary.with_quote.tolist(), found.pop(CLOSER)) | found
        return found

    def phrase_losses(self, is_penalised: Callable[[np.ndarray], np.ndarray]) -> dict[int, float]:
        tokens, amounts = self.phrases.penalties() if self.phrases else ([], [])
        if not self.phrases or not tokens:
            return {}
        recent = self.phrases.tokens[-_SHORT_TEXT:].tolist()
        if not any(b" " in self.vocabulary.pieces[each] for each in recent):  # encoded data repeats honestly
            return {}
        return {
            token: min(amount, _FOR_EACH_TIME * self.phrases.times(token), _MOST_FOR_A_PHRASE)
            for token, amount, counts in zip(tokens, amounts, is_penalised(np.array(tokens)), strict=True)
            if counts
        }

    def with_repeat(self, repeat: Repeat | None) -> Novelty:
        return self._replace(items=self.items and self.items._replace(repeat=repeat))

    def hearing(self, pick: Pick, lost: dict[int, float]) -> Novelty:
        """Notes it if next to nothing is left, once the earlier members' tokens have `lost` their share."""
        _, raw, token = pick.rivals[0]
        best = raw - lost[token] if lost.get(token, 0.0) > _NO_WAY_BACK else raw  # an estimate ends no list
        at_risk = [each for each in self.items.containers if each.is_at_risk] if self.items else []
        at_risk = [each for each in at_risk if self.retry and each.member == self.retry.member] or at_risk
        is_spent = at_risk and best - pick.allowed < _NOTHING_NEW
        return self.with_repeat(Repeat(at_risk[-1].member)) if is_spent else self


def with_losses(adjustments: Adjustments, lost: dict[int, float]) -> Adjustments:
    if not lost:
        return adjustments
    tokens = np.array(sorted(lost), np.int32)
    listed = adjustments.listing(tokens)
    listed.terms[listed.tokens.searchsorted(tokens), OFFSET] += [lost[each] for each in tokens.tolist()]
    return listed


def capped(adjustments: Adjustments) -> Adjustments:
    """For a text that is to go on: a token that the model is sure of stays ahead of nonsense."""
    terms = adjustments.terms.copy()
    terms[:, OFFSET] = np.minimum(terms[:, OFFSET], _MOST_FOR_A_PHRASE)
    return Adjustments(adjustments.tokens, terms)
