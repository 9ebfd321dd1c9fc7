"""A number or a date is read from the document, in whatever form the model copies it."""

import datetime as dt
import json
import random
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_decimal
from pydantic import create_model

from schemadecode import Engine, InputError, SettingsError
from tests.samples import record
from tests.tiny import Undecided

NUMBER, INTEGER, DATE = {"type": "number"}, {"type": "integer"}, {"type": "string", "format": "date"}
GROUNDED = {"grounded": True, "show_schema": False}
LOCALES = "en_US en_GB en_IN de_DE de_CH fr_FR es_ES it_IT pt_BR nl_NL id_ID sv_SE pl_PL ru_RU tr_TR ja_JP"


def passage(result, source, pointer="/v"):
    return source[slice(*result.spans[pointer])]


@pytest.mark.slow
@pytest.mark.parametrize("locale", LOCALES.split())
@pytest.mark.parametrize("is_real", [False, True], ids=["tiny tokenizer", "real tokenizer"])
def test_a_copied_passage_gives_its_value_and_its_span(tokenizer, real_tokenizer, locale, is_real):
    rng, own = random.Random(locale), real_tokenizer if is_real else tokenizer
    for turn in range(4):
        if turn % 2:
            values = [dt.date(2000, 1, 1) + dt.timedelta(rng.randrange(10**4)) for _ in range(3)]
            forms = [
                format_date(each, ("medium", "long")[turn // 2], locale).removesuffix("\u202fг.")
                for each in values
            ]
            field, wanted, copied = DATE, values[1].isoformat(), f'"{forms[1]}"'
        else:
            values = [Decimal(rng.randrange(-(10**5), 10**8)).scaleb(-rng.choice([0, 2])) for _ in range(3)]
            forms = [format_decimal(each, locale=locale) for each in values]
            field, wanted, copied = NUMBER, float(values[1]), forms[1]
        source = "First {}; then {}; and last {}!".format(*forms)
        engine = Engine((Undecided(own, {f'{{"v": {copied}}}': 1}), own))
        result = engine.generate(record(v=field), source, locale=locale, **GROUNDED)
        assert (result.value["v"], passage(result, source), result.overruled) == (wanted, forms[1], ()), (
            source
        )


@pytest.mark.parametrize(
    ("kind", "source", "copied", "value"),
    [
        (int, "TAX 7.273", "7.273", 7273),
        (int, "1 tea 1,500", "1,500", 1500),
        (int, "TOTAL 60.000", "60.000", 60000),
        (int, "for six people", "six", 6),
        (float, "Total $1,234.50", "$1,234.50", 1234.5),
        (float, "Total $1,234.50", '"1,234.50"', 1234.5),
        (float, "Total $1,234.50", "1234.5", 1234.5),
        (int, "some 3 million people", "3 million", 3_000_000),
        (int, "some 3 million people", "3000000", 3_000_000),
        (int, "some 3 million people", "3", 3),
        (int, "raised $2.5k", "$2.5k", 2500),
        (float, "about 1e3", "1e3", 1000.0),
        (float, "add 1 1/2 cups", "1 1/2", 1.5),
        (dt.date, "by 3 May\n2024", '"3 May 2024"', dt.date(2024, 5, 3)),
        (float, "a loss of (12.50)", "(12.50)", -12.5),
        (Decimal, "1 234,56 €", "1 234,56 €", Decimal("1234.56")),
        (Decimal, "1.234,50 €", '"1.234,50"', Decimal("1234.50")),
        (dt.time, "at 9:10 pm", '"9:10 pm"', dt.time(21, 10)),
        (dt.datetime, "3 May 2024, 19:15", '"3 May 2024, 19:15"', dt.datetime(2024, 5, 3, 19, 15)),
        (list[int], "2,500 and 7", "[2,500]", [2500]),
    ],
)
def test_the_documents_form_is_read_and_not_cut(undecided, kind, source, copied, value):
    text = json.dumps({"v": value}, default=str).replace(" 19", "T19")
    engine = undecided({f'{{"v": {copied}}}': 1, text: 1e-6})
    *updates, last = engine.stream(create_model("Row", v=(kind, ...)), source, **GROUNDED)
    assert (last.value.v, last.result.overruled, last.result.ungrounded) == (value, (), ())
    assert "".join(update.text for update in [*updates, last]) == last.result.text
    assert last.result.spans


def test_what_the_source_lacks_is_possible_listed_and_gets_no_allowance(undecided):
    schema = record(v={"type": ["number", "null"]})
    sure, unsure = ({'{"v": 999}': chance, '{"v": null}': 1 - chance} for chance in (0.9, 0.3))
    result = undecided(sure).generate(schema, "Total 12", **GROUNDED)
    assert (result.value, result.ungrounded, result.spans) == ({"v": 999}, ("/v",), {})
    assert undecided(unsure).generate(schema, "Total 12", **GROUNDED).value == {"v": None}
    assert undecided(unsure).generate(schema, "Total 999", **GROUNDED).value == {"v": 999}


def test_one_amount_is_not_given_to_every_empty_field(undecided):
    schema = record(a=INTEGER, b={"type": ["integer", "null"]})
    engine = undecided({'{"a": 40, "b": 40}': 0.4, '{"a": 40, "b": null}': 0.6})
    assert engine.generate(schema, "Total 40", **GROUNDED).value["b"] is None
    assert engine.generate(schema, "Total 40, cash 40", **GROUNDED).spans == {"/a": (6, 8), "/b": (15, 17)}


def test_an_ambiguous_form_shows_its_doubt_unless_something_settles_it(undecided):
    engine, schema = undecided({'{"v": "12/02/2025"}': 1}), record(v=DATE)
    unsure = engine.generate(schema, "On 12/02/2025", confidence=True, **GROUNDED)
    assert unsure.confidence["/v"] <= 0.5
    assert {unsure.value["v"], unsure.alternatives["/v"][0][0]} == {"2025-02-12", "2025-12-02"}
    for settling in ({"locale": "fr_FR"}, {"examples": [("On 03/04/2020", {"v": "2020-04-03"})]}):
        sure = engine.generate(schema, "On 12/02/2025", confidence=True, **settling, **GROUNDED)
        assert sure.value == {"v": "2025-02-12"} and sure.confidence["/v"] > 0.5


@pytest.mark.parametrize("allowance", [None, False])
def test_a_quoted_field_takes_only_a_reading_that_fits(engine, allowance):
    fields = record(n=INTEGER | {"maximum": 99}, d=DATE)
    schema = record(**{name: each | {"x-quote": True} for name, each in fields["properties"].items()})
    source = "1,500 or forty-two on 2021年12月31日"
    for seed in range(5):
        result = engine.generate(schema, source, temperature=1, seed=seed, allowance=allowance)
        assert result.value["n"] in (42, 12, 31) and result.value["d"] == "2021-12-31"
        assert set(result.spans) == {"/n", "/d"}
    with pytest.raises(InputError, match="/n must be a quote"):
        engine.generate(schema, "1,500 and no less")


def test_a_locale_must_exist_and_have_something_to_do(engine):
    with pytest.raises(SettingsError, match="locale must be"):
        engine.generate(NUMBER, "1", locale="xx_YY", grounded=True)
    with pytest.raises(SettingsError, match="locale has no effect"):
        engine.generate(NUMBER, "1", locale="de_DE")


@pytest.mark.parametrize("seed", range(12))
def test_a_random_model_writes_numbers_that_have_a_true_span_or_are_listed(engine, seed):
    item = {"type": ["integer", "null"]}
    schema = record(a=item, b={"type": "array", "items": NUMBER}, c=DATE | {"type": ["string", "null"]})
    source = "1 tea 1,500 (2.5) 12/02/2025 100"
    result = engine.generate(
        schema, source, max_tokens=30 + 3 * seed, allowance=9, temperature=seed % 2, seed=seed, **GROUNDED
    )
    given = {"/a": result.value["a"], "/c": result.value["c"]} | {
        f"/b/{at}": each for at, each in enumerate(result.value["b"])
    }
    assert {at for at, each in given.items() if each is not None} == {*result.spans, *result.ungrounded}
    assert len(result.tokens) <= 30 + 3 * seed


@pytest.mark.parametrize(
    ("source", "wanted", "quote"),
    [
        ("cystic \ufb01brosis, mild", "cystic fibrosis", "cystic \ufb01brosis"),
        ("at O\u2019Neill\u2019s bar", "O'Neill's", "O\u2019Neill\u2019s"),
        ("my soul bpm playlist", "Soul bpm", "soul bpm"),
        ("Give 250mg daily", "250", "250"),
        ("USD115 due", "USD", "USD"),
        ("سافر الوفد لدمشق أمس", "دمشق", "دمشق"),
        ("נסע לירושלים היום", "ירושלים", "ירושלים"),
        ("1,500 and 500 on top", "500", "500"),
    ],
)
def test_a_quote_is_found_however_it_is_set(real_tokenizer, source, wanted, quote):
    respelled = [
        quote[:length] + wanted[length + len(wanted) - len(quote) :] for length in range(1, len(quote) + 1)
    ]
    mind = {json.dumps({"v": each}, ensure_ascii=False): 1e-3 for each in respelled if each != quote}
    mind |= {
        json.dumps({"v": quote}, ensure_ascii=False): 1e-7,
        json.dumps({"v": wanted}, ensure_ascii=False): 1,
    }
    engine = Engine((Undecided(real_tokenizer, mind), real_tokenizer))
    result = engine.generate(record(v={"type": ["string", "null"]}), source, **GROUNDED)
    assert (result.value["v"], result.overruled) == (quote, ())
    assert result.spans["/v"][0] == source.rindex(quote)


def test_part_of_a_number_cannot_be_quoted(wanting):
    assert wanting('"25"').generate({"type": "string"}, "0.25", **GROUNDED).value == "0.25"
