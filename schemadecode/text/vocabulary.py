"""A tokenizer's tokens as exact bytes."""

from __future__ import annotations

import re
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import llguidance
import numpy as np

from ..errors import ModelError

_PLAIN = re.compile(r'[^"\\\x00-\x1f\ufffd]+')
_MOST_REMEMBERED = 256
_FEW = 48  # tokens, which Python packs sooner than NumPy does


class Vocabulary:
    """`pieces[id]` is a token's bytes: empty for special tokens, and for ids past the tokenizer's end."""

    def __init__(
        self,
        name: str,
        lexer: llguidance.LLTokenizer,
        size: int,
        eos: tuple[int, ...],
        special: Iterable[int],
    ) -> None:
        self.lexer, self.size, self.eos = lexer, size, eos
        self.words = -(-self.lexer.vocab_size // 32)
        self._beginnings: dict[bytes, np.ndarray] = {}
        silent = {*eos, *special}
        self.pieces = [
            b"" if token in silent or self.lexer.is_special_token(token) else self.lexer.decode_bytes([token])
            for token in range(size)
        ]
        # Tokens that llguidance takes for text, though they are special here or have no logit.
        doubtful = [*(token for token in silent if token not in eos), *range(size, lexer.vocab_size)]
        hidden = [token for token in doubtful if not self.lexer.is_special_token(token)]
        self.visible = ~self.packed(hidden) if hidden else None
        if missing := [chr(byte) for byte in b'{}[]",: ' if bytes([byte]) not in self.ids]:
            raise ModelError(
                f"the tokenizer {name} cannot write JSON: it has no token for {' '.join(map(repr, missing))}"
            )

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """Of two tokens with the same bytes, the later: byte fallbacks come first, and models avoid them."""
        return {piece: token for token, piece in enumerate(self.pieces) if piece}

    @cached_property
    def prefixes(self) -> frozenset[bytes]:
        return frozenset(piece[:length] for piece in self.ids for length in range(1, len(piece) + 1))

    @cached_property
    def has_quote(self) -> np.ndarray:
        return np.array([b'"' in piece for piece in self.pieces])

    @cached_property
    def with_quote(self) -> np.ndarray:
        return np.flatnonzero(self.has_quote)

    @cached_property
    def quoting(self) -> np.ndarray:
        """`with_quote`, as packed bits."""
        return self.packed(self.with_quote)

    @cached_property
    def not_digits(self) -> np.ndarray:
        """As packed bits, all tokens but the runs of several digits."""
        return ~self.packed(
            [token for token, piece in enumerate(self.pieces) if piece[1:].isdigit() and piece.isdigit()]
        )

    @cached_property
    def by_text_before_quote(self) -> dict[bytes, list[int]]:
        """The tokens that hold a quotation mark, by what comes before their first one."""
        found: dict[bytes, list[int]] = {}
        for token in self.with_quote.tolist():
            found.setdefault(self.pieces[token].partition(b'"')[0], []).append(token)
        return found

    @cached_property
    def numeric(self) -> np.ndarray:
        """As packed bits, the tokens that could go on with a number."""
        return self.packed(np.flatnonzero(np.isin(self.first_bytes, list(b"0123456789.eE+-"))))

    @cached_property
    def after_number(self) -> np.ndarray:
        """As packed bits, the tokens by which a number or a date has ended."""
        return self.text_or_end & ~self.packed(
            np.flatnonzero(np.isin(self.first_bytes, list(b"0123456789./:-")))
        )

    @cached_property
    def is_prose(self) -> np.ndarray:
        """The tokens that count as text inside a free string: not special, and not a run of digits."""
        return np.array([bool(piece) and not piece.strip().isdigit() for piece in self.pieces])

    @cached_property
    def whole_characters(self) -> np.ndarray:
        """As packed bits, the tokens that add only whole, unescaped characters to a string."""
        plain = [bool(_PLAIN.fullmatch(piece.decode(errors="replace"))) for piece in self.pieces]
        return self.packed(np.flatnonzero(plain))

    @cached_property
    def ends(self) -> np.ndarray:
        return self.packed(self.eos)

    @cached_property
    def text_or_end(self) -> np.ndarray:
        return self.packed([*(token for token, piece in enumerate(self.pieces) if piece), *self.eos])

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.ids))

    @cached_property
    def single_bytes(self) -> bytes:
        return b"".join(piece for piece in self.ids if len(piece) == 1)

    def packed(self, tokens: Sequence[int] | np.ndarray) -> np.ndarray:
        if len(tokens) < _FEW:
            bits = bytearray(4 * self.words)
            for token in tokens:
                bits[token >> 3] |= 1 << (token & 7)
            return np.frombuffer(bits, np.uint8)
        allowed = np.zeros(32 * self.words, bool)
        allowed[tokens] = True
        return np.packbits(allowed, bitorder="little")

    def listed(self, mask: np.ndarray) -> np.ndarray:
        """A narrow mask's tokens, as int32."""
        (filled,) = mask.view(np.uint32).astype(bool).nonzero()
        (bits,) = (
            np.unpackbits(mask.view(np.uint32)[filled].view(np.uint8), bitorder="little").view(bool).nonzero()
        )
        tokens = (filled[bits >> 5] * 32 + (bits & 31)).astype(np.int32)
        return tokens if self.size >= 8 * len(mask) else tokens[: tokens.searchsorted(self.size)]

    def unpacked(self, mask: np.ndarray) -> np.ndarray:
        return np.unpackbits(mask, count=self.size, bitorder="little").view(bool)

    @cached_property
    def first_bytes(self) -> np.ndarray:
        return np.array([piece[0] if piece else 0 for piece in self.pieces], np.uint8)

    def starting(self, text: bytes, start: int = 0) -> list[int]:
        """The tokens that `text` has at `start`, shortest first."""
        found = []
        for end in range(start + 1, len(text) + 1):
            piece = text[start:end]
            if piece not in self.prefixes:
                break
            if piece in self.ids:
                found.append(self.ids[piece])
        return found

    def beginning(self, prefix: bytes) -> np.ndarray:
        """As packed bits, the tokens that begin with a text. The array is shared: do not change it."""
        if (found := self._beginnings.get(prefix)) is None:
            piece_of, length = self.pieces.__getitem__, len(prefix)
            low = bisect_left(self.by_bytes, prefix, key=piece_of)
            high = bisect_right(self.by_bytes, prefix, key=lambda token: piece_of(token)[:length])
            found = self.packed(self.by_bytes[low:high])
            if len(self._beginnings) < _MOST_REMEMBERED:
                self._beginnings[prefix] = found
        return found

    @cached_property
    def by_bytes(self) -> list[int]:
        """The tokens that have bytes, in the order of those."""
        return sorted(
            (token for token, piece in enumerate(self.pieces) if piece), key=self.pieces.__getitem__
        )


