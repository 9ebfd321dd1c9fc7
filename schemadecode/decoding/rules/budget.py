"""Keeps a document within its tokens, by always holding an ending that fits."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

from ...errors import BudgetError, GenerationError
from ...frozen import Frozen
from ...grammar.compiled import Compiled
from ...grammar.endings.shortest import LONGEST
from ...grammar.matcher.position import Position
from ...settings.model import Settings
from ...text.vocabulary import Vocabulary
from ..tuning import LONG


class TokenLimit(NamedTuple):
    """The tokens that a prompt leaves for the answer."""

    tokens: float
    inside: str = ""  # what the prompt leaves them in, if the limit is not the request's own
    name: str = ""  # of a limit that another's loop sets

    def less(self, tokens: int) -> TokenLimit:
        return self._replace(tokens=self.tokens - tokens)

    def __str__(self) -> str:
        if self.name or not self.inside:
            return f"{self.name or 'a limit'} of {self.tokens:.0f} tokens"
        return f"the room that the prompt leaves in {self.inside} ({int(self.tokens)} tokens)"


NO_LIMIT = TokenLimit(math.inf)


class Budget(Frozen, frozen=True):
    """With closing on, there is always an ending that completes the document and fits in `left`."""

    compiled: Compiled
    counter: TokenCounter
    closes: bool
    limit: str  # in words
    left: int
    ending: bytes  # the latest that was found
    is_current: bool = True  # whether that leads on from where the document stands

    @staticmethod
    def of(compiled: Compiled, settings: Settings, limit: TokenLimit) -> Budget:
        """Raises if no document fits."""
        left, counter = (
            int(min(settings.budget, limit.tokens, sys.maxsize)),
            TokenCounter(compiled.vocabulary),
        )
        name = str(limit) if limit.tokens < settings.budget else f"max_tokens={settings.max_tokens}"
        if (ending := compiled.first_ending) is None:
            raise GenerationError("no valid document goes on from here")
        if counter.fits(ending, left):
            return Budget(compiled, counter, settings.closes, name, left, ending)
        if len(ending) >= LONGEST:
            raise BudgetError("the shortest document for this schema is over a megabyte long")
        if (needed := counter.count(ending)) == math.inf:
            start = ending[:200].decode(errors="replace")
            raise GenerationError(f"the tokenizer cannot spell what the schema demands: {start}")
        message = f"{name} is too small: the shortest document takes {needed} tokens"
        raise BudgetError(message, needed=int(needed))

    def ending_at(self, position: Position) -> bytes | None:
        return self.ending if self.is_current else self.compiled.endings.ending(position)

    def has_room(self, position: Position) -> bool:
        ending = self.ending_at(position)
        return ending is not None and self.counter.fits(ending, self.left)

    def after(self, position: Position, piece: bytes, following: Position, tokens: int = 1) -> Budget | None:
        """None if the piece may not be taken."""
        left, rest = self.left - tokens, self.ending.removeprefix(piece)
        if self.is_current and rest != self.ending and (not self.closes or self.counter.fits(rest, left)):
            return self._replace(left=left, ending=rest)
        # Past the limit on depth, only the known ending goes on: parsers refuse deeper documents.
        if following.frame.level > max(self.compiled.options.limits.depth, position.frame.level):
            return None
        if not self.closes or self._is_far_from_the_end(following):
            return self._replace(left=left, is_current=False)
        ending = self.compiled.endings.ending(following)
        fits = ending is not None and self.counter.fits(ending, left)
        return self._replace(left=left, ending=ending or b"", is_current=True) if fits else None

    def _is_far_from_the_end(self, following: Position) -> bool:
        """An ending with many unique items takes long to find, so it is sought again only when that matters.

        Until a longer part of the schema is opened, each new item only takes the place of one that it held.
        """
        endings, known = self.compiled.endings, self.ending
        if not endings.may_repeat or len(known) < LONG:
            return False
        has_room = self.counter.fits(known, (self.left - LONG) // 2)
        return has_room and endings.least_length(following) <= len(known)


class TokenCounter:
    """Finds the fewest tokens that spell a text. Successive endings share their tails, so those are kept."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._text = b""
        self._fewest: list[float] = [0]  # for the last n bytes of _text

    def fits(self, text: bytes, budget: int) -> bool:
        if len(text) <= budget and not text.translate(None, self._vocabulary.single_bytes):
            return True
        return len(text) <= budget * self._vocabulary.longest and self.count(text) <= budget

    def count(self, text: bytes) -> float:
        """Infinite if the vocabulary cannot spell it."""
        shared = min(len(text), len(self._text))
        ours, theirs = (int.from_bytes(each[len(each) - shared :], "little") for each in (text, self._text))
        shared -= ((ours ^ theirs).bit_length() + 7) // 8
        if shared < len(text):
            vocabulary, fewest = self._vocabulary, self._fewest[: shared + 1]
            for length in range(shared + 1, len(text) + 1):
                tokens = vocabulary.starting(text, len(text) - length)
                rests = [fewest[length - len(vocabulary.pieces[token])] for token in tokens]
                fewest.append(1 + min(rests, default=math.inf))
            self._text, self._fewest = text, fewest
        return self._fewest[len(text)]
