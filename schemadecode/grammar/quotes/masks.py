"""The part of a mask that keeps a quote to its source. The mask engine knows nothing of the source."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ...schema.graph.containers import Node
from ...text.passages import Passage
from ...text.regex import ANYTHING, Regex
from ...text.spelling import spell
from ...text.vocabulary import Vocabulary
from ..matcher.position import Phase, Position


def narrowed(mask: np.ndarray, position: Position, vocabulary: Vocabulary) -> np.ndarray:
    """The engine's packed mask, without the tokens that would leave the source."""
    if position.phase is Phase.KEY:
        return mask
    doubted = []
    if position.phase is Phase.STRING:
        if not any(leaf.quoted for leaf, _ in position.live):
            return mask
        ways = [_going_on(state, position.partial, vocabulary) for _, state in binding(position.live)]
        mask = mask & reduce(or_, ways)
    elif _may_be_quoted_number(position):
        doubted = vocabulary.listed(mask & ~vocabulary.quoting).tolist()
    dropped = [
        each for each in doubted if vocabulary.pieces[each] and not position.feed(vocabulary.pieces[each])
    ]
    # A token may open a quote, and go on into it.
    openings = _openings(vocabulary, position.phase is Phase.STRING)
    starts: dict[bytes, Container[str] | None] = {}
    for token in vocabulary.listed(mask & openings.tokens).tolist():
        lead, first = openings.parts[token]
        if lead not in starts:
            starts[lead] = _first_characters(position.feed(lead))
        known, piece = starts[lead], vocabulary.pieces[token]
        is_absent = first and known is not None and first not in known
        if is_absent or not position.feed(piece) or leaves_source(position, piece):
            dropped.append(token)
    return mask & ~vocabulary.packed(dropped) if dropped else mask


def binding(live: Sequence[tuple[Any, Regex]]) -> Sequence[tuple[Any, Regex]]:
    """A string's leaves that its mask follows: while it can be a quote, not those that only prefer that."""
    if len(live) < 2 or not any(isinstance(state, Passage) for _, state in live):
        return live
    return [(leaf, state) for leaf, state in live if leaf.quoted or not leaf.prefers_source]


def leaves_source(position: Position, piece: bytes) -> bool:
    """Whether a valid token turns a quote into composed text. The mask leaves such tokens out."""
    if position.phase is not Phase.STRING and b'"' not in piece:
        return False
    return position.remembered(("leaves", piece), _leaves_source, piece)


def _leaves_source(position: Position, piece: bytes) -> bool:
    for at in range(len(piece)):
        following = position.feed(piece[at : at + 1])
        if following is None:
            return False
        if position.phase is Phase.STRING and len(live := binding(position.live)) < len(position.live):
            is_closed = following.phase is not Phase.STRING
            kept = (
                {leaf for leaf, state in position.live if state.nullable}
                if is_closed
                else dict(following.live)
            )
            if not any(leaf in kept for leaf, _ in live):
                return position.feed(piece[at:]) is not None
        position = following
    return False


def _may_be_quoted_number(position: Position) -> bool:
    if position.phase is Phase.BARE:
        return any(bare.quoted for bare, _ in position.live)
    slot = position.next_member() if position.phase is Phase.GAP else position
    threads = slot.frame.threads if slot and slot.phase is Phase.VALUE else []
    return any(bare.quoted for thread in threads for bare in thread.member.value.bares)


class _Openings(NamedTuple):
    tokens: np.ndarray  # as packed bits
    parts: dict[
        int, tuple[bytes, str]
    ]  # the text up to the opening mark, and the next character if it is plain


@lru_cache(16)
def _openings(vocabulary: Vocabulary, is_in_string: bool) -> _Openings:
    pattern = re.compile(rb'(?:[^"]*"){%d}(?=([ -\[\]-~])|.)' % (1 + is_in_string), re.DOTALL)
    found = ((token, pattern.match(vocabulary.pieces[token])) for token in vocabulary.with_quote.tolist())
    parts = {token: (match[0], (match[1] or b"").decode().strip('"')) for token, match in found if match}
    return _Openings(vocabulary.packed(list(parts)), parts)


def _first_characters(opened: Position | None) -> Container[str] | None:
    """None unless the string can only be a quote."""
    live = binding(opened.live) if opened else ()
    state = live[0][1] if len(live) == 1 else None
    return state.next_characters() if isinstance(state, Passage) else None


def prepare(nodes: list[Node], vocabulary: Vocabulary) -> None:
    """A quote's first mask takes time in proportion to the source, which is better not spent in the batch."""
    for leaf in (leaf for node in nodes for leaf in node.texts if leaf.quoted and not leaf.reads):
        _going_on(leaf.language, b"", vocabulary)


def _going_on(state: Regex, partial: bytes, vocabulary: Vocabulary) -> np.ndarray:
    if not isinstance(state, Passage):
        return _by_first_byte(state, partial, vocabulary)
    if partial not in state.memo:
        state.memo[partial] = vocabulary.packed(list(set(_spellings(state, partial, vocabulary))))
    return state.memo[partial]


def _spellings(start: Passage, partial: bytes, vocabulary: Vocabulary) -> list[int]:
    """Walks the source from each place, for as long as its spelling begins some token."""
    passages, prefixes, ids, closing = (
        start.passages,
        vocabulary.prefixes,
        vocabulary.ids,
        vocabulary.by_text_before_quote,
    )
    found = list(closing.get(b"", ())) if start.nullable and not partial else []
    stack = [(place, start.language, b"", partial) for place in start.places]
    while stack:
        place, language, written, skipped = stack.pop()
        for character, to in passages.moves(place):
            spelled = _spelled(character)
            text = written + spelled[len(skipped) :]
            if (skipped and not spelled.startswith(skipped)) or text[: len(written) + 1] not in prefixes:
                continue
            rest = language if language is ANYTHING else language.after(character)
            if not passages.can_finish(to, rest):
                continue
            for length in range(len(written) + 1, len(text) + 1):
                if (token := ids.get(text[:length])) is not None:
                    found.append(token)
            if text in closing and passages.may_end(to, rest):
                found += closing[text]
            stack.append((to, rest, text, b""))
    return found


_spelled = lru_cache(4096)(spell)


def _by_first_byte(state: Regex, partial: bytes, vocabulary: Vocabulary) -> np.ndarray:
    """Roughly, for an unquoted alternative beside a quote. The exact matcher refuses the rest."""
    allowed = np.full(256, bool(partial))
    allowed[list(b'"\\')] = True
    for low, high in (each for ranges in state.branches().values() for each in ranges):
        allowed[min(low, 128) : high + 1 if high < 128 else 256] = True
    return vocabulary.packed(np.flatnonzero(allowed[vocabulary.first_bytes]))
