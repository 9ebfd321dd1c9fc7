"""Finds repetition at the end of a text, even when a counter in it changes."""

from __future__ import annotations

import re

LOOK_BACK = 2400
_NUMBER = re.compile(rb"[0-9]{1,18}")
_PROBE = 16
# A loop is at least this many bytes.
# Honest lists count, or repeat a number, more often than they repeat text.
_LEAST_BYTES = 64
COUNTED_ROUNDS, NUMERIC_ROUNDS = 10, 60
_PASSAGE_BYTES, _PASSAGE_TIMES = 56, 3
_MOST_DIGITS = 40  # a 128-bit number has 39


def skeleton_of(text: bytes) -> bytes:
    return _NUMBER.sub(b"0", text)


def repeating_tail(text: bytes, rounds: int) -> bytes | None:
    """The unit that the text ends by repeating, with each number as 0, or None."""
    if len(text) < _LEAST_BYTES:
        return None
    text = text[-LOOK_BACK:]
    skeleton = skeleton_of(text)
    end = len(skeleton) - 1
    while len(skeleton) >= _LEAST_BYTES and (found := skeleton.rfind(skeleton[-_PROBE:], 0, end)) >= 0:
        period, end = len(skeleton) - _PROBE - found, found + _PROBE - 1
        if period * rounds > len(skeleton):
            break
        unit = skeleton[-period:]
        is_numeric = not unit.strip(b"0.,- ")
        for needed, may_count in ((rounds, False), (COUNTED_ROUNDS, True)):
            times = max(
                needed, -(-_LEAST_BYTES // period), NUMERIC_ROUNDS // (unit.count(b"0") or 1) * is_numeric
            )
            if skeleton.endswith(unit * times) and _is_steady(text, unit.count(b"0"), times, may_count):
                return unit
    return None


def last_round(text: bytes, unit: bytes) -> bytes:
    """The text's end that a unit of `repeating_tail` stands for."""
    pattern = re.escape(unit[::-1]).replace(b"0", _NUMBER.pattern)
    found = re.match(pattern, text[: -LOOK_BACK - 1 : -1])
    return found[0][::-1] if found else unit


def _is_steady(text: bytes, per_round: int, times: int, may_count: bool) -> bool:
    """Whether each number stays the same from round to round, or if `may_count` moves by a fixed step."""
    numbers = [int(digits) for digits in _NUMBER.findall(text)[-per_round * times :]] if per_round else []
    steps = [later - earlier for earlier, later in zip(numbers, numbers[per_round:], strict=False)]
    return steps[per_round:] == steps[: len(steps) - per_round] if may_count else not any(steps)


def runs_on(text: bytes) -> bool:
    """Whether it ends in endless digits, or in a passage that it keeps coming back to."""
    return (len(text) > _MOST_DIGITS and text[-_MOST_DIGITS - 1 :].isdigit()) or (
        len(text) >= _PASSAGE_BYTES and text.count(text[-_PASSAGE_BYTES:]) >= _PASSAGE_TIMES
    )
