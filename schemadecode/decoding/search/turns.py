"""A cursor with the model's pick for its next token, and the ways in which that step can be taken instead.

The search is written as generators. Each yields a `Question`, and is sent the model's pick.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence
from typing import TypeVar

from ...frozen import Frozen
from ...grammar.matcher.events import Mark, events
from ...grammar.matcher.position import Phase
from ...sampling.row import Pick, Rival
from ..evidence.forks import Fork, ends_alike, first_fork, mass, together
from ..evidence.ledger import Ledger
from ..evidence.records import Evidence
from ..evidence.values import Value
from ..steps.cursor import Cursor
from ..steps.question import Question
from ..steps.vetoes import Verdict, judge
from ..steps.writing import extended

Answer = TypeVar("Answer")
Asking = Generator[Question, Pick | None, Answer]

NO_PICK = Pick(-1)


class Turn(Frozen, frozen=True):
    """A token may end one value and choose what follows it. So its rivals are narrowed choice by choice."""

    cursor: Cursor
    pick: Pick = NO_PICK  # until the model has been asked
    wish: Pick = NO_PICK  # before any rule narrowed the mask
    counted: float = 0.0  # the log-probability of the rivals that are left, which the evidence has already
    verdict: Verdict | None = None  # on the pick, unless the cursor's rules have changed since

    @property
    def is_over(self) -> bool:
        return self.cursor.is_over and not self.cursor.unread

    @property
    def piece(self) -> bytes:
        return self.cursor.vocabulary.pieces[self.pick.token]

    @property
    def ledger(self) -> Ledger:
        assert self.cursor.ledger
        return self.cursor.ledger

    @property
    def evidence(self) -> Evidence:
        return self.ledger.evidence

    def with_ledger(self, ledger: Ledger) -> Turn:
        return self._replace(cursor=self.cursor._replace(ledger=ledger))

    def taking(self, rival: Rival) -> Turn | None:
        """None if a rule refuses that token."""
        pick = self.pick._replace(token=rival.token, logprob=rival.raw - self.pick.allowed, raw=rival.raw)
        verdict = judge(self.cursor, pick)
        return None if verdict.refusal else self._replace(pick=pick, wish=NO_PICK, verdict=verdict)

    def closed(self) -> Turn | None:
        """If the pick ends the open value: with that finished, and with the rivals that end it alike."""
        cursor, pick, pieces = self.cursor, self.pick, self.cursor.vocabulary.pieces
        if pick is NO_PICK or not self.evidence.position:
            return None
        for mark, at, position in events(cursor.position, self.piece)[:1]:
            if mark is Mark.CLOSE:
                written = self.piece[:at]
                alike = [
                    each for each in pick.rivals if ends_alike(pieces[each.token], written, position.phase)
                ]
                total = max(mass(alike), pick.logprob + pick.allowed)
                ledger = self.ledger.closed(
                    self.evidence.scored(total, pick.allowed), position, cursor.text + written
                )
                return self.with_ledger(ledger)._among(alike, total)
        return None

    def fork(self) -> tuple[Fork, dict[int, list[Rival]]] | None:
        """The pick's first choice between something and nothing, with each side's tokens."""
        cursor = self.cursor
        fork = (
            first_fork(cursor.position, self.piece, cursor.vocabulary) if len(self.pick.rivals) > 1 else None
        )
        sides = fork.sides(self.pick.rivals, cursor.vocabulary) if fork else {}
        return (fork, sides) if fork and len(sides) > 1 and fork.side_of(self.piece) in sides else None

    def has_passed(self, fork: Fork) -> bool:
        """Whether the token before stopped just short of it, and so has already chosen something."""
        return len(self.cursor.text) + len(fork.prefix) == self.evidence.forked

    def on(self, fork: Fork, sides: dict[int, list[Rival]], side: int) -> Turn | None:
        """With the best token of one side. None if a rule refuses that."""
        is_own, evidence = side == fork.side_of(self.piece), self.evidence
        if self.has_passed(fork):
            return self._among(sides[0], mass(sides[0])).taking(sides[0][0])
        masses = {each: mass(rivals) for each, rivals in sides.items()}
        total, later = together(masses.values()), together(masses[each] for each in sides if each > side)
        evidence = evidence._replace(
            path=evidence.path + masses[side] - total,
            nothing=together([evidence.nothing, evidence.path + later - total]),
            level=fork.position.frame.level if later > -math.inf else evidence.level,
            forked=-1 if fork.is_split or fork.keys or side else len(self.cursor.text) + len(fork.prefix),
            is_own=evidence.is_own and is_own,
            entry=min(total - self.counted, 0.0) if fork.position.phase is Phase.VALUE else 0.0,
        )
        turn = self.with_ledger(self.ledger._replace(evidence=evidence))._among(sides[side], masses[side])
        return turn if is_own else turn.taking(sides[side][0])

    def _among(self, rivals: Sequence[Rival], total: float) -> Turn:
        return self._replace(pick=self.pick._replace(rivals=tuple(rivals)), counted=total)


def asked(cursor: Cursor, is_greedy: bool = False) -> Asking[Turn]:
    """With the first pick that passes the rules, unless the document is over."""
    question = Question(cursor, is_greedy)
    while not question.cursor.is_over or question.cursor.unread:
        pick = yield question
        if pick and not question.cursor.is_over and (verdict := question.screen(pick)):
            pick = question.as_meant(pick, verdict)
            if biases := cursor.task.settings.penalty.logit_bias:
                rivals = (each._replace(raw=each.raw + biases.get(each.token, 0.0)) for each in pick.rivals)
                pick = pick._replace(rivals=tuple(rivals))
            return Turn(question.cursor, pick, question.first or pick, 0.0, verdict)
    return Turn(question.cursor)


def stepped(turn: Turn, is_greedy: bool = False) -> Asking[Turn]:
    """The turn after this one."""
    cursor = turn.cursor
    if turn.pick is not NO_PICK:
        cursor = extended(cursor, turn.pick, turn.verdict or judge(cursor, turn.pick), turn.counted)
    return asked(cursor, is_greedy)


class Branch(Frozen, frozen=True):
    """One way to write the next value."""

    turn: Turn  # the latest
    before: int  # how many values came before it
    trail: tuple[Turn, ...] = ()  # the turns on the way
    is_lost: bool = False  # to nothing or to another value, before it was finished
    is_kept: bool = False  # whatever its evidence says
    rivals: tuple[Value, ...] = ()  # that lost to it

    @property
    def value(self) -> Value | None:
        values = self.turn.ledger.values
        return values[self.before] if len(values) > self.before else None

    @property
    def evidence(self) -> Evidence:
        return self.value.evidence if self.value else self.turn.evidence
