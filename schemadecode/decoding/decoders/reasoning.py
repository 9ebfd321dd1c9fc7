"""Two phases: free text up to an end marker, then the answer."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

import numpy as np

from ...sampling.row import Pick
from ...settings.defaults import USUAL_REASONING_END
from ...settings.model import Settings
from ...text.vocabulary import Vocabulary
from ..protocol import Decoder
from ..result import Result, Snapshot
from .text_decoder import TextDecoder


def marker_tokens(marker: str, vocabulary: Vocabulary) -> list[int]:
    return vocabulary.lexer.tokenize_str(marker, parse_special=True)


def whole_marker(asked: str, models_own: str | None) -> str:
    """The model's own way to end a thought, where what was asked for is part of it, or the usual marker."""
    is_own = models_own and (asked.strip() in models_own or asked == USUAL_REASONING_END)
    return models_own.lstrip() if models_own and is_own else asked


class Thought(TextDecoder):
    """It always ends with the marker: an attempt to stop, or the end of its budget, becomes that."""

    def __init__(
        self, vocabulary: Vocabulary, settings: Settings, counted: list[int], marker: str, budget: int
    ) -> None:
        self._marker_tokens = marker_tokens(marker, vocabulary)
        # Its text, up to any control token or final space, is what the model writes. We add the rest.
        text = b"".join(takewhile(bool, (vocabulary.pieces[token] for token in self._marker_tokens)))
        stop = text.rstrip() or text or marker.encode()
        self._rest = marker_tokens(marker.encode()[len(stop) :].decode(), vocabulary)
        super().__init__(vocabulary, settings, counted, budget, stop)
        self._may_run_away = settings.reasoning_tokens is None and settings.loop_guard is not False
        # A model may open its thought with a control token of its own, such as <think> for </think>.
        opening = vocabulary.lexer.tokenize_str(marker.strip().replace("/", "", 1), parse_special=True)
        is_control = len(opening) == 1 and not vocabulary.pieces[opening[0]]
        self._opening = opening if is_control and opening != self._marker_tokens[:1] else []
        self._mask = vocabulary.text_or_end | vocabulary.packed(self._marker_tokens[:1] + self._opening)
        self.longest = budget + max(len(self._marker_tokens), len(self._rest))
        if not budget:
            self.stream, self.is_done = self._marker_tokens, True

    def mask(self) -> np.ndarray:
        return self._mask

    def offer(self, pick: Pick) -> bool:
        if pick.token in self._opening:
            self._take(pick.token)
        if self.is_cut or pick.token not in self._opening:
            super().offer(pick)
        if self.is_done:
            self.stream += self._rest * (self._held in self._stops) if self._held else self._marker_tokens
        return True


class ReasoningDecoder(Decoder):
    """Each phase has a penalty history of its own, so the answer is free to repeat the thought."""

    def __init__(self, thought: Thought, answer: Decoder) -> None:
        self.thought, self.answer = thought, answer

    @property
    def phase(self) -> Decoder:
        return self.answer if self.thought.is_done else self.thought

    @property
    def lead(self) -> list[int]:
        return self.thought.stream if self.thought.is_done else []

    @property
    def text(self) -> bytes:
        return self.answer.text if self.thought.is_done else b""

    def snapshot(self) -> Snapshot:
        answer = self.answer.snapshot() if self.thought.is_done else Snapshot(b"")
        return answer._replace(reasoning=self.thought.text, reasoning_tokens=len(self.thought.stream))

    def result(self) -> Result:
        return replace(self.answer.result(), reasoning=self.thought.result().text)
