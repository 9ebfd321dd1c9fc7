"""Finds the days that a text names, as far as it writes them out: a year may be short, or missing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from ..settings.model import parse_locale
from .folding import LETTER
from .locales import date_marks, date_words, languages_of, months, number_words, order_of
from .reading import DAY_IS_FIRST, Assumption, Sign, Span
from .times import RANGE

_ERAS = {
    "令和": 2018,
    "平成": 1988,
    "昭和": 1925,
    "民國": 1911,
    "民国": 1911,
}  # the year before each one's first
BUDDHIST_YEARS = range(2400, 2700)
_REACH = 16  # characters before a day, for the start of its range
_ORDINAL = r"(?:(?:st|nd|rd|th|er|º|°)(?!\p{L})|[日일])?"
_YEAR_FIRST_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_COMPACT = regex.compile(r"(?<![\d.,])((?:19|20)\d\d)(\d\d)(\d\d)(?!\d|[.,]\d)")
_SHORT = regex.compile(r"(?<![\d./])(\d\d?)(?:(/)(\d\d?)|(\.)(\d\d?)\.)(?![\d/]|[.,]\d)")
_RANGE_BEFORE = regex.compile(rf"(?r)(?<![\d./:-])(?P<day>\d\d?){_ORDINAL}\.?{RANGE}")
_RANGE_AFTER = regex.compile(rf"{RANGE}(?P<day>\d\d?){_ORDINAL}(?![\d/:]|[.,-]\d)")


class Day(NamedTuple):
    span: Span
    day: int
    month: int
    year: str = ""  # as it is written
    forms: tuple[
        Span | tuple[Span, Span], ...
    ] = ()  # other parts of the text by which a model may ask for it
    assumes: Assumption | None = None
    sign: Sign = Sign.NONE


def days_in(text: str, locale: str | None, is_english: bool) -> list[Day]:
    """`text` is folded. A day of 0 stands for a whole month."""
    compact = (Day(each.span(), int(each[3]), int(each[2]), each[1]) for each in _COMPACT.finditer(text))
    found = [*_in_digits(text, locale, is_english), *_worded(text, locale), *compact]
    # A date with its whole year keeps its characters. In `2 May 2025 3 June`, the year is not June's.
    owners: dict[int, Span] = {}
    for day in sorted(filter(is_firm, found), key=lambda each: (each.span[0], -each.span[1])):
        if day.span[0] not in owners:
            owners |= dict.fromkeys(range(*day.span), day.span)
    return [
        day
        for day in found
        if all(owners.get(at, day.span) == day.span for at in (day.span[0], day.span[1] - 1))
    ]


def is_firm(day: Day) -> bool:
    return len(day.year) == 4 and (1900 <= int(day.year) < 2100 or int(day.year) in BUDDHIST_YEARS)


def _in_digits(text: str, locale: str | None, is_english: bool) -> Iterator[Day]:
    short = parse_locale(locale).date_formats["short"] if locale else None
    may_lead_with_year = bool(_YEAR_FIRST_SCRIPT.search(text))
    for match in _numeric(locale).finditer(text):
        first, second, third, span = match["a"], match["b"], match["c"], match.span()
        mark = match["mark"].strip()[:1]
        is_own_form = short is not None and order_of(short)[0] == "y" and mark in short.pattern
        led = Day(
            span, int(third), int(second), str(_ERAS[match["era"]] + int(first)) if match["era"] else first
        )
        if len(led.year) == 4 or (len(first) == 2 and len(third) < 3 and (is_own_form or mark in "年년")):
            yield from _with_range(text, led, match.span("c"))
        elif len(third) > 1:
            yield from [led] * (may_lead_with_year and len(first) == len(third) and not locale)
            for day in _either_order(span, first, second, third, mark, is_english):
                yield from _with_range(text, day, match.span("a")) if day.day == int(first) else [day]
            yield from [led] * (int(first) > 31)
    for match in _SHORT.finditer(text):
        yield from _either_order(
            match.span(), match[1], match[3] or match[5], "", match[2] or ".", is_english
        )


def _either_order(span: Span, first: str, second: str, year: str, mark: str, is_english: bool) -> list[Day]:
    """Only English puts the month first between points. With no year, it may as well be a fraction."""
    orders = [(int(first), int(second), True), (int(second), int(first), False)]
    fitting = [(day, month, answer) for day, month, answer in orders if 0 < month <= 12 and 0 < day <= 31]
    if first.lstrip("0") == second.lstrip("0"):
        return [Day(span, day, month, year) for day, month, _ in fitting[:1]]
    usual = Sign.HABIT if mark == "." and not is_english else Sign.NONE
    signs = [Sign.SURE if year else Sign.NONE] if len(fitting) == 1 else [usual, Sign.NONE]
    found = [
        Day(span, day, month, year, (), (DAY_IS_FIRST, answer), sign)
        for (day, month, answer), sign in zip(fitting, signs, strict=False)
    ]
    return found if mark != "/" else found[::-1]


def _worded(text: str, locale: str | None) -> Iterator[Day]:
    for match in _with_month(locale).finditer(text, overlapped=True):
        month, year = months(locale)[match["month"]], match["year"] or ""
        day = _day_words(locale)[match["word"]] if match["word"] else int(match["day"] or 0)
        found = Day(match.span(), day, month, year)
        if match["last"]:  # as in Oct 17-19, 2025
            start, rest = (match.start(), match.end("core")), (match.end("last"), match.end())
            yield found._replace(span=start, forms=((start, rest),))
            head, last = (match.start(), match.start("day")), match.span("last")
            forms = ((head, last), (head, (last[0], match.end())))
            yield Day((last[0], match.end()), int(match["to"]), month, year, forms)
            continue
        if match["core"] and year:  # a model may leave the year out, and an odd one may be an amount
            is_usual = len(year) == 2 or is_firm(found)
            yield from [Day(match.span("core"), day, month)] * (not is_usual)
            found = found._replace(forms=(match.span("core"),) * is_usual)
        if match["perhaps"]:  # the year, or the next thing in the text
            yield found._replace(span=(match.start(), match.end("perhaps")), year=match["perhaps"])
        yield from _with_range(text, found, match.span("day")) if match["day"] else [found]


def _with_range(text: str, day: Day, place: Span) -> Iterator[Day]:
    """And the day at the other end of a range, where only its number is written. `place` is this one's."""
    yield day
    start, end = day.span
    other = day._replace(sign=Sign.NONE)
    match = _RANGE_BEFORE.match(text, max(start - _REACH, 0), start) if place[0] == start else None
    if match and int(match["day"]) < day.day:
        forms = ((match.span("day"), (place[1], end)),)
        yield other._replace(span=match.span("day"), day=int(match["day"]), forms=forms)
    is_last = place[0] > start and end - place[1] < 2
    if is_last and (match := _RANGE_AFTER.match(text, end)) and int(match["day"]) > day.day:
        last = match.start("day"), match.end()
        yield other._replace(span=last, day=int(match["day"]), forms=(((start, place[0]), last),))


