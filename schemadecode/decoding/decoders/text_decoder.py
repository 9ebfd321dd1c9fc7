"""Free text under a penalty, with no schema."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...readings.source import Readings
from ...sampling.penalty import History
from ...sampling.row import Pick, Row
from ...settings.model import Settings
from ...text.vocabulary import Vocabulary
from ..protocol import Decoder
from ..repetition.runaway import is_stale, loop_error
from ..result import Result
from ..tuning import MOST_STEPS


class TextDecoder(Decoder):
    """`text` leaves out a stop string, and holds back whatever may yet turn out to begin one."""

    stream, unchecked, unseen = list[int](), list[int](), ()
    text, is_done, is_cut = b"", False, False

    def __init__(
        self, vocabulary: Vocabulary, settings: Settings, counted: list[int], budget: float, *stops: bytes
    ) -> None:
        """`counted`: the prompt's tokens that the penalty counts. `budget`: the most tokens to write."""
        self.vocabulary, self.settings, self.stream = vocabulary, settings, []
        self._history = History(settings.penalty, counted, vocabulary.pieces)
        self._budget, self._may_run_away = budget, settings.watches_loops
        self._stops, self._held = stops, b""

    def mask(self) -> np.ndarray:
        return self.vocabulary.text_or_end

    def row(self) -> Row:
        penalty = self.settings.penalty
        is_penalised = self.vocabulary.is_prose.__getitem__ if penalty.exempt == "structure" else None
        adjustments = self._history.adjustments(is_penalised)
        return Row(adjustments, self.settings.sampling, ctrl=penalty.form == "ctrl")

    def offer(self, pick: Pick) -> bool:
        piece = self.vocabulary.pieces[pick.token]
        if piece:
            self._take(pick.token)
        held = self._held + piece
        clear, has_stopped = _before_stops(held, self._stops)
        self.is_cut &= not has_stopped
        self.is_done = self.is_cut or has_stopped or not piece
        clear = len(held) if self.is_done and not has_stopped else clear
        self.text, self._held = self.text + held[:clear], held[clear:]
        return True

    def result(self) -> Result:
        text = self.text.decode(errors="replace")
        return Result(text, text, self.stream, "closed" if self.is_cut else "complete")

    def _take(self, token: int) -> None:
        self.stream.append(token)
        self._history = self._history.plus(token)
        self.is_cut = len(self.stream) >= self._budget
        is_due = self._may_run_away and not len(self.stream) % MOST_STEPS
        if is_due and is_stale(self.stream, self.vocabulary, Readings(self.settings.source or "")):
            raise loop_error(self.text)


def _before_stops(text: bytes, stops: Sequence[bytes]) -> tuple[int, bool]:
    """How much of a text is sure to come before any stop string, and whether one has been written."""
    if found := [at for stop in stops if (at := text.find(stop)) >= 0]:
        return min(found), True
    starts = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in stops))
    return next(starts, len(text)), False
