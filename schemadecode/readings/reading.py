"""One reading, and the conventions that decide between several of one passage."""

from __future__ import annotations

from decimal import Decimal
from enum import IntEnum
from typing import NamedTuple

Span = tuple[int, int]

# A convention's question, such as whether a point is the decimal mark, with its answer.
Assumption = tuple[str, bool]
POINT_IS_DECIMAL, DAY_IS_FIRST = "point is decimal", "day is first"


class Sign(IntEnum):
    """How well a reading shows that its document follows the convention that it assumes."""

    NONE = 0
    DOUBT = 1  # it decides nothing, but counts against a sign for the opposite that is not sure
    HABIT = 2  # it is how such passages are usually meant
    FAIR = 3  # the passage has no other reading, but it may be a heading's number or a list
    SURE = 4


class Reading(NamedTuple):
    span: Span
    value: Decimal | str  # a date or a time is in ISO 8601, without its zone
    spellings: tuple[str, ...] = ()  # as a record may hold the value, the best first
    forms: tuple[str, ...] = ()  # as a model may ask for it: the passage, and other ways to write it
    assumes: Assumption | None = None
    sign: Sign = Sign.NONE
    is_ruled_out: bool = False  # by a convention, in favour of another reading of its passage
    lacks_zone: bool = False
