"""Finds the numbers of a text, in digits of any script or in words."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from decimal import Decimal

import regex

from .folding import LETTER, folded, forms_of, plain
from .habits import thousands_mark, writes_a_point
from .reading import POINT_IS_DECIMAL, Reading, Sign
from .signs import Surroundings, is_only_currency, surroundings
from .words import compounds

_MOST_CHARACTERS = 48  # in one number
_DECIMAL_MARKS = {".": True, ",": False, "\u066b": None}  # and what each says of the convention
_GLUED = regex.compile(r"(?:(?<![\w./\p{M}])\.(?!\d+[.,]\d))?\d++(?:[.,'\u066b\u066c\u060c\u2e41]\d++)*+")
_SPACED = regex.compile(r"(?<!\d[.,]?)\d{1,3}(?: \d{2}){0,4}(?: \d{3}(?!\d)){1,8}(?:[.,\u066b]\d++)?")
# Only the denominators of measures, since 4/5 is as often a rating and 3/12 a date.
_FRACTION = regex.compile(
    r"(?<![\d/.,])(?:(?P<whole>\d{1,4})[ -]?)??"
    r"(?:(?P<sign>[\xbc-\xbe\u2150-\u215e])|(?<!\d)(?P<over>\d\d?)[/\u2044](?P<under>[2348]|16)(?![\d/]))"
)
_MARK = regex.compile(r"(\D)")
_LETTERS = {"k": 3, "m": 6, "b": 9}
_SHORT_SCALE = regex.compile(rf"(?:(?P<letter>[kKmMbB])|[eE](?P<power>[-+]?\d\d?))(?!\d|{LETTER}|[.,]\d)")


def numbers_in(source: str, locale: str | None) -> Iterator[Reading]:
    text, lower, in_digits = plain(source), folded(source), []
    has_point = writes_a_point(lower)
    for match in (*_GLUED.finditer(text), *_SPACED.finditer(text)):
        if match.end() - match.start() > _MOST_CHARACTERS:
            continue
        meanings, around = (
            _meanings(match.span(), match[0]),
            surroundings(text, match.start(), match.end(), locale),
        )
        in_digits += [each._replace(sign=_sign(each, match[0], around, has_point)) for each in meanings]
        for part in () if meanings else regex.finditer(r"\d+", match[0]):  # a date, a version or a list
            span = match.start() + part.start(), match.start() + part.end()
            yield _spelled(Reading(span, Decimal(part[0]), (), (source[slice(*span)],)))
    scaled = (each for number in in_digits for each in _with_scale(text, number, locale))
    for number in (*in_digits, *scaled, *_fractions(text), *compounds(lower, in_digits, locale)):
        yield from _signed(source, number, surroundings(text, *number.span, locale))


def is_amount(source: str, reading: Reading, locale: str | None) -> bool:
    """Whether a text is that number in digits, with nothing but a currency. A code such as 007 is not."""
    (start, end), text = reading.span, plain(source)
    is_in_digits = regex.match(r"\D{0,8}(?!0\d)\d", text[start:end])
    return bool(is_in_digits) and all(is_only_currency(each, locale) for each in (text[:start], text[end:]))


def _fractions(text: str) -> Iterator[Reading]:
    for match in _FRACTION.finditer(text, overlapped=True):
        sign = match["sign"]
        part = unicodedata.numeric(sign) if sign else int(match["over"]) / int(match["under"])
        if 0 < part < 1:
            yield Reading(match.span(), int(match["whole"] or 0) + Decimal(str(round(part, 4))))


def _meanings(span: tuple[int, int], text: str) -> list[Reading]:
    """The one that takes the point for the decimal mark comes first."""
    groups, marks = (parts := _MARK.split(text))[::2], parts[1::2]
    if not marks:
        return [Reading(span, Decimal(text))]
    found, last = [], marks[-1]
    if _is_grouped(groups, marks):
        says = _DECIMAL_MARKS.get(last)
        found.append(("".join(groups), None if says is None else not says))
    if last in _DECIMAL_MARKS and (len(marks) == 1 or _is_grouped(groups[:-1], marks[:-1])):
        is_slip = last in marks[:-1]  # as in 60.000.00, which scanned receipts have
        if not is_slip or len(groups[-1]) == 2:
            found.append((f"{''.join(groups[:-1])}.{groups[-1]}", None if is_slip else _DECIMAL_MARKS[last]))
    sign = Sign.NONE if len(found) > 1 else Sign.SURE if len(marks) > 1 else Sign.FAIR
    return [
        Reading(span, Decimal(digits), (), (), None if says is None else (POINT_IS_DECIMAL, says), sign)
        for digits, says in sorted(found, key=lambda each: not each[1])
    ]


def _sign(reading: Reading, digits: str, around: Surroundings, has_point: bool) -> Sign:
    """With what its surroundings say. Prices and rates can have three decimals, so `$3.100` says nothing."""
    if reading.assumes is None or reading.sign:
        return Sign.SURE if reading.sign and around.currency else reading.sign
    thousands = "," if reading.assumes[1] else "."
    if thousands not in digits:
        return Sign.HABIT if around.percent else Sign.NONE
    if thousands_mark(around.currency) == thousands:
        return Sign.SURE
    return (
        Sign.FAIR if has_point and thousands == "," else Sign.DOUBT if digits.endswith("000") else Sign.NONE
    )


def _is_grouped(groups: list[str], marks: list[str]) -> bool:
    """In thousands, or as in India."""
    first, *middle, last = groups
    is_even = len(last) == 3 and {len(group) for group in middle} in (set(), {2}, {3})
    return (
        is_even and 0 < len(first) < 4 and int(first[0]) > 0 and len(set(marks)) == 1 and marks[0] != "\u066b"
    )


def _with_scale(text: str, number: Reading, locale: str | None) -> Iterator[Reading]:
    start, end = number.span
    match = _SHORT_SCALE.match(text, end)
    # Only beside a currency is 5m not five metres.
    if match and (match["letter"] in (None, "k") or surroundings(text, start, match.end(), locale).currency):
        power = int(match["power"] or _LETTERS[match["letter"].lower()])
        yield number._replace(span=(start, match.end()), value=Decimal(number.value).scaleb(power))


def _signed(source: str, number: Reading, around: Surroundings) -> Iterator[Reading]:
    """The number as it stands, and then with a sign or a percent sign that stands by it."""
    (start, end), value = number.span, Decimal(number.value)
    passage, priced = source[start:end], source[around.start : end]
    yield _spelled(number._replace(forms=forms_of(passage, "" if "-" in plain(priced) else priced)))
    number = number._replace(sign=Sign.NONE)
    if value and (span := around.negative) and not (around.percent and around.percent[0] < start):
        forms = forms_of(source[slice(*span)], source[min(span[0], around.start) : span[1]], f"-{passage}")
        yield _spelled(number._replace(span=span, value=-value, forms=forms))
    if span := around.percent:
        if "-" not in plain(source[span[0] : start]):
            yield _spelled(number._replace(span=span, value=value.scaleb(-2)))
        if around.negative:
            span = min(span[0], around.negative[0]), max(span[1], around.negative[1])
            yield _spelled(number._replace(span=span, value=-value.scaleb(-2)))


def _spelled(reading: Reading) -> Reading:
    text = f"{reading.value:f}"
    shortest = text.rstrip("0").rstrip(".") if "." in text else text
    return reading._replace(spellings=tuple(dict.fromkeys([text, shortest])))
