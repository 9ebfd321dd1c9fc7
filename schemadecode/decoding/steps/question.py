"""One step at a cursor: the mask and the penalties that the model gets, and what becomes of its pick."""

from __future__ import annotations

import math

import numpy as np

from ...errors import GenerationError
from ...grammar.matcher.events import events
from ...grammar.matcher.position import Phase
from ...sampling.row import Pick, Row
from ...settings.parts import Sampling
from ...text.vocabulary import holds
from ..evidence.forks import watched
from ..repetition.lowering import lowered, phrase_losses
from ..roles import penalised_among, plain_tokens_are_alike
from ..rules.overruling import Reason
from ..rules.spelling import ForcedText, Moment, hear
from ..tuning import FEW, MOST_REFUSALS, NEVER
from .cursor import Cursor
from .vetoes import Verdict, judge

_NO_TOKENS, _GREEDY = np.zeros(0, np.int32), Sampling()


class Question:
    """It narrows its mask until a pick passes every rule. `cursor` gains the notes on how that went."""

    def __init__(self, cursor: Cursor, is_greedy: bool = False) -> None:
        """`is_greedy` is for a runner-up, which must use up none of a seed's draws."""
        self.cursor, self._is_greedy = cursor, is_greedy
        self.first: Pick | None = None  # before the mask was narrowed
        self._refusals = 0
        self._goes_on = False  # whether the text's end was refused
        self._items: dict[int, float] = {}  # what the tokens that go on with earlier items lose
        self._lowered = _NO_TOKENS
        self._mask: np.ndarray | None = None

    @property
    def mask(self) -> np.ndarray:
        if self._mask is None:
            cursor = self.cursor
            try:
                mask = cursor.guide.mask()
            except GenerationError as error:
                raise cursor.failure(str(error)) from error
            self._mask = self._forcing(cursor.forced, mask) if cursor.forced else mask
        return self._mask

    def row(self) -> Row:
        cursor, vocabulary, settings = self.cursor, self.cursor.vocabulary, self.cursor.task.settings
        is_spared = settings.penalty.exempt != "none" and cursor.history.matters
        adjustments = cursor.history.adjustments(self._is_penalised if is_spared else None)
        tokens = watched(cursor.position, self.mask, vocabulary) if cursor.task.policy.searches else None
        if cursor.repetition and cursor.position.in_string:
            self._items = cursor.repetition.losses(cursor.text, cursor.position, vocabulary)
            phrases = phrase_losses(cursor.text, cursor.repetition.string, vocabulary, self._is_penalised)
            most = NEVER if self._goes_on else math.inf  # or nonsense could beat a sure token
            adjustments = lowered(adjustments, phrases | self._items, most)
            self._lowered = adjustments.tokens
            tokens = self._lowered if tokens is None and self._items else tokens
        sampling = _GREEDY if self._is_greedy else settings.sampling
        return Row(adjustments, sampling, ctrl=settings.penalty.form == "ctrl", watched=tokens)

    def screen(self, pick: Pick) -> Verdict | None:
        """None asks for another pick, under a narrower mask."""
        verdict = judge(self.cursor, pick)
        if self.first is None:
            self.first = pick
            if not self.cursor.forced and not self._heard(pick, verdict):
                return None
        if (repetition := self.cursor.repetition) and repetition.goes_back:
            is_refused = verdict.refusal is Reason.SCHEMA
            if found := repetition.hearing(
                self.cursor.text, self.cursor.position, pick, is_refused, self._items
            ):
                self.cursor = self.cursor._replace(repetition=found)
                verdict = judge(self.cursor, pick)
        if len(self._lowered) and self._is_ended_by_penalty(pick):
            self._mask, self._goes_on = self.mask & ~self.cursor.vocabulary.quoting, True
            return None
        has_dry = len(self._lowered) and self.cursor.task.settings.penalty.dry_multiplier
        if has_dry and pick.logprob < -NEVER:
            self.cursor = self.cursor.noting(Reason.LOOP)  # DRY grows until it beats any certainty
        if verdict.refusal:
            self._refuse(pick.token, verdict)
        return None if verdict.refusal else verdict

    def as_meant(self, pick: Pick, verdict: Verdict) -> Pick:
        """A token that only respells what the model meant has that one's probability."""
        forced = self.cursor.forced
        if forced and forced.meant is not None and verdict.position.phase is Phase.STRING:
            return pick._replace(logprob=0.0, allowed=forced.meant, rivals=())
        rivals = (
            tuple(each for each in pick.rivals if holds(self.mask, each.token)) if forced else pick.rivals
        )
        return pick._replace(rivals=rivals)

    def _heard(self, pick: Pick, verdict: Verdict) -> bool:
        """Takes in what the model wants. False if that forces a text which the pick does not begin."""
        cursor, is_refused = self.cursor, verdict.refusal is Reason.SCHEMA
        moment, joins = (
            Moment(cursor.position, cursor.text, cursor.copy),
            not cursor.task.policy.weighs_values,
        )
        forced, note = hear(moment, pick, is_refused, joins, cursor.guide, cursor.vocabulary)
        self.cursor = cursor._replace(notes=(*cursor.notes, note)) if note else cursor
        if forced:
            self._mask = self._forcing(forced, self.mask)
        return not forced or holds(self.mask, pick.token)

    def _forcing(self, forced: ForcedText, mask: np.ndarray) -> np.ndarray:
        """A text that the mask has no token for is given up."""
        narrowed = mask & forced.tokens(self.cursor.vocabulary)
        self.cursor = self.cursor._replace(forced=forced if narrowed.any() else None)
        return narrowed if self.cursor.forced else mask

    def _is_penalised(self, tokens: np.ndarray) -> np.ndarray:
        cursor, task = self.cursor, self.cursor.task
        may_begin = not task.settings.penalty.count_prompt or task.compiled.has_quotes
        return penalised_among(cursor.position, tokens, cursor.vocabulary, cursor.copy, may_begin)

    def _is_ended_by_penalty(self, pick: Pick) -> bool:
        """Whether a text's end wins only because the penalty spares it, and lowers the model's favourite."""
        cursor, settings, favourite = self.cursor, self.cursor.task.settings, pick.favourite
        ends = cursor.position.phase is Phase.STRING and events(
            cursor.position, cursor.vocabulary.pieces[pick.token]
        )
        is_plain = settings.penalty.exempt == "structure" and not settings.penalty.logit_bias
        if not ends or not is_plain or settings.temperature or self._refusals or cursor.forced:
            return False
        is_text = favourite in self._lowered and not cursor.vocabulary.has_quote[favourite]
        is_open = is_text and favourite not in self._items and holds(self.mask, favourite)
        return is_open and not judge(cursor, Pick(favourite)).refusal

    def _refuse(self, token: int, verdict: Verdict) -> None:
        cursor, vocabulary, reason = self.cursor, self.cursor.vocabulary, verdict.refusal
        if reason is Reason.BUDGET and not cursor.budget.closes:
            raise cursor.failure("the document nests too deeply: raise the limit `depth` if that is meant")
        if reason is Reason.BUDGET:
            self.cursor = cursor.noting(reason)
        elif reason is Reason.LOOP and cursor.repetition and verdict.repetition:
            struck = cursor.repetition._replace(strikes=cursor.repetition.strikes + (not self._refusals))
            self.cursor = cursor._replace(repetition=struck).noting(reason, verdict.repetition.loop)
        must_end = reason is Reason.BUDGET or (cursor.repetition and cursor.repetition.ends_string)
        mask = self.mask.copy()
        if must_end and holds(vocabulary.whole_characters, token) and plain_tokens_are_alike(cursor.position):
            mask &= ~vocabulary.whole_characters
        mask[token >> 3] &= 255 ^ 1 << (token & 7)
        self._refusals += 1
        remaining = np.count_nonzero(vocabulary.unpacked(mask))
        may_give_up = cursor.task.settings.on_budget != "error" or reason is Reason.LOOP
        is_lost = not remaining or (may_give_up and self._refusals >= MOST_REFUSALS and remaining > FEW)
        self._mask = self._to_the_end() if is_lost else mask

    def _to_the_end(self) -> np.ndarray:
        """The tokens that start the known ending. With closing on, one of them is sure to be taken."""
        cursor, ending = self.cursor, self.cursor.budget.ending_at(self.cursor.position)
        starts = cursor.vocabulary.eos if ending == b"" else cursor.vocabulary.starting(ending or b"")
        tokens = [token for token in starts if not judge(cursor, Pick(token)).refusal]
        if not tokens:
            raise cursor.failure("no token leads on to a valid document")
        return cursor.vocabulary.packed(tokens)
