"""Finds the time zone that stands by a time. Names are CLDR's, and abbreviations the tz database's."""

from __future__ import annotations

from collections import Counter, defaultdict
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import regex
from babel.core import get_global

from ..settings.model import parse_locale
from .folding import LETTER, folded
from .locales import known_locales

SEASONS = (datetime(2025, 1, 15), datetime(2025, 7, 15))
_REACH = 100  # characters before a time

_SIZE = r"(?P<sign>[-+]) ?(?P<hours>0?\d|1[0-4])(?::?(?P<minutes>[0-5]\d))?(?![\d:])"
_SHORT = 6  # letters of an abbreviation, at most


class Zone(NamedTuple):
    start: int
    end: int
    meanings: tuple[tzinfo, ...]  # the likeliest first


def zone_beside(source: str, text: str, start: int, end: int, locale: str | None) -> Zone | None:
    """Of the time at `text[start:end]`. `text` is the source, folded."""
    after, before = _patterns(locale)
    for match in filter(None, (after.match(text, end), before.match(text, max(start - _REACH, 0), start))):
        span = min(start, match.start()), max(end, match.end())
        if not match["name"]:
            size = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
            return Zone(*span, (timezone(-size if match["sign"] == "-" else size),))
        # An abbreviation counts in capitals only: `est` and `et` are French words.
        if (
            len(match["name"]) > _SHORT
            or match["name"] in ("utc", "gmt")
            or not source[slice(*match.span("name"))][1:].islower()
        ):
            return Zone(*span, _by_name(locale)[match["name"]])
    return None


@lru_cache(16)
def _patterns(locale: str | None) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    greenwich = folded(parse_locale(locale or "en").zone_formats.get("gmt", "").partition("%s")[0]).strip()
    words: dict[str, Any] = {
        "names": list(_by_name(locale)),
        "greenwich": ["utc", "gmt", "ut", greenwich or "gmt"],
    }
    name = rf"(?P<name>\L<names>)(?!{LETTER}|(?<=-) ?\d)"  # some locales write UTC as a dash
    named = rf"(?<!{LETTER})(?:\L<greenwich> {{0,2}}{_SIZE}|{name})"
    # With no name, a minus sign may be a range's dash, so it takes seconds or a space before it.
    bare = rf"(?:(?=\+\d\d)|(?<=[ (\[])(?=-\d\d:?\d\d)|(?<=\d:\d\d:\d\d[.\d]*|t\d\d:\d\d)(?=-\d\d)){_SIZE}"
    after = rf"[ ,.]{{0,3}}(?:[(\[] ?(?:{named}|{bare}) ?[)\]]|{named}|{bare})|z(?!{LETTER})"
    before = rf"(?r)(?:{named}|(?<![^ ])(?P<sign>[-+])(?P<hours>[01]\d)(?P<minutes>[0-5]\d)) {{1,2}}"
    return regex.compile(after, **words), regex.compile(before, **words)


@lru_cache(16)
def _by_name(name: str | None) -> dict[str, tuple[tzinfo, ...]]:
    own = [parse_locale(each) for each in ("en", name) if each]
    found = {}
    for locale in known_locales(name):
        named = [(names, _usual_zone(key)) for key, names in locale.meta_zones.items()]
        named += [(names, _zones().get(key)) for key, names in locale.time_zones.items()]
        for names, zone in ((names, zone) for names, zone in named if zone):
            for width in ("short", "long") if locale in own else ("short",):
                for kind, word in names.get(width, {}).items():
                    found[folded(word)] = (_in_season(zone, kind),)
    return found | _abbreviations(own[-1].territory if name else None) | {"utc": (timezone.utc,)}


def _abbreviations(territory: str | None) -> dict[str, tuple[tzinfo, ...]]:
    """CST is Chicago's and Shanghai's. A meaning that one city alone has is left out."""
    local = get_global("territory_zones").get(territory or "", ())
    uses: dict[str, Counter[timedelta]] = defaultdict(Counter)
    at_home: dict[str, tuple[tzinfo, ...]] = {}
    for key, zone in _zones().items():
        for name, offset in {(zone.tzname(each) or "", _offset(zone, each)) for each in SEASONS}:
            if name.isalpha():
                uses[name.lower()][offset] += 1 + (key == "Asia/Kolkata")  # or Israel's would tie for IST
                at_home |= {name.lower(): (timezone(offset),)} if key in local else {}
    ranked = {name: counts.most_common() for name, counts in uses.items()}
    return {
        name: tuple(timezone(offset) for at, (offset, count) in enumerate(each) if count > 1 or not at)
        for name, each in ranked.items()
    } | at_home


@cache
def _zones() -> dict[str, ZoneInfo]:
    return {key: ZoneInfo(key) for key in sorted(available_timezones()) if "/" in key}


@cache
def _usual_zone(metazone: str) -> ZoneInfo | None:
    """One that keeps the hours which most of those with this name do."""
    keys = (key for key, each in get_global("meta_zones").items() if each == metazone)
    zones = [_zones()[key] for key in keys if key in _zones()]
    hours = Counter(tuple(_offset(zone, each) for each in SEASONS) for zone in zones)
    return max(zones, key=lambda zone: hours[tuple(_offset(zone, each) for each in SEASONS)], default=None)


def _in_season(zone: ZoneInfo, kind: str) -> tzinfo:
    winter, summer = sorted(_offset(zone, each) for each in SEASONS)
    if kind == "generic":
        return zone
    summer = summer if summer > winter else winter + timedelta(hours=1)  # where it has been given up
    return timezone(winter if kind == "standard" else summer)


def _offset(zone: tzinfo, moment: datetime) -> timedelta:
    return zone.utcoffset(moment) or timedelta()
