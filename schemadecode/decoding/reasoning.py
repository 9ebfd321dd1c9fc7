"""Free text before the JSON, up to an end marker."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..errors import SettingsError
from ..text.vocabulary import Vocabulary

DEFAULT_TOKENS = 512


class Reasoning(NamedTuple):
    marker: bytes
    marker_tokens: tuple[int, ...]
    mask: np.ndarray
    left: int
    text: bytes = b""
    is_over: bool = False

    @staticmethod
    def start(marker: str, budget: int | None, vocabulary: Vocabulary) -> Reasoning:
        tokens = tuple(vocabulary.lexer.tokenize_str(marker, parse_special=True))
        special = [token for token in tokens if not vocabulary.pieces[token]]
        if special and len(tokens) > 1:
            raise SettingsError(
                f"reasoning_end must be one special token or plain text, not both: {marker!r}"
            )
        mask = vocabulary.text_or_end | vocabulary.packed(special)
        return Reasoning(marker.encode(), tokens, mask, DEFAULT_TOKENS if budget is None else budget)

    def after(self, token: int, piece: bytes) -> tuple[Reasoning, tuple[int, ...]]:
        """The next state, and the tokens that the model is to see. An attempt to stop becomes the marker."""
        if not piece:
            return self.cut()
        text, found, _ = (self.text + piece).partition(self.marker)
        following = self._replace(left=self.left - 1, text=text, is_over=bool(found))
        if found or following.left:
            return following, (token,)
        return following.cut()[0], (token, *self.marker_tokens)

    def cut(self) -> tuple[Reasoning, tuple[int, ...]]:
        return self._replace(is_over=True), self.marker_tokens
