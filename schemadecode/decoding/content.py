"""Which tokens of a grammar's text are content, which a pattern leaves open. Only those are penalised."""

from __future__ import annotations

import re

import numpy as np

from ..frozen import Frozen
from ..sampling.penalty import Adjustments, History
from ..schema.grammars.lexemes import WORD, Keywords
from ..settings.penalty import Penalty
from ..text.vocabulary import Vocabulary
from .copies import SourceCopy, SpelledSource
from .tuning import LONG

LEAD = re.compile(rb"[^A-Za-z0-9\x80-\xff]*")
_LAST_WORD = re.compile(WORD.pattern + rb"\Z")


class Content(Frozen, frozen=True):
    """Digits, the grammar's own words and tokens that end in a mark are not. A copy may begin after each."""

    vocabulary: Vocabulary
    keywords: Keywords
    penalty: Penalty
    history: History
    copy: SourceCopy
    # By a word's start and a token: whether they are spelled out, and whether the token can begin a copy.
    known: dict[tuple[bytes, int], tuple[bool, bool]]
    word: bytes = b""  # the letters that the text ends with

    @staticmethod
    def of(
        vocabulary: Vocabulary, keywords: Keywords, penalty: Penalty, counted: list[int], source: str
    ) -> Content:
        history, copy = History(penalty, counted, vocabulary.pieces), SourceCopy(SpelledSource(source, False))
        return Content(vocabulary, keywords, penalty, history, copy, {})

    def is_spelled_out(self, token: int) -> bool:
        return self._facts(token)[0]

    def after(self, token: int, is_forced: bool = False) -> Content:
        piece, is_structure = self.vocabulary.pieces[token], is_forced or self.is_spelled_out(token)
        found = _LAST_WORD.search((self.word + piece)[-LONG:])
        state = self._replace(word=found[0] if found else b"")
        if not self.history.matters:
            return state
        copy = SourceCopy(self.copy.original)
        if not is_structure:
            copy = copy.after(_core(piece)) if self._begins(piece) else self.copy.after(piece)
        is_counted = not is_structure or self.penalty.exempt == "none"
        return state._replace(history=self.history.plus(token) if is_counted else self.history, copy=copy)

    def adjustments(self) -> Adjustments:
        is_spared = self.penalty.exempt == "structure" and self.history.matters
        return self.history.adjustments(self._is_penalised if is_spared else None)

    def _is_penalised(self, tokens: np.ndarray) -> np.ndarray:
        pieces, may_begin = self.vocabulary.pieces, not self.penalty.count_prompt
        spared = self.copy.extending(tokens, self.vocabulary)
        for index, token in enumerate(tokens.tolist()):
            is_spelled_out, is_quoted = self._facts(token)
            if is_spelled_out or (is_quoted and may_begin and self._begins(pieces[token])):
                spared[index] = True
        return ~spared

    def _begins(self, piece: bytes) -> bool:
        """Whether a token is the first of a field."""
        is_fresh = self.copy.is_whole and not self.copy.run
        return is_fresh or len(_core(piece)) < len(piece.lstrip(b" "))

    def _facts(self, token: int) -> tuple[bool, bool]:
        piece = self.vocabulary.pieces[token]
        key = (self.word if WORD.match(piece) else b""), token
        if key[0] and not self.keywords.spell(self.word):
            key = b"\xff", token  # stands for every word that is no keyword, which bounds what is kept
        if (facts := self.known.get(key)) is None:
            is_quoted = _core(piece) in self.copy.original.forms[0]
            closes = not (piece[-1:] == b" " or _core(piece[-1:]))
            facts = self.known[key] = closes or self.keywords.spell(key[0] + piece), is_quoted
        return facts


def _core(piece: bytes) -> bytes:
    return LEAD.sub(b"", piece, 1)
