"""One JSON document, written token by token with no going back. A search builds on it."""

from __future__ import annotations

import copy
import json
from typing import Any

import numpy as np

from ...sampling.row import Pick, Row
from ...schema.validate.values import checked_value
from ..evidence.findings import findings_of, needing_review, spans_of
from ..evidence.values import Value
from ..protocol import Decoder
from ..result import Result, Snapshot, typed
from ..rules.overruling import Reason, overruled_pointers
from ..steps.cursor import Cursor
from ..steps.question import Question
from ..steps.vetoes import Verdict
from ..steps.writing import checked, extended


class JsonDecoder(Decoder):
    def __init__(self, cursor: Cursor, adapter: Any = None) -> None:
        """`adapter` turns the value into a type's."""
        self.question, self._adapter = Question(cursor), adapter

    @property
    def cursor(self) -> Cursor:
        return self.question.cursor

    @property
    def stream(self) -> list[int]:
        return self.question.cursor.stream

    @property
    def text(self) -> bytes:
        return self.cursor.settled

    @property
    def is_done(self) -> bool:
        return self.cursor.is_over and not self.cursor.unread

    @property
    def unchecked(self) -> list[int]:
        return self.cursor.unchecked

    @property
    def unseen(self) -> tuple[int, ...]:
        return self.cursor.unseen

    def check(self, index: int, pick: Pick) -> None:
        self.question.cursor = checked(self.cursor, index, pick)

    def mask(self) -> np.ndarray:
        return self.question.mask

    def row(self) -> Row:
        return self.question.row()

    def offer(self, pick: Pick) -> bool:
        if verdict := self.question.screen(pick):
            self.accept(pick, verdict)
        return verdict is not None

    def accept(self, pick: Pick, verdict: Verdict) -> None:
        self.question = Question(extended(self.cursor, pick, verdict))

    def copy(self) -> JsonDecoder:
        twin = copy.copy(self)
        twin.question = copy.copy(self.question)
        return twin

    def snapshot(self) -> Snapshot:
        return Snapshot(self.text, is_document=True)

    def values(self) -> tuple[bytes, list[Value]]:
        """The finished document, and its values."""
        ledger, text = self.cursor.ledger, self.cursor.text
        return ledger.edited(text, self.cursor.task.compiled.start()) if ledger else (text, [])

    def result(self) -> Result:
        (edited, values), cursor = self.values(), self.cursor
        compiled, settings, assessor = cursor.task.compiled, cursor.task.settings, cursor.task.assessor
        text, closed = edited.decode(errors="replace"), cursor.noted(Reason.BUDGET)
        is_piece, validator = compiled.options.partial, compiled.schema.validator
        value = json.loads(text) if is_piece else checked_value(text, validator)
        overruled = overruled_pointers(cursor.notes, compiled.start(), cursor.text, assessor.source)
        removed = (
            [each.pointer for each in cursor.ledger.lost] if cursor.ledger and edited != cursor.text else []
        )
        findings = findings_of(values, assessor.scorer, closed) if settings.confidence else {}
        alternatives = {at: each.alternatives for at, each in findings.items() if each.alternatives}
        ambiguous = {each.pointer: list(map(json.loads, each.others)) for each in values if each.others}
        result = Result(
            value,
            text,
            cursor.stream if edited == cursor.text else cursor.vocabulary.lexer.tokenize_bytes(edited),
            "closed" if closed else "complete",
            closed,
            cursor.noted(Reason.LOOP),
            confidence={at: each.chance for at, each in findings.items()} if settings.confidence else None,
            spans=spans_of(values, assessor.source),
            overruled=tuple(pointer for pointer in overruled if pointer not in removed),
            ungrounded=tuple(each.pointer for each in values if each.is_ungrounded),
            alternatives=alternatives if settings.confidence else None,
            needs_review=needing_review(findings, assessor.scorer.thresholds, [*closed, *ambiguous]),
            ambiguous=ambiguous,
        )
        return result if is_piece else typed(result, validator, self._adapter)
