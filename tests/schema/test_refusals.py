import json
import subprocess
import sys
from functools import reduce

import pytest

from schemadecode import SchemaError, compile_schema


def nested(depth):
    return reduce(lambda inner, _: {"items": inner}, range(depth), {})


def chain(hops):
    return {
        "$ref": "#/$defs/0",
        "$defs": {str(n): {"$ref": f"#/$defs/{n + 1}"} for n in range(hops)} | {str(hops): {}},
    }


def requiring(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


@pytest.mark.parametrize(
    ("schema", "pointer", "words"),
    [
        (False, "", "no value fits"),
        (requiring(a={"type": "integer", "minimum": 2, "maximum": 1}), "/properties/a", "no value fits"),
        (requiring(a={"$ref": "#"}), "", "without end"),
        ({"$ref": "#"}, "", "references loop"),
        ({"allOf": [{"$ref": "#"}], "type": "string"}, "", "without end"),
        ({"properties": {"a": {"type": "text"}}}, "/properties/a/type", "malformed"),
        ({"items": {"$ref": "#/nowhere"}}, "/items/$ref", "points to nothing"),
        ({"properties": {"a": {"pattern": "(a)\\1"}}}, "/properties/a/pattern", "list the cases"),
        ({"pattern": "(?<=a)b"}, "/pattern", "lookbehind"),
        ({"not": {"uniqueItems": True}}, "/not", "uniqueItems cannot be negated"),
        ({"minimum": float("nan")}, "/minimum", "not a JSON value"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "/$schema", "draft 4 or later"),
        ('{"type": ', "", "not valid JSON"),
        ("no-such-file.json", "", "ready-made"),
        (nested(150), "/items" * 100, "'depth'"),
        (chain(1000), None, "'ref_hops'"),
        ({"enum": list(range(20_001))}, "/enum", "'enum_values'"),
        ({"properties": {str(n): {} for n in range(1001)}}, "/properties", "'properties'"),
        ({"anyOf": [{"const": n} for n in range(1001)]}, "/anyOf", "'branches'"),
        ({"title": "x" * 4_000_001}, "", "'schema_bytes'"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_a_refusal_names_the_place_and_the_cause(tokenizer, schema, pointer, words):
    with pytest.raises(SchemaError, match=words) as caught:
        compile_schema(schema, tokenizer)
    assert pointer in (None, caught.value.pointer)


def test_a_limit_can_be_raised(accepts):
    assert accepts(chain(150), "1", limits={"ref_hops": 200})
    assert accepts({"type": "integer"}, "1" * 30, limits={"digits": 30})


def choice(n):
    return [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]


MULTIPLYING = {
    "allOf of oneOf": {"type": "object", "allOf": [{"oneOf": choice(n)} for n in range(40)]},
    "wide oneOf": {"oneOf": [{"properties": {f"p{k}": {"const": n} for k in range(9)}} for n in range(200)]},
    "ifs": {"allOf": [{"if": choice(n)[0], "then": choice(n)[1]} for n in range(60)]},
    "nots": reduce(lambda inner, n: {"not": {"anyOf": [inner, *choice(n)]}}, range(30), {"type": "object"}),
    "doubling refs": {
        "$ref": "#/$defs/40",
        "$defs": {"0": {"type": "string"}}
        | {str(n + 1): {"allOf": [{"$ref": f"#/$defs/{n}"}] * 2} for n in range(40)},
    },
    "patterns": {"type": "string", "allOf": [{"pattern": f"{letter}.{{20}}$"} for letter in "abc"]},
    "key patterns": {"patternProperties": {f"x{n}y": {"minimum": n} for n in range(40)}},
    "contains": {"allOf": [{"contains": {"multipleOf": n}} for n in range(2, 40)]},
    "counts": {"type": "array", "minItems": 10**9, "items": {"type": "string", "minLength": 10**9}},
}
_UNDER_A_CAP = """
import json, resource, sys
from schemadecode import SchemaError
from schemadecode.grammar.survey import survey
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
try:
    survey(json.load(sys.stdin), {})
except SchemaError:
    pass
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize("name", MULTIPLYING)
def test_combinators_that_multiply_neither_hang_nor_take_a_gigabyte(name):
    command = [sys.executable, "-c", _UNDER_A_CAP]
    run = subprocess.run(
        command, input=json.dumps(MULTIPLYING[name]), text=True, capture_output=True, timeout=60
    )
    assert run.returncode == 0, run.stderr[-500:]
