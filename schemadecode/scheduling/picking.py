"""Turns one pass's logits into tokens for each sequence. A decoder's failure is its sequence's alone."""

from __future__ import annotations

import torch

from ..frozen import Frozen
from ..sampling.picks import Ask, picks_for
from ..sampling.row import Pick
from ..sampling.step import NO_TOKEN, Kernel
from .sequence import Sequence


class StepLogits(Frozen, frozen=True, gc=True):
    """What a pass has computed for a sequence. Indices count from the start of the decoder's stream."""

    sequence: Sequence
    tokens: list[int]  # the stream, and any draft after it
    rows: dict[int, int]  # by index, the row of the logits that predicts the token there
    known: int  # how long the stream was

    def row_at(self, stream: list[int], index: int) -> int | None:
        return self.rows.get(index) if index in self.rows and stream[:index] == self.tokens[:index] else None

    def may_go_on(self) -> bool:
        """After an offer: only a draft, or a refusal, leaves anything to do with these logits."""
        return len(self.tokens) > self.known or len(self.sequence.shown.stream) == self.known

    def next_row(self) -> int | None:
        stream = self.sequence.shown.stream
        return self.row_at(stream, len(stream)) if len(stream) >= self.known else None


class _Check(Frozen, frozen=True, gc=True):
    sequence: Sequence
    at: int
    ask: Ask


class _Turn(Frozen, frozen=True, gc=True):
    step: StepLogits
    ask: Ask


def pick_tokens(computed: list[StepLogits], logits: torch.Tensor, kernel: Kernel) -> None:
    """Offers each decoder picks for as long as the pass has logits for where it stands."""
    while True:
        checks: list[_Check] = []
        turns: list[_Turn] = []
        for step in (each for each in computed if not each.sequence.is_over):
            try:
                checks += _checks(step)
                turns += _turn(step)
            except Exception as error:
                step.sequence.error = error
        if not checks and not turns:
            return
        picks = picks_for([each.ask for each in turns] + [each.ask for each in checks], logits, kernel)
        for check, pick in zip(checks, picks[len(turns) :], strict=True):
            try:
                check.sequence.shown.check(check.at, pick)
            except Exception as error:
                check.sequence.error = error
        for turn, pick in zip(turns, picks, strict=False):
            _offer(turn, pick)
        computed = [turn.step for turn in turns if turn.step.may_go_on()]


def _checks(step: StepLogits) -> list[_Check]:
    decoder = step.sequence.shown
    rows = {index: step.row_at(decoder.stream, index) for index in decoder.unchecked}
    return [
        _Check(step.sequence, index, Ask.forced(row, decoder.stream[index]))
        for index, row in rows.items()
        if row is not None
    ]


def _turn(step: StepLogits) -> list[_Turn]:
    sequence = step.sequence
    row = step.next_row()
    return [] if row is None else [_Turn(step, Ask(row, sequence.shown.mask(), sequence.row()))]


def _offer(turn: _Turn, pick: Pick) -> None:
    sequence = turn.step.sequence
    if sequence.is_over or turn.step.next_row() != turn.ask.logits:  # a check has ended it, or turned it back
        return
    if pick.token == NO_TOKEN:
        sequence.fail(
            "the model's logits hold NaN or +inf, or no allowed token has a finite one; try another dtype"
        )
        return
    try:
        sequence.offer(pick)
    except Exception as error:
        sequence.error = error
