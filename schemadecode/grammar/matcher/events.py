"""A document's structure, as the matcher passes through it. Whatever needs that structure reads it here."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from .position import Phase, Position

_SCALARS = (Phase.KEY, Phase.STRING, Phase.BARE)
_INNER_RUN = re.compile(rb'[^"]+')


class Mark(Enum):
    CHOICE = "a value may begin, or a container may go on or close"
    OPEN = "a value or a key begins"
    CLOSE = "a value or a key has ended"


class Event(NamedTuple):
    mark: Mark
    at: int  # in the text that was fed
    position: Position  # at the choice, or just inside what opens or closes


def events(position: Position, piece: bytes) -> Sequence[Event]:
    """Of a token, up to any byte that cannot stand. An empty one is the end of the answer."""
    if position.in_string and b'"' not in piece:
        return ()
    return position.remembered(("events", piece), lambda _: tuple(events_in(position, piece)))


def events_in(position: Position, text: bytes) -> Iterator[Event]:
    at = 0
    while True:
        if position.in_string and (run := _INNER_RUN.match(text, at)):  # nothing happens there
            if (inside := position.feed(run[0])) is None:
                return
            position, at = inside, run.end()
        if position.owed and text.startswith(position.owed, at):  # nor in layout
            position, at = Position(position.frame, position.phase), at + len(position.owed)
        byte = text[at : at + 1]
        # A number or a literal ends only with what comes after it.
        is_past = not (byte.isalnum() or byte in b"+-.") if text else True
        if position.phase is Phase.BARE and is_past and (ended := position.end_bare()):
            yield Event(Mark.CLOSE, at, position)
            position = ended
        if position.phase in (Phase.VALUE, Phase.GAP) and not position.owed:
            yield Event(Mark.CHOICE, at, position)
        following = position.feed(byte) if byte else None
        if following is None:
            return
        was_scalar, is_scalar = position.phase in _SCALARS, following.phase in _SCALARS
        if is_scalar > was_scalar or following.frame.level > position.frame.level:
            yield Event(Mark.OPEN, at, following)
        elif is_scalar < was_scalar or following.frame.level < position.frame.level:
            yield Event(Mark.CLOSE, at + 1, position)
        position, at = following, at + 1
