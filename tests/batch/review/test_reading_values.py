"""The page reads numbers and dates as the job does, and judges values as `convert` does."""

import datetime
import json
import random
from decimal import Decimal

import jsonschema_rs
import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal
from selenium.webdriver.common.keys import Keys

from schemadecode import extract
from schemadecode.readings.source import Readings
from schemadecode.schema.normalise.formats import format_names
from tests.fitting.conftest import written
from tests.samples import TEXT, record

pytestmark = pytest.mark.slow

KINDS = {"number": {}, "integer": {}, "string": {"format": "date"}}
FIGURES = record(**{kind: {"type": [kind, "null"]} | more for kind, more in KINDS.items()})


@pytest.mark.parametrize(
    ("locale", "text", "words", "kind", "wanted"),
    [
        ("de_DE", "Miete 1.250 € im Monat", "1.250 €", "number", "1250"),
        (None, "Mug 2 19.99", "2 19.99", "number", "“2 19.99” cannot be read as one number."),
        (None, "Paid 53,000.00 in all", "53,000.00", "integer", "53000"),
        (None, "Rp 60.000 tunai", "60.000", "integer", "60000"),
        (None, "1.250 or 3,500.25", "1.250", "number", "1.25"),
        (None, "1.250 or 1.250,50", "1.250", "number", "1250"),
        (None, "1.250", "1.250", "number", "It may mean 1.25 or 1250. Choose one"),
        (None, "Loss (1,200.50) and 47%", "47%", "number", "47"),
        (None, "Loss (1,200.50) and 47%", "(1,200.50)", "number", "-1200.5"),
        (None, "😀 about two hundred and five", "two hundred and five", "integer", "205"),
        (None, "03/04/2025 to 25/04/2025", "03/04/2025", "string", "2025-04-03"),
        (None, "January 2025 statement: 5 Jan 2025, 29 Dec", "29 Dec", "string", "2024-12-29"),
        (None, "Due soon", "soon", "string", "It must be a date, such as 2025-03-31."),
    ],
)
def test_words_are_read_as_the_job_reads_them(reviewing, page, locale, text, words, kind, wanted):
    reviewing(FIGURES, (text, dict.fromkeys(KINDS)), locale=locale)
    page.click(f"/{kind}")
    page.select(words)
    page.press("s")
    assert (page.text(".refusal") or page.value(f"/{kind}")).startswith(wanted)
    page.press(Keys.ESCAPE, "R")
    page.write(f"/{kind}", words)
    found = page.text(".refusal") or page.value(f"/{kind}")
    assert found.startswith(wanted) if page.text(".refusal") else found == wanted
    page.press(Keys.ESCAPE)


def test_a_number_is_edited_in_the_job_s_own_convention(reviewing, page):
    reviewing(FIGURES, ("x", dict.fromkeys(KINDS) | {"number": 1.125}), locale="de")
    page.press(".", "e", Keys.END, Keys.BACKSPACE, "6", Keys.ENTER)
    assert page.value("/number") == "1.126"


def test_the_worked_examples_conventions_count(page, wanting, folder):
    source, blank = written(folder / "in.jsonl", [{"text": "1.250"}]), dict.fromkeys(KINDS)
    settings = {"model": wanting(json.dumps(blank)), "examples": [("3.500", blank | {"number": 3500})]}
    extract(source, schema=FIGURES, output="out.jsonl", progress=False, **settings)
    page.open("out.jsonl")
    page.write("/number", "2.750")
    assert page.value("/number") == "2750"


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "fr_FR", "de_CH", "en_IN", "es_ES", "pt_BR"])
def test_typed_text_has_the_engine_s_own_readings(reviewing, page, locale):
    draws = random.Random(locale)
    amounts = [
        Decimal(draws.randrange(-(10**8), 10**8)).scaleb(-draws.randrange(7)).quantize(Decimal("0.001"))
        for _ in range(40)
    ]
    days = [datetime.date(1990, 1, 1) + datetime.timedelta(draws.randrange(15000)) for _ in range(40)]
    numbers = [format_decimal(each, locale=locale) for each in amounts]
    numbers += [format_currency(abs(each), "EUR", locale=locale) for each in amounts]
    dates = [format_date(each, draws.choice(["medium", "long"]), locale) for each in days]
    reviewing(FIGURES, ("x", dict.fromkeys(KINDS)), locale=locale)
    script = (
        "return arguments[1].map((text) => readingsOf(rows[0], arguments[0], text)[0].map(([best]) => best))"
    )
    for is_number, texts in ((True, numbers), (False, dates)):
        for text, ours in zip(texts, page.browser.execute_script(script, is_number, texts), strict=True):
            found = getattr(Readings(text, locale), "numbers" if is_number else "dates").possible
            widest = max(each.span[1] - each.span[0] for each in found)
            assert ours == [each.spellings[0] for each in found if each.span[1] - each.span[0] == widest], (
                text
            )


def test_no_format_takes_what_convert_refuses(reviewing, page):
    draws = random.Random(0)
    samples = [
        "2024-02-29",
        "23:59:60Z",
        "2025-03-04T10:00:00+01:00",
        "P1Y2M3DT4H",
        "P4W",
        "a.b+c@example.org",
    ]
    samples += [
        "jörg@müller.de",
        "müller.de",
        "xn--mller-kva.de",
        "10.0.0.1",
        "::1",
        "https://a.de/b?c#d",
        "/a/{b}",
    ]
    samples += ["2eb8aa08-aa98-11ea-b4aa-73b441d16380", "/a~0b", "1/a", "^a+(b|c)$", f"{'long' * 12}@a.de"]
    texts = list(samples)
    for text in samples * 120:
        at = draws.randrange(len(text))
        texts.append(text[:at] + draws.choice(["", *" -.:@/_09azéß²T"]) + text[at + draws.randrange(2) :])
    reviewing(
        record(**{name: {"format": name} for name in format_names()}), ("x", dict.fromkeys(format_names()))
    )
    script = "return arguments[1].filter(jsonSchema.format[arguments[0]])"
    for name in format_names():
        is_valid = jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True).is_valid
        taken = page.browser.execute_script(script, name, texts)
        assert taken and [each for each in taken if not is_valid(each)] == [], name
    assert page.browser.execute_script(script, "email", samples) == [samples[5], samples[-1]]


@pytest.mark.parametrize(
    ("schema", "value", "typed", "said"),
    [
        (TEXT | {"pattern": r"^[a-z]\-\d$"}, "a-1", "a1", r"It must match the pattern ^[a-z]\-\d$"),
        ({"type": "number", "multipleOf": 0.01}, 1, "19.99", ""),
        ({"anyOf": [{"type": "null"}, {"type": "number", "maximum": 5}]}, 1, "6", "It must be at most 5."),
        (TEXT | {"nullable": True, "allOf": [TEXT]}, "a", "", ""),
        (TEXT | {"not": {"const": "b"}}, "a", "b", "The schema rules this out."),
        ({"oneOf": [{"type": "integer"}, {"type": "number", "minimum": 5}]}, 1, "7", "It fits more than one"),
    ],
)
def test_keywords_are_judged_and_explained(reviewing, page, schema, value, typed, said):
    reviewing(record(**{"a/é %": schema}), ("x", {"a/é %": value}))
    page.write("/a~1é %", typed)
    assert (
        page.text(".refusal").startswith(said)
        if said
        else page.texts(".tag.edited, .refusal") == ["edited", ""]
    )
    page.press(Keys.ESCAPE)
