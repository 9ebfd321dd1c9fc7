"""The loop guard: spots a string, list or object that goes on without saying anything new."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...grammar.endings.search import Endings
from ...grammar.matcher.position import Frame, Phase, Position
from ...grammar.matcher.seen import NOTHING_SEEN, Seen
from ...text.repeats import COUNTED_ROUNDS, LOOK_BACK, SHORTEST_LOOP, repeating_tail, runs_on
from ..grounding.source_copy import SourceCopy
from ..roles import in_free_text
from .items import Items
from .sameness import is_as_in_source

_WORD = re.compile(rb"[A-Z]?[a-z\x80-\xff]+|[A-Z]+(?![a-z])|[0-9]+")
# Encoded data repeats short units honestly, so a phrase needs a space, or words with a mark between them.
_PHRASE = re.compile(rb" |[^\W_][/&_.,;-]|[/&_.,;-][^\W_]")
_PHRASE_ROUNDS, _ITEM_ROUNDS = 3, 4
_LONG_ITEM = 32  # bytes. Honest lists repeat labels, but hardly ever a whole record or sentence

Text = bytes | bytearray


class _Patience(NamedTuple):
    repeats: int  # items of one list that equal an earlier one
    stale: int  # free keys and listed texts since the last new word
    echoes: int  # free keys that repeat the key of a member round them


# The first is above what honest data reaches. A document that has looped once is likely to again.
_TRUSTING, _WARY = _Patience(3, 32, 4), _Patience(1, 2, 1)


class _Container(NamedTuple):
    start: int  # in the text
    member_start: int
    is_free: bool = False  # whether the open member has a free key, or is an item that holds free text
    free_members: int = 0
    items: Seen = NOTHING_SEEN
    repeats: int = 0


class LoopGuard(NamedTuple):
    containers: tuple[_Container, ...] = ()
    string_start: int = 0
    strikes: int = 0  # loops met in the open string
    patience: _Patience = _TRUSTING
    words: Seen = NOTHING_SEEN
    scanned: int = 0  # how much of the text `words` covers
    stale: int = 0
    echoes: int = 0

    def after(
        self, text: Text, position: Position, piece: bytes, following: Position, struck: bool
    ) -> LoopGuard:
        """Call it on the guard that `check` gave. `struck` says whether a loop was refused at this step."""
        level, frame, kept = following.frame.level, following.frame, position.frame
        if frame is kept and position.phase is Phase.KEY and following.phase is Phase.KEY and not struck:
            return self
        # A container is the same one as before if the frame round it has not moved on.
        while frame.outer and kept.outer and frame.outer is not kept.outer:
            frame, kept = (frame.outer, kept) if frame.level > kept.level else (frame, kept.outer)
        same = min(frame.level, kept.level)
        containers = self.containers[:same]
        if level > same:
            inside = len(text) + 1 + max(piece.rfind(b"["), piece.rfind(b"{"))
            containers += (_Container(len(text), inside),) * (level - same)
        echoes = self.echoes
        if containers and not containers[-1].is_free and following.remembered("is free", _is_free_member):
            containers = (*containers[:-1], containers[-1]._replace(is_free=True))
            echoes += _is_echo(following.frame)
        goes_on = following.in_string and following.frame is position.frame and position.in_string
        string_start, strikes = (self.string_start, self.strikes + struck) if goes_on else (len(text), 0)
        patience = _WARY if struck else self.patience
        return LoopGuard(
            containers, string_start, strikes, patience, self.words, self.scanned, self.stale, echoes
        )

    def check(
        self,
        text: Text,
        position: Position,
        piece: bytes,
        following: Position,
        copy: SourceCopy | None = None,
    ) -> tuple[LoopGuard, str | None]:
        """The guard with the token's comma counted, and the pointer of any value whose loop it feeds.

        `text` is what comes before the token's `piece`. What repeats in the source too is no loop.
        """
        if position.in_string and following.frame is position.frame:
            if len(text) + len(piece) - self.string_start < SHORTEST_LOOP and self.strikes < 2:
                return self, None
            # After one loop the model may find its own way on. After two, the string ends.
            recent = bytes(text[max(self.string_start, len(text) - LOOK_BACK) :]) + piece
            phrase = repeating_tail(recent, _PHRASE_ROUNDS)
            is_loop = self.strikes >= 2 or runs_on(recent) or bool(phrase and _PHRASE.search(phrase))
            is_loop = is_loop and not (copy and copy.is_sustained_by(piece))
            return self, position.pointer() if is_loop else None
        guard = self
        if b"," in piece and (comma := self._at_comma(text, position, piece)):
            guard, between = comma
            last = piece[: piece.rindex(b",") + 1]
            has_run_on = guard._has_run_on(text, last, between)
            before = self.containers[between.frame.level - 1]
            is_suspect = has_run_on or guard.containers[-1].repeats > before.repeats
            member, container = (
                (bytes(text[at:]) + last for at in (before.member_start, before.start))
                if is_suspect
                else (b"", b"")
            )
            if is_suspect and copy and is_as_in_source(member, container, copy.original):
                forgiven = guard.containers[-1]._replace(repeats=before.repeats)
                guard = guard._replace(containers=(*guard.containers[:-1], forgiven), stale=0)
            elif has_run_on:
                return guard, between.pointer()
        if following.frame.level > position.frame.level and self._nests_without_end(text, piece):
            return guard, position.pointer()
        return guard, None

    def _at_comma(self, text: Text, position: Position, piece: bytes) -> tuple[LoopGuard, Position] | None:
        """If the piece's last comma ends a member: the guard that has counted it, and the position there."""
        comma = piece.rfind(b",")
        before = position.feed(piece[:comma]) if comma >= 0 else None
        between = before.end_bare() if before and before.phase is Phase.BARE else before
        if not between or between.phase is not Phase.GAP or between.frame.level > len(self.containers):
            return None
        *outer, container = self.containers[: between.frame.level]
        start, end = min(self.scanned, container.member_start), len(text) + comma
        recent = bytes(text[start:]) + piece[:comma]
        words = self.words
        if new := [
            word
            for word in map(bytes.lower, _WORD.findall(recent, self.scanned - start))
            if word not in words
        ]:
            words = words.plus(*new)
        stale = self.stale + container.is_free if words is self.words else 0
        item = recent[container.member_start - start :].strip()
        # Numbers, literals and empty items repeat in honest lists.
        if not between.frame.is_object and len(item) > 2 and b'"' in item:
            weight = _TRUSTING.repeats if len(item) >= _LONG_ITEM else 1
            repeats = container.repeats + weight * (item in container.items)
            container = container._replace(items=container.items.plus(item), repeats=repeats)
        free_members = container.free_members + container.is_free
        containers = (
            *outer,
            _Container(container.start, end + 1, False, free_members, container.items, container.repeats),
        )
        return LoopGuard(
            containers, self.string_start, self.strikes, self.patience, words, end, stale, self.echoes
        ), between

    def _has_run_on(self, text: Text, last: bytes, between: Position) -> bool:
        container = self.containers[-1]
        if container.repeats >= self.patience.repeats or (container.free_members and self._has_nothing_new):
            return True
        if (container.free_members if between.frame.is_object else between.frame.count) < _ITEM_ROUNDS:
            return False
        recent = bytes(text[max(container.start, len(text) - LOOK_BACK) :]) + last
        # The opening bracket stands where a comma's space would, so that the first item counts.
        return bool(repeating_tail(re.sub(rb"^[^\[{]*[\[{]", b" ", recent, count=1), _ITEM_ROUNDS))

    @property
    def _has_nothing_new(self) -> bool:
        return self.stale >= self.patience.stale or self.echoes >= self.patience.echoes

    def _nests_without_end(self, text: Text, piece: bytes) -> bool:
        if self.echoes >= self.patience.echoes and self.containers and self.containers[-1].is_free:
            return True
        if len(self.containers) < COUNTED_ROUNDS:
            return False
        unit = repeating_tail(bytes(text[-LOOK_BACK:]) + piece, COUNTED_ROUNDS) or b""
        return sum(map(unit.count, b"[{")) > sum(map(unit.count, b"]}"))


