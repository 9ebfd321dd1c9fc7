"""Follows one text through a grammar. Every decoder, and the public `Matcher`, does so through this."""

from __future__ import annotations

import numpy as np

from ..text.vocabulary import Vocabulary
from .backends.engine import MaskEngine
from .endings.search import Endings
from .matcher.position import Position
from .quotes.masks import narrow


class Acceptor:
    """The mask engine, with the guards that refuse what its grammar lets through.

    `position` is the exact matcher, where that is followed.
    `endings` is given where the grammar is loose, so that a token may lead to a dead end.
    `quotes` says that the position is bound to a source.
    """

    __slots__ = ("_endings", "_engine", "_quotes", "_vocabulary", "position")

    def __init__(
        self,
        engine: MaskEngine,
        vocabulary: Vocabulary,
        position: Position | None,
        endings: Endings | None,
        quotes: bool,
    ) -> None:
        self._engine, self._vocabulary, self._quotes = engine, vocabulary, quotes
        self.position, self._endings = position, endings

    def copy(self) -> Acceptor:
        return Acceptor(self._engine.copy(), self._vocabulary, self.position, self._endings, self._quotes)

    @property
    def is_complete(self) -> bool:
        return self._engine.is_accepting() and (self.position is None or self.position.is_complete)

    def fill(self, mask: np.ndarray, address: int) -> None:
        """Writes the grammar's mask as packed bits. NumPy is slow to give an array's `address`."""
        self._engine.fill(address, mask.nbytes)
        if self._vocabulary.visible is not None:
            mask &= self._vocabulary.visible
        if self._quotes and self.position:
            narrow(mask, self.position, self._vocabulary)

    def forced(self) -> bytes:
        return self._engine.forced()

    def peek(self, position: Position, piece: bytes) -> Position | None:
        """Where a piece leads from `position`, or None if no valid document goes on that way."""
        following = position.feed(piece)
        if following is None or (self._endings and not self._endings.is_viable(following)):
            return None
        return following

    def advance(self, token: int, peeked: Position | None = None) -> bool:
        """False, with nothing changed, if the token is refused. `peeked` saves finding where it leads."""
        following = peeked
        if self.position is not None and following is None:
            following = self.peek(self.position, self._vocabulary.pieces[token])
            if following is None:
                return False
        if not self._engine.consume(token):
            return False
        self.position = following
        return True
