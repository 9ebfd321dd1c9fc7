"""Finds the numbers of a text, in digits of any script or in words."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import regex

from .locales import number_words, scale_words
from .reading import POINT_IS_DECIMAL, Reading

_MOST_CHARACTERS = 48  # in one number
_DECIMAL_MARKS = {".": True, ",": False, "\u066b": None}  # and what each says of the convention
_GLUED = regex.compile(r"(?:(?<![\w.])\.)?\d++(?:[.,'\u2019\u066b\u066c]\d++)*+")
_SPACED = regex.compile(r"(?<![\d.,])\d{1,3}(?:\p{Zs}\d{3}(?!\d)){1,8}(?:[.,]\d++)?")
# Only the denominators of measures, since 4/5 is as often a rating and 3/12 a date.
_FRACTION = regex.compile(
    r"(?<![\d/.,])(?:(?P<whole>\d{1,4})[\p{Zs}-]?)??"
    r"(?:(?P<sign>[\xbc-\xbe\u2150-\u215e])|(?<!\d)(?P<over>\d\d?)[/\u2044](?P<under>[2348]|16)(?![\d/]))"
)
_MARK = regex.compile(r"(\D)")
_MINUS = r"[-\u2212\u2013]"
_CURRENCY = r"(?:\p{Lu}{0,3}\p{Sc}|\b(?:\p{Lu}{3}|Rp|Rs|RM|kr)\.?)\p{Zs}?"
_BEFORE = regex.compile(
    rf"(?r)(?P<open>\()?(?P<minus>(?<![\w-]){_MINUS})?(?P<currency>{_CURRENCY})?(?P<inner>(?<![\w-]){_MINUS})?"
)
_AFTER = regex.compile(
    rf"(?P<percent>\p{{Zs}}?[%\u066a])?(?:(?P<close>(?:\p{{Zs}}?\p{{Sc}})?\))|(?P<minus>{_MINUS}(?!\S)))?"
)
_LETTERS = {"k": 3, "m": 6, "b": 9}
_REACH = 12  # characters round a number in which its sign is looked for


def numbers_in(source: str, locale: str | None) -> Iterator[Reading]:
    for match in (*_GLUED.finditer(source), *_SPACED.finditer(source)):
        if match.end() - match.start() > _MOST_CHARACTERS:
            continue
        meanings = _meanings(match[0])
        for value, mark_says in meanings:
            assumes = None if mark_says is None else (POINT_IS_DECIMAL, mark_says)
            plain = Reading(match.span(), value, (), (), assumes, len(meanings) > 1)
            for each in _with_scale(source, plain, locale):
                yield from _signed(source, each)
        for part in () if meanings else regex.finditer(r"\d+", match[0]):  # a date, a version or a list
            span = match.start() + part.start(), match.start() + part.end()
            yield _spelled(Reading(span, Decimal(part[0]), (), (part[0],)))
    yield from _fractions(source)
    words = number_words(locale)
    for match in _in_words(locale).finditer(source):
        if (number := words.get(match[0].replace("-", " ").casefold())) is not None:
            for each in _with_scale(source, Reading(match.span(), Decimal(number), ()), locale):
                yield _spelled(each._replace(forms=(source[slice(*each.span)],)))


def _fractions(source: str) -> Iterator[Reading]:
    for match in _FRACTION.finditer(source, overlapped=True):
        sign = match["sign"]
        part = unicodedata.numeric(sign) if sign else int(match["over"]) / int(match["under"])
        if 0 < part < 1:
            value = int(match["whole"] or 0) + Decimal(str(round(part, 4)))
            yield from _signed(source, Reading(match.span(), value, ()))


def _meanings(text: str) -> list[tuple[Decimal, bool | None]]:
    """Each with whether it takes the point for the decimal mark. The likelier comes first."""
    groups, marks = (parts := _MARK.split(text))[::2], parts[1::2]
    if not marks:
        return [(Decimal(text), None)]
    found, last = [], marks[-1]
    if _is_grouped(groups, marks):
        says = _DECIMAL_MARKS.get(last)
        found.append((Decimal("".join(groups)), None if says is None else not says))
    if last in _DECIMAL_MARKS and (len(marks) == 1 or _is_grouped(groups[:-1], marks[:-1])):
        is_slip = last in marks[:-1]  # as in 60.000.00, which scanned receipts have
        if not is_slip or len(groups[-1]) == 2:
            found.append(
                (Decimal(f"{''.join(groups[:-1])}.{groups[-1]}"), None if is_slip else _DECIMAL_MARKS[last])
            )
    return found[::-1] if last == "." and int(groups[-1]) % 100 else found


def _is_grouped(groups: list[str], marks: list[str]) -> bool:
    """In thousands, or as in India."""
    first, *middle, last = groups
    is_even = len(last) == 3 and {len(group) for group in middle} in (set(), {2}, {3})
    return (
        is_even and 0 < len(first) < 4 and int(first[0]) > 0 and len(set(marks)) == 1 and marks[0] != "\u066b"
    )


def _with_scale(source: str, plain: Reading, locale: str | None) -> Iterator[Reading]:
    """The number by itself, which a field may want in millions, and then with a scale that follows it."""
    yield plain
    start, end = plain.span
    if match := _scale(locale).match(source, end):
        word = (match["word"] or match["letter"] or "").casefold()
        power = int(match["power"]) if match["power"] else _LETTERS.get(word) or scale_words(locale).get(word)
        if power:
            yield plain._replace(span=(start, match.end()), value=Decimal(plain.value).scaleb(power))


@lru_cache(16)
def _scale(locale: str | None) -> regex.Pattern[str]:
    # Only beside a currency is 5m not five metres.
    letter = rf"(?<=\d)(?:k|(?<={_CURRENCY}[\d.,]{{1,12}})[KmMbB]|[KmMbB](?=\p{{Zs}}?\p{{Sc}}))"
    return regex.compile(
        rf"(?:\p{{Zs}}?(?P<word>(?i:\L<words>))|(?P<letter>{letter})|[eE](?P<power>[-+]?\d\d?))"
        r"(?![\d\p{Latin}\p{Cyrillic}\p{Greek}]|[.,]\d)",
        words=list(scale_words(locale)),
    )


def _signed(source: str, plain: Reading) -> Iterator[Reading]:
    """The number as it stands, and then with a sign or a percent sign that stands by it."""
    (start, end), value = plain.span, Decimal(plain.value)
    before, after = (
        _BEFORE.match(source, max(start - _REACH, 0), start),
        _AFTER.match(source, end, end + _REACH),
    )
    assert before and after
    text, is_bracketed = source[start:end], before["open"] and after["close"]
    priced = (before["currency"] + text,) if before["currency"] else ()
    yield _spelled(plain._replace(forms=(text, *priced)))
    if value and (is_bracketed or before["minus"] or before["inner"] or after["minus"]):
        first = before.start() + bool(before["open"] and not is_bracketed)
        span = first, after.end() if is_bracketed or after["minus"] else end
        yield _spelled(plain._replace(span=span, value=-value, forms=(source[slice(*span)], f"-{text}")))
    if after["percent"]:
        yield _spelled(plain._replace(span=(start, after.end("percent")), value=value.scaleb(-2)))


def _spelled(reading: Reading) -> Reading:
    text = f"{reading.value:f}"
    shortest = text.rstrip("0").rstrip(".") if "." in text else text
    return reading._replace(spellings=tuple(dict.fromkeys([text, shortest])))


@lru_cache(16)
def _in_words(locale: str | None) -> regex.Pattern[str]:
    words = number_words(locale)
    return regex.compile(
        r"\b\L<words>\b", regex.IGNORECASE, words=[*words, *(word.replace(" ", "-") for word in words)]
    )
