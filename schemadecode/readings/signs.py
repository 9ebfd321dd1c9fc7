"""What stands round a number: a currency, a minus sign or its like, and a percent sign."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import regex

from .folding import LETTER
from .locales import currencies
from .reading import Span

_REACH = 20  # characters


class Surroundings(NamedTuple):
    currency: str  # before the number or after it
    start: int  # of the number with its currency or its percent sign
    negative: Span | None  # of all that makes it so
    percent: Span | None


def surroundings(text: str, start: int, end: int, locale: str | None) -> Surroundings:
    """Of the number at `text[start:end]`."""
    leading, trailing = _patterns(locale)
    before, after = (
        leading.match(text, max(start - _REACH, 0), start),
        trailing.match(text, end, end + _REACH),
    )
    assert before and after
    lead = before.start("unit") if before["unit"] else start
    negative = None
    if before["open"] and after["close"]:
        negative = before.start(), after.end()
    elif before["minus"]:
        negative = min(before.start("minus"), lead), end
    elif after["minus"]:
        negative = start, after.end()
    is_percent = before["unit"] == "%" or after["unit"] == "%"
    percent = (lead, after.end("unit") if after["unit"] else end) if is_percent else None
    return Surroundings("" if is_percent else before["unit"] or after["unit"] or "", lead, negative, percent)


def is_only_currency(text: str, locale: str | None) -> bool:
    return text.strip() in ("", *currencies(locale)) or bool(regex.fullmatch(r" *\p{Sc} *", text))


@lru_cache(16)
def _patterns(locale: str | None) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    unit = rf"(?P<unit>%|(?<!{LETTER})\L<currencies>(?!{LETTER})|\p{{Lu}}{{0,3}}\p{{Sc}})"
    minus = r"(?P<minus>(?<![\w-])-)"
    before = rf"(?r)(?P<open>\( ?)?(?:{minus} ?{unit} {{0,2}}|{unit} {{0,2}}(?:(?P<minus>-) ?)?|{minus})?"
    credit = r" ?(?:[CD]R|[CD]r)\b"  # which side is negative depends on whose account it is
    dash = r"(?<![%\p{L}])-(?![\w\p{Sc}-])"
    after = rf"(?: {{0,2}}{unit})?(?:(?P<close> {{0,2}}\))|(?P<minus>{dash}|{credit}))?"
    return regex.compile(before, currencies=currencies(locale)), regex.compile(
        after, currencies=currencies(locale)
    )