def holds(mask: np.ndarray, token: int) -> bool:
    """Whether a packed mask allows a token."""
    return bool(mask[token >> 3] >> (token & 7) & 1)


def _name(tokenizer: Any) -> str:
    return repr(getattr(tokenizer, "name_or_path", "") or type(tokenizer).__name__)


def _from_transformers(tokenizer: Any, size: int, eos: tuple[int, ...]) -> Vocabulary:
    from llguidance.hf import from_tokenizer  # imports transformers

    name = _name(tokenizer)
    if not eos:
        raise ModelError(f"the tokenizer {name} has no end-of-sequence token: set its eos_token")
    known = max(tokenizer.get_vocab().values()) + 1
    if max(eos) >= max(size, known):
        raise ModelError(f"the end-of-sequence id {max(eos)} is outside the vocabulary of {name}")
    try:
        lexer = from_tokenizer(tokenizer, max(size, known), list(eos))
    except ValueError as error:
        raise ModelError(
            f"the tokenizer {name} cannot be used: its tokens must stand for exact bytes, as those of "
            f"fast byte-level and byte-fallback tokenizers do ({str(error)[:200]})"
        ) from error
    return Vocabulary(name, lexer, size, eos, tokenizer.all_special_ids)


_built: WeakKeyDictionary[Any, dict[Any, Vocabulary]] = WeakKeyDictionary()
_building = threading.Lock()


def vocabulary_of(tokenizer: Any, size: int | None = None, eos: Sequence[int] = ()) -> Vocabulary:
    """Cached while the tokenizer lives. `size` is the width of the logits; `eos` adds to its own."""
    if isinstance(tokenizer, Vocabulary):
        return tokenizer
    tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # an Outlines wrapper, or a processor
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ModelError(f"expected a fast transformers tokenizer, not {_name(tokenizer)}")
    ends = tuple(dict.fromkeys(token for token in (tokenizer.eos_token_id, *eos) if token is not None))
    key = len(tokenizer), size, ends
    with _building:
        built = _built.setdefault(tokenizer, {})
        if key not in built:
            size = size or max(tokenizer.get_vocab().values()) + 1
            same = key[0], size, ends
            built[key] = built[same] = built.get(same) or _from_transformers(tokenizer, size, ends)
        return built[key]
