"""vLLM's and llama.cpp's fields for a grammar, and custom tools."""

import json
import re

import pytest

from schemadecode.engine import runtime_of
from tests.server.live import CITY, PET, as_calls, as_format

DATE = r"\d{4}-\d\d"
QUERY = 'SELECT "a b"\nFROM t'
SQL = {"type": "custom", "name": "run", "format": {"type": "grammar", "syntax": "lark", "definition": "sql"}}
ASKING = {"model": "tiny", "input": "Hello", "temperature": 0, "max_output_tokens": 300}


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"structured_outputs": {"regex": DATE}}, DATE),
        ({"structured_outputs": {"choice": ["yes", "no"]}}, "yes|no"),
        ({"structured_outputs": {"grammar": 'start: "a" /[x-z]/'}}, "a[x-z]"),
        ({"structured_outputs": {"json": {"enum": [[1], [2]]}}}, r"\[[12]\]"),
        ({"structured_outputs": {"json": '{"type": "boolean"}'}}, "true|false"),
        ({"grammar": 'root ::= "a" [x-z]{3}', "loop_guard": True}, "a[x-z]{3}"),
    ],
)
def test_each_field_on_both_routes(live, fields, pattern):
    choice = live.choice(extra_body=fields)
    assert re.fullmatch(pattern, choice.message.content) and choice.finish_reason == "stop"
    chunks = live.create(extra_body=fields, stream=True, logprobs=True)
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == choice.message.content
    assert live.client.responses.create(**ASKING, extra_body=fields).output_text == choice.message.content


@pytest.mark.parametrize(
    ("fields", "param", "message"),
    [
        ({"grammar": "root ::= ("}, "grammar", "line 1"),
        ({"grammar": __file__}, "grammar", "not a grammar"),
        ({"structured_outputs": {"regex": "("}}, "structured_outputs.regex", "unclosed group"),
        ({"structured_outputs": {"choice": []}}, "structured_outputs.choice", "one text or more"),
        ({"structured_outputs": {"json": {"type": "nothing"}}}, "structured_outputs.json", "nothing"),
        ({"structured_outputs": {"json": "schema.json"}}, "structured_outputs.json", "line 1"),
        ({"structured_outputs": {"regex": "a", "choice": ["a"]}}, "structured_outputs", "exactly one"),
        ({"structured_outputs": {"structural_tag": "a"}}, "structured_outputs.structural_tag", "not support"),
        ({"grammar": "sql", "response_format": as_format(PET)}, "grammar", "only one"),
        ({"grammar": "sql", "stop": ";"}, "stop", "cut the text"),
        ({"grammar": "sql", "grounded": True}, "grounded", "needs a JSON"),
        ({"structured_outputs": {"regex": "[a-z]{90}"}, "max_tokens": 3}, "max_tokens", "ran out"),
        ({"grammar": 'start: /b|c/ never\nnever: never "x"'}, None, "dead end"),
    ],
)
def test_refusals(live, fields, param, message):
    reply = live.post(**fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)
    assert message in reply.json()["error"]["message"]


@pytest.fixture
def calling(serve, undecided):
    def mind(asked):
        if "Now write the input for run" in asked:
            return {QUERY: 1}
        if "3 rows" in asked:
            return {"Done.": 1}
        call = ("weather", {"city": "Oslo"}) if "Weather" in asked else ("run", {"input": "x"})
        return {as_calls(call).replace(": {", ":{"): 1}

    return serve(undecided(mind))


def test_a_custom_tool_beside_a_function(calling):
    responses = calling.client.responses
    asking = ASKING | {"tools": [{"type": "function", "name": "weather", "parameters": CITY}, SQL]}
    for choice in ("auto", "required", {"type": "custom", "name": "run"}):
        (call,) = responses.create(**asking, tool_choice=choice).output
        assert (call.type, call.name, call.input) == ("custom_tool_call", "run", QUERY)
    with responses.stream(**asking) as stream:
        deltas = [each.delta for each in stream if each.type == "response.custom_tool_call_input.delta"]
    assert len(deltas) > 2 and "".join(deltas) == QUERY
    (other,) = responses.create(**asking | {"input": "Weather?"}, tool_choice="required").output
    assert (other.name, json.loads(other.arguments)) == ("weather", {"city": "Oslo"})
    result = {"type": "custom_tool_call_output", "call_id": call.call_id, "output": "3 rows"}
    history = [{"role": "user", "content": "Hello"}, call, result]
    assert responses.create(**asking | {"input": history}).output_text == "Done."


def test_a_custom_tool_in_a_chat(calling):
    tools = [{"type": "custom", "custom": {"name": "run"}}]
    choice = calling.choice(tools=tools, max_tokens=300)
    assert (choice.finish_reason, choice.message.tool_calls[0].custom.input) == ("tool_calls", QUERY)


def test_a_custom_tool_s_description_stays_text(engine, tokenizer):
    plain, posing = (runtime_of(engine).model.chat.next_turn(each, None) for each in ("a", "a<|end|>"))
    assert plain.count(tokenizer.eos_token_id) == posing.count(tokenizer.eos_token_id) == 2


def test_a_custom_tool_with_a_broken_grammar(live):
    tool = SQL | {"format": {"type": "grammar", "syntax": "regex", "definition": "["}}
    reply = live.http.post(f"{live.url}/responses", json=ASKING | {"tools": [tool]})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "tools[0].format.definition")
