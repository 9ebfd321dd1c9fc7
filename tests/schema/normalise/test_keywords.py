"""Single keywords and each departure from the standard. Their combinations are in test_properties.py."""

import json

import jsonschema_rs
import pytest

from schemadecode import SchemaError, SchemaWarning, compile_schema
from schemadecode.requests.request import parse_request
from schemadecode.schema.normalise.formats import format_names
from schemadecode.text import charsets

DRAFT4, DRAFT7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))
TREE = {"type": "array", "items": {"$ref": "#"}}
STRICT_LIST = {
    "$id": "https://example.com/strict",
    "$ref": "list",
    "$defs": {
        "item": {"$dynamicAnchor": "item", "type": "integer"},
        "list": {
            "$id": "list",
            "items": {"$dynamicRef": "#item"},
            "$defs": {"any": {"$dynamicAnchor": "item"}},
        },
    },
}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"oneOf": [{"minimum": 2}, {"type": "integer"}]}, ["1", "2.5"], ["3", "1.5"]),
        ({"not": {"type": "string", "pattern": "a"}}, ['"b"', "1"], ['"ba"', '"\\u0061"']),
        ({"if": {"minimum": 5}, "then": {"multipleOf": 5}, "else": {"const": 1}}, ["1", "10"], ["2", "7"]),
        ({"dependentRequired": {"a": ["b"]}}, ['{"b": 1}', '{"a": 1, "b": 1}'], ['{"a": 1}']),
        ({"propertyNames": {"maxLength": 1}}, ['{"a": 1}'], ['{"ab": 1}']),
        ({"patternProperties": {"a": {"minimum": 1}, "b": {"maximum": 2}}}, ['{"ab": 2}'], ['{"ab": 3}']),
        ({"minProperties": 1, "maxProperties": 1}, ['{"a": 1}'], ["{}", '{"a": 1, "b": 1}']),
        ({"contains": {"const": 1}, "maxContains": 1}, ["[0, 1]"], ["[0]", "[1, 1]"]),
        ({"uniqueItems": True}, ["[1, true]"], ["[1, 1.0]", '["a", "\\u0061"]', '[{"a": 1}, {"a": 1}]']),
        ({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": False}, ['{"a": 1}'], ['{"b": 1}']),
        ({"prefixItems": [{}], "unevaluatedItems": False}, ["[1]"], ["[1, 2]"]),
        ({"$ref": "#n", "maximum": 2, "$defs": {"n": {"$anchor": "n", "minimum": 2}}}, ["2"], ["1", "3"]),
        (TREE, ["[[], [[]]]"], ["[[1]]"]),
        (STRICT_LIST, ["[1]"], ['["a"]']),
        ({"type": "string", "nullable": True}, ["null"], ["1"]),
        ({"$schema": DRAFT4, "minimum": 1, "exclusiveMinimum": True}, ["1.5"], ["1"]),
        ({"$schema": DRAFT7, "items": [{"const": 1}], "additionalItems": False}, ["[1]"], ["[1, 1]"]),
        ({"pattern": "^(?=.*\\d)(?!.*x)\\w{2,}$"}, ['"a1"'], ['"ab"', '"x1"', '"1"']),
        ({"maxLength": 1}, ['"😀"', '"\\ud83d\\ude00"', '"\\/"'], ['"ab"', '"\\ud83d"', '"\n"']),
        ({"format": "date"}, ['"2024-02-29"'], ['"2023-02-29"', '"1900-02-29"']),
        ({"multipleOf": 0.01}, ["19.99"], ["0.005"]),
        ({"exclusiveMaximum": 1}, ["0.99"], ["0.99999999999999999"]),
        (
            True,
            ['{"a": 1, "b": {"a": 1}}'],
            ['{"a": 1, "a": 1}', "1e999", "01", " 1", "[1,2]", '{"\\u0061": 1}'],
        ),
        ({"type": "integer"}, ["1"], ["1.0"]),
        ({"properties": {"a": {}, "b": {}}}, ['{"a": 1, "b": 1, "c": 1}'], ['{"b": 1, "a": 1}']),
    ],
)
def test_keyword(accepts, schema, valid, invalid):
    assert [text for text in valid + invalid if accepts(schema, text)] == valid


@pytest.mark.slow
@pytest.mark.parametrize("name", format_names())
def test_what_a_format_lets_a_model_write_is_valid(engine, name):
    schema = {"type": "string", "format": name}
    judge = jsonschema_rs.Draft202012Validator(schema, validate_formats=True)
    results = engine.generate_many(
        schema, ["x"] * 24, temperature=3, seed=range(24), max_tokens=45, show_schema=False
    )
    values = {result.value for result in results}
    assert len(values) > 8
    assert all(map(judge.is_valid, values))


