"""Writes what a model meant, where the mask alone would lead it elsewhere, or notes that it cannot."""

from __future__ import annotations

import re

import numpy as np

from ...frozen import Frozen
from ...grammar.guide import Guide
from ...grammar.matcher.position import Phase, Position
from ...grammar.quotes.masks import binding, leaves_source
from ...sampling.row import Pick
from ...text.passages import Passage
from ...text.vocabulary import Vocabulary
from ..copies import SourceCopy, escaped
from .overruling import Meaning, Note, Reason, is_close_call, meaning_of
from .respelling import respelled

_BARE = re.compile(rb"[-0-9][-.0-9]*|true|false")


class ForcedText(Frozen, frozen=True):
    """What has to be written next, whatever the model picks."""

    text: bytes
    ends_number: bool = False  # after the text
    meant: float | None = None  # if it only respells what the model meant: the log-probability still to count
    is_one_token: bool = False

    def tokens(self, vocabulary: Vocabulary) -> np.ndarray:
        """As packed bits."""
        if not self.text:
            return ~vocabulary.numeric
        if self.is_one_token:
            return vocabulary.beginning(self.text)
        within = vocabulary.packed(vocabulary.starting(self.text))
        return within if self.ends_number else within | vocabulary.beginning(self.text)

    def after(self, piece: bytes) -> ForcedText | None:
        rest = self.text.removeprefix(piece)
        is_followed = len(rest) < len(self.text)
        return (
            ForcedText(rest, self.ends_number, self.meant and 0.0)
            if is_followed and (rest or self.ends_number)
            else None
        )


class Moment(Frozen, frozen=True):
    """Where a document stands when the model wants a token."""

    position: Position
    text: bytes
    copy: SourceCopy | None


def hear(
    moment: Moment, pick: Pick, is_refused: bool, joins: bool, guide: Guide, vocabulary: Vocabulary
) -> tuple[ForcedText | None, Note | None]:
    """`is_refused`: whether a guard refuses the pick. `joins`: whether a bracket gets its quotation mark."""
    position, top, piece = moment.position, pick.unmasked_top, vocabulary.pieces[pick.token]
    if top is not None and not _could_stand(position, vocabulary.pieces[top], guide):
        forced, note = _meant(moment, vocabulary.pieces[top], pick.wanted)
        note = None if is_close_call(position, pick) else note
    else:
        forced, note = _meant(moment, piece, pick.wanted) if is_refused else (as_copied(moment, piece), None)
    if not forced and joins and pick.logprob < 0:  # or no other token has a chance
        forced = _joined_opening(position, piece, vocabulary)
    return forced, note


def as_copied(moment: Moment, piece: bytes) -> ForcedText | None:
    """A backslash or a quotation mark copied from the source may be valid JSON that means something else."""
    return _forced_text(moment.position, _escape(moment, piece, is_allowed=True))


def _could_stand(position: Position, piece: bytes, guide: Guide) -> bool:
    if not piece:
        return position.is_complete
    return guide.peek(position, piece) is not None and not leaves_source(position, piece)


def _joined_opening(position: Position, piece: bytes, vocabulary: Vocabulary) -> ForcedText | None:
    """For a bracket without its first quotation mark, where the tokenizer writes the two as one.

    The model means a line break to follow. With that masked, it would begin a path or some other oddity.
    """
    if not piece.endswith((b"[", b"{")) or piece + b'"' not in vocabulary.ids:
        return None
    opened, inside = position.feed(piece), position.feed(piece + b'"')
    if not opened or opened.phase is not Phase.GAP or not inside or not (first := opened.next_member()):
        return None
    empty = piece + opened.frame.closing()
    if position.feed(empty) and empty not in vocabulary.ids:
        return None  # this is how an empty one begins
    nodes = [] if opened.frame.is_object else [thread.member.value for thread in first.frame.threads]
    has_others = any(node.bares or node.objects or node.arrays for node in nodes)
    return None if has_others else ForcedText(piece + b'"', is_one_token=True)


