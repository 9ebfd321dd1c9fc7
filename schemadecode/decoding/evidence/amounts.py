"""Pydantic exports a `Decimal` as a number or any string. There, an amount in a string becomes the number."""

from __future__ import annotations

import json

from ...grammar.matcher.position import Phase
from ...readings.source import Readings
from .records import Evidence
from .values import Value


def may_be_amount(evidence: Evidence) -> bool:
    position = evidence.position
    is_string = position is not None and position.phase is Phase.STRING
    return bool(position and is_string and any(leaf.is_amount for leaf, _ in position.live))


def as_amount(value: Value, source: Readings) -> Value:
    """Any other text stays as it is."""
    position = value.evidence.position
    if position is None or not may_be_amount(value.evidence):
        return value
    bares = [bare for thread in position.frame.threads for bare in thread.member.value.bares]
    fitting = (bare.first_of(each.spellings) for each in source.amounts(value.value) for bare in bares)
    texts = [text.encode() for text in fitting if text]
    return (
        value._replace(value=json.loads(texts[0]), respelled=texts[0], others=tuple(texts[1:]))
        if texts
        else value
    )
