"""Decimals, fractions and their like, each as a JSON number and as a string."""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ...text.regex import NOTHING, Regex, either, sequence, word
from ..graph.numerals import decimals, multiples
from ..normalise.shapes import Number, exact
from .basic import BOUNDS, Json, decimal_digits, number_keywords
from .strings import caseless, matching, spelled

_PLACES = 40
_LARGEST = Fraction(10**_PLACES - 1)
_MOST_DENOMINATOR = 64
_PLAIN = r"[-+]?(?:[0-9]{1,40}(?:\.[0-9]{1,40})?|\.[0-9]{1,40})"
_REAL = r"[0-9]{1,24}(?:\.[0-9]{1,24})?(?:[eE][-+]?[0-9]{1,2})?"
_SUM = rf"-?{_REAL}(?:j|[-+]{_REAL}j)?"

COMPLEX = matching(rf"{_SUM}|\({_SUM}\)", quotable=False) | {"type": ["string", "number"]}


def are_numbers(values: Iterable[Any]) -> bool:
    return all(isinstance(value, int | float | Decimal | Fraction) for value in values)


def decimal(constraints: Json) -> list[Json]:
    """The number comes first. There is no string where no pattern could pick out the multiples."""
    keywords = number_keywords(constraints) | decimal_digits(constraints)
    if not keywords:
        text = matching(rf"{_PLAIN}(?:[eE][-+]?[0-9]{{1,2}})?") | {"format": "decimal"}
        return [{"type": "number"}, text]
    languages = [decimals(*_range(constraints), _PLACES)]
    if "multiple_of" in constraints:
        step = exact(constraints["multiple_of"])
        low, high = _range(constraints)
        languages.append(multiples(Number((float(low), 0), (float(high), 0)), step) or NOTHING)
    if NOTHING in languages:
        return [{"type": "number"} | keywords]
    patterns = [*map(spelled, languages), *_digit_limits(constraints)]
    text = matching(patterns[0]) | {"format": "decimal"}
    if patterns[1:]:
        text["allOf"] = [{"pattern": f"^(?:{each})$"} for each in patterns[1:]]
    return [{"type": "number"} | keywords, text]


def _digit_limits(constraints: Json) -> list[str]:
    """Zeros that end a fraction do not count."""
    digits, places = constraints.get("max_digits"), constraints.get("decimal_places")
    if digits is None:
        return [] if places is None else [rf"-?[0-9]+(?:\.[0-9]{{0,{places}}}0*)?"]
    ways = []
    for scale in range(digits + 1) if places is None else [places]:
        if scale < digits:
            ways.append(rf"[0-9]{{1,{digits - scale}}}(?:\.[0-9]{{0,{scale}}}0*)?")
        else:  # Pydantic counts a zero with no point as a whole digit
            ways.append(rf"0\.[0-9]{{1,{scale}}}0*")
    return [f"-?(?:{'|'.join(ways)})"]


def fraction(constraints: Json) -> list[Json]:
    keywords = number_keywords(constraints)
    if not keywords:
        ratio = r"-?[0-9]{1,24}/[1-9][0-9]{0,23}"
        return [{"type": "number"}, matching(f"{_PLAIN}|{ratio}", quotable=False)]
    low, high = _range(constraints)
    ratios = (_ratios(low, high, denominator) for denominator in range(2, _MOST_DENOMINATOR + 1))
    text = matching(spelled(either(decimals(low, high, _PLACES), *ratios)), quotable=False)
    return [{"type": "number"} | keywords, text]


def _ratios(low: Fraction, high: Fraction, denominator: int) -> Regex:
    return sequence(decimals(low * denominator, high * denominator, 0), word(f"/{denominator}"))


def byte_size(units: Iterable[str]) -> Json:
    text = matching(rf"[0-9]{{1,18}}(?:\.[0-9]{{1,9}})?(?: ?(?:{'|'.join(map(caseless, units))}))?")
    return {"anyOf": [text, {"type": "integer", "minimum": 0}]}


def _range(constraints: Json) -> tuple[Fraction, Fraction]:
    """Both ends included."""
    given = {
        name: exact(constraints[name]) for name in BOUNDS if math.isfinite(constraints.get(name, math.inf))
    }
    step = Fraction(1, 10**_PLACES)
    low = max(given.get("ge", -_LARGEST), given.get("gt", -_LARGEST - step) + step)
    high = min(given.get("le", _LARGEST), given.get("lt", _LARGEST + step) - step)
    return low, high
