"""Tool calls in the forms of real chat templates."""

import json

import pytest

from schemadecode import Engine
from schemadecode.models.chat import Chat
from schemadecode.models.transformers.tokenizer import TransformersTokenizer
from schemadecode.server.requests.history import as_own_turns
from schemadecode.server.requests.shapes import Message
from tests.models.test_templates import TEMPLATES, with_template
from tests.server.live import CITY, HELLO, TOOLS, as_calls, as_tool
from tests.server.test_tools import OSLO, REX, calls_of, check_calls
from tests.tiny import Reciting, make_model

OSLO_TEXT, REX_TEXT = (json.dumps(arguments) for _, arguments in (OSLO, REX))
# The control tokens, the prompt's end, what the model writes, and the calls in that.
FAMILIES = {
    "qwen2_5": (
        [],
        "assistant\n",
        f'<tool_call>\n{{"name": "weather", "arguments": {OSLO_TEXT}}}\n</tool_call>\n'
        f'<tool_call>\n{{"name": "adopt", "arguments": {REX_TEXT}}}\n</tool_call>',
        [OSLO, REX],
    ),
    "qwen3": (
        ["<tool_call>", "</tool_call>"],
        "</think>\n\n",
        f'<tool_call>\n{{"name": "adopt", "arguments": {REX_TEXT}}}\n</tool_call>',
        [REX],
    ),
    "llama3_1": (
        [],
        "assistant<|end_header_id|>\n\n",
        f'{{"name": "adopt", "parameters": {REX_TEXT}}}',
        [REX],
    ),
    "mistral_large_4": (
        ["[TOOL_CALLS]", "[ARGS]"],
        "[/INST]",
        f"[TOOL_CALLS]weather[ARGS]{OSLO_TEXT}[TOOL_CALLS]adopt[ARGS]{REX_TEXT}",
        [OSLO, REX],
    ),
    "gptoss": (
        ["<|channel|>", "<|message|>"],
        "<|start|>assistant",
        f" to=functions.adopt<|channel|>commentary json<|message|>{REX_TEXT}",
        [REX],
    ),
    "gemma3": ([], "model\n", as_calls(OSLO, REX), [OSLO, REX]),  # it has no form
    "gemma4": ([], "model\n", as_calls(OSLO, REX), [OSLO, REX]),  # its arguments are not JSON
}


@pytest.fixture
def family(serve, tokenizer):
    def start(name, text=None, opening=None):
        controls, usual_opening, usual, _ = FAMILIES[name]
        own = with_template(tokenizer, name, controls)
        model = Reciting(own, opening or usual_opening, text or usual)
        return serve(Engine((model, own))), model

    return start


@pytest.mark.parametrize("name", FAMILIES)
def test_a_model_writes_its_calls_as_it_was_trained_to(family, name):
    (server, model), expected = family(name), FAMILIES[name][3]
    for tool_choice in ["required"] if name == "gptoss" else ["required", "auto"]:
        choice = server.choice(tools=TOOLS, tool_choice=tool_choice, max_tokens=300, logprobs=True)
        assert (calls_of(choice.message), choice.message.content) == (expected, None)
        assert [each.token for each in choice.logprobs.content if each.logprob < -1] == []  # none unwanted
        assert not choice.schemadecode["overruled"]
        assert ("You have these tools" in model.prompts[-1]) == name.startswith("gemma")
        assert "weather" in model.prompts[-1]


@pytest.mark.parametrize("name", ["qwen2_5", "mistral_large_4"])
def test_streams_limits_and_pointers(family, name):
    server = family(name)[0]
    chunks = server.create(tools=TOOLS, stream=True, max_tokens=300)
    deltas = [delta for chunk in chunks for delta in chunk.choices[0].delta.tool_calls or ()]
    texts = ["".join(each.function.arguments for each in deltas if each.index == index) for index in (0, 1)]
    assert texts == [OSLO_TEXT, REX_TEXT]
    one = server.choice(tools=TOOLS, parallel_tool_calls=False, extra_body={"confidence": True})
    assert calls_of(one.message) == [OSLO]
    assert "/0/arguments/city" in one.schemadecode["confidence"]
    most = server.create(tools=TOOLS, parallel_tool_calls=False).usage.completion_tokens + 10
    cut = server.choice(tools=TOOLS, tool_choice="required", max_tokens=most)
    assert (calls_of(cut.message), cut.schemadecode["closed"]) == ([OSLO], True)
    refused = server.post(tools=TOOLS, temperature=0, max_tokens=most, on_budget="error")
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "on_budget")
    assert server.post(tools=TOOLS, max_tokens=3).json()["error"]["param"] == "max_tokens"


