"""Our penalty for a text that another engine's mask shapes, in whatever layout that mask allows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..decoding.grounding.source_copy import SourceCopy
from ..decoding.guards.novelty import Novelty, with_losses
from ..decoding.roles import begins_text, text_among
from ..grammar.matcher.position import Phase, Position
from ..sampling.penalty import Adjustments, History
from ..sampling.row import Pick
from ..settings.penalty import Penalty
from ..text.vocabulary import Vocabulary

_SPACE = b" \t\r\n"


def feed_loosely(position: Position, data: bytes) -> Position | None:
    """As `Position.feed`, with any white space between JSON's tokens."""
    if position.in_string and b'"' not in data:
        return position.feed(data)
    for at in range(len(data)):
        byte = data[at : at + 1]
        if byte in _SPACE and not position.in_string:
            continue
        # Our own layout has one space, after each comma and colon.
        following = position.feed(b" " + byte if position.owed == b" " else byte)
        if following is None:
            return None
        position = following
    return position


class ExternalMask(NamedTuple):
    """Follows the tokens and bans none. With no `position`, the text is free and all its prose counts."""

    vocabulary: Vocabulary
    penalty: Penalty
    history: History
    position: Position | None
    copy: SourceCopy | None = None  # follows the source, if there is one
    is_lost: bool = False  # the text has left the schema as we read it, so structure cannot be told from text
    novelty: Novelty | None = None  # the loop guard's, in a document
    text: bytes = b""  # for that

    def after(self, token: int) -> ExternalMask:
        if self.is_lost:
            return self
        history, position, copy = self.history, self.position, self.copy
        piece = self.vocabulary.pieces[token]
        is_text = position is None or bool(self._is_text(np.array([token]))[0])
        if is_text:
            history = history.copy()
            history.add(token)
        if position is None:
            return self._replace(history=history, copy=copy and copy.after(piece))
        following = feed_loosely(position, piece)
        if following is None:
            return self._replace(is_lost=True)
        copy = copy and copy.after_token(position, piece, following)
        moved = self._replace(history=history, position=following, copy=copy)
        if not self.novelty:
            return moved
        novelty = self.novelty.after(self.text, position, token, Pick(token), is_text)
        return moved._replace(novelty=novelty, text=self.text + piece)

    def adjustments(self) -> Adjustments:
        if self.is_lost:
            return Adjustments()
        found = self.history.adjustments(self._is_penalised if self.penalty.exempt == "structure" else None)
        if not self.novelty or not self.position or not self.position.in_string:
            return found
        lost = self.novelty.phrase_losses(self._is_penalised) | self.novelty.item_losses(
            self.text, self.position
        )
        return with_losses(found, lost)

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
            found[index] = begins_text(feed_loosely(position, lead + quote), rest)
        return found
