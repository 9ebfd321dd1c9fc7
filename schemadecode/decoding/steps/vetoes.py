"""The rules that may refuse a token of the mask, in the order in which they are asked."""

from __future__ import annotations

from typing import NamedTuple

from ...grammar.matcher.position import Position
from ...sampling.row import Pick
from ..repetition.members import Repetition, is_demanded
from ..rules.budget import Budget
from ..rules.overruling import Reason
from .cursor import Cursor


class Verdict(NamedTuple):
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
    verdict = Verdict(cursor.position, cursor.budget, cursor.repetition)
    piece = cursor.vocabulary.pieces[pick.token]
    if not piece:
        return verdict._replace(refusal=None if cursor.position.is_complete else Reason.SCHEMA)
    for rule in (_schema, _budget, _repetition):
        verdict = rule(cursor, piece, None if is_forced else pick, verdict)
        if verdict.refusal:
            break
    return verdict


def _schema(cursor: Cursor, piece: bytes, pick: Pick | None, verdict: Verdict) -> Verdict:
    """Some valid document must go on from the token, which a mask cannot always know."""
    following = cursor.engine.peek(cursor.position, piece)
    return verdict._replace(position=following) if following else verdict._replace(refusal=Reason.SCHEMA)


def _budget(cursor: Cursor, piece: bytes, pick: Pick | None, verdict: Verdict) -> Verdict:
    """And one of them must fit the tokens that are left."""
    budget = cursor.budget.after(cursor.position, piece, verdict.position)
    return verdict._replace(budget=budget) if budget else verdict._replace(refusal=Reason.BUDGET)


def _repetition(cursor: Cursor, piece: bytes, pick: Pick | None, verdict: Verdict) -> Verdict:
    """It may not keep a text or a list going round, unless the schema demands that."""
    if cursor.repetition is None:
        return verdict
    repetition = cursor.repetition.after(cursor.text, cursor.position, piece, pick, cursor.copy)
    endings = cursor.task.compiled.endings
    is_loop = repetition.loop is not None and not is_demanded(cursor.position, verdict.position, endings)
    return verdict._replace(repetition=repetition, refusal=Reason.LOOP if is_loop else None)
