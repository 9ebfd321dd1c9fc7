"""Whole values are weighed against nothing, and against one another."""

import json

import pytest

from schemadecode import Engine
from tests.samples import TEXT, record
from tests.tiny import Undecided

MAYBE = {"type": ["string", "null"]}
OPTIONAL = {"type": "object", "properties": dict.fromkeys("abc", TEXT)}
TEXTS = {"type": "array", "items": TEXT}
SOURCE = "A zebra in Quito, with Yak."


@pytest.fixture
def choose(undecided):
    def generate(schema, *mind, **settings):
        engine = undecided({json.dumps(value): weight for value, weight in mind})
        return engine.generate(schema, SOURCE, **{"grounded": True, "show_schema": False} | settings)

    return generate


# A schema, a record with something, the same with nothing, and one with an invented value.
FORKS = {
    "null": (
        record(a=MAYBE, b=TEXT),
        {"a": "Quito", "b": "Yak"},
        {"a": None, "b": "Yak"},
        {"a": "Oslo", "b": "Yak"},
    ),
    "first key": (OPTIONAL, {"a": "Quito", "c": "Yak"}, {"c": "Yak"}, {"a": "Oslo", "c": "Yak"}),
    "middle key": (OPTIONAL, {"b": "Quito", "c": "Yak"}, {"c": "Yak"}, {"b": "Oslo", "c": "Yak"}),
    "last key": (OPTIONAL, {"a": "Yak", "c": "Quito"}, {"a": "Yak"}, {"a": "Yak", "c": "Oslo"}),
    "first item": (TEXTS, ["Quito"], [], ["Oslo"]),
    "one more item": (TEXTS, ["Yak", "Quito"], ["Yak"], ["Yak", "Oslo"]),
    "object": ({"type": "array", "items": record(a=TEXT)}, [{"a": "Quito"}], [], [{"a": "Oslo"}]),
}


@pytest.mark.parametrize("fork", FORKS)
def test_a_value_of_the_source_gets_the_allowance(choose, fork):
    schema, something, nothing, _ = FORKS[fork]
    mind = (something, 0.3), (nothing, 0.7)
    assert choose(schema, *mind).value == something
    assert choose(schema, *mind, allowance=0.2).value == nothing
    assert choose(schema, *mind, allowance=False).value == nothing
    assert choose(schema, (something, 0.0001), (nothing, 1)).value == nothing


@pytest.mark.parametrize("fork", FORKS)
def test_invented_values_do_not_speak_for_a_quote(choose, fork):
    schema, something, nothing, invented = FORKS[fork]
    mind = (invented, 0.7), (nothing, 0.3), (something, 0.0001)
    assert choose(schema, *mind, allowance=False).value == something
    result = choose(schema, *mind)
    assert result.value == nothing and not result.overruled


@pytest.mark.parametrize("schema", [record(a=MAYBE, b=MAYBE), OPTIONAL])
def test_a_doubtful_value_gives_way_to_a_later_field_that_wants_its_words_more(choose, undecided, schema):
    mind = ({"a": "Quito", "b": "Quito"}, 0.3), ({"a": "Yak"}, 0.2), ({"a": None}, 0.5), ({}, 0.5)
    engine = undecided({json.dumps(value): weight for value, weight in mind})
    *updates, last = engine.stream(schema, SOURCE, grounded=True, show_schema=False)
    assert {key: each for key, each in last.value.items() if each} == {"b": "Quito"}
    assert last.result.spans == {"/b": (11, 16)}
    assert json.loads("".join(update.text for update in [*updates, last])) == last.value


def test_words_that_another_value_holds_get_no_allowance(choose):
    schema, twice, once = record(a=MAYBE, b=MAYBE), {"a": "Quito", "b": "Quito"}, {"a": "Quito", "b": None}
    assert choose(schema, (twice, 0.3), (once, 0.7)).value == once
    assert choose(schema, (twice, 0.7), (once, 0.3)).value == twice


