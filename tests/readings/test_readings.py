"""What the passages of a source are read as."""

from decimal import Decimal

import pytest

from schemadecode.readings.source import Readings


def read(text, locale=None, kind="numbers", taught=None):
    """Each passage with its likeliest value."""
    found = {}
    for each in getattr(Readings(text, locale, taught), kind).readings:
        found.setdefault(text[slice(*each.span)], each.value)
    return found


@pytest.mark.parametrize(
    ("text", "passage", "value"),
    [
        ("Total $1,234.56 due", "1,234.56", "1234.56"),
        ("Summe 1.234,56 €", "1.234,56", "1234.56"),
        ("1\u202f234,56 €", "1\u202f234,56", "1234.56"),
        ("CHF 1'234.50", "1'234.50", "1234.5"),
        ("₹12,34,567", "12,34,567", "1234567"),
        ("Rp60.000", "60.000", "60000"),
        ("60.000.00", "60.000.00", "60000"),
        ("١٢٬٣٤٥٫٦", "١٢٬٣٤٥٫٦", "12345.6"),
        ("४२ rupees", "४२", "42"),
        ("a loss of (1,200.00) here", "(1,200.00)", "-1200"),
        ("change \u22125.5", "\u22125.5", "-5.5"),
        ("owed -$40", "-$40", "-40"),
        ("discount 5,00- now", "5,00-", "-5"),
        ("up 47.5%", "47.5%", "0.475"),
        ("up 47.5%", "47.5", "47.5"),
        ("Twenty-one crates", "Twenty-one", "21"),
        ("about .5 kg", ".5", "0.5"),
        ("250mg", "250", "250"),
        ("some 3 million people", "3 million", "3000000"),
        ("some 3 million people", "3", "3"),
        ("Two Thousand crates", "Two Thousand", "2000"),
        ("raised $2.5k.", "2.5k", "2500"),
        ("a loss of (£1.2m)", "(£1.2m)", "-1200000"),
        ("USD 4B", "4B", "4000000000"),
        ("1,5 Mio. €", "1,5 Mio", "1500000"),
        ("2 millones de pesos", "2 millones", "2000000"),
        ("add 1/2 cup", "1/2", "0.5"),
        ("add 1 1/2 cups", "1 1/2", "1.5"),
        ("a 2-11/16 in bolt", "2-11/16", "2.6875"),
        ("add 2½ cups", "2½", "2.5"),
        ("add ⅓ cup", "⅓", "0.3333"),
        ("Rs 12 lakh", "12 lakh", "1200000"),
        ("about 6.02e23", "6.02e23", "6.02e23"),
        ("1.5E-4 mol", "1.5E-4", "0.00015"),
        ("CHF-1'234.50", "CHF-1'234.50", "-1234.5"),
        ("-R1234.50", "-R1234.50", "-1234.5"),
        ("€ -5,00", "€ -5,00", "-5"),
        ("fee 50.00-, and", "50.00-", "-50"),
        ("50.00 DR", "50.00 DR", "-50"),
        ("1億2000万円", "1億2000万", "120000000"),
        ("3만 5천 원", "3만 5천", "35000"),
        ("三百五十人", "三百五十", "350"),
        ("合計１，２３４円", "１，２３４", "1234"),
        ("%47", "%47", "0.47"),
        ("two hundred and five", "two hundred and five", "205"),
        ("two million three hundred thousand", "two million three hundred thousand", "2300000"),
        ("a dozen eggs", "a dozen", "12"),
        ("half a dozen", "half a dozen", "6"),
        ("one and a half hours", "one and a half", "1.5"),
    ],
)
def test_numbers(text, passage, value):
    assert read(text)[passage] == Decimal(value)


@pytest.mark.parametrize(
    "text", ["5m tall", "5 mi", "5 bin bags", "flat 5B", "5km", "5 millionaires", "5e4f1"]
)
def test_a_unit_or_a_word_is_no_scale(text):
    assert max(read(text).values()) == 5


@pytest.mark.parametrize(
    ("text", "locale", "value"),
    [("5 mil", "es", 5e3), ("5 mil millones", "es", 5e9), ("5 billions", "fr", 5e12), ("5万円", "ja", 5e4)],
)
def test_a_locale_brings_its_own_scales(text, locale, value):
    assert max(read(text, locale).values()) == value


