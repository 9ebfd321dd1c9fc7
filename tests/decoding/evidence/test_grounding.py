"""Quotes and their spans. SCHEMADECODE_SEEDS=start:stop runs other seeds."""

import asyncio
import json
import os
import random

import pytest
from pydantic import BaseModel

from schemadecode import (
    AsyncEngine,
    BudgetError,
    InputError,
    Quote,
    SchemaError,
    SettingsError,
    extract,
    generate_json,
)
from schemadecode.engine import runtime_of
from schemadecode.requests.request import parse_request
from schemadecode.text.passages import flattened
from tests import generated
from tests.samples import TEXT, parse_valid, record

pytestmark = pytest.mark.filterwarnings("ignore::schemadecode.SchemaWarning")

SEEDS = range(*map(int, os.environ.get("SCHEMADECODE_SEEDS", "0:150").split(":")))
QUOTE = TEXT | {"x-quote": True}
MAYBE = {"type": ["string", "null"]}
BITS = [
    "the cat",
    "Malmö",
    "e\u0301te\u0301",
    "東京都に行く",
    "👩‍👩‍👧",
    '27"',
    "C:\\new",
    "a\x01b",
    "12",
    "/",
    "ab",
    "null",
]
GAPS = [" ", " ", "", ", ", "\n", "  \t", "\r\n\r\n", "\u00a0"]
SCHEMAS = [
    record(a=TEXT, b=MAYBE),
    record(a=TEXT | {"pattern": "^[0-9]+$"}, b=TEXT | {"minLength": 4, "maxLength": 9}),
    {"type": "array", "items": TEXT, "minItems": 2, "uniqueItems": True},
    {"type": "array", "items": record(a=MAYBE, b={"enum": ["x", "xy"]}, c={"type": "array", "items": TEXT})},
    {"type": "object", "properties": {"a": TEXT, "ab": MAYBE, "b": TEXT | {"pattern": "^zz"}}},
    {"type": "object", "additionalProperties": TEXT, "minProperties": 1},
    TEXT,
]


class Bill(BaseModel):
    shop: Quote
    note: str


def strings(value, pointer=""):
    if isinstance(value, str):
        yield pointer, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings(item, f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}")


@pytest.mark.slow
def test_every_quote_has_a_span_that_holds_it(engine):
    quotes = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        is_known = seed % 3 > 0
        schema = rng.choice(SCHEMAS) if is_known else generated.schema(rng)
        source = "".join(rng.choice(BITS) + rng.choice(GAPS) for _ in range(rng.randint(1, 9)))
        settings = {"temperature": rng.choice([0, 2]), "seed": seed, "max_tokens": rng.choice([14, 24, 50])}
        settings |= {"indent": rng.choice([None, None, 1]), "penalty": rng.choice([None, 1.3])}
        try:
            *updates, last = engine.stream(schema, source, grounded=True, show_schema=False, **settings)
        except (SchemaError, BudgetError) as error:
            assert not getattr(error, "text", ""), seed  # only before anything is written
            continue
        except InputError as error:
            assert "must be a quote" in str(error)
            continue
        result = last.result
        assert "".join(update.text for update in [*updates, last]) == result.text
        assert len(result.tokens) <= settings["max_tokens"]
        found = dict(strings(parse_valid(schema, result.text) if is_known else result.value))
        if is_known:
            assert result.spans.keys() == {
                at for at, text in found.items() if not at.endswith("/b") or text not in ("x", "xy")
            }
        for pointer in result.spans.keys() & found.keys():  # the others are numbers
            start, end = result.spans[pointer]
            assert flattened(source[start:end]) == flattened(found[pointer]) != "", seed
            quotes += 1
    assert quotes > len(SEEDS) / 2


def test_a_model_cannot_write_what_is_not_there(undecided):
    engine = undecided(
        {'{"shop": "Paris", "note": "Paris"}': 1, '{"shop": "Lid & Co", "note": "Paris"}': 0.01}
    )
    result = engine.generate(Bill, "Bought at Lid & Co.")
    assert (result.value, result.spans) == (Bill(shop="Lid & Co", note="Paris"), {"/shop": (10, 18)})
    assert result.overruled == ("/shop",)


