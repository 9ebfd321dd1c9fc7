"""Follows one text through a grammar, in place, for the public `Matcher`."""

from __future__ import annotations

import numpy as np

from ..text.vocabulary import Vocabulary
from .backends.engine import MaskEngine
from .endings.search import Endings
from .matcher.position import Position


class Acceptor:
    """The mask engine, with the guards that refuse what its grammar lets through.

    `exact` is given where the grammar is loose, so that a token may lead to a dead end.
    """

    __slots__ = ("_endings", "_engine", "_vocabulary", "position")

    def __init__(
        self, engine: MaskEngine, vocabulary: Vocabulary, exact: tuple[Position, Endings] | None
    ) -> None:
        self._engine, self._vocabulary = engine, vocabulary
        self.position, self._endings = exact[0] if exact else None, exact[1] if exact else None

    @property
    def is_complete(self) -> bool:
        return self._engine.is_accepting() and (self.position is None or self.position.is_complete)

    def fill(self, mask: np.ndarray, address: int) -> None:
        """Writes the grammar's mask as packed bits. NumPy is slow to give an array's `address`."""
        self._engine.fill(address, mask.nbytes)
        if self._vocabulary.visible is not None:
            mask &= self._vocabulary.visible

    def forced(self) -> bytes:
        return self._engine.forced()

    def advance(self, token: int) -> bool:
        """False, with nothing changed, if the token is refused."""
        following = self.position and self.position.feed(self._vocabulary.pieces[token])
        if self._endings and not (following and self._endings.is_viable(following)):
            return False
        if not self._engine.consume(token):
            return False
        self.position = following
        return True
