"""What a grammar allows and forces after a text, for a decoder that may come back to it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import GenerationError
from ..frozen import Frozen
from ..text.vocabulary import Vocabulary
from .backends.engine import MaskEngine
from .endings.search import Endings
from .matcher.position import Phase, Position
from .quotes.masks import narrowed


class Terms(Frozen, frozen=True):
    vocabulary: Vocabulary
    endings: Endings | None  # where the grammar is loose, so that a token may lead to a dead end
    is_bound: bool  # to a source


class Guide:
    """The mask engine is asked only at a position that no document has come to, and catches up then.

    It knows nothing of a source, so its answers are kept by the position in the graph that has none.
    """

    __slots__ = ("_engine", "_position", "_read", "_stream", "_terms", "_unbound")

    def __init__(
        self,
        terms: Terms,
        position: Position,
        unbound: Position,
        engine: MaskEngine,
        stream: Sequence[int] = (),
        read: int = 0,
    ) -> None:
        """The engine has `read` so many tokens of the stream. It is copied before it reads more."""
        self._terms, self._position, self._unbound = terms, position, unbound
        self._engine, self._stream, self._read = engine, stream, read

    def peek(self, position: Position, piece: bytes) -> Position | None:
        """Where a piece leads from any position, or None if no valid document goes on that way."""
        following, endings = position.feed(piece), self._terms.endings
        return None if following and endings and not endings.is_viable(following) else following

    def after(self, piece: bytes, following: Position, stream: Sequence[int]) -> Guide:
        """`stream` has all the tokens so far, of which the last spell the piece."""
        unbound = self._unbound.feed(piece) if self._terms.is_bound else following
        return Guide(self._terms, following, unbound or following, self._engine, stream, self._read)

    def mask(self) -> np.ndarray:
        """As packed bits, read-only."""
        terms = self._terms
        # What a loose grammar lets through can depend on the way to a position.
        mask = self._mask() if terms.endings else self._unbound.remembered("mask", self._mask)
        return narrowed(mask, self._position, terms.vocabulary) if terms.is_bound else mask

    def forced(self) -> list[int]:
        """The tokenizer's own split of the text that must come next, short of tokens that could grow."""
        return self._unbound.remembered("forced", self._forced)

    def _mask(self, _: object = None) -> np.ndarray:
        vocabulary = self._terms.vocabulary
        mask = np.empty(4 * vocabulary.words, np.uint8)
        self._caught_up().fill(mask.ctypes.data, mask.nbytes)
        if vocabulary.visible is not None:
            mask &= vocabulary.visible
        mask.setflags(write=False)
        return mask

    def _forced(self, position: Position) -> list[int]:
        text, lexer = self._caught_up().forced(), self._terms.vocabulary.lexer
        end = position.feed(text) if text.endswith((b"}", b"]", b'"')) else None
        if end and end.phase is Phase.DONE:
            return lexer.tokenize_bytes(text)
        return lexer.tokenize_partial(text)[0] if text else []

    def _caught_up(self) -> MaskEngine:
        if self._read < len(self._stream):
            engine = self._engine.copy()
            for token in self._stream[self._read :]:
                if not engine.consume(token):
                    raise GenerationError(f"the mask engine refused token {token}, which its mask allowed")
            self._engine, self._read = engine, len(self._stream)
        return self._engine
