"""The part of a mask that keeps a quote to its source. The mask engine knows nothing of the source."""

from __future__ import annotations

import numpy as np

from ...schema.graph.containers import Node
from ...text.passages import Passage
from ...text.regex import Regex
from ...text.spelling import spell
from ...text.vocabulary import Vocabulary
from ..matcher.position import Phase, Position


def narrow(mask: np.ndarray, position: Position, vocabulary: Vocabulary) -> None:
    """Drops from the engine's packed mask the tokens that would leave the source."""
    if position.phase is Phase.STRING:
        if not any(isinstance(state, Passage) for _, state in position.live):
            return
        mask &= np.bitwise_or.reduce(
            [_going_on(state, position.partial, vocabulary) for _, state in position.live]
        )
    elif position.phase is Phase.KEY:
        return
    # A token with a quotation mark may open or close a quote.
    marked = vocabulary.with_quote[vocabulary.unpacked(mask)[vocabulary.with_quote]]
    for token in marked.tolist():
        if position.feed(vocabulary.pieces[token]) is None:
            mask[token >> 3] &= 255 ^ 1 << (token & 7)


def prepare(nodes: list[Node], vocabulary: Vocabulary) -> None:
    """A quote's first mask takes time in proportion to the source, which is better not spent in the batch."""
    for leaf in (leaf for node in nodes for leaf in node.texts if leaf.quoted):
        _going_on(leaf.language, b"", vocabulary)


def _going_on(state: Regex, partial: bytes, vocabulary: Vocabulary) -> np.ndarray:
    if not isinstance(state, Passage):
        return _by_first_byte(state, partial, vocabulary)
    if partial not in state.memo:
        state.memo[partial] = vocabulary.packed(_spellings(state, partial, vocabulary))
    return state.memo[partial]


def _spellings(start: Passage, partial: bytes, vocabulary: Vocabulary) -> list[int]:
    """Walks the passages for as long as their spelling begins some token."""
    found = list(vocabulary.by_text_before_quote.get(b"", ())) if start.nullable and not partial else []
    stack = [(start, b"", partial)]
    while stack:
        state, written, skipped = stack.pop()
        for character in state.next_characters():
            spelled = spell(character)
            rest = spelled[len(skipped) :]
            if not spelled.startswith(skipped) or written + rest[:1] not in vocabulary.prefixes:
                continue
            following = state.after(character)
            if not isinstance(following, Passage):
                continue
            pieces = [written + rest[:length] for length in range(1, len(rest) + 1)]
            found += [vocabulary.ids[piece] for piece in pieces if piece in vocabulary.ids]
            if following.nullable:
                found += vocabulary.by_text_before_quote.get(pieces[-1], ())
            stack.append((following, pieces[-1], b""))
    return found


def _by_first_byte(state: Regex, partial: bytes, vocabulary: Vocabulary) -> np.ndarray:
    """Roughly, for an unquoted alternative beside a quote. The exact matcher refuses the rest."""
    allowed = np.full(256, bool(partial))
    allowed[list(b'"\\')] = True
    for low, high in (each for ranges in state.branches().values() for each in ranges):
        allowed[min(low, 128) : high + 1 if high < 128 else 256] = True
    return vocabulary.packed(np.flatnonzero(allowed[vocabulary.first_bytes]))
