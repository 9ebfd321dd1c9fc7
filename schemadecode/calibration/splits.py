"""How many of the labelled rows a fit keeps back from training."""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

_MOST_HELD = 1500
_MOST_EXAMPLES = 12


class Split(NamedTuple):
    training: int  # or, with no training, those that worked examples are chosen from
    scorer: int
    promise: int


def split_of(rows: int, trains: bool) -> Split:
    """A fifth is kept back, or more where that first makes a promise worth having."""
    if trains:
        held = min(round(max(0.2 * rows, min(0.35 * rows - 15, 100))), _MOST_HELD)
    else:
        held = min(rows - min(-(-rows // 3), 3 * _MOST_EXAMPLES), _MOST_HELD)
    scorer = round(0.3 * held)
    return Split(rows - held, scorer, held - scorer)


def rows_needed(documents: int, trains: bool) -> int | None:
    """For so many to be kept for the promise. None if no number is enough."""
    if documents > split_of(100 * _MOST_HELD, trains).promise:
        return None
    return next(rows for rows in count(documents) if split_of(rows, trains).promise >= documents)
