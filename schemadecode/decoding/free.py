"""A request with no schema: free text under a penalty, as the baselines and calibration need."""

from __future__ import annotations

import numpy as np

from ..sampling.penalty import Adjustments, History
from ..settings import Generation
from ..text.vocabulary import Vocabulary


class FreeRequest:
    def __init__(self, vocabulary: Vocabulary, settings: Generation, counted: list[int], room: float) -> None:
        self.vocabulary, self.settings = vocabulary, settings
        self.stream: list[int] = []
        self.text = bytearray()
        self.is_done = self.is_cut = False
        self._history = History(settings.penalty, counted, vocabulary.pieces)
        self._budget = min(settings.max_tokens, room)

    @property
    def written(self) -> str:
        return self.text.decode(errors="replace")

    def mask(self) -> np.ndarray:
        return self.vocabulary.text_or_end

    def adjustments(self) -> Adjustments:
        spares = self.settings.penalty.exempt == "structure"
        return self._history.adjustments(self.vocabulary.is_prose.__getitem__ if spares else None)

    def offer(self, token: int, logprob: float = 0.0) -> bool:
        is_end = not self.vocabulary.pieces[token]
        if not is_end:
            self._take(token)
        self.is_done = self.is_cut or is_end
        return True

    def _take(self, token: int) -> None:
        self.stream.append(token)
        self.text += self.vocabulary.pieces[token]
        self._history.add(token)
        self.is_cut = len(self.stream) >= self._budget
