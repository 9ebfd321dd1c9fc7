import json
import random

import jsonschema
import pytest

from schemadecode import Engine
from schemadecode.server.replies.call_reader import CallReader
from schemadecode.server.requests.history import as_turns
from schemadecode.server.requests.shapes import Message
from tests.server.live import CITY, HELLO, PET, TOOLS, as_calls, as_format, as_tool
from tests.tiny import make_model, make_tokenizer

OSLO, REX = ("weather", {"city": 'Oslo "}]'}), ("adopt", {"name": "Rex", "age": 3})
REX_TEXT = json.dumps(REX[1])
SHOWN = [
    'A job:\n```json\n{"name": "build", "parameters": {}}\n```',
    'So:\n```json\n{"name": "weather", "arguments": {}}\n```\nSee?',
    'Write `{"name": "weather", "arguments": {}}`',
    "Qwen writes <tool_call> first.",
    '{"arguments": {"a": 1}, "name": "build"}',
]


def calls_of(message):
    return [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or ()]


def check_calls(choice, tools):
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
    assert choice.finish_reason == ("length" if choice.schemadecode["closed"] else "tool_calls")
    assert choice.message.tool_calls
    for name, arguments in calls_of(choice.message):
        jsonschema.validate(arguments, schemas[name])


def test_a_random_models_calls_always_fit(live):
    reply = live.create(tools=TOOLS, tool_choice="required", n=16, temperature=1.5, seed=0, max_tokens=70)
    for choice in reply.choices:
        check_calls(choice, TOOLS)
    assert {name for choice in reply.choices for name, _ in calls_of(choice.message)} == {"weather", "adopt"}


@pytest.mark.slow
def test_every_benchmark_question_gets_a_valid_call(serve, real_tokenizer, outside_data):
    server = serve(Engine((make_model(real_tokenizer, hidden_size=8, num_hidden_layers=1), real_tokenizer)))
    lines = (outside_data / "tool-calls.jsonl").read_text("utf-8").splitlines()
    for row in map(json.loads, lines[::5]):
        fields = {"messages": row["messages"], "tools": row["tools"], "temperature": 1, "seed": 0}
        check_calls(server.choice(**fields, tool_choice="required", max_tokens=64), row["tools"])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [OSLO, REX]),
        ({"tool_choice": "required"}, [OSLO, REX]),
        ({"parallel_tool_calls": False}, [OSLO]),
        ({"tool_choice": {"type": "function", "function": {"name": "weather"}}}, [OSLO]),
        ({"response_format": as_format(PET)}, [OSLO, REX]),
    ],
)
def test_the_calls_that_the_model_wants(saying, fields, expected):
    choice = saying(as_calls(OSLO, REX)).choice(tools=TOOLS, max_tokens=200, **fields)
    assert (calls_of(choice.message), choice.message.content) == (expected, None)
    assert choice.finish_reason == "tool_calls"
    assert len({call.id for call in choice.message.tool_calls}) == len(expected)


def test_only_the_chosen_tools_are_called(saying):
    server, adopt = saying(as_calls(OSLO)), {"type": "function", "function": {"name": "adopt"}}
    for chosen in (adopt, {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [adopt]}}):
        check_calls(server.choice(tools=TOOLS, tool_choice=chosen), TOOLS[1:])
    choice = server.choice(tools=TOOLS, tool_choice="none")
    assert (choice.message.tool_calls, choice.finish_reason) == (None, "stop")


@pytest.mark.parametrize("text", ["It is sunny.", "[1] is {a}", " ", "[", REX_TEXT, "<tool", *SHOWN])
def test_auto_leaves_an_answer_as_it_is(saying, text):
    choice = saying(text).choice(tools=TOOLS)
    assert (choice.message.content, choice.message.tool_calls, choice.finish_reason) == (text, None, "stop")


