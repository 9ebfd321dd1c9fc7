"""What a text's grammar allows and forces, as llguidance follows it token by token."""

from __future__ import annotations

import time
from functools import lru_cache

import numpy as np
from llguidance import LLMatcher, LLParserLimits

from ..errors import GenerationError, GrammarError
from ..schema.grammars.load import STEP_LIMITS, TextGrammar
from ..text.vocabulary import Vocabulary

_LIMITS = LLParserLimits(**STEP_LIMITS, verbose_errors=False)  # type: ignore[arg-type]
# The batch waits for each mask, so a grammar has this much time, and this much more for each token.
_SECONDS, _TOKEN_SECONDS = 2.0, 0.02


class TextGuide:
    def __init__(self, matcher: LLMatcher, vocabulary: Vocabulary, seconds: float = _SECONDS) -> None:
        self._matcher, self._vocabulary, self._seconds = matcher, vocabulary, seconds

    @staticmethod
    def start(grammar: TextGrammar, vocabulary: Vocabulary) -> TextGuide:
        return TextGuide(_compiled(grammar, vocabulary).deep_copy(), vocabulary)

    def copy(self) -> TextGuide:
        return TextGuide(self._matcher.deep_copy(), self._vocabulary, self._seconds)

    @property
    def may_end(self) -> bool:
        return self._matcher.is_accepting()

    def mask(self) -> np.ndarray:
        """As packed bits. It is empty at a dead end."""
        vocabulary, started = self._vocabulary, time.thread_time()
        mask = np.empty(4 * vocabulary.words, np.uint8)
        self._matcher.unsafe_compute_mask_ptr(mask.ctypes.data, mask.nbytes)
        self._check(started)
        if self._matcher.is_error():
            return np.zeros_like(mask)
        return mask if vocabulary.visible is None else mask & vocabulary.visible

    def forced(self) -> list[int]:
        """The tokenizer's own split of the text that must come next, short of tokens that could grow."""
        started, lexer = time.thread_time(), self._vocabulary.lexer
        text = self._matcher.compute_ff_bytes()
        self._check(started)
        tokens = lexer.tokenize_partial(text)[0] if text else []
        # The text of a special token is split into that token, which is no text.
        pieces = self._vocabulary.pieces
        return tokens if all(token < len(pieces) and pieces[token] for token in tokens) else []

    def take(self, token: int) -> bool:
        """False, with nothing changed, if the token is not allowed."""
        started, is_taken = time.thread_time(), bool(self._matcher.try_consume_tokens([token]))
        self._seconds = min(self._seconds + _TOKEN_SECONDS, _SECONDS)
        self._check(started)
        return is_taken

    def reach(self, tokens: list[int]) -> int:
        """How many of the tokens could come next."""
        return self._matcher.validate_tokens(tokens)

    def ends_with(self, tokens: list[int]) -> bool:
        trial = self._matcher.deep_copy() if tokens else self._matcher
        return trial.try_consume_tokens(tokens) == len(tokens) and trial.is_accepting()

    def _check(self, started: float) -> None:
        self._seconds -= time.thread_time() - started
        error = self._matcher.get_error().partition("\n")[0][:300]
        if self._seconds < 0 or (error and not error.startswith("NoExtension")):
            raise GenerationError(
                f"the grammar takes too much work at this place ({error or 'its masks are slow'}): "
                "make its words terminals, and repeat with * in place of recursion"
            )


@lru_cache(64)
def _compiled(grammar: TextGrammar, vocabulary: Vocabulary) -> LLMatcher:
    matcher = LLMatcher(vocabulary.lexer, grammar.definition, log_level=0, limits=_LIMITS)
    matcher.compute_bitmask()  # its copies keep what the lexer has learnt
    if matcher.is_error():
        reason = matcher.get_error().partition("\n")[0][:300]
        raise GrammarError(f"the grammar cannot be used with this model's tokens: {reason}")
    return matcher