def _is_free_member(position: Position) -> bool:
    frame = position.frame
    if not frame.is_object:
        return in_free_text(position)
    return frame.key is not None and all(thread.member.key.role != "listed" for thread in frame.threads)


def _is_echo(frame: Frame) -> bool:
    outer = frame.outer
    while outer and outer.key != frame.key:
        outer = outer.outer
    return frame.key is not None and outer is not None


def is_demanded(position: Position, ending: bytes | None, ending_after: bytes | None) -> bool:
    """Whether a token brings the end nearer by more than layout, so that its repeat is the schema's own."""
    return (
        ending is not None
        and ending_after is not None
        and len(ending_after) + len(position.owed) < len(ending)
    )


def first_loop(position: Position, pieces: Iterable[bytes], endings: Endings) -> str | None:
    """The pointer at which the guard would have stepped in, had it watched this document being written."""
    guard, items, text = LoopGuard(), Items(), bytearray()
    for piece in pieces:
        following = position.feed(piece)
        if following is None:
            break
        guard, loop = guard.check(text, position, piece, following)
        if loop is not None and not is_demanded(
            position, endings.ending(position), endings.ending(following)
        ):
            return loop
        if (items := items.after(text, position, 0, piece, None)).repeat:
            return position.pointer()
        guard, position = guard.after(text, position, piece, following, False), following
        text += piece
    return None