@pytest.mark.parametrize("text", [REX_TEXT, "Sure!", "", f"Sure: {as_calls(OSLO)}"])
def test_an_answer_beside_tools_fits_the_response_format(saying, text):
    message = saying(text).choice(tools=TOOLS, response_format=as_format(PET)).message
    assert message.tool_calls is None
    jsonschema.validate(json.loads(message.content), PET)
    assert (message.content == REX_TEXT) == (text == REX_TEXT)


def test_beside_a_response_format_prose_does_not_count_for_the_answer(serve, undecided):
    engine = undecided({"I will look that up.": 0.7, as_calls(OSLO): 0.2, REX_TEXT: 0.1})
    assert calls_of(serve(engine).choice(tools=TOOLS, response_format=as_format(PET)).message) == [OSLO]


@pytest.mark.parametrize(("prose", "calls"), [(0.7, []), (0.01, [OSLO])])
def test_after_a_result_prose_does_count_for_the_answer(serve, undecided, prose, calls):
    server = serve(undecided({"It is Rex.": prose, as_calls(OSLO): 0.2, REX_TEXT: 0.1}))
    asking = {"tools": TOOLS, "response_format": as_format(PET)}
    first = server.choice(**asking).message
    result = {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": "Rex, 3"}
    message = server.choice(**asking, messages=[*HELLO, first.to_dict(), result]).message
    assert (calls_of(message), message.content) == (calls, None if calls else REX_TEXT)


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "weather", "arguments": {"town": 1}}',
        '\n```json\n[\n  {"name":"weather"',
        '[{"name": "no_such_tool", "arguments": {}}]',
        '[{"arguments": {"city": "a}"}, "name": "weather"}]',
        "<tool_call>weather(Oslo)",
        '{"id": "1", "name": "weather", "arguments": {"city": "Oslo"}}',
        '{"type": "function", "name": "weather", "parameters": {}}',
        '[{"id": 7, "type": "function", "function": {"name": "weather", "arguments": "{}"}}]',
        '{"arguments": {}, "id": "call_1", "name": "weather"}',
    ],
)
def test_a_call_in_another_form_is_written_again_under_the_mask(saying, text):
    choice = saying(text).choice(tools=TOOLS)
    check_calls(choice, TOOLS)
    assert choice.message.content is None


def test_a_control_token_can_open_a_call(serve):
    tokenizer = make_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["[TOOL_CALLS]"]})
    server = serve(Engine((make_model(tokenizer), tokenizer)))
    bias = {str(tokenizer.convert_tokens_to_ids("[TOOL_CALLS]")): 100}
    check_calls(server.choice(tools=TOOLS, logit_bias=bias), TOOLS)


def test_text_may_come_before_the_calls(saying):
    server = saying(f"I will look: {as_calls(OSLO)}")
    choice = server.choice(tools=TOOLS, logprobs=True)
    assert (choice.message.content, calls_of(choice.message)) == ("I will look: ", [OSLO])
    assert "".join(entry.token for entry in choice.logprobs.content) == f"I will look: {as_calls(OSLO)}"


def test_text_that_leaves_no_room_for_a_call_says_length(saying):
    preamble = "1 2 3 4 5 6 7 8 9 1 2 3 4 5 6 7 8 9 "
    choice = saying(preamble + as_calls(OSLO)).choice(tools=TOOLS, max_tokens=56)
    assert (choice.message.content, choice.message.tool_calls) == (preamble, None)
    assert choice.finish_reason == "length"


def test_arguments_are_streamed(saying):
    chunks = saying(as_calls(OSLO, REX)).create(tools=TOOLS, stream=True, max_tokens=200)
    deltas = [delta for chunk in chunks for delta in chunk.choices[0].delta.tool_calls or ()]
    for index, (name, arguments) in enumerate([OSLO, REX]):
        first, *rest = own = [delta for delta in deltas if delta.index == index]
        assert (first.function.name, first.type) == (name, "function")
        assert len(rest) > 1
        assert not any(delta.id or delta.function.name for delta in rest)
        assert json.loads("".join(delta.function.arguments for delta in own)) == arguments


