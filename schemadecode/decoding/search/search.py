"""A document whose decoder may go back: over a value that has lost, or a member that repeats."""

from __future__ import annotations

from typing import Any

from ...sampling.row import Pick
from ..decoders.json_decoder import JsonDecoder
from ..repetition.lowering import Paths, with_path
from ..repetition.members import Repeat
from ..rules.overruling import Reason
from ..rules.spelling import ForcedText
from ..steps.cursor import Cursor
from ..steps.question import Question
from ..tuning import MOST_STEPS, MOST_TRIES, PASSES_FOR_A_TOKEN, SHARPER
from .branches import Branching
from .readings import Probe
from .turns import Asking, Turn, stepped


class Search(JsonDecoder):
    """Its stream is that of the branch that is being written, so it is taken back when that one loses."""

    def __init__(self, cursor: Cursor, adapter: Any = None) -> None:
        super().__init__(cursor, adapter)
        self._marks = [Turn(cursor)]  # that a repeat may go back to. No text before the first can change
        self._settled, self._passes = b"", 0
        self._tries: tuple[int, Paths, int] = (-1, {}, 0)  # at a comma: the repeats so far, and their number
        self._steps = self._document()
        self._resume(None)

    @property
    def text(self) -> bytes:
        return self.cursor.settled if self.is_done else self._settled

    def check(self, index: int, pick: Pick) -> None:
        super().check(index, pick)
        if self.is_done:
            self._resume(None)

    def offer(self, pick: Pick) -> bool:
        question = self.question
        self._resume(pick)
        return self.question is not question

    def copy(self) -> Search:
        """It goes on from the branch that is being written, which is exact only before the first step."""
        return Search(
            self.cursor._replace(is_over=self.cursor.is_over or isinstance(self.question, Probe)),
            self._adapter,
        )

    def _resume(self, pick: Pick | None) -> None:
        try:
            question = self._steps.send(pick)
        except StopIteration as end:
            question = Question(end.value) if end.value else self.question
        self._passes += question is not self.question
        self.question = question

    def _may_go_back(self) -> bool:
        """One count pays for every step back, so a call always ends."""
        return self._passes < PASSES_FOR_A_TOKEN * (MOST_STEPS + len(self._marks[0].cursor.stream))

    def _document(self) -> Asking[Cursor]:
        turn, policy = self._marks[0], self.cursor.task.policy
        branching = Branching(policy, self._may_go_back)
        while not turn.is_over:
            self._marks = _needed([*self._marks, turn])
            self._settled = max(self._settled, self._marks[0].cursor.settled, key=len)
            turn = yield from (branching.next_value(turn) if policy.searches else stepped(turn))
            if repeat := turn.cursor.repetition and turn.cursor.repetition.repeat:
                turn = self._again(turn, repeat)
        return turn.cursor

    def _again(self, turn: Turn, repeat: Repeat) -> Turn:
        """Goes back to the comma before a repeat, to write the likeliest member left, or to end there."""
        container, text = repeat.container, turn.cursor.text
        comma, paths, tries = self._tries if self._tries[0] == container.comma else (container.comma, {}, 0)
        self._tries = comma, with_path(paths, repeat.strides, SHARPER ** (tries + 1)), tries + 1
        marks = [each for each in self._marks if len(each.cursor.text) <= comma]
        if marks and self._may_go_back():
            mark = marks[-1]
            ending = text[len(mark.cursor.text) : comma] + container.closing
            if repeat.strides and tries < MOST_TRIES:
                self._marks, turn = marks, _changed(mark, tried=self._tries[:2])
            elif mark.cursor.position.feed(ending):
                self._marks, turn = marks, Turn(mark.cursor._replace(forced=ForcedText(ending)))
        turn = _changed(turn, repeat=None)
        return turn._replace(cursor=turn.cursor.noting(Reason.LOOP, container.pointer))


def _changed(turn: Turn, **changes: Any) -> Turn:
    repetition = turn.cursor.repetition and turn.cursor.repetition._replace(**changes)
    return turn._replace(cursor=turn.cursor._replace(repetition=repetition), verdict=None)


def _needed(marks: list[Turn]) -> list[Turn]:
    """Those since the comma before an open member that may be a repeat, unless that holds a stream long."""
    last = marks[-1].cursor
    recent = [each for each in marks if len(last.stream) - len(each.cursor.stream) <= MOST_STEPS]
    for container in last.repetition.containers if last.repetition else ():
        before = sum(len(each.cursor.text) <= container.comma for each in recent)
        if container.is_at_risk and before:
            return recent[before - 1 :]
    return recent[-1:]