def test_enum_values_that_share_a_first_token_do_not_pool_their_chances(choose):
    schema = {"enum": ["zebra one", "zebra two", "yak"]}
    mind = ("zebra one", 0.31), ("zebra two", 0.29), ("yak", 0.4)
    assert choose(schema, *mind, allowance=False).value == "zebra one"
    assert choose(schema, *mind).value == "yak"


def test_the_forced_rest_of_an_enum_value_counts(choose):
    mind = ("Indonesian", 0.7), ("Indian", 0.01), ("Thai", 0.29)
    assert choose({"enum": ["Indian", "Thai"]}, *mind, allowance=False).value == "Indian"
    assert choose({"enum": ["Indian", "Thai"]}, *mind).value == "Thai"


@pytest.mark.slow
def test_a_row_is_the_same_alone_and_in_a_batch(engine):
    schema = {"type": "array", "items": OPTIONAL | {"properties": dict.fromkeys("abc", MAYBE)}}
    prompts = [f"{SOURCE} crate {number}" for number in range(6)]
    for temperature in (0, 1):
        settings = {"grounded": True, "max_tokens": 40, "temperature": temperature, "seed": 3, "allowance": 9}
        together = [result.text for result in engine.generate_many(schema, prompts, **settings)]
        assert together == [engine.generate(schema, prompt, **settings).text for prompt in prompts]


@pytest.mark.parametrize(
    ("mind", "written"),
    [
        ([({"c": "Yak"}, 0.9), ({"a": "Quito", "c": "Yak"}, 0.1)], {"a": "Quito", "c": "Yak"}),
        ([({"c": "Yak"}, 0.9), ({"a": "Oslo", "c": "Yak"}, 0.1)], {"c": "Yak"}),
        ([({"a": "Yak"}, 0.9), ({"a": "Yak", "b": "Yak"}, 0.1)], {"a": "Yak"}),
        ([({"a": "Oslo"}, 0.4), ({"a": "Rome"}, 0.25), ({}, 0.35)], {"a": "Oslo"}),
        ([({"a": "Yak", "q": 1}, 0.35), ({"a": "Yak", "z": 1}, 0.25), ({"a": "Yak"}, 0.4)], {"a": "Yak"}),
        ([({"a": "Yak", "q": 1}, 0.6), ({"a": "Yak"}, 0.4)], {"a": "Yak", "q": 1}),
    ],
)
def test_by_default_only_keys_are_weighed(choose, mind, written):
    assert choose(OPTIONAL, *mind, grounded=False).value == written


def test_a_trial_that_runs_out_of_tokens_is_not_the_models_failure(choose):
    mind = ({"a": "Yak"}, 0.7), ({"a": "Yak", "b": "zebra in Quito"}, 0.3)
    needed = len(choose(OPTIONAL, *mind, allowance=False).tokens)
    for spare in range(6):
        assert choose(OPTIONAL, *mind, on_budget="error", max_tokens=needed + spare).value == {"a": "Yak"}


def test_without_examples_what_the_model_finds_likelier_than_nothing_stays(choose):
    schema = record(a={"type": ["integer", "null"]}, b={"enum": ["night bus", None]})
    wanted = {"a": 7, "b": "night bus"}
    mind = (wanted, 0.3), (wanted | {"b": None}, 0.25), ({"a": None, "b": None}, 0.45)
    assert choose(schema, *mind).value == wanted


@pytest.mark.parametrize("field", [TEXT, TEXTS, record(b=TEXT)])
def test_a_token_that_closes_a_record_and_goes_on_is_weighed(real_tokenizer, field):
    def item(text):
        return {"a": text if field is TEXT else [text] if field is TEXTS else {"b": text}}

    mind = {json.dumps([item("Yak"), item("Yak")]): 0.4, json.dumps([item("Yak")]): 0.6}
    engine = Engine((Undecided(real_tokenizer, mind), real_tokenizer))
    schema = {"type": "array", "items": record(a=field)}
    assert engine.generate(schema, SOURCE, grounded=True, show_schema=False).value == [item("Yak")]
