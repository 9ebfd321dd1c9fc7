"""Quotes, spans and `overruled` reach the client."""

import json

import pytest

from tests.server.live import CITY, PET, TOOLS, as_calls, as_format

TEXT = "Åsa flew from Malmö to Oslo."
CHAT = [
    {"role": "user", "content": "Bergen"},
    {"role": "assistant", "content": "?"},
    {"role": "user", "content": TEXT},
]


@pytest.mark.parametrize("fields", [{"messages": CHAT}, {"source": TEXT}], ids=["last message", "source"])
def test_spans_count_characters_of_the_source(saying, fields):
    choice = saying('{"city": "Oslo"}').post(
        response_format=as_format(CITY), grounded=True, temperature=0, **fields
    )
    assert choice.json()["choices"][0]["schemadecode"]["spans"] == {"/city": [23, 27]}


@pytest.mark.parametrize("text", ["", "Let me see. "])
def test_arguments_can_be_grounded(saying, text):
    server = saying(text + as_calls(("weather", {"city": "Oslo"})))
    choice = server.choice(messages=CHAT, tools=TOOLS, extra_body={"grounded": True})
    assert choice.schemadecode["spans"] == {"/0/arguments/city": [23, 27]}


def test_a_random_model_writes_only_quotes_and_its_logprobs_spell_them(live):
    quote = {"type": ["string", "null"], "x-quote": True}
    schema = {"type": "array", "items": quote, "minItems": 3}
    fields = {"messages": CHAT, "n": 8, "temperature": 1, "seed": 0, "logprobs": True, "max_tokens": 40}
    choices = live.create(response_format=as_format(schema), **fields).choices
    assert any(choice.schemadecode["spans"] for choice in choices)
    for choice in choices:
        quotes = {f"/{index}": item for index, item in enumerate(json.loads(choice.message.content)) if item}
        assert {
            pointer: TEXT[slice(*span)] for pointer, span in choice.schemadecode["spans"].items()
        } == quotes
        assert (
            b"".join(bytes(entry.bytes) for entry in choice.logprobs.content).decode()
            == choice.message.content
        )


@pytest.mark.parametrize("stream", [False, True])
def test_a_value_that_the_schema_changed_is_flagged(saying, stream):
    reply = saying('{"name": "Rex", "age": -4}').create(response_format=as_format(PET), stream=stream)
    last = list(reply)[-1] if stream else reply
    assert last.choices[0].schemadecode["overruled"] == ["/age"]


def test_the_penalty_spares_a_copy_of_the_last_message(saying):
    text = "zq zq zq zq zq zq zq zq"
    server = saying(json.dumps([text]), strength=4.0)
    fields = {
        "response_format": as_format({"type": "array", "items": {"type": "string"}}),
        "frequency_penalty": 2,
    }
    assert text not in server.choice(**fields).message.content
    assert text in server.choice(**fields, messages=[{"role": "user", "content": text}]).message.content


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("required", [[], ["from", "to"]])
def test_a_passage_that_two_fields_want_is_settled_as_in_the_library(serve, wanting, required, stream):
    place = {"type": ["string", "null"]}
    schema = {"type": "object", "properties": {"from": place, "to": place}, "required": required}
    engine = wanting('{"from": "Oslo", "to": "Oslo"}')
    expected = engine.generate(schema, CHAT, grounded=True)
    fields = {"response_format": as_format(schema), "extra_body": {"grounded": True}, "logprobs": True}
    reply = serve(engine).create(messages=CHAT, stream=stream, **fields)
    parts = [chunk.choices[0].delta for chunk in reply] if stream else [reply.choices[0].message]
    assert "".join(part.content or "" for part in parts) == expected.text


@pytest.mark.parametrize(("role", "index"), [("system", 0), ("user", 1)])
def test_another_message_can_be_quoted_and_the_span_says_which(saying, role, index):
    chat = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi"},
        *CHAT[1:2],
        {"role": "user", "content": "Where?"},
    ]
    chat[index] = {"role": role, "content": " We are in Oslo"}
    choice = saying('{"city": "Oslo"}').choice(
        messages=chat, response_format=as_format(CITY), extra_body={"grounded": True}
    )
    assert (choice.schemadecode["spans"], choice.schemadecode["span_messages"]) == (
        {"/city": [11, 15]},
        {"/city": index},
    )


def test_no_quote_runs_from_one_message_into_another(live):
    chat = [{"role": "system", "content": "a b "}, {"role": "user", "content": "c d "}]
    fields = {"n": 16, "temperature": 2, "seed": 0, "extra_body": {"grounded": True}}
    choices = live.create(messages=chat, response_format=as_format({"type": "string"}), **fields).choices
    assert {json.loads(each.message.content) for each in choices} <= {"a", "b", "a b", "c", "d", "c d"}
