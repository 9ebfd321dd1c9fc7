"""Lets the model write a number or a date as the document does, to learn which reading it means.

That text is never part of the answer: the reading's value is written in its place.
"""

from __future__ import annotations

import math
from itertools import pairwise, takewhile

import numpy as np

from ...errors import BudgetError
from ...sampling.row import Row
from ..evidence.choices import Choices
from ..evidence.forks import mass
from ..evidence.records import Evidence, log_odds
from ..evidence.spans import Span
from ..steps.cursor import Cursor
from ..steps.question import Question
from ..steps.writing import dictated
from ..tuning import CLEAR, HEAD, SURE
from .turns import Asking, Branch, Turn

_SEPARATORS = (b",", b" ")  # which may go on with a form, or stand after a value


class Probe(Question):
    """It asks for the next token of a form, whatever the schema says."""

    def __init__(self, cursor: Cursor, stream: list[int], mask: np.ndarray, watched: list[int]) -> None:
        super().__init__(cursor._replace(stream=stream, forced=None))
        self._mask, self._watched = mask, np.array(watched, np.int32)

    def row(self) -> Row:
        return Row(watched=self._watched)


def readings_for(own: Branch) -> Asking[list[Branch]]:
    """The model's own value, and those of the forms that it may have meant."""
    evidence, cursor = own.evidence, own.turn.cursor
    is_read = evidence.position and evidence.kind not in ("nothing", "quote")
    choices = cursor.task.assessor.choices_at(evidence.position) if evidence.position and is_read else None
    lead = cursor.text[: evidence.start]
    trail = [each for each in own.trail if not lead[len(each.cursor.text) :].strip()] or own.trail[-1:]
    if not choices or not trail or len(trail[0].cursor.text) > len(lead) + 1:
        return [own]

    def is_followed(pair: tuple[Turn, Turn]) -> bool:
        is_heeded = pair[0].wish.unmasked_top is None and pair[1].evidence.masked > -CLEAR
        return is_heeded and bool(choices.beginning(pair[1].cursor.text[len(lead) :]))

    start = [trail[0], *(turn for _, turn in takewhile(is_followed, pairwise(trail)))][-1]
    written = own.value.text.removesuffix(b'"') if own.value else b""
    is_plain = written in choices.by_form and choices.by_form[written].text.removesuffix(b'"') == written
    is_settled = is_plain and start is trail[-1] and not start.wish.unmasked_top
    if is_settled and not choices.beginning(written + b","):
        return [own]
    found = yield from _probe(start, choices, lead, evidence.head - SURE)
    base = [each for each in trail if not each.evidence.is_chosen or each is trail[0]][-1].cursor.afresh()
    branches = [own]
    for form, (head, margin) in found.items():
        choice = choices.by_form[form]
        read = evidence._replace(kind="number", is_chosen=True, entry=0.0, masked=0.0)
        read = read._replace(head=head, body=head, margin=margin)
        if branch := _writing(base, lead + choice.text, read, choice.spans, own.before):
            # The passage's meaning counts, and not the model's spelling of it.
            branches = [each for each in branches if each is not own or form != written] + [branch]
    return branches


def _writing(base: Cursor, text: bytes, evidence: Evidence, spans: list[Span], count: int) -> Branch | None:
    if not (text.startswith(base.text) and base.ledger):
        return None
    ledger = base.ledger.plus(evidence, text[evidence.start :], spans)
    try:
        cursor = dictated(base._replace(ledger=ledger), text[len(base.text) :])
    except BudgetError:
        return None
    return Branch(Turn(cursor), count) if cursor else None


def _probe(
    start: Turn, choices: Choices, lead: bytes, floor: float
) -> Asking[dict[bytes, tuple[float, float]]]:
    """Follows the model's favourite among the forms. Each that it passes gets a score and a margin."""
    cursor, vocabulary, found = start.cursor, start.cursor.vocabulary, dict[bytes, tuple[float, float]]()
    owed, written = lead[len(cursor.text) :], cursor.text[len(lead) :]
    stream, head, margin = cursor.stream, start.evidence.head, start.evidence.margin
    while len(stream) - len(cursor.stream) < cursor.budget.left:
        rests = [owed + form[len(written) :] for form in choices.beginning(written)]
        going_on = sorted({token for rest in rests for token in vocabulary.starting(rest)})
        is_whole = not owed and written in choices.by_form
        mask = vocabulary.packed(going_on) | (vocabulary.after_number if is_whole else 0)
        for rest in filter(None, rests if len(rests) <= HEAD else ()):  # a token may go on past a form's end
            mask |= vocabulary.beginning(rest)
        if not mask.any() or not (pick := (yield Probe(cursor, stream, mask, going_on * is_whole))):
            break
        piece = vocabulary.pieces[pick.token]
        if is_whole:
            others = (
                each for each in pick.rivals if not vocabulary.pieces[each.token].startswith(_SEPARATORS)
            )
            ending = _less(pick.allowed, mass(each for each in others if each.token in going_on))
            found[written] = head + ending, min(margin, log_odds(ending))
        stream, head, margin = [*stream, pick.token], head + pick.raw, min(margin, log_odds(pick.raw))
        owed, written = owed[len(piece) :], written + piece[len(owed) :]
        if not piece or not choices.beginning(written):
            sizes = range(len(written) - 1, max(len(written) - len(piece), 0), -1)
            ends = [written[:size] for size in sizes if not written[size : size + 1].isdigit()]
            found |= {form: (head, margin) for form in ends if form in choices.by_form}
            break
        if head < max([floor, *(best - CLEAR for best, _ in found.values())]):
            break
    # A form that seemed to end at a comma or a space loses what a longer one gets.
    for shorter, longer in pairwise(list(found)):
        if longer[len(shorter) :].startswith(_SEPARATORS):
            left = _less(found[shorter][0], found[longer][0])
            found[shorter] = left, min(found[shorter][1], left - found[longer][0])
    return {form: each for form, each in found.items() if each[0] >= floor}


def _less(whole: float, part: float) -> float:
    """The difference of two probabilities, in logs."""
    return whole + math.log(max(-math.expm1(min(part - whole, 0.0)), 1e-6))
