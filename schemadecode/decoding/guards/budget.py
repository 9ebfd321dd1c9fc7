"""Keeps a document within its tokens, by always holding an ending that fits."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

from ...errors import BudgetError, GenerationError
from ...grammar.compiled import Compiled
from ...grammar.endings.shortest import LONGEST
from ...grammar.matcher.position import Position
from ...settings.model import Settings
from ...text.vocabulary import Vocabulary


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
_LONG_ENDING, _MARGIN = 64, 1.5


class Budget:
    """With closing on, there is always an ending that completes the document and fits in `left`."""

    def __init__(self, compiled: Compiled, settings: Settings, limit: TokenLimit) -> None:
        self.closes = settings.closes
        self.left = int(min(settings.budget, limit.tokens, sys.maxsize))
        self.limit = str(limit) if limit.tokens < settings.budget else f"max_tokens={settings.max_tokens}"
        self._endings, self._deepest = compiled.endings, compiled.options.limits.depth
        self._counter = TokenCounter(compiled.vocabulary)
        self._ending = self._last_known = compiled.first_ending
        self._check_first_ending()

    def ending(self, position: Position) -> bytes | None:
        if self._ending is None:
            self._ending = self._endings.ending(position)
        return self._ending

    def ending_after(
        self, position: Position, piece: bytes, following: Position
    ) -> tuple[bool, bytes | None]:
        """Whether a token may be taken, and the ending that is then known."""
        ending, left = None, self.left - 1
        if self._ending is not None and self._ending.startswith(piece):
            ending = self._ending[len(piece) :]
        if ending is not None and (not self.closes or self._counter.fits(ending, left)):
            return True, ending
        # Past the limit on depth, only the known ending goes on: parsers refuse deeper documents.
        if following.frame.level > max(self._deepest, position.frame.level):
            return False, None
        if not self.closes:
            return True, None
        if self._is_far_from_the_end(following):
            return True, None
        ending = self._endings.ending(following)
        return ending is not None and self._counter.fits(ending, left), ending

    def spend(self, ending: bytes | None) -> None:
        """One token, after which `ending` is known."""
        self.left -= 1
        self._ending = ending
        self._last_known = self._last_known if ending is None else ending

    def _is_far_from_the_end(self, following: Position) -> bool:
        """An ending with many unique items takes long to find, so it is sought again only when that matters.

        Until a longer part of the schema is opened, each new item only takes the place of one that it held.
        """
        known = self._last_known
        if not self._endings.may_repeat or known is None or len(known) < _LONG_ENDING:
            return False
        has_room = self._counter.fits(known, int((self.left - _LONG_ENDING) / _MARGIN))
        return has_room and self._endings.least_length(following) <= len(known)

    def _check_first_ending(self) -> None:
        ending = self._ending
        if ending is None:
            raise GenerationError("no valid document goes on from here")
        if self._counter.fits(ending, self.left):
            return
        if len(ending) >= LONGEST:
            raise BudgetError("the shortest document for this schema is over a megabyte long")
        needed = self._counter.count(ending)
        if needed == math.inf:
            start = ending[:200].decode(errors="replace")
            raise GenerationError(f"the tokenizer cannot spell what the schema demands: {start}")
        message = f"{self.limit} is too small: the shortest document takes {needed} tokens"
        raise BudgetError(message, needed=int(needed))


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
