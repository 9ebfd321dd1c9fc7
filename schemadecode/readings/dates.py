"""A text's dates and times: each day with its year, each time with its zone, and the two joined."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from functools import lru_cache

import regex

from .days import Day, days_in, is_firm
from .folding import LETTER, folded, forms_of
from .habits import is_english, puts_day_first
from .locales import date_words, time_words, weekdays
from .reading import DAY_IS_FIRST, Reading, Span
from .times import RANGE, Clock, times_in
from .years import Years
from .zones import SEASONS

_RANGE = regex.compile(rf"\.?{RANGE}")
_BETWEEN = regex.compile(r"\D{0,48}")  # a date and its time
_REACH = 48  # characters before a date, for its weekday


def dates_in(source: str, locale: str | None) -> list[Reading]:
    text = regex.sub(r"\s", " ", folded(source))  # a line may break inside a date
    days = days_in(text, locale, is_english(text))
    clocks = times_in(
        source, _without(text, [day.span for day in days if _is_surely_a_date(day, text)]), locale
    )
    if puts_day_first(text):
        days.sort(key=lambda day: day.assumes == (DAY_IS_FIRST, False))
    years, dates = Years(days, text, locale), []
    dated = {side: {day.span[side]: day for day in days if day.year and day.day} for side in (0, 1)}
    for day in days:
        partner = None if day.year else _other_end(text, day, dated)
        forms = _forms(source, text, day.span, locale) + forms_of(
            *(_passage(source, each) for each in day.forms)
        )
        dates += [
            Reading(day.span, each.isoformat(), (each.isoformat(),), forms, day.assumes, day.sign)
            for each in years.of(day, partner)
        ]
    times = [
        each._replace(forms=_forms(source, text, clock.span, locale) + _parts(source, clock) + each.forms)
        for clock in clocks
        for each in _at(clock, None)
    ]
    return [*dates, *times, *_joined(source, text, dates, clocks, locale)]


def _is_surely_a_date(day: Day, text: str) -> bool:
    """Then no part of it is an hour, as the 21 of `2018. 1. 21. 오후 4:43` might seem."""
    return is_firm(day) and day.day > 0 and not regex.match(r"[.:]\d|\s?[ap]\.?m\b", text, pos=day.span[1])


def _without(text: str, spans: list[Span]) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = "#" * (end - start)
    return "".join(characters)


def _other_end(text: str, day: Day, dated: dict[int, dict[int, Day]]) -> Day | None:
    """Of a range, if that has a year."""
    start, end = day.span
    if (match := _RANGE.match(text, end)) and match.end() in dated[0]:
        return dated[0][match.end()]
    ends = (
        at for at in range(max(start - 10, 0), start) if at in dated[1] and _RANGE.fullmatch(text, at, start)
    )
    return next(map(dated[1].get, ends), None)


def _passage(source: str, place: Span | tuple[Span, Span]) -> str:
    parts = [place] if isinstance(place[0], int) else place
    return "".join(source[start:end] for start, end in parts)


def _forms(source: str, text: str, span: Span, locale: str | None) -> tuple[str, ...]:
    """The passage, and that with the weekday or the word that leads in to it."""
    start, end = span
    match = _lead(locale).match(text, max(start - _REACH, 0), start)
    starts = match.starts("word") if match else []
    return forms_of(*(source[at:end] for at in (start, *starts)))


@lru_cache(16)
def _lead(locale: str | None) -> regex.Pattern[str]:
    words = [*weekdays(locale), *date_words(locale), *time_words(locale)]
    return regex.compile(rf"(?r)(?<!{LETTER})(?:(?P<word>\L<words>)[ .,()\u060c]{{0,3}}){{1,4}}", words=words)


def _parts(source: str, clock: Clock) -> tuple[str, ...]:
    """A model may leave out the day's period or the zone."""
    (start, end), (first, last) = clock.span, clock.digits
    return forms_of(source[first:last], source[start:last], source[first:end])


def _at(clock: Clock, day: date | None) -> Iterator[Reading]:
    """One for each offset that its zone may mean."""
    wall = clock.of_day
    value = datetime.combine(day, wall).isoformat() if day else wall.isoformat()
    plain = (value, *[value[:-3]] * (not wall.second and not wall.microsecond))
    if not clock.zones:  # a format may demand a zone that the text does not give
        yield Reading(
            clock.span, value, (value, value + "Z", *plain[1:]), (*plain, value + "Z"), lacks_zone=True
        )
    days = [day] if day else [each.date() for each in SEASONS]
    moments = {
        each.utcoffset(): each
        for zone in clock.zones
        for on in days
        for each in [datetime.combine(on, wall, zone)]
    }
    for offset, moment in moments.items():
        suffix = moment.isoformat()[-6:] if offset else "Z"
        converted = []
        with suppress(OverflowError):
            in_utc = moment.astimezone(timezone.utc).replace(tzinfo=None)
            converted = [(in_utc if day else in_utc.time()).isoformat() + "Z"]
        yield Reading(clock.span, value, (value + suffix, *plain), (*plain, value + "Z", *converted))


def _joined(
    source: str, text: str, dates: list[Reading], clocks: list[Clock], locale: str | None
) -> Iterator[Reading]:
    """Each date with the time before it and the one after it, and with the other end of that one's range."""
    starts = [clock.span[0] for clock in clocks]
    for reading in dates:
        (start, end), day = reading.span, date.fromisoformat(str(reading.value))
        after, before = bisect_left(starts, end), bisect_left(starts, start) - 1
        near = []
        if after < len(clocks) and _BETWEEN.fullmatch(text, end, starts[after]):
            near += [after, after + 1][: 1 + clocks[after].opens_range]
        if (
            before >= 0
            and clocks[before].span[1] <= start
            and _BETWEEN.fullmatch(text, clocks[before].span[1], start)
        ):
            near += [before, before - 1][: 1 + (before > 0 and clocks[before - 1].opens_range)]
        for at in near:
            clock = clocks[at]
            span = min(start, clock.span[0]), max(end, clock.span[1])
            is_next_day = at > 0 and clocks[at - 1].opens_range and clock.of_day < clocks[at - 1].of_day
            forms = _forms(source, text, span, locale) + forms_of(source[span[0] : max(end, clock.digits[1])])
            for each in _at(clock, day + timedelta(is_next_day and day < date.max)):
                yield each._replace(span=span, forms=forms + each.forms, assumes=reading.assumes)
