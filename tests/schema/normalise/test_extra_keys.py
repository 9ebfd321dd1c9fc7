import json
import random

import pytest

from schemadecode import SchemaError, SettingsError, compile_schema
from schemadecode.requests.request import parse_request
from tests import generated
from tests.decoding.test_properties import is_valid


def having(*names, **keywords):
    return {"type": "object", "properties": {name: {"type": "integer"} for name in names}, **keywords}


def tagged(tag, name):
    return {"properties": {"k": {"const": tag}, name: {}}, "required": ["k"]}


def text_of(keys):
    return json.dumps(dict.fromkeys(keys, 1))


@pytest.mark.parametrize(
    ("schema", "written", "unwritten"),
    [
        (having("a", "b"), ["", "a", "ab"], ["z", "az"]),
        (having("a", additionalProperties=True), ["a"], ["az"]),
        (having("a", additionalProperties={}), ["az"], []),
        (having("a", additionalProperties={"type": "integer"}), ["az"], []),
        (having("a", unevaluatedProperties={"type": "integer"}), ["az"], []),
        (having("a", patternProperties={"^x": {}}), ["ax"], ["az"]),
        (having("a", required=["r"]), ["r", "ar"], ["rz"]),
        (having("a", "b", minProperties=2), ["ab"], ["az"]),
        (having("a", minProperties=2), ["az"], []),
        (having("a", dependentRequired={"a": ["r"]}), ["ar"], ["arz"]),
        (having("a", propertyNames={"enum": ["a", "z"]}), ["a"], ["az"]),
        ({"type": "object"}, ["z"], []),
        ({"allOf": [having("a"), {"$ref": "#/$defs/b"}], "$defs": {"b": having("b")}}, ["ab"], ["abz"]),
        ({"allOf": [having("a"), {"type": "object"}]}, ["a"], ["az"]),
        ({"anyOf": [having("a", required=["a"]), having("b", required=["b"])]}, ["a", "b", "ab"], ["az"]),
        ({"anyOf": [tagged(1, "a"), tagged(2, "b")]}, ["ka"], ["kb"]),
        ({"oneOf": [having("a", required=["a"]), having("b", required=["b"])]}, ["a", "b"], ["ab", "az"]),
        ({"oneOf": [having("a", "b"), having("a", additionalProperties=False)]}, ["ab"], ["az", "abz"]),
        (having("a") | {"if": {"required": ["a"]}, "then": having("b")}, ["ab"], ["b", "az"]),
        (having("a") | {"not": having("a", additionalProperties=False)}, ["az"], []),
        ({"type": "object", "properties": {"n": {"$ref": "#"}}, "minProperties": 1}, ["z"], []),
    ],
)
def test_only_the_keys_that_are_asked_for(accepts, schema, written, unwritten):
    taken = [keys for keys in written + unwritten if accepts(schema, text_of(keys), extra_keys=False)]
    assert taken == written


def test_undeclared_keys_come_in_where_items_could_not_differ_otherwise(accepts):
    item = {"type": "object", "properties": {"a": {"const": 1}}}
    schema = {"type": "array", "items": item, "uniqueItems": True}
    text = '[{}, {"a": 1}, {"z": 1}]'
    assert not accepts(schema | {"minItems": 2}, text, extra_keys=False)
    assert accepts(schema | {"minItems": 3}, text, extra_keys=False)


def test_grounding_implies_it_unless_told_otherwise(accepts, tokenizer):
    assert accepts(having("a"), text_of("az"))
    assert not accepts(having("a"), text_of("az"), grounded=True)
    assert accepts(having("a"), text_of("az"), grounded=True, extra_keys=True)
    for name in ("grounded", "extra_keys"):
        with pytest.raises(SettingsError, match=f"{name} must be a boolean"):
            compile_schema(True, tokenizer, **{name: "no"})


@pytest.mark.filterwarnings("ignore::schemadecode.SchemaWarning")
@pytest.mark.slow
def test_a_schema_that_has_a_document_keeps_one(tokenizer):
    checked = 0
    for seed in range(250):
        schema = generated.schema(random.Random(seed))
        try:
            parse_request(schema, {}).check()
        except SchemaError:
            continue
        text = compile_schema(schema, tokenizer, extra_keys=False)._compiled.first_ending.decode()
        assert is_valid(schema, text), schema
        checked += 1
    assert checked > 150
