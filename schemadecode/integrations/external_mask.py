"""Our penalty for a text that another engine's mask shapes, in whatever layout that mask allows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..decoding.copies import SourceCopy
from ..decoding.repetition.lowering import lowered, phrase_losses
from ..decoding.repetition.members import Repetition
from ..decoding.roles import begins_text, text_among
from ..grammar.matcher.position import Phase, Position
from ..sampling.penalty import Adjustments, History
from ..sampling.row import Pick
from ..settings.penalty import Penalty
from ..text.vocabulary import Vocabulary

_SPACE = b" \t\r\n"


def feed_loosely(position: Position, data: bytes) -> tuple[Position | None, bytes]:
    """As `Position.feed`, with any white space between JSON's tokens. It gives the text in our layout too."""
    if position.in_string and b'"' not in data:
        return position.feed(data), data
    text = b""
    for at in range(len(data)):
        byte = data[at : at + 1]
        if byte in _SPACE and not position.in_string:
            continue
        byte = b" " + byte if position.owed == b" " else byte  # after each comma and colon
        following = position.feed(byte)
        if following is None:
            return None, text
        position, text = following, text + byte
    return position, text


class ExternalMask(NamedTuple):
    """Follows the tokens and bans none. With no `position`, the text is free and all its prose counts."""

    vocabulary: Vocabulary
    penalty: Penalty
    history: History
    position: Position | None
    copy: SourceCopy | None = None  # follows the source, if there is one
    is_lost: bool = False  # the text has left the schema as we read it, so structure cannot be told from text
    repetition: Repetition | None = None  # the loop guard's, in a document
    text: bytes = b""  # for that

    def after(self, token: int, heard: Sequence[Pick] = ()) -> ExternalMask:
        if self.is_lost:
            return self
        history, position, copy = self.history, self.position, self.copy
        piece = self.vocabulary.pieces[token]
        is_text = position is None or bool(self._is_text(np.array([token]))[0])
        history = history.plus(token) if is_text else history
        if position is None:
            return self._replace(history=history, copy=copy and copy.after(piece))
        following, piece = feed_loosely(position, piece)
        if following is None:
            return self._replace(is_lost=True)
        moved = self._replace(
            history=history, position=following, copy=copy and copy.after_token(position, piece, following)
        )
        if not self.repetition or not piece:
            return moved
        repetition = self.repetition.after(self.text, position, piece, Pick(token), copy)
        return moved._replace(repetition=repetition, text=self.text + piece)

    def adjustments(self) -> Adjustments:
        if self.is_lost:
            return Adjustments()
        found = self.history.adjustments(self._is_penalised if self.penalty.exempt == "structure" else None)
        if not self.repetition or not self.position or not self.position.in_string:
            return found
        phrases = phrase_losses(self.text, self.repetition.string, self.vocabulary, self._is_penalised)
        return lowered(found, phrases | self.repetition.losses(self.text, self.position, self.vocabulary))

    def _is_penalised(self, tokens: np.ndarray) -> np.ndarray:
        found, position, copy = self._is_text(tokens), self.position, self.copy
        if copy is None:
            return found
        if position is None:
            return found & ~copy.extending(tokens, self.vocabulary)
        may_begin = not self.penalty.count_prompt
        found[found] = ~copy.continuing(position, tokens[found], self.vocabulary, may_begin)
        return found

    def _is_text(self, tokens: np.ndarray) -> np.ndarray:
        position, vocabulary = self.position, self.vocabulary
        if position is None:
            return vocabulary.is_prose[tokens]
        if position.in_string:
            return text_among(position, tokens, vocabulary)
        found = vocabulary.has_quote[tokens] & (position.phase is not Phase.DONE)
        for index in np.flatnonzero(found):
            lead, quote, rest = vocabulary.pieces[tokens[index]].partition(b'"')
            found[index] = begins_text(feed_loosely(position, lead + quote)[0], rest)
        return found
