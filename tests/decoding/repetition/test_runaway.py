"""With no budget, an answer is whole, or an error that comes early."""

import json

import pytest

from schemadecode import Engine, GenerationError, SettingsError
from schemadecode.engine import runtime_of
from tests.samples import TEXT, record
from tests.tiny import make_model

NUMBERS, TEXTS = ({"type": "array", "items": each} for each in ({"type": "number"}, TEXT))
LINES = {"type": "array", "items": record(name=TEXT, price={"type": "integer"})}
NESTED = {"type": "object", "additionalProperties": {"$ref": "#"}}
LOOPS = {
    "a phrase": (TEXT, "the cat sat on the mat, and then " * 200),
    "digits": (TEXT, "0" * 3000),
    "white space": (TEXT, "cat" + "\n" * 3000),
    "an item": (TEXTS, ["the cat"] * 900),
    "a record": (LINES, [{"name": "the cat", "price": 4}] * 300),
    "a counter": (LINES, [{"name": f"Item {at}", "price": 5 * at} for at in range(300)]),
    "counting": (NUMBERS, list(range(1000))),
    "keys": ({"type": "object"}, {f"key{at}": None for at in range(400)}),
    "labels": ({"type": "array", "items": {"type": "boolean"}}, [True] * 1000),
    "no steady order": (
        TEXTS,
        [("cat", "hat", "mat")[at * at % 7 % 3 + at % 5 // 4 - 1] for at in range(900)],
    ),
}


@pytest.mark.parametrize(("schema", "value"), LOOPS.values(), ids=LOOPS)
def test_a_loop_is_an_early_error_with_the_text_so_far(wanting, tokenizer, schema, value):
    with pytest.raises(GenerationError, match=r"repeating itself.*penalty=1\.3") as caught:
        wanting(json.dumps(value)).generate(schema, "the cat sat on the mat for 4 days")
    assert json.dumps(value).startswith(caught.value.text)
    assert 200 < len(tokenizer.encode(caught.value.text)) < 700


def test_endless_nesting_is_an_error(wanting):
    with pytest.raises(GenerationError, match="nests too deeply"):
        wanting('{"a": ' * 500).generate(NESTED, "Go", limits={"depth": 20})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schema", "value", "source"),
    [
        (NUMBERS, [0] * 500, "Rain: " + "0 " * 500),
        (NUMBERS, [1200.5] * 120, "1,200.50\n" * 120),
        (NUMBERS, list(range(1, 201)), " ".join(map(str, range(1, 201)))),
        (TEXTS, ["the cat"] * 150, "the cat, " * 150),
        ({"type": "array", "items": {"type": "boolean"}}, [True] * 200, "yes " * 200),
        (NUMBERS | {"minItems": 300, "maxItems": 300}, [0] * 300, "Zeros"),
    ],
    ids=["zeros", "amounts", "seats", "texts", "labels", "demanded"],
)
@pytest.mark.parametrize("grounded", [False, None])
def test_what_the_source_or_the_schema_repeats_is_no_loop(wanting, schema, value, source, grounded):
    engine = wanting(json.dumps(value), strength=20)
    runtime_of(engine).model.context = 4096
    result = engine.generate(schema, source, show_schema=False, grounded=grounded)
    assert (result.value, result.finish) == (value, "complete")


def test_the_remedies_that_the_error_names_work(wanting):
    engine, value = wanting(json.dumps(["the cat"] * 120)), ["the cat"] * 120
    assert engine.generate(TEXTS, "Go", loop_guard=False).value == value
    assert len(engine.generate(TEXTS, "Go", penalty=1.3, max_tokens=100).value) < 120


@pytest.mark.parametrize("max_tokens", [None, 512, 5000])
def test_going_back_over_repeats_ends(tokenizer, max_tokens):
    codes = {"type": "array", "minItems": 20, "items": {"type": "string", "maxLength": 2}}
    engine = Engine((make_model(tokenizer), tokenizer))
    assert len(engine.generate(codes, "hat", penalty=1.3, max_tokens=max_tokens, timeout=60).value) >= 20


@pytest.mark.parametrize(
    "settings", [{"seed": [1]}, {"backend": "auto"}, {"max_tokens": 0}, {"allowance": True}]
)
def test_what_is_no_setting(engine, settings):
    with pytest.raises(SettingsError, match=next(iter(settings))):
        engine.generate(TEXT, "Go", **settings)
