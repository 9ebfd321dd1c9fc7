"""What a model meant by a token that the schema does not allow, and which value it would have changed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from ...grammar.matcher.position import Phase, Position
from ...grammar.quotes.masks import binding
from ...sampling.row import Pick
from ...schema.pointers import existing_part

_SPACE, _PUNCTUATION = b" \t\r\n", b'",:}]'
_CLEAR_WISH = 2.0  # nats
_VALUE_STARTS = (*(bytes([byte]) for byte in b'"[{-0123456789'), b"true", b"false", b"null")


class Blame(Enum):
    NOBODY = "it differs only in white space, the order of keys or other structure"
    OPEN = "the open value, or between items their list"
    LAST = "the value before, which the model meant to go on with"
    NEXT = "the next member, which the model meant to leave out"


class Meaning(NamedTuple):
    blame: Blame
    position: Position  # the last one that the token reaches
    taken: int  # its bytes up to there
    closes: bool = False  # whether it means to close the container there


class Overruling(NamedTuple):
    blame: Blame
    pointer: str  # of the open value
    offset: int  # in the text


def meaning_of(position: Position, piece: bytes) -> Meaning:
    """An empty piece is a control token, by which the model means to stop."""
    is_first = position.frame.outer is None and position.phase is Phase.VALUE
    if is_first and not piece.lstrip().startswith(_VALUE_STARTS):
        return Meaning(Blame.NOBODY, position, 0)  # a preamble, or a code fence
    if position.feed(piece) and piece:
        # Nothing is wrong with its bytes, so it leads only to a repeated key or item.
        return Meaning(Blame.NOBODY if position.phase is Phase.KEY else Blame.OPEN, position, 0)
    for taken in range(len(piece) or 1):
        byte = piece[taken : taken + 1]
        if position.phase is Phase.BARE and (byte in _SPACE or byte in _PUNCTUATION):
            position = position.end_bare() or position
        if byte == b"\n" and position.phase is Phase.GAP and position.frame.count and not position.owed:
            byte = position.frame.closing()[-1:]  # in any layout, a comma would have come before it
            is_closed = position.feed(position.frame.closing())
            return Meaning(
                Blame.NOBODY if is_closed else _blame(position, byte), position, taken, closes=True
            )
        following = byte and (position.feed(byte) or _after_other_layout(position, byte))
        if not following:
            return Meaning(_blame(position, byte), position, taken)
        position = following
    return Meaning(Blame.NOBODY, position, len(piece))


def overruled_pointers(found: Sequence[Overruling], start: Position, text: bytes) -> tuple[str, ...]:
    """Each names a value of the finished document."""
    if not found:
        return ()
    value = json.loads(text)
    starts = _value_starts(start, text) if any(each.blame is not Blame.OPEN for each in found) else []
    pointers: dict[str, None] = {}
    for blame, pointer, offset in sorted(found, key=lambda each: each.offset):
        if blame is Blame.LAST:
            pointer = next((each for at, each in reversed(starts) if at < offset), pointer)
        elif blame is Blame.NEXT:
            at, pointer = next((each for each in starts if each[0] > offset), (0, pointer))
            if text.startswith(b"null", at):
                continue  # as good as left out
        pointers[existing_part(pointer, value)] = None
    return tuple(pointers)


def _value_starts(position: Position, text: bytes) -> list[tuple[int, str]]:
    starts = []
    for at in range(len(text)):
        following = position.feed(text[at : at + 1])
        assert following is not None
        is_open = position.phase in (Phase.STRING, Phase.BARE)
        if position.phase is Phase.VALUE and not position.owed:
            starts.append((at, position.pointer()))
        elif not is_open and following.phase in (Phase.STRING, Phase.BARE):  # the first item of a list
            starts.append((at, following.pointer()))
        position = following
    return starts


def _after_other_layout(position: Position, byte: bytes) -> Position | None:
    """Where a byte leads, if white space is all that is missing before it, or all that it is."""
    if position.in_string or position.phase is Phase.BARE:
        return None
    if byte in _SPACE:
        return position
    spaces = position.owed[: len(position.owed) - len(position.owed.lstrip())]
    if position.phase is Phase.GAP and not position.owed:
        closing = position.frame.closing()
        spaces = closing[:-1] if closing.endswith(byte) else position.frame.before_member().lstrip(b",")
    return position.feed(spaces + byte) if spaces else None


def _blame(position: Position, byte: bytes) -> Blame:
    """For a byte that cannot stand here. An empty one is the end of the answer."""
    phase, frame = position.phase, position.frame
    if phase is Phase.STRING:
        return Blame.NOBODY if not byte and position.feed(b'"') else Blame.OPEN
    if phase is Phase.BARE:
        return Blame.OPEN
    if byte in _SPACE:
        return Blame.NOBODY
    if phase is Phase.VALUE:
        return Blame.NOBODY if position.owed.startswith(b":") else Blame.OPEN
    if phase is Phase.KEY_START:
        return Blame.LAST if byte.isdigit() and frame.count else Blame.NOBODY  # as in 1,000
    if phase is not Phase.GAP:
        return Blame.NOBODY
    if frame.is_object and byte == b"}":
        return Blame.NEXT
    if not frame.is_object and (byte in b",]" or not frame.count):
        return Blame.OPEN
    return Blame.LAST if frame.count and byte not in _PUNCTUATION else Blame.NOBODY


def is_close_call(position: Position, pick: Pick) -> bool:
    """Among quotes or listed values, whether the model gave the allowed ones a fair chance as well."""
    live = binding(position.live) if position.phase is Phase.STRING else ()
    is_choice = bool(live) and all(leaf.quoted or leaf.role == "listed" for leaf, _ in live)
    return is_choice and pick.wanted - pick.allowed < _CLEAR_WISH


def is_worth_checking(position: Position, following: Position, text: bytes | bytearray) -> bool:
    """Whether a forced token, which leads to `following`, may stand where the model meant another value."""
    if position.phase is Phase.BARE:
        return position.text != "null"
    if position.phase is Phase.KEY_START:
        return text[-2:-1].isdigit()
    if position.phase in (Phase.KEY, Phase.VALUE):
        return following.phase is not Phase.KEY and following.phase is not Phase.VALUE
    return True
