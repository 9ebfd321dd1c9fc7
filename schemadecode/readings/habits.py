"""What a document's language and currencies say of how it writes numbers and dates."""

from __future__ import annotations

from functools import cache

import regex
from babel import Locale
from babel.core import get_global
from babel.numbers import get_decimal_symbol

from .folding import folded

# Words that the languages with a decimal comma do not share.
_ENGLISH = regex.compile(
    r"\b(?:the|and|with|this|that|from|were|have|your|our|about|been|please|amount|each)\b"
)
_WITH_A_POINT = regex.compile(r"[\p{Han}\p{Katakana}\p{Hangul}\p{Thai}\p{Hebrew}\p{Devanagari}]")
_NOT_AMERICAN = regex.compile(r"[£€₹]|\b(?:gbp|eur|chf|inr|aud|nzd)\b")


def is_english(text: str) -> bool:
    """`text` is folded."""
    return bool(_ENGLISH.search(text))


def writes_a_point(text: str) -> bool:
    """Whether its language or its script is one that has no decimal comma."""
    return is_english(text) or bool(_WITH_A_POINT.search(text))


def puts_day_first(text: str) -> bool:
    """It only ranks a date's two readings."""
    return bool(_NOT_AMERICAN.search(text))


def thousands_mark(currency: str) -> str | None:
    """The mark that is no decimal one at a currency's home, by its sign or code."""
    return _thousands_marks().get(folded(currency).rstrip("."))


@cache
def _thousands_marks() -> dict[str, str]:
    homes = {"$": "US", "£": "GB", "¥": "JP", "₹": "IN", "₩": "KR", "r$": "BR", "rp": "ID", "₫": "VN"}
    found: dict[str, str] = {}
    for sign, territory in homes.items():
        mark = "," if get_decimal_symbol(Locale.parse(f"und_{territory}")) == "." else "."
        codes = [
            code
            for code, _, end, is_tender in get_global("territory_currencies")[territory]
            if is_tender and not end
        ]
        found |= dict.fromkeys([sign, *map(folded, codes)], mark)
    return found
