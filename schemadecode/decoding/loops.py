"""Spots a phrase, item or member that keeps repeating, even when a counter in it changes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from .endings import Endings
from .position import Frame, Phase, Position
from .roles import in_free_text

_NUMBER = re.compile(rb"[0-9]{1,18}")
_LOOK_BACK = 2400
_PROBE = 16
# A loop is at least this many bytes, and this many rounds. Honest lists count more often than they repeat.
_LEAST_BYTES = 64
_PHRASE_ROUNDS, _ITEM_ROUNDS, _COUNTED_ROUNDS = 3, 4, 7


def repeating_tail(text: bytes, rounds: int) -> bytes | None:
    """The unit that the text ends by repeating, with each number as 0, or None."""
    text = text[-_LOOK_BACK:]
    skeleton = _NUMBER.sub(b"0", text)
    end = len(skeleton) - 1
    while len(skeleton) >= _LEAST_BYTES and (found := skeleton.rfind(skeleton[-_PROBE:], 0, end)) >= 0:
        period, end = len(skeleton) - _PROBE - found, found + _PROBE - 1
        if period * rounds > len(skeleton):
            break
        unit = skeleton[-period:]
        for needed, may_count in ((rounds, False), (_COUNTED_ROUNDS, True)):
            times = max(needed, -(-_LEAST_BYTES // period))
            if skeleton.endswith(unit * times) and _is_steady(text, unit.count(b"0"), times, may_count):
                return unit
    return None


def _is_steady(text: bytes, per_round: int, times: int, may_count: bool) -> bool:
    """Whether each number stays the same from round to round, or if `may_count` moves by a fixed step."""
    numbers = [int(digits) for digits in _NUMBER.findall(text)[-per_round * times :]] if per_round else []
    steps = [later - earlier for earlier, later in zip(numbers, numbers[per_round:], strict=False)]
    return steps[per_round:] == steps[: len(steps) - per_round] if may_count else not any(steps)


class LoopGuard(NamedTuple):
    starts: tuple[int, ...] = ()  # where each open container begins in the text
    string_start: int = 0
    strikes: int = 0  # loops met in the open string

    def after(self, position: Position, following: Position, offset: int, struck: bool) -> LoopGuard:
        """`offset` is the length of the text before the token; `struck`, whether a loop was refused here."""
        level, frame, kept = following.frame.level, following.frame, position.frame
        # A container is the same one as before if the frame round it has not moved on.
        while frame.outer and kept.outer and frame.outer is not kept.outer:
            frame, kept = (frame.outer, kept) if frame.level > kept.level else (frame, kept.outer)
        same = min(frame.level, kept.level)
        starts = self.starts[:same] + (offset,) * (level - same)
        if following.in_string and following.frame is position.frame and position.in_string:
            return LoopGuard(starts, self.string_start, self.strikes + struck)
        return LoopGuard(starts, offset)

    def loop(
        self, text: bytes | bytearray, position: Position, piece: bytes, following: Position
    ) -> str | None:
        """The pointer of the value in which this token would keep a loop going, or None."""
        if position.in_string and following.frame is position.frame:
            # After one loop the model may find its own way on. After two, the string ends.
            recent = bytes(text[max(self.string_start, len(text) - _LOOK_BACK) :]) + piece
            is_loop = in_free_text(position) and (self.strikes >= 2 or repeating_tail(recent, _PHRASE_ROUNDS))
            return position.pointer() if is_loop else None
        if (comma := piece.rfind(b",")) >= 0:
            before = position.feed(piece[:comma])
            between = before.end_bare() if before and before.phase is Phase.BARE else before
            if (
                between
                and between.phase is Phase.GAP
                and _may_run_on(between)
                and between.frame.level <= len(self.starts)
            ):
                start = max(self.starts[between.frame.level - 1], len(text) - _LOOK_BACK)
                # The opening bracket stands where a comma's space would, so that the first item counts.
                members = re.sub(rb"^[^\[{]*[\[{]", b" ", bytes(text[start:]) + piece[: comma + 1], count=1)
                if repeating_tail(members, _ITEM_ROUNDS):
                    return between.pointer()
        if following.frame.level > max(position.frame.level, _COUNTED_ROUNDS):
            unit = repeating_tail(bytes(text[-_LOOK_BACK:]) + piece, _COUNTED_ROUNDS) or b""
            if sum(map(unit.count, b"[{")) > sum(map(unit.count, b"]}")):
                return position.pointer()
        return None


def first_loop(position: Position, pieces: Iterable[bytes], endings: Endings) -> str | None:
    """The pointer at which the guard would have stepped in, had it watched this document being written."""
    guard, text = LoopGuard(), bytearray()
    for piece in pieces:
        following = position.feed(piece)
        if following is None:
            break
        loop = guard.loop(text, position, piece, following)
        if loop is not None and len(endings.ending(following) or b"") >= len(endings.ending(position) or b""):
            return loop
        guard, position = guard.after(position, following, len(text), False), following
        text += piece
    return None


def _declared(machine: Any, frame: Frame) -> int:
    return sum(name in frame.seen for member in machine.named for name in member.key.language.data or [""])


def _may_run_on(position: Position) -> bool:
    """Whether the container is a list, or an object that has had several free keys."""
    frame = position.frame
    return frame.count >= _ITEM_ROUNDS and (
        not frame.is_object
        or any(
            machine.free and frame.count - _declared(machine, frame) >= _ITEM_ROUNDS
            for machine, _, _ in frame.threads
        )
    )