@pytest.mark.parametrize("value", ["Old Mill Lane", "Old\nMill Lane", "Old  \n Mill Lane"])
def test_white_space_matches_one_space(wanting, value):
    result = wanting(json.dumps(value)).generate(QUOTE, "To: Old  \n Mill Lane.")
    assert (result.value, result.spans, result.overruled) == (value, {"": (4, 20)}, ())


def test_a_quote_is_whole_words(undecided):
    assert undecided({'"cat"': 1, '"catalogue"': 0.01}).generate(QUOTE, "a catalogue").value == "catalogue"


def test_spans_go_to_the_likelier_place(wanting):
    text = "Ship to: Leeds\nBill to: Leeds\nItems: nut, bolt, nut"
    value = {"billing": "Leeds", "shipping": "Leeds", "items": ["nut", "bolt", "nut"]}
    schema = record(billing=TEXT, shipping=TEXT, items={"type": "array", "items": TEXT})
    spans = wanting(json.dumps(value)).generate(schema, text, grounded=True).spans
    assert [start for start, _ in spans.values()] == [24, 9, 37, 42, 48]


def test_enums_and_rewritten_formats_are_not_quoted(wanting):
    value = {"kind": "crate", "on": "2021-03-04", "note": "fine"}
    schema = record(kind={"enum": ["crate"]}, on=TEXT | {"format": "date"}, note=TEXT | {"x-quote": False})
    result = wanting(json.dumps(value)).generate(schema, "4 March 2021", grounded=True)
    assert (result.value, result.spans) == (value, {"/on": (0, 12)})


def test_the_source_is_the_last_user_message_unless_one_is_given(wanting):
    engine = wanting('"cat"')
    chat = [
        {"role": "user", "content": "cat"},
        {"role": "assistant", "content": "?"},
        {"role": "user", "content": "a cat"},
    ]
    assert engine.generate(QUOTE, chat).spans == {"": (2, 5)}
    assert engine.generate(QUOTE, chat, source="the cat").spans == {"": (4, 7)}
    assert engine.generate(QUOTE, source="cat").spans == {"": (0, 3)}
    assert asyncio.run(AsyncEngine(engine).generate(TEXT, chat, grounded=True)).spans == {"": (2, 5)}


def test_a_quote_that_cannot_be_had_is_an_error_that_names_its_field(engine):
    schema = record(
        lines={"type": "array", "minItems": 1, "items": record(zip=QUOTE | {"pattern": "^[0-9]{5}$"})}
    )
    with pytest.raises(InputError, match="/lines/0/zip must be a quote, and nothing in the source fits it"):
        engine.generate(schema, "Only 1234 here.")
    with pytest.raises(InputError, match="/shop must be a quote, and there is no source"):
        engine.generate(Bill)
    assert engine.generate(record(zip=MAYBE | {"pattern": "^9"}), "abc", grounded=True).value == {"zip": None}


