"""Whatever Babel writes for a locale is read back. SCHEMADECODE_LOCALES=all tries every one."""

import datetime as dt
import os
import random
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from babel import Locale, localedata
from babel.dates import format_date, format_datetime, format_time
from babel.numbers import format_currency, format_decimal, format_percent, get_territory_currencies

from schemadecode.readings.source import Readings

NOT_CLAIMED = ("nnh", "nus", "tok")  # see docs/extraction.md
CLAIMED = sorted(each for each in localedata.locale_identifiers() if each.split("_")[0] not in NOT_CLAIMED)
COMMON = "en_US en_IN de_CH fr_CA sv_SE da hu lv tr ru ar_EG he fa hi th ja ko zh_CN zh_TW vi ga es_PA ks"
LOCALES = [*COMMON.split(), *random.Random(0).sample(CLAIMED, 12)]
WIDTHS = ("short", "medium", "long", "full")
ZONES = ("America/New_York", "Europe/Berlin", "Asia/Tokyo", "Australia/Sydney", "UTC")


def first_reading(text, locale, kind, like):
    """The likeliest, of the widest passage that gives a value of the same form."""
    found = getattr(Readings(f"; {text} ;", locale), kind).possible
    alike = [each for each in found if kind == "numbers" or len(each.value) == len(like)]
    return max(alike, key=lambda each: each.span[1] - each.span[0])


def dates(draws, locale):
    moment = dt.datetime(1996, 1, 1) + dt.timedelta(seconds=draws.randrange(34 * 365 * 86400))
    for width in WIDTHS:
        shown = moment.replace(second=0) if width == "short" else moment
        yield format_date(shown, width, locale), shown.date().isoformat()
        yield format_time(shown, width, locale=locale), shown.time().isoformat()
        yield format_datetime(shown, width, locale=locale), shown.isoformat()


def numbers(draws, locale):
    value = Decimal(draws.choice([1, -1]) * draws.randrange(1, 10 ** draws.randrange(1, 10)))
    value = value.scaleb(-draws.choice([0, 2, 3]))
    currency = draws.choice(["USD", "EUR", "CHF", *get_territory_currencies(locale.territory or "JP")])
    for system in ("latn", "default"):
        shared = {"locale": locale, "numbering_system": system, "decimal_quantization": False}
        yield format_decimal(value, **shared), value
        for kind in ("standard", "accounting"):
            yield format_currency(value, currency, format_type=kind, **shared), value
    share = Decimal(draws.randrange(1, 100) * draws.choice([1, -1])) / 100
    yield format_percent(share, locale=locale), share


@pytest.mark.slow
@pytest.mark.parametrize("name", CLAIMED if os.environ.get("SCHEMADECODE_LOCALES") == "all" else LOCALES)
def test_what_babel_writes_is_read_back(name):
    draws, locale = random.Random(name), Locale.parse(name)
    for _ in range(6):
        for kind, cases in (("dates", dates), ("numbers", numbers)):
            for text, value in cases(draws, locale):
                assert first_reading(text, name, kind, value).value == value, text
        zone = ZoneInfo(draws.choice(ZONES))
        moment = dt.datetime(2024, draws.randrange(1, 13), 20, draws.randrange(24), 5, 9, tzinfo=zone)
        for text in (format_datetime(moment, width, zone, locale) for width in WIDTHS[2:]):
            found = first_reading(text, name, "dates", moment.isoformat()[:19]).spellings[0]
            assert found == moment.isoformat().replace("+00:00", "Z"), text
