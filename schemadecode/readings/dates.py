"""Finds the dates and the times of a text. The patterns only find a passage, and dateutil reads it."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

import regex
from dateutil import parser

from .locales import months, number_words
from .reading import DAY_IS_FIRST, Reading, Span

_NUMERIC = regex.compile(
    r"(?<![\d./-])(\d{4}|\d\d?)(?:([./-]) ?|[年년] ?)(\d\d?)"
    r"(?:\2 ?|[月월] ?)(\d{4}|\d\d?)[日일]?(?!\d|[./]\d)"
)
_COMPACT = regex.compile(r"(?<![\d.,])(?:19|20)\d{6}(?!\d|[.,]\d)")
_ORDINAL = r"(?:st|nd|rd|th|er|[º°.])?"
_CLOCK = regex.compile(
    r"(?<![\d:.+])(?P<clock>\d\d?(?:[:h]\d\d(?::\d\d(?:\.\d{1,6})?)?"
    r"|(?:\.\d\d)?(?= ?[ap]\.?m\b)|\.\d\d(?= ?Uhr)))(?!\d)"
    r"(?P<half> ?[ap](?:\.m\.|\.?m\b))?(?P<zone>(?<=:\d\d:\d\d[.\d]*)[-+]\d\d:\d\d|Z\b| ?(?:UTC|GMT)\b)?",
    regex.IGNORECASE,
)
_NAMED_TIMES = {"noon": "12:00", "midday": "12:00", "midnight": "0:00"}
_NAMED_TIME = regex.compile(r"\b\L<names>\b", regex.IGNORECASE, names=list(_NAMED_TIMES))
_BETWEEN = regex.compile(r"[T,]? *(?:[-@]|\p{L}{1,3}(?: las?)?)? *")  # a date and its time
_MONTHS = {number: names[0] for number, names in enumerate(parser.parserinfo.MONTHS, 1)}
_MOST_YEARS = 2  # of the document's, that a date with none may have


def dates_in(source: str, locale: str | None) -> list[Reading]:
    text = regex.sub(r"\s", " ", source)  # a line may break in a date, or its spaces may be fixed ones
    dates = [*_numeric(text)]
    dates += _worded(text, locale, [each.value for each in dates])
    times = [*_times(text)]
    compact = [_date(each.span(), moment) for each in _COMPACT.finditer(text) if (moment := _parsed(each[0]))]
    found = [*dates, *compact, *times, *_joined(text, dates, times)]
    return [each._replace(forms=_forms(source[slice(*each.span)])) for each in found]


def _forms(passage: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([passage, " ".join(passage.split())]))


def _parsed(text: str, year: int = 2000, **order: Any) -> datetime | None:
    try:
        return parser.parse(
            regex.sub(r"\d", lambda digit: str(int(digit[0])), text), default=datetime(year, 1, 1), **order
        )
    except (ValueError, OverflowError):
        return None


def _date(span: Span, moment: datetime) -> Reading:
    return Reading(span, day := moment.date().isoformat(), (day,))


def _numeric(source: str) -> Iterator[Reading]:
    for match in _NUMERIC.finditer(source):
        first, _, second, third = match.groups()
        if len(first) < 4 and len(third) < 2:
            continue
        # dateutil swaps the day and the month unasked where only that makes a date.
        orders = [False] if len(first) == 4 else [True, False] if match[2] != "/" else [False, True]
        moments = {order: _parsed(f"{first}/{second}/{third}", dayfirst=order) for order in orders}
        month = {True: int(second), False: int(second if len(first) == 4 else first)}
        found = {order: each for order, each in moments.items() if each and each.month == month[order]}
        is_ambiguous = len(set(found.values())) > 1
        for order, moment in list(found.items())[: 1 + is_ambiguous]:
            says = len(first) < 4 and (is_ambiguous or len(found) == 1)
            yield _date(match.span(), moment)._replace(
                assumes=(DAY_IS_FIRST, order) if says else None, is_ambiguous=is_ambiguous
            )


def _worded(source: str, locale: str | None, known: list[object]) -> list[Reading]:
    matches = list(_with_month(locale).finditer(source, overlapped=True))
    years = [str(each)[:4] for each in known] + [
        match["year"] for match in matches if len(match["year"] or "") == 4
    ]
    usual_years, found = list(dict.fromkeys(years))[:_MOST_YEARS], []
    for match in matches:
        month = _MONTHS.get(months(locale).get(match["month"].casefold(), 0))
        day = int(match["day"]) if match["day"] else _days(locale).get(match["word"].casefold())
        choices = [(match.span(), year) for year in ([match["year"]] if match["year"] else usual_years)]
        if match["perhaps"]:  # the year, or the next thing in the text
            choices += [((match.start(), match.end("perhaps")), match["perhaps"])]
        for span, year in choices if month else ():
            if (moment := _parsed(f"{day} {month} {year}", dayfirst=True)) and moment.day == day:
                found.append(_date(span, moment))
    return found


@lru_cache(16)
def _days(locale: str | None) -> dict[str, int]:
    known = number_words(locale) | number_words(locale, are_ordinal=True)
    words = {word: day for word, day in known.items() if 1 <= day <= 31}
    return words | {word.replace(" ", "-"): day for word, day in words.items()}


@lru_cache(16)
def _with_month(locale: str | None) -> regex.Pattern[str]:
    day, month = rf"(?P<day>\d\d?){_ORDINAL}", r"(?P<month>\L<months>)(?!\p{L})"
    of = "(?: day)? (?:of|de) "
    day_first = rf"(?:{day}(?:{of}| |[/-])?|(?P<word>\L<days>){of}){month}"
    month_first = rf"{month}\.? (?:the )?{day}"
    long_year = r"(?:\.?,?(?: del? | |[/-])|(?<=\p{L}))(?P<year>\d{4})"
    short_year = r"(?:[/-]|,? ['\u2019]|(?<=\d\p{L}{3}))(?P<year>\d\d)"
    year = rf"(?:{long_year}|{short_year}|(?=,? (?P<perhaps>\d\d)(?!\w|[:.,]\d)))?"
    year_first = rf"(?P<year>\d{{4}})[/-]{month}[/-]{day}"
    pattern = rf"(?<!\w)(?:(?:{day_first}|{month_first}){year}|{year_first})(?![\d:])"
    return regex.compile(
        pattern.replace(" ", " {1,4}"),
        regex.IGNORECASE,
        months=list(months(locale)),
        days=list(_days(locale)),
    )


def _times(source: str) -> Iterator[Reading]:
    for match in _CLOCK.finditer(source):
        clock = match["clock"] if ":" in match["clock"] else regex.sub("[.hH]", ":", match["clock"])
        if moment := _parsed(clock + (match["half"] or "").replace(".", "")):
            yield _time(match.span(), moment, (match["zone"] or "").strip())
    for match in _NAMED_TIME.finditer(source):
        if moment := _parsed(_NAMED_TIMES.get(match[0].casefold(), "")):
            yield _time(match.span(), moment, "")


def _time(span: Span, moment: datetime, zone: str) -> Reading:
    time = moment.time().isoformat()
    # A format may demand a zone that the text does not give.
    zones = [zone if zone[0] in "-+" else "Z", ""] if zone else ["", "Z"]
    return Reading(span, time, (*(time + each for each in zones), *[time[:5]] * (not moment.second)))


def _joined(source: str, dates: list[Reading], times: list[Reading]) -> Iterator[Reading]:
    starting, ending = ({each.span[side]: each for each in times} for side in (0, 1))
    for date in dates:
        start, end = date.span
        near = [(starting.get(end + gap), source[end : end + gap]) for gap in range(1, 9)]
        near += [(ending.get(start - gap), source[start - gap : start]) for gap in range(1, min(start, 9))]
        for time in [each for each, between in near if each and _BETWEEN.fullmatch(between)][:1]:
            span = min(start, time.span[0]), max(end, time.span[1])
            spellings = tuple(f"{date.value}T{each}" for each in time.spellings)
            yield date._replace(span=span, value=f"{date.value}T{time.value}", spellings=spellings)
