"""The public view of an acceptor."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..text.vocabulary import Vocabulary
from .acceptor import Acceptor
from .matcher.keys import KeyGuard


class Matcher:
    """The state of one text. Make one with `grammar.matcher()`, and use it from one thread at a time."""

    def __init__(self, acceptor: Acceptor, vocabulary: Vocabulary, guards_keys: bool) -> None:
        self._acceptor, self._vocabulary, self._pieces = acceptor, vocabulary, vocabulary.pieces
        self._keys = KeyGuard() if guards_keys else None
        self._ended = False
        self._mask = np.zeros(4 * vocabulary.words, np.uint8)
        self._address = self._mask.ctypes.data

    def allowed(self) -> np.ndarray:
        """The grammar's mask, as bool [vocabulary]. A guard may still refuse one of its tokens."""
        return self._vocabulary.unpacked(self._packed())

    def advance(self, token_id: int) -> bool:
        """Take a token. If the mask or a guard refuses it, nothing changes and the answer is False."""
        if not 0 <= token_id < len(self._pieces):
            raise InputError(
                f"token {token_id} is outside the vocabulary, whose ids end at {len(self._pieces) - 1}"
            )
        if self._pieces[token_id] and not self._ended:
            return self._guarded(token_id, self._keys) if self._keys else self._acceptor.advance(token_id)
        is_end = token_id in self._vocabulary.eos and self.complete
        self._ended |= is_end
        return is_end

    @property
    def complete(self) -> bool:
        """Whether the text so far is a whole valid document."""
        return self._acceptor.is_complete

    def _guarded(self, token: int, keys: KeyGuard) -> bool:
        piece = self._pieces[token]
        following = keys.after(piece) if 34 in piece else keys
        if following is None or not self._acceptor.advance(token):
            return False
        if following is keys:
            keys.note(piece)
        self._keys = following
        return True

    def _packed(self) -> np.ndarray:
        """The mask as bits, in a buffer that the next call reuses."""
        if self._ended:
            return self._vocabulary.ends
        self._acceptor.fill(self._mask, self._address)
        return self._mask