def test_calls_are_read_alike_wherever_the_text_is_split():
    calls = [OSLO, ("a.b", {}), ("adopt", {"name": '\\"[{\\', "arguments": [{"name": [1, {}]}]})]
    text, draws = as_calls(*calls), random.Random(0)
    for _ in range(50):
        reader, cuts = CallReader(), sorted(draws.choices(range(len(text)), k=12))
        parts = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        deltas = [delta for part in parts for delta in reader.read(part)]
        for index, (name, arguments) in enumerate(calls):
            own = [delta["function"] for delta in deltas if delta["index"] == index]
            assert (own[0]["name"], json.loads("".join(each["arguments"] for each in own))) == (
                name,
                arguments,
            )


def test_each_tool_keeps_its_own_definitions_and_draft(live):
    def holding(definition):
        return {"properties": {"x": {"$ref": "#/$defs/X"}}, "required": ["x"], "$defs": {"X": definition}}

    bounded = {"type": "integer", "minimum": 4, "maximum": 5, "exclusiveMaximum": True}
    old = {
        "$schema": "http://json-schema.org/draft-04/schema#",
        "properties": {"x": bounded},
        "required": ["x"],
    }
    tools = [as_tool("a", holding({"const": 1})), as_tool("b", holding({"const": 2})), as_tool("c", old)]
    reply = live.create(tools=tools, tool_choice="required", n=16, temperature=2, seed=0)
    found = {(name, arguments["x"]) for each in reply.choices for name, arguments in calls_of(each.message)}
    assert found == {("a", 1), ("b", 2), ("c", 4)}


@pytest.mark.parametrize(
    "function", [{}, {"parameters": {}}, {"parameters": {"type": "object", "properties": {}}}]
)
def test_a_tool_without_parameters_gets_none(saying, function):
    tools = [{"type": "function", "function": {"name": "now", **function}}]
    choice = saying(as_calls(("now", {"zone": "UTC"}))).choice(tools=tools, parallel_tool_calls=False)
    assert calls_of(choice.message) == [("now", {})]


def test_an_undeclared_argument_is_never_written(saying):
    choice = saying(as_calls(("weather", {"city": "Oslo", "unit": "C"}))).choice(
        tools=[as_tool("weather", CITY)]
    )
    assert list(calls_of(choice.message)[0][1]) == ["city"]


def test_results_go_back_to_the_model(saying):
    first = saying(as_calls(OSLO, REX)).choice(tools=TOOLS, max_tokens=200).message
    results = [{"role": "tool", "tool_call_id": call.id, "content": 'a "b"'} for call in first.tool_calls]
    history = [*HELLO, first.to_dict(), *results, {"role": "user", "content": "So?"}]
    assert saying("Done.").choice(tools=TOOLS, messages=history).message.content == "Done."
    returned = json.dumps(
        [{"name": name, "arguments": each, "result": 'a "b"'} for name, each in (OSLO, REX)]
    )
    assert as_turns([Message.model_validate(each) for each in history]) == [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": as_calls(OSLO, REX)},
        {"role": "user", "content": f"The tools returned:\n{returned}\n\nSo?"},
    ]


def test_a_result_is_shown_with_its_own_call_whatever_the_order_and_the_ids():
    def turn(*calls):
        made = [{"id": key, "function": {"name": name, "arguments": "{}"}} for key, name in calls]
        return {"role": "assistant", "tool_calls": made}

    def shown(*messages):
        turns = as_turns([Message.model_validate(each) for each in [*HELLO, *messages]])
        results = [json.loads(each["content"].splitlines()[1]) for each in turns[2::2]]
        return [(each["name"], each["result"]) for some in results for each in some]

    a, b = ({"role": "tool", "tool_call_id": key, "content": key.upper()} for key in "ab")
    assert shown(turn(("a", "read"), ("b", "wipe")), b, a) == [("read", "A"), ("wipe", "B")]
    assert shown(turn(("a", "read")), a, turn(("a", "wipe")), a) == [("read", "A"), ("wipe", "A")]
    assert shown(turn(("a", "read"), ("a", "wipe")), a, a) == [("read", "A"), ("wipe", "A")]
