"""What people give as a schema: providers' wrappers, OpenAPI, and things that are no schema at all."""

import json

import pytest

from schemadecode import GenerationError, SchemaError, compile_schema, generate_hosted
from schemadecode.grammar.survey import survey
from schemadecode.schema.loading import load
from schemadecode.settings.parts import Limits

PLACE = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "place", "parameters": PLACE}
DRAFT7 = "http://json-schema.org/draft-07/schema#"


def loaded(schema):
    return json.loads(load(schema, Limits()).text)


def passes_last_check(schema, text):
    try:
        generate_hosted(lambda messages: text, schema, dialect="openai", attempts=1)
    except GenerationError:
        return False
    return True


@pytest.mark.parametrize(
    "wrapper",
    [
        {"name": "place", "strict": True, "schema": PLACE},
        {"type": "json_schema", "json_schema": {"name": "place", "schema": PLACE}},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": PLACE}}},
        {"text": {"format": {"type": "json_schema", "name": "place", "schema": PLACE}}},
        {"type": "json_object", "schema": PLACE},
        TOOL,
        {"type": "function", **TOOL},
        {"type": "function", "function": TOOL},
        [{"type": "function", "function": TOOL}],
        {"name": "place", "input_schema": PLACE},
        {"name": "place", "inputSchema": PLACE, "outputSchema": {"type": "string"}},
        {"toolSpec": {"name": "place", "inputSchema": {"json": PLACE}}},
        {"function_declarations": [TOOL]},
        {"responseSchema": PLACE | {"type": "OBJECT", "properties": {"city": {"type": "STRING"}}}},
    ],
)
def test_a_wrapper_is_taken_off(wrapper, tmp_path):
    (tmp_path / "pasted.json").write_text(json.dumps(wrapper))
    assert loaded(wrapper) == loaded(json.dumps(wrapper)) == loaded(tmp_path / "pasted.json") == PLACE


def test_tools():
    assert loaded(TOOL | {"description": "Finds a town."})["description"] == "Finds a town."
    assert loaded({"type": "function", "function": {"name": "now"}})["additionalProperties"] is False
    assert loaded({"type": "json_object"}) == {"type": "object"}
    with pytest.raises(SchemaError, match="a list of 2 tools"):
        loaded([TOOL, TOOL])
    with pytest.raises(SchemaError, match="not list"):
        loaded([PLACE])


def test_a_schema_is_no_wrapper():
    schema = {"type": "object", "schema": PLACE, "properties": {"parameters": PLACE}}
    assert loaded(schema) == schema


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"properties": {"home": {"street": "string"}}}, "at /properties/home has no effect"),
        ({"type": "object", "city": {"type": "string"}}, "put it under 'properties'"),
        ({"type": "number", "ge": 1}, "did you mean 'minimum'"),
        ({"type": "string", "nullable": "yes"}, "true or false"),
        (PLACE | {"discriminator": {"propertyName": "city"}}, "needs a 'oneOf'"),
        ({"oneOf": [PLACE], "discriminator": "city"}, "'propertyName'"),
    ],
)
def test_a_misread_schema_names_the_likely_cause(schema, words):
    (warning,) = survey(schema, {}).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"name": "Ida", "age": 41}, "an example or a wrapper"),
        ({"schema_definition": PLACE}, "schema_definition"),
        ({"title": "Place", "typ": "object", "propertys": {}}, "did you mean"),
        ({"text": {"type": "string"}}, "put it under 'properties'"),
        ({"openapi": "3.0.0", "components": {"schemas": {"Place": PLACE}}}, "Add a '.ref'"),
    ],
)
def test_a_schema_whose_keys_are_all_unknown_is_refused(engine, tokenizer, schema, words):
    for use in (engine.generate, lambda each: survey(each, {}), lambda each: compile_schema(each, tokenizer)):
        with pytest.raises(SchemaError, match=f"constrains nothing.*{words}"):
            use(schema)


@pytest.mark.parametrize("schema", [{}, {"description": "Anything"}, {"x-order": 1}, PLACE | {"example": {}}])
def test_an_open_schema_does_not_warn(schema):
    assert survey(schema, {}).warnings == []


RED = {"type": "string", "enum": ["red"]}


@pytest.mark.parametrize(
    "schema",
    [
        RED,
        {"const": "red"},
        {"allOf": [{"$ref": "#/definitions/red"}]},
        {"oneOf": [RED, {"type": "array"}]},
        {"$ref": "#/definitions/red"},
        {"$ref": "#/definitions/red", "$schema": DRAFT7},
    ],
)
def test_nullable_lets_null_past_any_keyword(accepts, schema):
    schema = schema | {"nullable": True, "definitions": {"red": RED}}
    for judge in (accepts, passes_last_check):
        assert [judge(schema, text) for text in ("null", '"red"', '"blue"')] == [True, True, False]


def test_a_reference_into_a_nullable_schema_still_leads_there():
    schema = {
        "properties": {"a": {"nullable": True, "allOf": [RED]}, "b": {"$ref": "#/properties/a/allOf/0"}}
    }
    assert passes_last_check(schema, '{"a": null, "b": "red"}')
    assert not passes_last_check(schema, '{"b": null}')


def pets(tag, mapping=None, keyword="oneOf"):
    def pet(flag, name):
        return {"type": "object", "properties": {"kind": tag(name), flag: {"type": "boolean"}}}

    return {
        keyword: [{"$ref": f"#/components/schemas/{name}"} for name in ("Cat", "Dog")],
        "discriminator": {"propertyName": "kind", **({"mapping": mapping} if mapping else {})},
        "components": {"schemas": {"Cat": pet("purrs", "c"), "Dog": pet("barks", "d")}},
    }


def any_text(name):
    return {"type": "string"}


@pytest.mark.parametrize(
    ("schema", "cats", "others"),
    [
        (pets(any_text), ["Cat"], ["cat"]),
        (pets(any_text, keyword="anyOf"), ["Cat"], ["cat"]),
        (pets(any_text, {"cat": "#/components/schemas/Cat", "puss": "Cat"}), ["cat", "puss"], ["Cat"]),
        (pets(lambda name: {"enum": ["c", "d"]}, {"c": "Cat", "d": "Dog"}), ["c"], ["Cat"]),
        (pets(lambda name: {"const": name}), ["c"], ["Cat"]),
    ],
)
def test_a_discriminator_picks_the_branch(accepts, schema, cats, others):
    for judge in (accepts, passes_last_check):
        assert all(judge(schema, json.dumps({"kind": tag, "purrs": True})) for tag in cats)
        assert not any(judge(schema, json.dumps({"kind": tag, "purrs": 1})) for tag in cats)
        assert not any(judge(schema, json.dumps({"kind": tag})) for tag in others)
    assert ("", "discriminator") in survey(schema, {}).grammar


def test_a_mapping_to_no_branch_is_refused():
    with pytest.raises(SchemaError, match="none of the branches") as caught:
        survey(pets(any_text, {"eel": "Eel"}), {})
    assert caught.value.pointer == "/discriminator/mapping/eel"
