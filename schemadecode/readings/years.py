"""Completes a year that is written short, or not at all, from the document's others, and never the clock."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

import regex

from .days import BUDDHIST_YEARS, Day, is_firm

_USUAL_YEAR = 2025  # for a document that writes none out
# A short year is taken to lie at most 20 years ahead, as in CLDR. Near that limit both centuries are offered.
_AHEAD, _IN_DOUBT = 20, range(6, 36)
_BUDDHIST_ERA = 543
_THAI = regex.compile(r"\p{Thai}")
_CLEARLY_NEAR = 122  # days
_LONG_AGO = 10  # years. Such a date, like a birthday, does not say when the document was written
_MOST_YEARS = 3  # that a date with none may have


class Years:
    def __init__(self, days: list[Day], text: str, locale: str | None) -> None:
        self._is_thai = (locale or "").startswith("th") or bool(_THAI.search(text))
        written = [self._full(int(day.year)) for day in days if is_firm(day)]
        self._latest = max((year for year in written if year < BUDDHIST_YEARS[0]), default=_USUAL_YEAR)
        self._anchors = sorted(
            (day.span[0], each)
            for day in days
            if is_firm(day) or (day.year and (day.assumes or not written))
            for each in _dates(self._years(day.year)[:1], day._replace(day=day.day or 15))  # a month's middle
        )
        latest = max((each.year for _, each in self._anchors), default=0)
        self._anchors = [pair for pair in self._anchors if latest - pair[1].year < _LONG_AGO]
        self._period = [
            extreme((each for _, each in self._anchors), default=date.min) for extreme in (min, max)
        ]

    def of(self, day: Day, partner: Day | None) -> list[date]:
        """The likeliest first. `partner` is the other end of its range."""
        if day.year:
            return _dates(self._years(day.year), day)
        for other in _dates(self._years(partner.year)[:1], partner) if partner else ():
            step = -1 if partner and partner.span > day.span else 1
            return [
                each
                for each in _dates([other.year, other.year + step], day)
                if (each - other).days * step >= 0
            ][:1]
        first, last = self._period
        within = [each for each in _dates({first.year, last.year}, day) if first <= each <= last]
        if len(within) == 1 and (last - first).days <= 366 and self._anchors:
            return within
        at = bisect_left(self._anchors, (day.span[0], date.min))
        near = [*reversed(self._anchors[max(at - 2, 0) : at]), *self._anchors[at : at + 2]]
        return list(dict.fromkeys(each for _, anchor in near for each in _nearest(day, anchor)))[:_MOST_YEARS]

    def _full(self, year: int) -> int:
        return year - _BUDDHIST_ERA if self._is_thai and year in BUDDHIST_YEARS else year

    def _years(self, written: str) -> list[int]:
        if len(written) > 2:
            return [self._full(int(written))] * (int(written) >= 1000)
        if self._is_thai:
            eras = (start + int(written) for start in (1900, 2000, 2500 - _BUDDHIST_ERA))
            return [min(eras, key=lambda year: abs(year - self._latest))]
        ahead = (int(written) - self._latest) % 100
        both = [self._latest + ahead, self._latest + ahead - 100][:: 1 if ahead <= _AHEAD else -1]
        return both if ahead in _IN_DOUBT else both[:1]


def _nearest(day: Day, anchor: date) -> list[date]:
    """With the second nearest, if that is a fair guess too."""
    ranked = sorted(_dates(range(anchor.year - 1, anchor.year + 2), day), key=lambda each: abs(each - anchor))
    return ranked[: 1 if ranked and abs(ranked[0] - anchor).days <= _CLEARLY_NEAR else 2]


def _dates(years: Iterable[int], day: Day) -> list[date]:
    found = []
    for year in years:
        with suppress(ValueError):
            found.append(date(year, day.month, day.day))
    return found
