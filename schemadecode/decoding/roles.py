"""Which tokens add to free text at a position. Only those are penalised and counted."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ..grammar.matcher.position import Phase, Position
from ..grammar.quotes.masks import binding
from ..text.passages import Passage
from ..text.regex import CHARACTER, Regex
from ..text.spelling import spell
from ..text.vocabulary import Vocabulary
from .copies import SourceCopy

Kind = Literal["quote", "listed", "number", "patterned", "text", "nothing"]


def in_free_text(position: Position) -> bool:
    """Inside a string that may be free, and that no longer follows a declared key or a listed value."""
    if len(position.live) < 2:
        return position.in_string and position.live[0][0].role == "free"
    roles = {leaf.role for leaf, _ in position.live} if position.in_string else set()
    return "free" in roles and "listed" not in roles


def plain_tokens_are_alike(position: Position) -> bool:
    """Whether one token of whole characters stands for all such tokens of the mask."""
    takes_any_text = all(_takes_any_text(state) for _, state in position.live)
    return in_free_text(position) and not position.partial and takes_any_text


def plain_tokens_end_alike(position: Position) -> bool:
    """Whether, on top of that, the same ending is sure to follow each of them."""
    is_alone = position.phase is Phase.STRING and len(position.live) == 1
    return is_alone and not position.frame.needs_values and plain_tokens_are_alike(position)


def _takes_any_text(state: Regex) -> bool:
    return state.kind == "repeat" and state.nullable and state.parts == (CHARACTER,)


def is_text(position: Position, after: Position | None, token: int, vocabulary: Vocabulary) -> bool:
    """`after` is where the token leads."""
    if after is None or not vocabulary.is_prose[token] or not in_free_text(after):
        return False
    if position.in_string:
        return after.frame is position.frame  # otherwise it closed this string and opened another
    lead, quote, rest = vocabulary.pieces[token].partition(b'"')
    return begins_text(position.feed(lead + quote), rest)


def begins_text(opened: Position | None, rest: bytes) -> bool:
    """For a token such as `["The`, which has opened a string: whether its `rest` is free text inside it."""
    after = opened.feed(rest) if opened and rest and not rest.endswith(b'"') else None
    return opened is not None and after is not None and after.frame is opened.frame and in_free_text(after)


def text_among(position: Position, tokens: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """`is_text` for many tokens. Only those that could go either way are tried one by one."""
    found = np.zeros(len(tokens), bool)
    if position.in_string and not any(leaf.role == "free" for leaf, _ in position.live):
        return found
    doubtful = vocabulary.has_quote[tokens]
    if position.in_string:
        found = vocabulary.is_prose[tokens]
        listed = [state for leaf, state in position.live if leaf.role == "listed"]
        if listed:
            starts = [
                spell(chr(low))[0]
                for state in listed
                for ranges in state.branches().values()
                for low, _ in ranges
            ]
            is_start = np.full(256, bool(position.partial))
            is_start[[*starts, 92]] = True
            doubtful |= is_start[vocabulary.first_bytes[tokens]]
    for index in doubtful.nonzero()[0]:
        token = int(tokens[index])
        found[index] = is_text(position, position.feed(vocabulary.pieces[token]), token, vocabulary)
    return found


def penalised_among(
    position: Position, tokens: np.ndarray, vocabulary: Vocabulary, copy: SourceCopy | None, may_begin: bool
) -> np.ndarray:
    """Free text, but for what goes on with a copy of the source, or if `may_begin`, starts one."""
    found = text_among(position, tokens, vocabulary)
    if copy and np.count_nonzero(found):
        found[found] = ~copy.continuing(position, tokens[found], vocabulary, may_begin)
    return found


def kind_of(position: Position, is_whole: bool = False) -> Kind:
    """Of the value that a position is in. A container counts as nothing."""
    if position.phase is Phase.GAP or (position.phase is Phase.BARE and position.text.startswith("n")):
        return "nothing"
    live = [(leaf, state) for leaf, state in position.live if state.nullable or not is_whole]
    if position.phase is Phase.BARE:
        is_listed = all(bare.language.kind == "words" and not bare.reads for bare, _ in live)
        return "listed" if is_listed or position.text[:1].isalpha() else "number"
    if all(isinstance(state, Passage) for _, state in binding(live)):
        return "quote"
    roles = {leaf.role for leaf, state in live if not isinstance(state, Passage)}
    return "text" if "free" in roles else "patterned" if "patterned" in roles else "listed"


def role(position: Position, after: Position, token: int, vocabulary: Vocabulary) -> str:
    """What a token is doing, in a word, for people to read."""
    if is_text(position, after, token, vocabulary):
        return "text"
    if position.in_string and after.frame is not position.frame:
        return "closing quote"
    if after.phase is Phase.KEY:
        return "key"
    if after.phase is Phase.BARE:
        return "literal" if after.text.isalpha() else "number"
    if position.in_string:
        roles = {leaf.role for leaf, _ in after.live}
        return "listed value" if "listed" in roles else "digits" if "free" in roles else "patterned value"
    return "punctuation"