def test_examples_and_the_instruction_come_before_the_document(engine, tokenizer):
    runtime = runtime_of(engine)
    examples = [("At Lid.", Bill(shop="Lid", note="a")), ("At Nut.", {"note": "b", "shop": "Nut"})]
    request = parse_request(Bill, {"examples": examples, "instruction": "Find it.", "show_schema": False})
    turns = tokenizer.decode(runtime.sequence(runtime.prepare(request), "At Cat.").prompt).split("<|end|>")
    assert [turn.split("\n", 1 + bool(at))[-1] for at, turn in enumerate(turns[:-1])] == [
        "Find it.\n\nAt Lid.",
        '{"shop": "Lid", "note": "a"}',
        "At Nut.",
        '{"shop": "Nut", "note": "b"}',
        "At Cat.",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schema", "settings", "is_shown"),
    [
        (record(shop=TEXT), {}, False),
        (record(shop=TEXT), {"show_schema": True}, True),
        (record(shop=TEXT), {"grounded": False}, True),
        (record(shop=TEXT), {"examples": [("At Lid.", {"shop": "Lid"})]}, True),
        (record(shop=TEXT | {"description": "As on the sign"}), {}, True),
        (record(shop=TEXT | {"maxLength": 9}), {}, True),
        (record(shop={"enum": ["Lid", "Nut", "Cat"], "x-quote": True}), {}, True),
        (record(shop=TEXT) | {"properties": {"shop": TEXT, "town": TEXT}}, {}, True),
    ],
)
def test_the_schema_is_left_out_only_if_the_examples_tell_all(engine, schema, settings, is_shown):
    examples = [(f"At {shop}.", {"shop": shop}) for shop in ("Lid", "Nut")]
    settings = {"grounded": True, "examples": examples} | settings
    hidden = engine.generate(schema, "At Cat.", **settings | {"show_schema": False}).prompt_tokens
    (row,) = extract(["At Cat."], schema=schema, model=engine, progress=False, **settings).to_rows()
    assert row["prompt_tokens"] == engine.generate(schema, "At Cat.", **settings).prompt_tokens
    assert (row["prompt_tokens"] > hidden) == is_shown


@pytest.mark.parametrize(
    ("examples", "error", "message"),
    [
        ([("At Lid.", {"shop": "Lid"})], InputError, "example 1: .*does not fit.*note"),
        (
            [("Lid", Bill(shop="Lid", note="")), ("x", Bill(shop="Lid", note=""))],
            InputError,
            "example 2: /shop must",
        ),
        (["At Lid."], SettingsError, "example 1 must be a .text, value. pair"),
        ("worked.jsonl", SettingsError, "examples must be a list"),
    ],
)
def test_a_bad_example_is_reported_before_a_model_is_loaded(examples, error, message):
    with pytest.raises(error, match=message):
        generate_json("no/such-model", Bill, "x", examples=examples)


def test_of_too_many_examples_the_first_are_used(engine, caplog):
    examples = [(f"crate {number}", number) for number in range(500)]
    assert (
        900
        < engine.generate({"type": "integer"}, "crate", examples=examples, max_tokens=2).prompt_tokens
        < 1100
    )
    assert "of 500 examples fit" in caplog.text


@pytest.mark.parametrize("order", [("name", "count", "price"), ("count", "price", "name")])
def test_the_values_of_an_item_stand_on_its_line(wanting, order):
    bill = "Table 1, Pb1 2\n2 tea 500\n1 bun 500\nrice 1 900\nTotal 900"
    fields = {"name": TEXT, "count": {"type": "integer"}, "price": {"type": "integer"}}
    lines = [("tea", 2, 500), ("bun", 1, 500), ("rice", 1, 900)]
    items = [{key: dict(zip(fields, line, strict=True))[key] for key in order} for line in lines]
    schema = {"type": "array", "items": record(**{key: fields[key] for key in order})}
    result = wanting(json.dumps(items), strength=20).generate(schema, bill, grounded=True, show_schema=False)
    found = {pointer: bill.count("\n", 0, start) for pointer, (start, _) in result.spans.items()}
    assert found == {f"/{at}/{key}": at + 1 for at in range(3) for key in order}


@pytest.mark.parametrize("ending", ["_hits", "s", " ever", "-of"])
@pytest.mark.parametrize("chance", [0.5, 0.02, 0.001])
def test_a_span_holds_its_value_where_the_model_would_go_on_past_the_source(undecided, ending, chance):
    source, first = "i want to hear the greatest hits", {"a": "i want to hear the"}
    mind = {"greatest" + ending: 1, "greatest": chance}
    engine = undecided({json.dumps(first | {"b": text, "c": "hits"}): each for text, each in mind.items()})
    schema = record(a=TEXT, b=TEXT, c=TEXT)
    result = engine.generate(schema, source, grounded=None, confidence=True, show_schema=False)
    assert list(result.confidence) == ["/a", "/b", "/c"]
    assert all(source[slice(*span)] == result.value[at[1:]] for at, span in result.spans.items())
    assert ("/b" in result.spans) != ("/b" in result.ungrounded)
