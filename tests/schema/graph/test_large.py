"""Schemas that demand many different members, or that hold many rules."""

import json
import random

import pytest

from schemadecode import SchemaError, compile_schema
from schemadecode.evaluation.masks import accepts, tokens_of
from schemadecode.grammar.endings.search import Endings
from schemadecode.grammar.matcher.position import Position
from schemadecode.schema import compiled
from schemadecode.schema.graph.conditions import ConditionalMachine
from schemadecode.schema.load.places import Documents
from schemadecode.schema.loading import load
from schemadecode.settings.parts import GrammarOptions
from schemadecode.text.layout import Layout
from tests import generated
from tests.decoding.test_properties import is_valid

INTEGER = {"type": "integer"}
WITH_ID = {"type": "object", "properties": {"id": INTEGER}, "required": ["id"]}


def distinct(items, count):
    return {"type": "array", "items": items, "uniqueItems": True, "minItems": count}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schema", "length"),
    [
        (distinct(INTEGER, 400), 2000),
        (distinct({"type": "string"}, 200), 1200),
        (distinct(WITH_ID, 60), 800),
        (distinct(WITH_ID | {"additionalProperties": False}, 200), 2600),
        (distinct({"type": "object", "properties": {"id": INTEGER}}, 60), 800),
        (distinct({"type": "array", "items": {"type": "boolean"}}, 20), 1000),
        (distinct(distinct(INTEGER, 3), 60), 800),
        ({"type": "array", "items": distinct(INTEGER, 30), "minItems": 30}, 3500),
        ({"type": "object", "minProperties": 500}, 5000),
    ],
)
def test_many_different_members_make_a_short_document(tokenizer, schema, length):
    text = compile_schema(schema, tokenizer)._compiled.first_ending.decode()
    assert is_valid(schema, text)
    assert len(text) < length


@pytest.mark.slow
@pytest.mark.parametrize("schema", [distinct(INTEGER, 200), {"type": "object", "minProperties": 200}])
def test_they_can_be_generated(wanting, tokenizer, schema):
    text = compile_schema(schema, tokenizer)._compiled.first_ending.decode()
    assert len(wanting(text).generate(schema, "x", max_tokens=2000, show_schema=False).value) == 200


def rules(count):
    flags = {f"has{n}": {"type": "boolean"} for n in range(count)}
    sizes = {f"size{n}": INTEGER for n in range(count)}
    conditions = [
        {
            "if": {"properties": {f"has{n}": {"const": True}}, "required": [f"has{n}"]},
            "then": {"required": [f"size{n}"], "properties": {f"size{n}": {"minimum": 1}}},
        }
        for n in range(count)
    ]
    return {"type": "object", "properties": flags | sizes, "allOf": conditions}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("closing", "options"),
    [({}, {"extra_keys": False}), ({"additionalProperties": False}, {"key_order": "any"})],
)
def test_fifty_independent_rules(engine, tokenizer, closing, options):
    schema = rules(50) | closing
    grammar = compile_schema(schema, tokenizer, **options)
    assert ("/allOf/49", "if") in grammar.guarded
    right = {"has3": True, "has7": False, "has49": True, "size3": 1, "size7": 0, "size49": 2}
    wrong = [right | {"size49": 0}, right | {"has7": True}, {"has49": True}]
    assert [accepts(grammar, tokens_of(value, tokenizer)) for value in [right, *wrong]] == [1, 0, 0, 0]
    for result in engine.generate_many(
        schema, ["x"] * 3, temperature=3, seed=range(3), max_tokens=80, show_schema=False, **options
    ):
        assert is_valid(schema, result.text)


@pytest.mark.slow
def test_folded_rules_still_hold_once_a_source_is_bound(wanting, tokenizer):
    schema = rules(14)
    code = {"type": "string", "pattern": "^[0-9]{5}$"}  # which the source does not have
    schema["properties"] = {"code": code, "name": {"type": "string"}, **schema["properties"]}
    schema["allOf"].append({"dependentRequired": {"has0": ["code"]}})
    start = compile_schema(schema, tokenizer, grounded=True)._compiled.bound("Ann has 3").start()
    assert isinstance(start.frame.threads[0].member.value.objects[0], ConditionalMachine)
    assert start.feed(b'{"name": "Ann", "has3": true, "size3": 3}').is_complete
    assert not start.feed(b'{"has3": true}')
    assert not start.feed(b'{"has0"')

    engine = wanting('{"name": "Ann", "has3": true}')
    result = engine.generate(schema, "Ann has 3", grounded=True, max_tokens=80, show_schema=False)
    assert is_valid(schema, result.text)


@pytest.mark.slow
def test_folded_rules_mean_what_multiplied_ones_do():
    verdicts, options = [], GrammarOptions(key_order="any")
    for seed in range(120):
        rng = random.Random(seed)
        schema = generated.ruled_object(rng)
        try:
            _, nodes = compiled._built(
                Documents(load(schema, options.limits), {}, options.limits), options, True
            )
        except SchemaError:
            continue
        if not any(isinstance(machine, ConditionalMachine) for machine in nodes[0].objects):
            continue
        start, endings = Position.start(nodes[0], Layout()), Endings(nodes, Layout())
        for _ in range(20):
            text = json.dumps(generated.small_object(rng))
            end = start.feed(text.encode())
            verdicts.append(bool(end and end.is_complete))
            assert verdicts[-1] == is_valid(schema, text), (schema, text)
            begun = text[: rng.randrange(len(text))].encode()
            if (position := start.feed(begun)) and endings.is_viable(position):
                assert is_valid(schema, begun + endings.ending(position)), (schema, begun)
    assert 0.1 < sum(verdicts) / len(verdicts) < 0.9