def test_quotes_in_arguments_have_their_spans(family):
    asking = [{"role": "user", "content": "Adopt Rex, who is 3"}]
    choice = family("llama3_1")[0].choice(tools=TOOLS, messages=asking, extra_body={"grounded": True})
    assert choice.schemadecode["spans"] == {"/0/arguments/name": [6, 9], "/0/arguments/age": [18, 19]}


@pytest.mark.parametrize("name", FAMILIES)
def test_results_reach_the_model_and_it_may_answer(family, name):
    made = [
        {"id": tool, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        for tool, arguments in (OSLO, REX)
    ]
    results = [
        {"role": "tool", "tool_call_id": key, "content": f"{key} is done"} for key in ("adopt", "weather")
    ]
    openings = {"gptoss": "final<|message|>", "mistral_large_4": "[/TOOL_RESULTS]"}
    server, model = family(name, "Sunny.", openings.get(name))
    choice = server.choice(
        tools=TOOLS, messages=[*HELLO, {"role": "assistant", "tool_calls": made}, *results]
    )
    assert choice.message.content == "Sunny."
    assert (
        model.prompts[-1].index("Oslo")
        < model.prompts[-1].index("weather is done")
        < model.prompts[-1].index("adopt is done")
    )
    assert ("The tools returned" in model.prompts[-1]) == name.startswith(("gemma", "gpt"))


def test_a_call_without_its_result_is_not_left_to_a_template_that_pairs_by_order():
    made = [{"id": key, "function": {"name": key, "arguments": "{}"}} for key in "ab"]
    chat = [
        *HELLO,
        {"role": "assistant", "tool_calls": made},
        {"role": "tool", "tool_call_id": "b", "content": ""},
    ]
    assert as_own_turns([Message.model_validate(each) for each in chat], True) is None


def test_a_repeated_call_ends_the_turn(family):
    server = family("mistral_large_4", f"[TOOL_CALLS]adopt[ARGS]{REX_TEXT}" * 5)[0]
    choice = server.choice(tools=TOOLS, max_tokens=300, extra_body={"penalty": 1.3})
    assert (calls_of(choice.message), choice.schemadecode["loops"]) == ([REX, REX], [""])


@pytest.mark.parametrize("name", ["qwen3", "llama3_1", "mistral_large_4", "gptoss"])
@pytest.mark.slow
def test_a_random_models_calls_fit_any_budget(serve, tokenizer, name):
    own = with_template(tokenizer, name, FAMILIES[name][0])
    server, tools = (
        serve(Engine((make_model(own), own))),
        [*TOOLS, as_tool("weather_2", CITY), as_tool("now", {})],
    )
    for most in (48, 55, 64, 110):
        reply = server.create(
            tools=tools, tool_choice="required", n=8, temperature=1.5, seed=0, max_tokens=most
        )
        assert reply.usage.completion_tokens <= 8 * most
        for choice in reply.choices:
            check_calls(choice, tools)


@pytest.mark.slow
def test_a_form_that_is_learnt_gives_the_templates_own_text(tokenizer):
    learnt, tools = 0, [{"type": "function", "function": TOOLS[1]["function"] | {"description": ""}}]
    for name in TEMPLATES:
        own = with_template(tokenizer, name)
        if form := Chat(TransformersTokenizer(own)).call_form(tools, None):
            call = {"id": "call00000", "type": "function", "function": {"name": "adopt", "arguments": REX[1]}}
            turns = [*HELLO, {"role": "assistant", "content": "", "tool_calls": [call]}]
            document = json.dumps({"name": "adopt", form.key: REX[1]}) if form.key else REX_TEXT
            text = own.apply_chat_template(turns, tools=tools, tokenize=False, enable_thinking=False)
            assert text.endswith(form.first.replace("mark3krams", "adopt") + document + form.end), name
            learnt += 1
    assert learnt >= 16
