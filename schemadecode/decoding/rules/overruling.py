"""What a model meant by a token that the schema does not allow, and which value it would have changed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from ...grammar.matcher.events import Event, Mark, events_in
from ...grammar.matcher.position import Phase, Position
from ...grammar.quotes.masks import binding
from ...sampling.row import Pick
from ...schema.pointers import existing_part
from ...text.spelling import spell
from ..tuning import CLEAR
from .respelling import FoldedSource

_SPACE, _PUNCTUATION = b" \t\r\n", b'",:}]'
_VALUE_STARTS = (*(bytes([byte]) for byte in b'"[{-0123456789'), b"true", b"false", b"null")


class Reason(Enum):
    """Why the model did not get its way. The last three say which value the schema changed."""

    SCHEMA = "no valid document goes on from the token"
    BUDGET = "no ending would fit the tokens that are left"
    LOOP = "it repeats itself"
    OPEN = "the open value, or between items their list"
    LAST = "the value before, which the model meant to go on with"
    NEXT = "the next member, which the model meant to leave out"


class Meaning(NamedTuple):
    blame: Reason | None  # None if it differs only in white space, the order of keys or other structure
    position: Position  # the last one that the token reaches
    taken: int  # its bytes up to there
    closes: bool = False  # whether it means to close the container there


class Note(NamedTuple):
    reason: Reason
    pointer: str  # of the open value
    offset: int  # in the text
    wish: bytes = b""  # the token that the model wanted

    @property
    def is_overruling(self) -> bool:
        return self.reason not in (Reason.BUDGET, Reason.LOOP)


def meaning_of(position: Position, piece: bytes) -> Meaning:
    """An empty piece is a control token, by which the model means to stop."""
    is_first = position.frame.outer is None and position.phase is Phase.VALUE
    if is_first and not piece.lstrip().startswith(_VALUE_STARTS):
        return Meaning(None, position, 0)  # a preamble, or a code fence
    if position.feed(piece) and piece:
        # Nothing is wrong with its bytes, so it leads only to a repeated key or item.
        return Meaning(None if position.phase is Phase.KEY else Reason.OPEN, position, 0)
    for taken in range(len(piece) or 1):
        byte = piece[taken : taken + 1]
        if position.phase is Phase.BARE and (byte in _SPACE or byte in _PUNCTUATION):
            position = position.end_bare() or position
        if byte == b"\n" and position.phase is Phase.GAP and position.frame.count and not position.owed:
            byte = position.frame.closing()[-1:]  # in any layout, a comma would have come before it
            is_closed = position.feed(position.frame.closing())
            return Meaning(None if is_closed else _blame(position, byte), position, taken, closes=True)
        following = byte and (position.feed(byte) or _after_other_layout(position, byte))
        if not following:
            return Meaning(_blame(position, byte), position, taken)
        position = following
    return Meaning(None, position, len(piece))


def overruled_pointers(notes: Sequence[Note], start: Position, text: bytes, source: str) -> tuple[str, ...]:
    """Each names a value of the finished document."""
    found = [each for each in notes if each.is_overruling]
    if not found:
        return ()
    opened = (each for each in events_in(start, text) if each.mark is Mark.OPEN)
    starts = [each for each in opened if each.position.phase is not Phase.KEY]
    value, pointers, folded = json.loads(text), [], FoldedSource(source)
    openings = {each.position.pointer(): each for each in starts}
    for note in sorted(found, key=lambda each: each.offset):
        reason, pointer, offset, _ = note
        last = next((each for each in reversed(starts) if each.at < offset), None)
        following = next((each for each in starts if each.at > offset), None)
        if reason is Reason.NEXT and following:
            if text.startswith(b"null", following.at):
                continue  # as good as left out
            pointer = following.position.pointer()
        elif reason is Reason.LAST and last:
            pointer = last.position.pointer()
        elif pointer in openings and _is_borne_out(note, openings[pointer], text, folded):
            continue
        pointers.append(existing_part(pointer, value))
    return tuple(dict.fromkeys(pointers))


def _is_borne_out(note: Note, opening: Event, text: bytes, source: FoldedSource) -> bool:
    """Whether the value is a listed one, which the model began by itself and the source names."""
    listed = [word for _, state in opening.position.live if state.kind == "words" for word in state.data]
    written = next((word for word in listed if text.startswith(b'"%s"' % spell(word), opening.at)), "")
    is_begun = note.offset > opening.at + 1 or bool(note.wish and spell(written).startswith(note.wish))
    return bool(written) and is_begun and source.has_start(written)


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


def _blame(position: Position, byte: bytes) -> Reason | None:
    """For a byte that cannot stand here. An empty one is the end of the answer."""
    phase, frame = position.phase, position.frame
    if phase is Phase.STRING:
        return None if not byte and position.feed(b'"') else Reason.OPEN
    if phase is Phase.BARE:
        return Reason.OPEN
    if byte in _SPACE:
        return None
    if phase is Phase.VALUE:
        return None if position.owed.startswith(b":") else Reason.OPEN
    if phase is Phase.KEY_START:
        return Reason.LAST if byte.isdigit() and frame.count else None  # as in 1,000
    if phase is not Phase.GAP:
        return None
    if frame.is_object and byte == b"}":
        return Reason.NEXT
    if not frame.is_object and (byte in b",]" or not frame.count):
        return Reason.OPEN
    return Reason.LAST if frame.count and byte not in _PUNCTUATION else None


def is_close_call(position: Position, pick: Pick) -> bool:
    """Among quotes or listed values, whether the model gave the allowed ones a fair chance as well."""
    live = binding(position.live) if position.phase is Phase.STRING else ()
    is_choice = bool(live) and all(leaf.quoted or leaf.role == "listed" for leaf, _ in live)
    return is_choice and pick.wanted - pick.allowed < CLEAR


def is_worth_checking(position: Position, following: Position, text: bytes) -> bool:
    """Whether a forced token, which leads to `following`, may stand where the model meant another value."""
    if position.phase is Phase.BARE:
        return position.text != "null"
    if position.phase is Phase.KEY_START:
        return text[-2:-1].isdigit()
    if position.phase in (Phase.KEY, Phase.VALUE):
        return following.phase is not Phase.KEY and following.phase is not Phase.VALUE
    return True