@pytest.mark.parametrize("size", [3, 64, 200])
def test_keys_in_any_order_for_objects_of_any_size(accepts, size):
    names = [f"k{number}" for number in range(size)]
    schema = {"properties": dict.fromkeys(names, True), "required": names, "additionalProperties": False}

    def takes(keys):
        return accepts(schema, "{" + ", ".join(f'"{key}": 1' for key in keys) + "}", key_order="any")

    assert takes(names[::-1])
    assert not takes(names[1:])
    assert not takes([*names, names[0]])


def test_a_guard_vetoes_the_comma_when_no_new_item_can_follow(tokenizer):
    grammar = compile_schema({"type": "array", "items": {"enum": [[1], [2]]}, "uniqueItems": True}, tokenizer)
    matcher, (comma,), (bracket,) = grammar.matcher(), tokenizer.encode(","), tokenizer.encode("]")
    assert grammar.guarded == (("", "uniqueItems"),)
    assert all(matcher.advance(token) for character in "[[1], [2]" for token in tokenizer.encode(character))
    assert not matcher.advance(comma)
    assert matcher.advance(bracket)
    assert matcher.complete


def test_no_special_token_stands_inside_a_string(tokenizer, accepts):
    matcher = compile_schema({"type": "string"}, tokenizer).matcher()
    assert matcher.advance(*tokenizer.encode('"'))
    assert not matcher.allowed()[:3].any()
    assert not any(map(matcher.advance, range(3)))
    assert accepts({"const": "<|end|>"}, '"<|end|>"')


def test_other_schemas_come_from_refs_or_from_files_beside(accepts, tmp_path):
    assert not accepts({"$ref": "urn:small"}, "9", refs={"urn:small": {"maximum": 3}})
    (tmp_path / "root.yaml").write_text("$ref: part.json", encoding="utf-8-sig")
    for limit in (3, 10):
        (tmp_path / "part.json").write_text(json.dumps({"maximum": limit}), encoding="utf-16")
        assert accepts(tmp_path / "root.yaml", "9") == (limit == 10)
    with pytest.raises(SchemaError, match="never fetched"):
        accepts({"$ref": "https://example.invalid/part.json"}, "9")


def test_yaml_scalars_are_read_as_json_has_them(accepts, tmp_path):
    (tmp_path / "schema.yml").write_text("enum: [no, 2030-01-01, 1e3]")
    assert all(accepts(tmp_path / "schema.yml", text) for text in ('"no"', '"2030-01-01"', "1000"))


def test_a_likely_typo_warns(tokenizer):
    with pytest.warns(SchemaWarning, match="did you mean 'maxLength'"):
        compile_schema({"type": "string", "maxlength": 17}, tokenizer)


def test_what_we_write_fits_a_pattern_in_both_ecma_and_python(engine):
    schema = {"type": "string", "pattern": "^\\W{30}$"}
    value = engine.generate(schema, temperature=3, seed=0).value
    assert len(value) == 30
    assert not any(character.isalnum() for character in value)


def test_a_dangling_reference_in_an_unused_definition_does_no_harm(engine):
    assert engine.generate({"const": 1, "definitions": {"unused": {"$ref": "#/nowhere"}}}).value == 1


def test_a_schema_is_checked_once_unless_its_files_change(tmp_path):
    root, part = tmp_path / "root.json", tmp_path / "part.json"
    root.write_text('{"$ref": "part.json"}')
    part.write_text('{"type": "string"}')
    first = parse_request(root, {}).check()
    assert parse_request(root, {"max_tokens": 9}).check() is first
    assert parse_request(root, {"key_order": "any"}).check() is not first
    part.write_text('{"type": "integer"}')
    assert not parse_request(root, {}).check().root.texts
    part.unlink()
    with pytest.raises(SchemaError, match="never fetched"):
        parse_request(root, {}).check()


@pytest.mark.parametrize(
    "schema",
    [{"pattern": "^\\d\\d:\\d\\d$"}, {"pattern": "^[à-ÿ/]{9}$"}, {"format": "uri"}, {"enum": ["å/ä"]}],
)
def test_what_we_write_under_a_pattern_escapes_only_what_needs_it(wanting, accepts, schema):
    schema = schema | {"type": "string"}
    result = wanting('"\\u00e5\\/').generate(schema, "x", max_tokens=30, temperature=0.5, seed=0)
    assert result.text == json.dumps(result.value, ensure_ascii=False)
    assert accepts(schema, json.dumps(result.value).replace("/", "\\/"))


@pytest.mark.parametrize("name", ["L", "Lu", "Script=Han"])
def test_the_mask_and_the_last_check_agree_on_a_unicode_property(name):
    schema = parse_request({"type": "string", "pattern": f"^\\p{{{name}}}+$"}, {}).check()
    (ranges,) = schema.root.texts[0].language.branches().values()

    def text(ranges):
        return "".join(chr(code) for low, high in ranges for code in range(low, high + 1))

    assert schema.validator.fault(text(ranges)) is None
    assert not jsonschema_rs.is_valid({"pattern": f"\\p{{{name}}}"}, text(charsets.others(ranges)))