@lru_cache(16)
def _day_words(locale: str | None) -> dict[str, int]:
    known = number_words(languages_of(locale)) | number_words(languages_of(locale), are_ordinal=True)
    return {word: day for word, day in known.items() if 1 <= day <= 31}


@lru_cache(16)
def _numeric(locale: str | None) -> regex.Pattern[str]:
    word = r"[ ./-]{0,2}\L<words>[ .]{0,2}"
    middles = [
        r"(?P<mark> ?(?P<same>[./-]) ?)(?P<b>\d\d?) ?(?P=same) ?",
        rf"(?P<mark>{word})(?P<b>\d\d?){word}",
    ]
    middles += [rf"(?P<mark>{regex.escape(a)})(?P<b>\d\d?){regex.escape(b)}" for a, b in date_marks(locale)]
    first = r"(?P<era>\L<eras>) ?(?P<a>\d{1,3})|(?<!\d|\d[./]|\d-\d\d?-)(?P<a>\d{4}|\d\d?)"
    pattern = rf"(?:{first})(?:{'|'.join(middles)})(?P<c>\d{{4}}|\d\d?)[日일]?(?!\d|[./]\d)"
    return regex.compile(pattern, words=date_words(locale), eras=list(_ERAS))


@lru_cache(16)
def _with_month(locale: str | None) -> regex.Pattern[str]:
    glue = r"(?:[ .,/'()\u060c-]|\L<words>){0,12}?"
    near = r"(?:(?! -)[ .,/'()\u060c-]|\L<words>){0,12}?"  # a dash after a space is a range's
    day, month = rf"(?<!\d)(?P<day>\d\d?)(?![\d:]){_ORDINAL}", r"(?P<month>\L<months>)(?!(?<=\d)\d)"
    whole, long_year = rf"(?!{LETTER})", r"(?P<year>\d{4})(?![\d:]|[.,]\d)"
    two = r"(?![\d:]|[.,]\d|\p{L}| \L<months>\b)"
    short_year = rf"(?:(?<=[/.-]\p{{L}}+|\p{{L}}[/.-]\d\d?)[/.-]|,? '|(?<=\d\p{{L}}{{3}}))(?P<year>\d\d){two}"
    year = rf"(?:{glue}{long_year}|{short_year}|{whole}(?=\.?,? (?P<perhaps>\d\d){two})|{whole})"
    day_first = rf"(?P<core>(?:{day}{near}|(?P<word>\L<days>)(?: day)? (?:of|de) ){month}){year}"
    until = (
        rf"(?:(?<![/-]\d\d?){RANGE}(?P<last>(?P<to>\d\d?){_ORDINAL})(?![\d:]| ?\L<months>\b| ?[ap]\.?m\b))?+"
    )
    month_first = rf"(?P<core>{month}{near}{day}(?![.,]\d\d\b)){until}{year}"
    is_day_next = any(order_of(each) == "ydM" for each in parse_locale(locale or "en").date_formats.values())
    rest = rf"{month}{near}{day}" + rf"|{day}{near}{month}" * is_day_next
    year_first = rf"(?P<year>\d{{4}}){glue}(?:{rest})(?!,? \d{{4}}(?![\d:]))"
    return regex.compile(
        rf"(?<!{LETTER}|\d)(?:{day_first}|{year_first}|{month_first}|{month}{glue}{long_year})",
        months=list(months(locale)),
        days=list(_day_words(locale)),
        words=date_words(locale),
    )
