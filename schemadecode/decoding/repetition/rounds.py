"""The repetition rule for a grammar's text, whose members are the rounds that the text itself shows.

As in a list, they must go round several times, with no fresh place in the source. Lines are its items,
so the tokens that lead to an earlier one are lowered.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from ...sampling.row import Pick
from ...text.repeats import LOOK_BACK, NUMERIC_ROUNDS, last_round, repeating_tail, skeleton_of
from ..content import LEAD
from ..tuning import ROUNDS
from .lowering import Paths, Stride, with_path

# Encoded data and ruled lines repeat honestly, so a round needs a space, a separator, or a word and a mark.
_PARTED = re.compile(rb"[\s,;]|[^\W_][\W_]|[\W_][^\W_]")
_IN_WORD = re.compile(rb"[\w\x80-\xff]")
_VALUE = re.compile(r"\d+|[^\W\d_]+")


class Turn(NamedTuple):
    """A token that the model chose. Turns sort by how good a place each is to leave a loop at."""

    rank: int
    logprob: float
    offset: int
    piece: bytes
    pick: Pick

    @staticmethod
    def of(text: bytes, piece: bytes, is_structure: bool, pick: Pick) -> Turn:
        starts_line = text[-LOOK_BACK:].rstrip(b" \t").endswith(b"\n")
        rank = 0 if starts_line else 3 if _IN_WORD.match(piece) else 1 if is_structure else 2
        return Turn(rank, round(pick.logprob, 1), len(text), piece, pick)

    @property
    def endings(self) -> list[bytes]:
        """What may be written in its place, so that the text ends with a whole round."""
        line, newline, _ = self.piece.partition(b"\n")
        if newline:
            return [line + newline, line.removesuffix(b"\r")]
        lead = LEAD.match(self.piece)
        return [self.piece[:length] for length in range(max(lead.end() if lead else 0, 1))]


def looping_round(text: bytes, source: str, is_stale: bool) -> bytes | None:
    """The latest round, if the text has gone round too often. Where repeats are mixed, a line is one."""
    unit = repeating_tail(text, ROUNDS + 1)
    if unit and (is_stale or _PARTED.search(unit * 2)):
        latest = last_round(text, unit)
        return None if _is_fresh(text, unit, latest, source) else latest
    if not is_stale:
        return None
    before, newline, begun = text[-LOOK_BACK:].rpartition(b"\n")
    if not newline:
        return begun[-NUMERIC_ROUNDS:]
    lines = text[: len(text) - len(begun)]
    if repeating_tail(lines, ROUNDS + 1) and not looping_round(lines, source, is_stale):
        return None
    return before[before.rfind(b"\n") + 1 :][len(begun) :] + newline + begun


def with_row(paths: Paths, text: bytes, turns: Sequence[Turn], source: str) -> Paths:
    """With the line that the last turn has ended. One with a number may count on, and a copy is no repeat."""
    end = turns[-1].offset
    start = text.rfind(b"\n", 0, end) + 1
    values = _VALUE.findall(text[start:end][:LOOK_BACK].decode(errors="replace"))
    if end - start > LOOK_BACK or any(map(str.isdigit, values)) or all(each in source for each in values):
        return paths
    strides = [
        Stride(each.offset, each.pick.token, math.exp(each.pick.logprob), text[start : each.offset])
        for each in turns_within(turns, start)
    ]
    return with_path(paths, strides)


def turns_within(turns: Sequence[Turn], start: int) -> list[Turn]:
    return list(takewhile(lambda turn: turn.offset >= start, reversed(turns)))[::-1]


def _is_fresh(text: bytes, unit: bytes, latest: bytes, source: str) -> bool:
    if not text.endswith(latest * 2):  # it counts on, as made-up rows do, and a prompt may ask for so many
        asked = max(map(int, re.findall(r"[0-9]{1,4}", source)), default=0)
        if skeleton_of(text).count(unit) <= max(asked, NUMERIC_ROUNDS):
            return True
    # The rarest of its values that the source has decides. One may be cut by the round's start.
    written = text.decode(errors="replace")
    values = _VALUE.findall((latest * 2).decode(errors="replace"))[1:-1]
    counts = [(written.count(each), -len(each), source.count(each)) for each in set(values) if each in source]
    uses, _, places = min(counts, default=(1, 0, 0))
    return uses <= places + 1 and places > ROUNDS
