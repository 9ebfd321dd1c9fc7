import pytest

from schemadecode import SchemaError, compile_schema
from schemadecode.grammar.backends import fsm_states

LABEL = {"type": "object", "properties": {"name": {"type": "string"}, "n": {"type": "integer"}}}
LABEL |= {"required": ["name", "n"]}
TREE = {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#"}]}, "maxItems": 2}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        (TREE, "[1, [[], [20]]]", ["[1, [[], [20]]", "[[1, 2, 3]]", "[[1.5]]"]),
        ({"type": "object"}, '{"a": [{"b": null}, -1e5], "é": "\\n"}', ['{"a": 1, "a": 2}', '{"a": 01}']),
        ({"type": "integer"}, "9" * 24, ["9" * 25, "-"]),
        ({"properties": {"ab": {"type": "null"}}}, '{"ab": null, "a": 1, "abc": 2}', ['{"a": 1, "ab": 1}']),
        ({"type": "string", "pattern": "^.*$", "maxLength": 3}, '"a\\"b"', ['"a"b"', '"abcd"']),
    ],
)
def test_it_takes_any_depth_and_stays_exact(accepts, schema, valid, invalid):
    assert accepts(schema, valid, backend="fsm")
    assert not any(accepts(schema, text, backend="fsm") for text in invalid)


def test_forgetting_states_changes_nothing(accepts, monkeypatch):
    monkeypatch.setattr(fsm_states, "_MOST_STATES", 10)
    assert accepts(TREE | {"title": "deep"}, "[" * 60 + "]" * 60, backend="fsm")
    assert not accepts(TREE | {"title": "deep"}, "[" * 60 + "]" * 61, backend="fsm")


def test_it_refuses_past_its_limits(tokenizer):
    schema = {"properties": {"note": {"type": "string", "maxLength": 900_000}}}
    with pytest.raises(SchemaError, match=r"backend='fsm' cannot take .* takes over fsm_"):
        compile_schema(schema, tokenizer, backend="fsm", limits={"fsm_seconds": 2, "fsm_megabytes": 200})


def test_both_backends_write_the_same_document(engine):
    settings = {"max_tokens": 40}
    assert engine.generate(LABEL, backend="fsm", **settings) == engine.generate(LABEL, **settings)
