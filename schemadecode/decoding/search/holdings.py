"""The values that a search has settled on, and the words of the source that they hold.

A model that has to answer an early field is apt to take the words that belong to a later one. So a doubtful
quote gives way, and becomes null, if a later field of its object is surer of the same words.
"""

from __future__ import annotations

import copy

from ...grammar.matcher.position import Frame, Position
from ..evidence.amounts import as_amount
from ..evidence.records import Evidence
from ..evidence.values import Assessor, Value
from ..grounding.spans import Cover, Span, overlap


class Holdings:
    def __init__(self, assessor: Assessor) -> None:
        self.values: list[Value] = []
        self._assessor, self._cover = assessor, Cover()
        self._doubtful: tuple[Value, ...] = ()  # of objects that are still open
        self._lost: tuple[Value, ...] = ()
        self._respelled: tuple[Value, ...] = ()

    def copy(self) -> Holdings:
        twin = copy.copy(self)
        twin.values = self.values.copy()
        return twin

    def has(self, evidence: Evidence) -> bool:
        """A step that is taken again may end a value for the second time."""
        return bool(self.values) and evidence.start <= self.values[-1].evidence.start

    def assess(self, evidence: Evidence, text: bytes, spans: list[Span] | None = None) -> Value:
        value = self._assessor.assess(evidence, text, self._cover, spans)
        return self._assessor.scored(value, is_held=False) if self._yielding(value) else value

    def add(self, value: Value, may_yield: bool) -> None:
        yielding = self._yielding(value)
        value = as_amount(value, self._assessor.readings)
        self.values.append(value)
        self._respelled += (value,) * bool(value.respelled)
        if value.span is None or not value.holds_words:
            return
        for each in yielding:
            self._cover = self._cover.less(each.span or (0, 0))
        self._cover, self._lost = self._cover.plus(value.span), (*self._lost, *yielding)
        self._doubtful = tuple(each for each in self._doubtful if not any(each is one for one in yielding))
        frame = _frame(value)
        is_own_choice = any(level == frame.level for level, _ in value.evidence.nothings)
        if may_yield and value.group == "quote" and value.lead < 0 and frame.is_object and is_own_choice:
            self._doubtful += (value,)

    def settled(self, position: Position, length: int) -> int:
        """How much of a text of this length no later quote can change."""
        if self._doubtful:
            frames, frame = set(), position.frame.outer
            while frame:
                frames.add(frame)
                frame = frame.outer
            self._doubtful = tuple(each for each in self._doubtful if _frame(each).outer in frames)
        return min(
            [length, *(each.evidence.member for each in (*self._lost, *self._doubtful, *self._respelled))]
        )

    def edited(self, start: Position, text: bytes) -> tuple[bytes, list[Value]]:
        """The document and its values, with those that gave way as null or left out, if the schema allows."""
        edited, values = text, {value.evidence.start: value for value in self.values}
        lost = {each.evidence.start: each for each in self._lost}
        changed = {each.evidence.start: each for each in self._respelled} | lost
        for at, value in sorted(changed.items(), reverse=True):
            evidence = value.evidence
            if at not in lost and value.respelled:
                edited = edited[:at] + value.respelled + edited[evidence.end :]
            elif any(thread.member.value.takes_null for thread in _frame(value).threads):
                edited = edited[: evidence.start] + b"null" + edited[evidence.end :]
                values[evidence.start] = self._assessor.null_for(value)
            else:  # a later member follows it, whose key takes the place of its own
                key = edited.index(b'"', evidence.member)
                edited = edited[:key] + edited[edited.index(b'"', evidence.end) :]
                del values[evidence.start]
        last = start.feed(edited) if changed else None
        return (edited, list(values.values())) if last and last.is_complete else (text, self.values)

    def _yielding(self, value: Value) -> list[Value]:
        """The holders of a value's words, if all of them would give way to it."""
        if not self._doubtful or value.span is None or value.group != "quote":
            return []
        cover, holders = (
            self._cover,
            [each for each in self._doubtful if each.span and overlap(each.span, value.span)],
        )
        for each in holders:
            cover = cover.less(each.span or (0, 0))
        are_weaker = all(
            _frame(each).outer is _frame(value).outer and each.evidence.head < value.evidence.head
            for each in holders
        )
        return holders if are_weaker and not cover.holds(value.span) else []


def _frame(value: Value) -> Frame:
    assert value.evidence.position
    return value.evidence.position.frame
