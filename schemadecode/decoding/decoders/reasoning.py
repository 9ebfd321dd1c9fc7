"""Two phases: free text up to an end marker, then the answer."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

import numpy as np

from ...sampling.row import Pick, Row
from ...settings.defaults import USUAL_REASONING_END
from ...settings.model import Settings
from ...text.vocabulary import Vocabulary
from ..protocol import Decoder
from ..result import Result
from ..snapshot import Snapshot
from .stops import before_stops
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
        super().__init__(vocabulary, settings, counted, budget)
        self._may_run_away = settings.reasoning_tokens is None and settings.loop_guard is not False
        self._marker_tokens = marker_tokens(marker, vocabulary)
        # Its text, up to any control token or final space, is what the model writes. We add the rest.
        pieces = takewhile(bool, (vocabulary.pieces[token] for token in self._marker_tokens))
        text = b"".join(pieces)
        self._marker = text.rstrip() or text or marker.encode()
        self._rest = marker_tokens(marker.encode()[len(self._marker) :].decode(), vocabulary)
        # A model may open its thought with a control token of its own, such as <think> for </think>.
        opening = vocabulary.lexer.tokenize_str(marker.strip().replace("/", "", 1), parse_special=True)
        self._opening = opening if len(opening) == 1 and opening != self._marker_tokens[:1] else []
        self._mask = vocabulary.text_or_end | vocabulary.packed(self._marker_tokens[:1] + self._opening)
        self.longest = budget + max(len(self._marker_tokens), len(self._rest))
        if not budget:
            self._end()

    @property
    def settled(self) -> bytes:
        """Without what may yet turn out to begin the marker."""
        return bytes(self.text if self.is_done else self.text[: before_stops(self.text, [self._marker])[0]])

    def mask(self) -> np.ndarray:
        return self._mask

    def offer(self, pick: Pick) -> bool:
        if pick.token in self._opening:
            self._take(pick.token)
            self.is_done = self.is_cut
        else:
            super().offer(pick)
        at = self.text.find(self._marker)
        if at >= 0:
            self.stream += self._rest * self.text.endswith(self._marker)
            del self.text[at:]
            self.is_done = True
        elif self.is_done:
            self._end()
        return True

    def _end(self) -> None:
        self.stream += self._marker_tokens
        self.is_done = True


class ReasoningDecoder:
    """Each phase has a penalty history of its own, so the answer is free to repeat the thought."""

    def __init__(self, thought: Thought, answer: Decoder) -> None:
        self.thought, self.answer = thought, answer

    @property
    def phase(self) -> Decoder:
        return self.answer if self.thought.is_done else self.thought

    @property
    def stream(self) -> list[int]:
        return self.thought.stream + self.answer.stream if self.thought.is_done else self.thought.stream

    @property
    def text(self) -> bytes | bytearray:
        return self.answer.text if self.thought.is_done else b""

    @property
    def is_done(self) -> bool:
        return self.phase.is_done

    @property
    def unchecked(self) -> list[int]:
        return [len(self.thought.stream) + index for index in self.phase.unchecked]

    def check(self, index: int, pick: Pick) -> None:
        self.answer.check(index - len(self.thought.stream), pick)

    def mask(self) -> np.ndarray:
        return self.phase.mask()

    def row(self) -> Row:
        return self.phase.row()

    def offer(self, pick: Pick) -> bool:
        return self.phase.offer(pick)

    def copy(self) -> ReasoningDecoder:
        return ReasoningDecoder(self.thought.copy(), self.answer.copy())

    def snapshot(self) -> Snapshot:
        thought = self.thought
        answer = self.answer.snapshot() if thought.is_done else Snapshot(b"")
        return answer._replace(reasoning=thought.settled, reasoning_tokens=len(thought.stream))

    def result(self) -> Result:
        return replace(self.answer.result(), reasoning=self.thought.result().text)
