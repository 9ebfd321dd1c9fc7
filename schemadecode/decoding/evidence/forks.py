"""Forks: the places at which a token chooses between something and nothing, and each side's probability.

Nothing is a null, the end of a list or an object, or passing over an optional key.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ...frozen import Frozen
from ...grammar.matcher.events import Mark, events
from ...grammar.matcher.position import Phase, Position
from ...sampling.row import Rival
from ...text.spelling import spell
from ...text.vocabulary import Vocabulary
from ...text.witnesses import shortest
from ..tuning import FEW


class Fork(Frozen, frozen=True):
    """Its sides are numbered in the order in which they get their turn, and the last one is nothing.

    Side `i` before the last is the key `keys[i]`, or if there are no keys, any member or value at all.
    """

    position: Position  # at the choice
    prefix: bytes  # the part of the token before the choice
    nothing: bytes = b""  # the byte that begins it
    keys: tuple[bytes, ...] = ()  # the rest of each declared key that may still come
    is_open: bool = False  # whether an undeclared key may come as well
    is_split: bool = False  # whether the prefix alone stands for nothing, as `}` does beside `},`

    @property
    def last(self) -> int:
        return len(self.keys) - (not self.is_open) if self.keys else 1

    def side_of(self, piece: bytes) -> int | None:
        """None for a token that does not get as far."""
        if not piece.startswith(self.prefix):
            return None
        rest = piece[len(self.prefix) :]
        if not self.keys:
            return int(rest.startswith(self.nothing) or (self.is_split and not rest))
        sides = (side for side, key in enumerate(self.keys) if key.startswith(rest) or rest.startswith(key))
        return next(sides, len(self.keys)) if rest else None

    def sides(self, rivals: Iterable[Rival], vocabulary: Vocabulary) -> dict[int, list[Rival]]:
        """The sides that have a token, in their order."""
        found: dict[int, list[Rival]] = {}
        for rival in rivals:
            if (side := self.side_of(vocabulary.pieces[rival.token])) is not None:
                found.setdefault(side, []).append(rival)
        return dict(sorted(found.items()))


def together(scores: Iterable[float]) -> float:
    """The log of the sum of some probabilities, from their logs."""
    listed = list(scores)
    top = max(listed) if listed else -math.inf
    if len(listed) < 2 or top == -math.inf:
        return top
    return top + math.log(sum([math.exp(each - top) for each in listed]))


def mass(rivals: Iterable[Rival]) -> float:
    return together([rival.raw for rival in rivals])


def watched(position: Position, mask: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """The tokens whose scores the evidence needs: all of a narrow mask, and of a wide one those that turn."""
    if np.count_nonzero(mask) > FEW:
        mask = mask & (vocabulary.quoting if position.in_string else vocabulary.not_digits)
    tokens = vocabulary.listed(mask)
    if position.phase is Phase.KEY and (fork := _key_fork(position, b"")) and fork.is_open:
        starts = [token for key in fork.keys for token in vocabulary.starting(key)]
        return np.union1d(tokens, np.array(starts, np.int32))
    return tokens


def first_fork(position: Position, piece: bytes, vocabulary: Vocabulary) -> Fork | None:
    """A token that stops just short of a choice counts as something, if nothing has tokens of its own."""
    if position.phase is Phase.STRING and b'"' not in piece:
        return None
    return position.remembered(("fork", piece), _first_fork, piece, vocabulary)


def _first_fork(position: Position, piece: bytes, vocabulary: Vocabulary) -> Fork | None:
    if position.phase is Phase.KEY and (fork := _key_fork(position, b"")):
        return fork
    for mark, at, here in events(position, piece):
        prefix = piece[:at]
        if mark is Mark.CHOICE and (nothing := _nothing_byte(here)):
            has_own_comma = (
                here.phase is Phase.GAP and here.frame.count and prefix and prefix + b"," in vocabulary.ids
            )
            is_split = bool(has_own_comma) or prefix + nothing not in vocabulary.prefixes
            return Fork(here, prefix, nothing, is_split=is_split)
        opens_key = mark is Mark.OPEN and here.phase is Phase.KEY and at + 1 < len(piece)
        if opens_key and (fork := _key_fork(here, piece[: at + 1])):
            return fork
    return None


def _nothing_byte(position: Position) -> bytes | None:
    """The byte that begins nothing, where something may stand as well."""
    threads = position.frame.threads
    if position.phase is Phase.VALUE:
        return b"n" if any(thread.member.value.takes_null for thread in threads) else None
    may_close = any(thread.machine.can_close(thread.state) for thread in threads)
    return position.frame.closing()[:1] if may_close and position.next_member() else None


def _key_fork(position: Position, prefix: bytes) -> Fork | None:
    if len(position.live) == 1 or position.partial:
        return None
    declared = [state for leaf, state in position.live if leaf.role == "listed"]
    keys = tuple(dict.fromkeys(spell(shortest(state) or "") + b'"' for state in declared))
    return Fork(position, prefix, keys=keys, is_open=len(declared) < len(position.live)) if keys else None


def ends_alike(piece: bytes, written: bytes, phase: Phase) -> bool:
    """Whether a token ends the open value just as one that begins with `written` does."""
    goes_on = (
        phase is Phase.BARE
        and piece[len(written) : len(written) + 1].translate(None, b"0123456789.eE+-") == b""
    )
    return piece.startswith(written) and (piece == written or not goes_on)