def _meant(moment: Moment, piece: bytes, logprob: float) -> tuple[ForcedText | None, Note | None]:
    """For a token that the model wants, and that the schema does not allow."""
    position = moment.position
    escape = _escape(moment, piece, is_allowed=False) or _with_line_breaks_escaped(position, piece)
    if forced := _forced_text(position, escape):
        return forced, None
    if text := respelled(position, piece):
        return ForcedText(text, meant=logprob), None
    meaning = meaning_of(position, piece)
    closing = piece[: meaning.taken] + meaning.position.frame.closing() if meaning.closes else None
    forced = (
        _forced_text(position, closing)
        or _number_ending(position, piece, meaning)
        or _forced_text(position, _string_ending(position, piece, meaning, moment.text))
        or _as_string(position, piece, meaning)
    )
    return forced, _overruling(moment, piece, meaning)


def hear_forced(moment: Moment, forced: bytes, top: bytes, pick: Pick, guide: Guide) -> Note | None:
    """For a token that the model wanted in place of one that the grammar forced."""
    position = moment.position
    if is_close_call(position, pick):
        return None
    if top == position.owed == b" ":
        top += b"0"  # a space is a token of its own only before a number
    elif (text := respelled(position, top)) and (text.startswith(forced) or forced.startswith(text)):
        return None
    elif _could_stand(position, top, guide):
        # It would split the text in another way than its tokenizer does only to write another word.
        is_other_word = position.phase is Phase.STRING and forced.startswith(top) and b'"' not in top
        return Note(Reason.OPEN, position.pointer(), len(moment.text)) if is_other_word else None
    return _overruling(moment, top, meaning_of(position, top))


def _overruling(moment: Moment, piece: bytes, meaning: Meaning) -> Note | None:
    position, blame = moment.position, meaning.blame
    if blame:
        return Note(blame, meaning.position.pointer(), len(moment.text) + meaning.taken, piece)
    if moment.copy and moment.copy.may_be_cut and piece.strip()[:1].isalnum():
        return Note(Reason.LAST, position.pointer(), len(moment.text))
    is_comma = position.phase is Phase.BARE and piece.startswith(b",")
    if is_comma and moment.copy and moment.copy.original.has_thousands_after(position.text):
        return Note(Reason.OPEN, position.pointer(), len(moment.text))
    return None


def _forced_text(position: Position, text: bytes | None) -> ForcedText | None:
    return ForcedText(text) if text and position.feed(text) else None


def _escape(moment: Moment, piece: bytes, is_allowed: bool) -> bytes | None:
    if moment.copy is None or moment.position.phase is not Phase.STRING:
        return None
    return moment.copy.escape_for(moment.position.partial, piece, is_allowed)


def _with_line_breaks_escaped(position: Position, piece: bytes) -> bytes | None:
    """For a token that puts a line break or a tab into a string as it is."""
    is_plain = position.phase is Phase.STRING and not position.partial and b'"' not in piece
    return escaped(piece) if is_plain and piece.translate(None, b"\n\r\t") != piece else None


def _number_ending(position: Position, piece: bytes, meaning: Meaning) -> ForcedText | None:
    """It ends a number that the model wants to leave, with as much of its token as fits."""
    fitting = piece[: meaning.taken] if meaning.position.phase is Phase.BARE else b""
    last = position.feed(fitting)
    return (
        ForcedText(fitting, ends_number=True)
        if last and last.phase is Phase.BARE and last.end_bare()
        else None
    )


def _string_ending(position: Position, piece: bytes, meaning: Meaning, text: bytes) -> bytes | None:
    """The text that ends a string which the model wants to leave, with as much of its token as fits."""
    if position.phase is not Phase.STRING or position.partial:
        return None
    if meaning.position.phase is not Phase.STRING or meaning.position.frame is not position.frame:
        return piece[: piece.index(b'"') + 1]  # the token ends it itself, and goes wrong after that
    # A listed value or a quote cannot be padded, and its next best token is often what was meant.
    can_be_padded = any(
        leaf.role != "listed" and not isinstance(state, Passage) for leaf, state in binding(position.live)
    )
    is_empty = text.endswith(b'"') and not text.endswith(b'\\"')
    if not can_be_padded or (is_empty and not meaning.taken):
        return None
    return piece[: meaning.taken] + b'"'


def _as_string(position: Position, piece: bytes, meaning: Meaning) -> ForcedText | None:
    """It begins a number or a boolean as text. The mask alone would open the string with any token."""
    bare = _BARE.match(piece, meaning.taken)
    if not bare or meaning.position.in_string:
        return None
    text = piece[: meaning.taken] + b'"' + bare[0]
    following = position.feed(text)
    return ForcedText(text) if following and following.phase is Phase.STRING else None
