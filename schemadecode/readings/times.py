"""Finds the times of day in a text."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import time, tzinfo
from functools import lru_cache
from typing import NamedTuple

import regex

from .folding import LETTER
from .locales import day_periods, leads_with_period, time_words
from .reading import Span
from .zones import zone_beside

_UNTIL = "to|until|till|through|thru|and|or|bis|und|au|al|a|à|tot|t/m|по|до"
RANGE = rf"(?: {{0,2}}[-~&] {{0,2}}| (?:{_UNTIL}) |から|至|到)"
_RANGE = regex.compile(RANGE)
_NAMED = {"noon": 12, "midday": 12, "midnight": 0}
_NAMED_TIME = regex.compile(r"\b\L<names>\b", names=list(_NAMED))

Period = tuple[float, float]


class Clock(NamedTuple):
    span: Span
    digits: Span  # the part of it without the day's period and the zone
    shown: time  # as it stands, on a dial of 12 hours or of 24
    period: Period | None = None
    zones: tuple[tzinfo, ...] = ()
    is_plain_number: bool = False  # it is a time only as one end of a range
    opens_range: bool = False

    @property
    def of_day(self) -> time:
        if self.period is None or not 0 < self.shown.hour <= 12:
            return self.shown
        first, end = self.period
        middle = first + (end - first) % 24 / 2

        def distance(hour: int) -> float:
            return abs((hour + 0.5 - middle + 12) % 24 - 12)

        return self.shown.replace(hour=min(self.shown.hour % 12, self.shown.hour % 12 + 12, key=distance))


def times_in(source: str, text: str, locale: str | None) -> list[Clock]:
    """`text` is the source, folded."""
    named = (Clock(each.span(), each.span(), time(_NAMED[each[0]])) for each in _NAMED_TIME.finditer(text))
    found = sorted([*_clocks(text, locale), *named], key=lambda each: each.span)
    for at, clock in enumerate(found):
        if clock.is_plain_number:
            continue
        if zone := zone_beside(source, text, *clock.span, locale):
            found[at] = clock._replace(span=zone[:2], zones=zone.meanings)
        elif clock.period and (zone := zone_beside(source, text, *clock.digits, locale)):
            # A zone's name may begin like a part of the day, as with the Irish `am`.
            found[at] = clock._replace(span=zone[:2], period=None, zones=zone.meanings)
    for at in range(len(found) - 1):
        is_taken = at > 0 and found[at - 1].opens_range
        if not is_taken and _RANGE.fullmatch(text, found[at].span[1], found[at + 1].span[0]):
            found[at : at + 2] = _sharing(*found[at : at + 2])
    return [each for each in found if not each.is_plain_number]


def _sharing(start: Clock, end: Clock) -> tuple[Clock, Clock]:
    """A range's ends share what is written once, so long as the start then comes first."""
    if start.is_plain_number and end.is_plain_number:
        return start, end
    zones = start.zones or end.zones
    start, end = (each._replace(zones=each.zones or zones, is_plain_number=False) for each in (start, end))
    hours = ((0.0, 12.0), (12.0, 24.0))
    if end.period and not start.period:
        start = min((start._replace(period=each) for each in hours), key=lambda each: _minutes(each, end))
    elif start.period and not end.period:
        end = min((end._replace(period=each) for each in hours), key=lambda each: _minutes(start, each))
    return start._replace(opens_range=True), end


def _minutes(start: Clock, end: Clock) -> int:
    first, last = (each.of_day.hour * 60 + each.of_day.minute for each in (start, end))
    return (last - first - 1) % (24 * 60)


def _clocks(text: str, locale: str | None) -> Iterator[Clock]:
    for match in _pattern(locale).finditer(text):
        parts = [int(match[name] or 0) for name in ("hour", "minute", "second")]
        word = match["period"] or (match["letter"] and match["letter"] + "m")
        if parts == [24, 0, 0] or (parts[0] < 24 and max(parts) < 60):
            clock = time(parts[0] % 24, parts[1], parts[2], int((match["fraction"] or "").ljust(6, "0")[:6]))
            is_plain = not (word or match["minute"] or match["unit"])
            period = day_periods(locale)[word] if word else None
            yield Clock(match.span(), match.span("digits"), clock, period, (), is_plain)


@lru_cache(16)
def _pattern(locale: str | None) -> regex.Pattern[str]:
    word, period = rf" ?\L<words>(?!{LETTER})", r"(?P<period>\L<periods>)"
    between = rf"(?:[:.](?=\d\d)|:|(?:{word}){{1,2}} ?)"
    seconds = rf"(?:{between}(?P<second>\d\d?)(?:[.,](?P<fraction>\d{{1,9}}))?)?"
    hour = r"(?<![\d+]|\d[.:,/])(?P<hour>\d\d?)"
    digits = rf"(?P<digits>{hour}(?:{between}(?P<minute>\d\d?){seconds})?)(?!\d|[./]\d)"
    # Elsewhere, `am 3` begins a German date, and the `pm` of `2 pm 3:30` belongs to the time before.
    may_lead = "" if leads_with_period(locale) else r"(?![\p{Latin} .])"
    before = rf"(?<!{LETTER}){may_lead}{period} ?(?:\L<words> )?"
    after = (
        rf"(?:(?<=\d[.:]\d\d)\.)? {{0,2}}{period}(?!{LETTER})(?:(?<=\. ?\w)\.)?|(?<=:\d\d)(?P<letter>[ap])\b"
    )
    pattern = rf"(?P<before>{before})?{digits}(?P<unit>{word})?(?(before)|(?:{after})?)"
    return regex.compile(pattern, words=time_words(locale), periods=list(day_periods(locale)))
