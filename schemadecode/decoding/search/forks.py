"""Finds the places at which a token chooses between something and nothing.

Nothing is a null, the end of a list or an object, or passing over an optional key.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...grammar.matcher.position import Phase, Position
from ...text.spelling import spell
from ...text.vocabulary import Vocabulary
from ...text.witnesses import shortest


class Fork(NamedTuple):
    """Its sides are numbered in the order in which they get their turn, and the last one is nothing.

    Side `i` before the last is the key `keys[i]`, or if there are no keys, any member or value at all.
    """

    position: Position  # at the choice
    prefix: bytes  # the part of the token before the choice
    nothing: bytes = b""  # the byte that begins it
    keys: tuple[bytes, ...] = ()  # the rest of each declared key that may still come
    is_open: bool = False  # whether an undeclared key may come as well
    is_split: bool = False  # no token goes on from the prefix to nothing, so the prefix stands for it

    @property
    def last(self) -> int:
        return len(self.keys) - (not self.is_open) if self.keys else 1

    @property
    def offers_quote(self) -> bool:
        """Whether something may be a field that holds a quote."""
        position = self.position.next_member() if self.position.phase is Phase.GAP else self.position
        threads = position.frame.threads if position and position.frame.is_object else []
        return any(text.quoted for thread in threads for text in thread.member.value.texts)

    def sides_of(self, piece: bytes) -> list[int]:
        rest = piece[len(self.prefix) :]
        if not self.keys:
            return [int(rest.startswith(self.nothing) or (self.is_split and not rest))]
        sides = [side for side, key in enumerate(self.keys) if key.startswith(rest) or rest.startswith(key)]
        return sides or [len(self.keys)]

    def tokens(self, sides: list[int], vocabulary: Vocabulary) -> np.ndarray:
        """As packed bits, those on some sides."""
        every = vocabulary.beginning(self.prefix)
        if not self.keys:
            nothing = vocabulary.beginning(self.prefix + self.nothing)
            if self.is_split:
                nothing = every & vocabulary.packed(vocabulary.starting(self.prefix))
            return every if len(sides) == 2 else nothing if sides == [1] else every & ~nothing
        if len(self.keys) in sides:
            others = [side for side in range(len(self.keys)) if side not in sides]
            short = vocabulary.packed(vocabulary.starting(self.prefix))
            return every & ~short & ~self.tokens(others, vocabulary)
        texts = [self.prefix + self.keys[side] + b': "' for side in sides]
        tokens = [token for text in texts for token in vocabulary.starting(text)]
        return vocabulary.packed([each for each in tokens if len(vocabulary.pieces[each]) > len(self.prefix)])


def first_fork(position: Position, piece: bytes, vocabulary: Vocabulary) -> Fork | None:
    """A token that stops just short of a choice counts as something, if nothing has tokens of its own."""
    if position.phase is Phase.STRING and b'"' not in piece:
        return None
    for taken in range(len(piece) + 1):
        prefix, byte = piece[:taken], piece[taken : taken + 1]
        here = ended_by(position, byte)
        if here.phase is Phase.KEY:
            fork = _key_fork(here, prefix) if byte else None
        else:
            nothing = _nothing_byte(here) or b""
            is_split = prefix + nothing not in vocabulary.prefixes
            fork = Fork(here, prefix, nothing, is_split=is_split) if nothing else None
        following = position.feed(byte) if byte and not fork else None
        if following is None:
            return fork
        position = following
    return None


def ended_by(position: Position, byte: bytes) -> Position:
    """A number or a literal ends only with the byte after it."""
    is_after = position.phase is Phase.BARE and byte and not byte.isalnum() and byte not in b"+-."
    return (position.end_bare() if is_after else None) or position


def _nothing_byte(position: Position) -> bytes | None:
    """The byte that begins nothing, where something may stand as well."""
    if position.owed:
        return None
    threads = position.frame.threads
    if position.phase is Phase.VALUE:
        return b"n" if any(thread.member.value.takes_null for thread in threads) else None
    if position.phase is Phase.GAP:
        may_close = any(thread.machine.can_close(thread.state) for thread in threads)
        return position.frame.closing()[:1] if may_close and position.next_member() else None
    return None


def _key_fork(position: Position, prefix: bytes) -> Fork | None:
    if len(position.live) == 1 or position.partial:
        return None
    declared = [state for leaf, state in position.live if leaf.role == "listed"]
    keys = tuple(dict.fromkeys(spell(shortest(state) or "") + b'"' for state in declared))
    return Fork(position, prefix, keys=keys, is_open=len(declared) < len(position.live)) if keys else None
