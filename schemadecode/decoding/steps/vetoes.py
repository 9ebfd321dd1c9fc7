"""The rules that may refuse a token of the mask, in the order in which they are asked."""

from __future__ import annotations

from ...frozen import Frozen
from ...grammar.matcher.position import Position
from ...sampling.row import Pick
from ..repetition.members import Repetition, is_demanded
from ..rules.budget import Budget
from ..rules.overruling import Reason
from .cursor import Cursor


class Verdict(Frozen, frozen=True):
    """Where a token leads, as far as the rules have let it."""

    position: Position
    budget: Budget
    repetition: Repetition | None
    refusal: Reason | None = None

    @property
    def is_possible(self) -> bool:
        """A loop is no reason to give up a token that another's loop has already written."""
        return self.refusal in (None, Reason.LOOP)


def judge(cursor: Cursor, pick: Pick, is_forced: bool = False) -> Verdict:
    position, repetition, piece = cursor.position, cursor.repetition, cursor.vocabulary.pieces[pick.token]
    if not piece:
        return Verdict(position, cursor.budget, repetition, None if position.is_complete else Reason.SCHEMA)
    # Some valid document must go on from the token, which a mask cannot always know.
    if not (following := cursor.guide.peek(position, piece)):
        return Verdict(position, cursor.budget, repetition, Reason.SCHEMA)
    # One of them must fit the tokens that are left.
    if not (budget := cursor.budget.after(position, piece, following)):
        return Verdict(following, cursor.budget, repetition, Reason.BUDGET)
    # And it may not keep a text or a list going round, unless the schema demands that.
    if repetition:
        repetition = repetition.after(cursor.text, position, piece, None if is_forced else pick, cursor.copy)
        if repetition.loop is not None and not is_demanded(position, following, cursor.task.compiled.endings):
            return Verdict(following, budget, repetition, Reason.LOOP)
    return Verdict(following, budget, repetition)
