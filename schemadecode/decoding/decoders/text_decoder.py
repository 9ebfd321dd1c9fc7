"""Free text under a penalty, with no schema."""

from __future__ import annotations

import copy
from typing import TypeVar

import numpy as np

from ...readings.source import Readings
from ...sampling.penalty import History
from ...sampling.row import Pick, Row
from ...settings.model import Settings
from ...text.vocabulary import Vocabulary
from ..guards.runaway import EVERY, check_progress
from ..result import Result
from ..snapshot import Snapshot

Text = TypeVar("Text", bound="TextDecoder")


class TextDecoder:
    def __init__(self, vocabulary: Vocabulary, settings: Settings, counted: list[int], budget: float) -> None:
        """`counted`: the prompt's tokens that the penalty counts. `budget`: the most tokens to write."""
        self.vocabulary, self.settings = vocabulary, settings
        self.stream: list[int] = []
        self.text = bytearray()
        self.is_done = self.is_cut = False
        self._history = History(settings.penalty, counted, vocabulary.pieces)
        self._budget, self._may_run_away = budget, settings.watches_loops

    @property
    def unchecked(self) -> list[int]:
        return []

    def check(self, index: int, pick: Pick) -> None:
        """Free text has no forced tokens."""

    def mask(self) -> np.ndarray:
        return self.vocabulary.text_or_end

    def row(self) -> Row:
        penalty = self.settings.penalty
        is_penalised = self.vocabulary.is_prose.__getitem__ if penalty.exempt == "structure" else None
        return Row(
            self._history.adjustments(is_penalised), self.settings.sampling, ctrl=penalty.form == "ctrl"
        )

    def offer(self, pick: Pick) -> bool:
        is_end = not self.vocabulary.pieces[pick.token]
        if not is_end:
            self._take(pick.token)
        self.is_done = self.is_cut or is_end
        return True

    def copy(self: Text) -> Text:
        twin = copy.copy(self)
        twin.stream, twin.text, twin._history = self.stream.copy(), self.text.copy(), self._history.copy()
        return twin

    def snapshot(self) -> Snapshot:
        return Snapshot(bytes(self.text))

    def result(self) -> Result:
        text = self.text.decode(errors="replace")
        return Result(text, text, self.stream, "closed" if self.is_cut else "complete")

    def _take(self, token: int) -> None:
        self.stream.append(token)
        self.text += self.vocabulary.pieces[token]
        self._history.add(token)
        self.is_cut = len(self.stream) >= self._budget
        if self._may_run_away and not len(self.stream) % EVERY:
            check_progress(self.text, self._start_of, Readings(self.settings.source or ""))

    def _start_of(self, count: int) -> int | None:
        pieces = self.vocabulary.pieces
        return sum(len(pieces[token]) for token in self.stream[:-count]) if count < len(self.stream) else None
