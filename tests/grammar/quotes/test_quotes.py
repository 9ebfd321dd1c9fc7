import dataclasses
import datetime
import json
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, NaiveDatetime, TypeAdapter

from schemadecode import Quote, SchemaError
from schemadecode.grammar.survey import exported, survey
from schemadecode.requests.request import parse_request
from schemadecode.schema.loading import load
from schemadecode.settings.parts import Limits

STRING, QUOTE = {"type": "string"}, {"type": "string", "x-quote": True}
DRAFT7 = "http://json-schema.org/draft-07/schema#"


class Bill(BaseModel):
    shop: Annotated[Quote, Field(max_length=9)]
    items: list[Quote]
    note: Quote | None = None


@dataclasses.dataclass
class Line:
    text: Quote


def marks(schema, **options):
    return {text.quoted for node in parse_request(schema, options).check().nodes for text in node.texts}


def test_the_annotation_gives_the_keyword():
    assert TypeAdapter(Quote).json_schema() == QUOTE
    assert Bill.model_json_schema()["properties"]["shop"] == QUOTE | {"maxLength": 9, "title": "Shop"}


@pytest.mark.parametrize(
    "schema",
    [
        *(Quote, Bill, Line, dict[str, Quote], QUOTE),
        {"$ref": "#/$defs/q", "$defs": {"q": QUOTE}},
        {"$schema": DRAFT7, "$ref": "#/definitions/s", "x-quote": True, "definitions": {"s": STRING}},
        {"allOf": [STRING | {"maxLength": 3}, {"x-quote": True}]},
        {"anyOf": [STRING, {"type": "null"}, {"const": "a"}], "x-quote": True},
        {"enum": ["a", "b"], "x-quote": True},
        {"allOf": [{"enum": ["a", "b"]}, {"enum": ["a"], "x-quote": True}]},
        QUOTE | {"format": "date"},
        QUOTE | {"not": {"const": "a"}},
        Annotated[datetime.time | None, Field(json_schema_extra={"x-quote": True})],
    ],
)
def test_the_keyword_marks_the_leaf(schema):
    assert marks(schema) == {True}
    assert not survey(schema, {}).warnings


@pytest.mark.parametrize(
    ("schema", "quoted"),
    [
        (STRING, True),
        (True, True),
        (STRING | {"format": "email"}, True),
        (STRING | {"pattern": "^a"}, True),
        (STRING | {"x-quote": False}, False),
        ({"$ref": "#/$defs/q", "x-quote": False, "$defs": {"q": QUOTE}}, False),
        ({"enum": ["a"]}, False),
        ({"allOf": [STRING, {"format": "date-time"}]}, False),
        (STRING | {"contentEncoding": "base64"}, False),
        *((kind, False) for kind in (Decimal, datetime.time, datetime.timedelta, NaiveDatetime)),
    ],
)
def test_grounding_quotes_what_a_text_can_hold(schema, quoted):
    assert marks(schema, grounded=True) == {quoted}
    assert marks(schema) == {False}


def test_keys_are_never_quoted():
    schema = {"type": "object", "properties": {"a": STRING}, "additionalProperties": STRING}
    (machine,) = parse_request(schema, {"grounded": True}).check().root.objects
    assert [member.key.quoted for member in machine.members()] == [False, False]


def test_a_misplaced_keyword_is_named():
    with pytest.raises(SchemaError, match="true or false") as caught:
        marks({"items": {"x-quote": "yes"}})
    assert caught.value.pointer == "/items/x-quote"
    assert "only to strings" in survey({"type": "array", "x-quote": True}, {}).warnings[0]
    assert "never to keys" in survey(dict[Quote, int], {}).warnings[0]


def test_check_lists_quotes_and_export_says_that_it_has_none():
    assert ("", "x-quote") in survey(QUOTE, {}).grammar
    assert "quotes stand in the source" in exported(QUOTE, {})[1][0]
    assert not exported(STRING, {})[1]


def test_a_prompt_shows_the_users_schema_briefly():
    class Trip(BaseModel):
        start_time: NaiveDatetime = Field(description="When it leaves")
        title: Quote = Field(title="Headline")

    assert json.loads(load(Trip, Limits()).shown)["properties"] == {
        "start_time": {"description": "When it leaves", "format": "date-time", "type": "string"},
        "title": {"title": "Headline", "type": "string"},
    }
    own = {"properties": {"x-quote": {"pattern": "^a", "default": {"$comment": 1}}}}
    assert load(own | {"$schema": DRAFT7}, Limits()).shown == json.dumps(own)
