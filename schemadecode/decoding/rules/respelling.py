"""Leads from a model's plain spelling to that of the source, or of a listed value."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property, lru_cache

from ...grammar.matcher.position import Phase, Position
from ...text.passages import Passage, Passages
from ...text.regex import NOTHING, Regex
from ...text.spelling import spell
from ..tuning import FEW

_PLAIN = str.maketrans(
    "\u2018\u2019\u02bc\u201c\u201d\u2010\u2013\u2014\u2212_", "'''\"\"---- ", "\xad\u200b"
)


@lru_cache(4096)
def _folded(text: str) -> str:
    """Without case, accents, ligatures and typographic marks."""
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


class FoldedSource:
    """Finds a text in any spelling."""

    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def _text(self) -> str:
        return _folded.__wrapped__(self._source)

    def has_words(self, text: str) -> bool:
        return bool(text and Passages(self._text).spans(_folded(text)))

    def has_start(self, text: str) -> bool:
        """Whether some word begins so."""
        return bool(re.search(rf"(?<![a-z]){re.escape(_folded(text).strip())}", self._text))


def respelled(position: Position, piece: bytes) -> bytes | None:
    """What to write for a token that a quote or a listed value has in another spelling."""
    lead, mark, rest = (b"", b"", piece) if position.phase is Phase.STRING else piece.partition(b'"')
    inside = position.feed(lead + mark) if mark else position
    wanted = _folded(rest.partition(b'"')[0].decode(errors="ignore"))
    if not inside or inside.phase is not Phase.STRING or inside.partial or not wanted.strip():
        return None
    stack = [
        (state, "", wanted)
        for leaf, state in inside.live
        if leaf.role == "listed" or isinstance(state, Passage)
    ]
    for _ in range(FEW):
        if not stack:
            break
        state, written, wanted = stack.pop()
        if not wanted:
            text = lead + mark + spell(written)
            return None if piece.startswith(text) else text
        for character in _next_characters(state):
            plain = _folded(character)
            is_alike = wanted.startswith(plain) or plain.startswith(wanted)
            if is_alike and (following := state.after(character)) is not NOTHING:
                stack.append((following, written + character, wanted[len(plain) :]))
    return None


def _next_characters(state: Regex) -> Iterable[str]:
    if isinstance(state, Passage):
        return state.next_characters()
    return [
        chr(point)
        for ranges in state.branches().values()
        for low, high in ranges
        for point in range(low, high + 1)
    ]
