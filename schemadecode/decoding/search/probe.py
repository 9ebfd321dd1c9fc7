"""Lets the model write a number or a date as the document does, to learn which reading it means.

The text is never part of the answer: the search writes the reading's value in its place.
"""

from __future__ import annotations

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...grammar.matcher.position import Phase, Position
from ...sampling.row import Pick, Row
from ..evidence.records import Step
from ..evidence.sides import mass
from ..grounding.choices import Choices
from .hypotheses import Hypothesis

_REACH = 6.0  # nats behind the model's own value, past which no reading is looked for
_MOST_FORMS = 50_000
_FEW = 8  # forms, for which tokens that go on past their end are offered too
_SEPARATORS = (b",", b" ")  # which may go on with a form, or stand after a value


class Slot(NamedTuple):
    """The first step of a value that prefers readings. Its hypothesis is never changed."""

    hypothesis: Hypothesis
    position: Position
    choices: Choices
    lead: bytes  # the layout before the value, if that has yet to be written
    begun: bytes  # what the value has already

    @staticmethod
    def at(hypothesis: Hypothesis) -> Slot | None:
        decoder, evidence = hypothesis.decoder, hypothesis.evidence
        position: Position | None = decoder.position
        if (
            not decoder.compiled.reads
            or evidence.is_chosen
            or (evidence.position and evidence.kind == "nothing")
        ):
            return None
        if decoder.position.phase is Phase.GAP and not decoder.position.frame.count:
            position = decoder.position.next_member()
        if not position or position.phase not in (Phase.VALUE, Phase.STRING, Phase.BARE):
            return None
        choices = decoder.assessor.choices_at(position)
        begun = bytes(decoder.text[evidence.start :]) if evidence.position else b""
        return (
            Slot(hypothesis, position, choices, position.owed, begun) if choices and choices.by_form else None
        )

    def forms(self, written: bytes) -> list[bytes]:
        """Those that a text, from the slot on, may grow into. They too are given from the slot on."""
        if not (self.lead.startswith(written) or written.startswith(self.lead)):
            return []
        found = self.choices.beginning(self.begun + written[len(self.lead) :])
        return [self.lead + form[len(self.begun) :] for form in found]

    def form(self, written: bytes) -> bytes | None:
        form = self.begun + written[len(self.lead) :]
        return form if written.startswith(self.lead) and form in self.choices.by_form else None


class Found(NamedTuple):
    form: bytes
    head: float
    margin: float


class Probe(NamedTuple):
    slot: Slot
    own: Hypothesis  # the model's, under the schema's mask
    stream: list[int]
    written: bytes  # from the slot on
    floor: float
    head: float = 0.0
    margin: float = math.inf
    found: tuple[Found, ...] = ()
    is_over: bool = False

    @staticmethod
    def after(slot: Slot, own: Hypothesis, head: float) -> Probe | None:
        """From where the model's own value, which scored `head`, leaves the forms, if it does."""
        first = len(slot.hypothesis.decoder.stream)
        probe = Probe(slot, own, own.decoder.stream[:first], b"", head - _REACH)
        for step, token in zip(own.decoder.steps[first:], own.decoder.stream[first:], strict=False):
            is_heeded = step.pick is not None and (step.pick.unmasked_top is None or not step.is_own)
            if not is_heeded or not slot.forms(probe.written + step.piece):
                return None if is_heeded and probe._is_read_as_written(step) else probe
            probe = probe._with(token, step.piece, _share(step))
        return probe

    def mask(self) -> np.ndarray:
        vocabulary, forms = self.own.decoder.vocabulary, self.slot.forms(self.written)
        mask = vocabulary.packed(self._going_on(forms))
        for form in forms if len(forms) <= _FEW else ():
            mask |= vocabulary.beginning(form[len(self.written) :]) if form != self.written else 0
        return mask | vocabulary.after_number if self.slot.form(self.written) else mask

    def row(self) -> Row:
        is_whole = self.slot.form(self.written)
        return Row(
            watched=np.array(self._going_on(self.slot.forms(self.written)), np.int32) if is_whole else None
        )

    def offered(self, pick: Pick) -> Probe:
        pieces, probe = self.own.decoder.vocabulary.pieces, self
        piece = pieces[pick.token]
        if form := self.slot.form(self.written):
            going_on = set(self._going_on(self.slot.forms(self.written)))
            rivals = (
                each
                for each in pick.rivals
                if each.token in going_on and not pieces[each.token].startswith(_SEPARATORS)
            )
            probe = self._finding(form, _less(pick.allowed, mass(rivals)))
        following = probe._with(pick.token, piece, pick.logprob + pick.allowed)
        if piece and self.slot.forms(following.written):
            has_room = (
                len(following.stream) - len(self.slot.hypothesis.decoder.stream)
                < self.slot.hypothesis.decoder.tokens_left
            )
            best = max((each.head for each in following.found), default=-math.inf)
            return following._replace(is_over=not has_room or following.head < max(self.floor, best - 1))
        for length in range(len(piece) - 1, 0, -1):  # the token may end a form, and go on
            if (form := self.slot.form(self.written + piece[:length])) and not piece[
                length : length + 1
            ].isdigit():
                return following._finding(form, 0.0)._replace(is_over=True)
        return probe._replace(is_over=True)

    def _going_on(self, forms: list[bytes]) -> list[int]:
        vocabulary, at = self.own.decoder.vocabulary, len(self.written)
        return sorted(
            {token for form in islice(forms, _MOST_FORMS) for token in vocabulary.starting(form, at)}
        )

    def _with(self, token: int, piece: bytes, logprob: float) -> Probe:
        head, margin = self.head + min(logprob, 0.0), min(self.margin, _log_odds(logprob))
        return self._replace(
            stream=[*self.stream, token], written=self.written + piece, head=head, margin=margin
        )

    def _finding(self, form: bytes, ending: float) -> Probe:
        """A shorter form that seemed to end at a comma or a space loses what this one gets."""
        new = Found(form, self.head + min(ending, 0.0), min(self.margin, _log_odds(ending)))
        shorter = (
            each._replace(
                head=_less(each.head, new.head),
                margin=min(each.margin, _less(each.head, new.head) - new.head),
            )
            if form[len(each.form) :].startswith(_SEPARATORS)
            else each
            for each in self.found
        )
        return self._replace(found=(*shorter, new))

    def _is_read_as_written(self, step: Step) -> bool:
        """Whether a step ends the value, as a form that means what it spells."""
        if step.after.frame is step.before.frame and step.after.phase is step.before.phase:
            return False
        form = self.slot.form(
            self.written + step.piece[: len(step.piece) - len(step.piece.lstrip(b"0123456789 "))]
        )
        return form is not None and self.slot.choices.by_form[form].text.removesuffix(b'"') == form


def _share(step: Step) -> float:
    """Before the value begins, a token only chooses something over nothing, which is counted elsewhere."""
    assert step.pick
    is_inside = step.before.phase in (Phase.STRING, Phase.BARE) or step.after.phase is Phase.BARE
    return step.pick.raw if is_inside else 0.0


def _log_odds(logprob: float) -> float:
    return logprob - _less(0.0, logprob)


def _less(whole: float, part: float) -> float:
    """The difference of two probabilities, in logs."""
    return whole + math.log(max(-math.expm1(min(part - whole, 0.0)), 1e-6))