@pytest.mark.parametrize("text", ["pages 3-5", "A-5", "2025-02-12", "often, someone"])
def test_a_hyphen_is_no_sign_and_part_of_a_word_no_number(text):
    assert all(value > 1 for value in read(text).values())


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("31.12.2021", "2021-12-31"),
        ("12/31/21", "2021-12-31"),
        ("2021/12/03", "2021-12-03"),
        ("2021年12月3日", "2021-12-03"),
        ("March 13th, 2019", "2019-03-13"),
        ("3. März 2024", "2024-03-03"),
        ("5 de enero de 2020", "2020-01-05"),
        ("1er août 2020", "2020-08-01"),
        ("07-Feb-24", "2024-02-07"),
        ("3\xa0February\xa02026", "2026-02-03"),
        ("3 February\r\n2026", "2026-02-03"),
        ("February  3,  2026", "2026-02-03"),
        ("5 Mar '24", "2024-03-05"),
        ("5 Mar 24", "2024-03-05"),
        ("03FEB2026", "2026-02-03"),
        ("03FEB26", "2026-02-03"),
        ("2026-Feb-03", "2026-02-03"),
        ("20250212", "2025-02-12"),
        ("3rd day of February, 2026", "2026-02-03"),
        ("twenty-first of May 2026", "2026-05-21"),
        ("9:10\u202fPM", "21:10:00"),
        ("3 May 2024 at noon", "2024-05-03T12:00:00"),
        ("9:10 pm", "21:10:00"),
        ("12 a.m.", "00:00:00"),
        ("14h30", "14:30:00"),
        ("15.30", "15:30:00"),
        ("오후 3:30", "15:30:00"),
        ("下午3:30", "15:30:00"),
        ("午後3時30分", "15:30:00"),
        ("3:30 p. m.", "15:30:00"),
        ("3:30 م", "15:30:00"),
        ("8 in the evening", "20:00:00"),
        ("2025. március 4", "2025-03-04"),
        ("4 במרץ 2025", "2025-03-04"),
        ("4 MAYIS 2025", "2025-05-04"),
        ("4 มีนาคม 2568", "2025-03-04"),
        ("3 May 2024 at 7:15 pm", "2024-05-03T19:15:00"),
        ("2024-05-03T07:15:09+02:00", "2024-05-03T07:15:09"),
    ],
)
def test_dates_and_times(text, value):
    assert read(f"It says {text} here", kind="dates")[text] == value


@pytest.mark.parametrize("locale", ["pl", "ta", "zh", "sw"])
def test_a_language_needs_no_ordinals(locale):
    assert read("the first of May 2026", locale, "dates") == {"first of May 2026": "2026-05-01"}


def test_a_number_beside_a_date_does_not_hide_it():
    assert read("Room 12\nMay 5, 2020", kind="dates")["May 5, 2020"] == "2020-05-05"
    assert read("In 2019, on 2 Jan 2019 and 5 May 12 men came", kind="dates")["5 May"] == "2019-05-05"


@pytest.mark.parametrize("text", ["rated 4/5", "on 1/2/2024", "open 24/7", "on 12/4"])
def test_what_is_no_fraction(text):
    assert all(value % 1 == 0 for value in read(text).values())


@pytest.mark.parametrize(
    "text", ["20251399", "31.02.2021", "version 1.2.3", "10.0.0.12", "25:61", "45 May 2020"]
)
def test_what_is_no_date(text):
    assert read(text, kind="dates") == {}


def test_a_date_with_no_year_takes_the_documents():
    assert read("Today is 1 March 2019. Leave on March 13th.", kind="dates")["March 13th"] == "2019-03-13"


def test_the_locale_then_the_document_then_the_examples_settle_a_form():
    assert read("7.273 and 1,234.5", "de_DE")["7.273"] == 7273
    assert read("7.273 and 12,50", taught={"point is decimal": True})["7.273"] == 7273
    assert read("7.273", taught={"point is decimal": False})["7.273"] == 7273
    assert read("7.273")["7.273"] == Decimal("7.273")
    assert read("12/02/2025", "en-GB", "dates")["12/02/2025"] == "2025-02-12"
    assert read("12/02/2025, 25/02/2025", kind="dates")["12/02/2025"] == "2025-02-12"
    assert read("einundzwanzig", "de")["einundzwanzig"] == 21
    assert read("deux cent cinq", "fr")["deux cent cinq"] == 205


@pytest.mark.parametrize("unit", ["7", "7 ", "7,", "7.777 ", "1/", "1:", "one ", "1 May ", "7万"])
def test_a_source_of_digits_has_readings_in_proportion(unit):
    readings = Readings(unit * 3000)
    assert len(readings.numbers.readings) + len(readings.dates.readings) <= 4 * 3000
