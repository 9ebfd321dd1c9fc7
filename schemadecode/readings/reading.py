"""One reading, and the conventions that decide between two of one passage."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

Span = tuple[int, int]

# A convention's question, such as whether a point is the decimal mark, with its answer.
Assumption = tuple[str, bool]
POINT_IS_DECIMAL, DAY_IS_FIRST = "point is decimal", "day is first"


class Reading(NamedTuple):
    span: Span
    value: Decimal | str  # a date or a time is in ISO 8601, without its zone
    spellings: tuple[str, ...]  # as a document may write the value, the plainest first
    forms: tuple[str, ...] = ()  # as a model may copy the passage
    assumes: Assumption | None = None
    is_ambiguous: bool = False  # whether the passage has another reading, under the opposite assumption
