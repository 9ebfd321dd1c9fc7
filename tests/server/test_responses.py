"""The Responses API, through the clients that use it."""

import asyncio
import json

import openai
import pytest
from pydantic import BaseModel

from tests.server.live import CITY, HELLO, PET, as_calls, as_format, eventually

ASKING = {"model": "tiny", "input": "Hello", "temperature": 0, "max_output_tokens": 100}
FORMAT = {"format": {"type": "json_schema", "name": "pet", "schema": PET}}
WEATHER = {"type": "function", "name": "weather", "parameters": CITY, "strict": False}


class Pet(BaseModel):
    name: str
    age: int


REX = Pet(name="Rex", age=3)


def agents_mind(answer):
    return lambda asked: {answer if "-4 C" in asked else as_calls(("weather", {"city": "Oslo"})): 1}


def test_both_routes_give_the_same(live):
    ours = {"repetition_penalty": 1.3, "confidence": True}
    chat = live.create(response_format=as_format(PET), extra_body=ours)
    response = live.client.responses.create(**ASKING, text=FORMAT, extra_body=ours)
    assert response.output_text == chat.choices[0].message.content
    assert response.schemadecode["confidence"] == pytest.approx(
        chat.choices[0].schemadecode["confidence"], abs=1e-4
    )
    assert (response.usage.input_tokens, response.usage.output_tokens) == (
        chat.usage.prompt_tokens,
        chat.usage.completion_tokens,
    )


def test_parse_and_stream(saying):
    responses = saying(json.dumps(REX.model_dump())).client.responses
    assert responses.parse(**ASKING, text_format=Pet).output_parsed == REX
    with responses.stream(**ASKING, text_format=Pet) as stream:
        events = list(stream)
        assert stream.get_final_response().output_parsed == REX
    deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert len(deltas) > 1 and Pet.model_validate_json("".join(deltas)) == REX
    assert [event.sequence_number for event in events] == list(range(len(events)))


@pytest.mark.parametrize("stream", [False, True])
def test_a_round_with_a_tool(serve, undecided, stream):
    responses = serve(undecided(agents_mind("Cold."))).client.responses

    def ask(given):
        if not stream:
            return responses.create(**ASKING | {"input": given}, tools=[WEATHER])
        with responses.stream(**ASKING | {"input": given}, tools=[WEATHER]) as events:
            return events.get_final_response()

    (call,) = ask(HELLO).output
    assert (call.name, json.loads(call.arguments)) == ("weather", {"city": "Oslo"})
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "-4 C"}
    assert ask([*HELLO, call, result]).output_text == "Cold."


def test_reasoning_is_an_item_and_may_be_sent_back(saying):
    responses = saying("the cat</think>Done.", reasoning_end="</think>").client.responses
    thought, message = responses.create(**ASKING, reasoning={"effort": "low"}).output
    assert (thought.content[0].text, message.content[0].text) == ("the cat", "Done.")
    assert responses.create(**ASKING | {"input": [*HELLO, thought, message, *HELLO]}).output_text == "Done."


def test_text_that_runs_out_is_incomplete(saying):
    response = saying("the cat sat on the mat").client.responses.create(**ASKING | {"max_output_tokens": 2})
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_a_span_names_its_item(saying):
    given = [{"role": "user", "content": [{"type": "input_text", "text": "To Oslo"}]}]
    text = {"format": {"type": "json_schema", "name": "city", "schema": CITY}}
    fields = {"input": given, "instructions": "Be brief.", "text": text, "extra_body": {"grounded": True}}
    ours = saying('{"city": "Oslo"}').client.responses.create(**ASKING | fields).schemadecode
    assert (ours["spans"], ours["span_messages"]) == ({"/city": [3, 7]}, {"/city": 0})


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"store": True}, "store"),
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"tools": [WEATHER | {"parameters": {"type": "string"}}]}, "tools[0].parameters"),
        ({"input": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "input[0].content[0].type"),
        ({"input": [{"type": "item_reference", "id": "a"}]}, "input[0].type"),
        ({"input": [{"type": "function_call_output", "call_id": "a", "output": ""}]}, "input"),
        ({"input": [{"content": "a"}]}, "input[0].role"),
        ({"input": "cat " * 100_000}, "input"),
        ({"text": {"format": FORMAT["format"] | {"schema": {"type": "cat"}}}}, "text.format.schema"),
        ({"text": FORMAT, "max_output_tokens": 2}, "max_output_tokens"),
        ({"reasoning": {"effort": "high"}}, "reasoning.effort"),
        ({"messages": HELLO}, "messages"),
        ({"include": ["message.output_text.logprobs"]}, "include[0]"),
    ],
)
def test_a_refusal_names_the_clients_own_parameter(live, fields, param):
    response = live.http.post(f"{live.url}/responses", json=ASKING | fields)
    assert (response.status_code, response.json()["error"]["param"]) == (400, param)
    assert response.json()["error"]["message"].startswith(param)


def test_a_streams_error_is_raised(live):
    fields = ASKING | {"text": FORMAT, "max_output_tokens": 25, "extra_body": {"on_budget": "error"}}
    with pytest.raises(openai.APIError, match="ran out"):
        list(live.client.responses.create(**fields, stream=True))


@pytest.mark.slow
@pytest.mark.parametrize("stream", [False, True])
def test_pydantic_ai(serve, undecided, stream):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    server = serve(undecided(agents_mind(as_calls(("final_result", REX.model_dump())))))
    model = OpenAIResponsesModel("tiny", provider=OpenAIProvider(base_url=server.url, api_key="none"))
    agent = Agent(model, output_type=Pet, model_settings={"temperature": 0}, retries=0)

    @agent.tool_plain
    def weather(city: str) -> str:
        return "-4 C"

    async def streamed():
        async with agent.run_stream("Hello") as run:
            return await run.get_output()

    assert (asyncio.run(streamed()) if stream else asyncio.run(agent.run("Hello")).output) == REX


def test_a_cut_reply_is_incomplete_and_fits_the_sdks_types(saying):
    server = saying(json.dumps({"name": "Rex" * 40, "age": 3}))
    text = {"format": {"type": "json_schema", "name": "pet", "schema": PET}}
    reply = server.client.responses.create(
        model="tiny", input="Hi", text=text, max_output_tokens=30, temperature=0
    )
    assert (reply.status, reply.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    openai.types.responses.Response.model_validate(reply.to_dict())


def test_what_clients_send_by_habit_is_accepted(saying):
    tool = {"type": "function", "name": "adopt", "parameters": PET, "defer_loading": False}
    habits = {"reasoning": {"summary": "auto"}, "include": ["reasoning.encrypted_content"], "tools": [tool]}
    assert (
        saying("Hello").client.responses.create(model="tiny", input="Hi", temperature=0, **habits).output_text
        == "Hello"
    )


def test_a_thoughts_part_is_added_before_its_deltas(saying):
    client = saying("Hm.</think>Hello", reasoning_end="</think>").client
    with client.responses.stream(model="tiny", input="Hi", temperature=0) as stream:
        kinds = [event.type.removeprefix("response.") for event in stream]
    assert kinds[2:5] == ["output_item.added", "content_part.added", "reasoning_text.delta"]
    assert kinds.count("content_part.done") == 2


def test_neither_a_timeout_nor_a_loop_is_sent_again(saying):
    server = saying(json.dumps("the cat sat, " * 300))
    client, asking = (
        server.client.with_options(max_retries=2),
        {"model": "tiny", "input": "Hi", "temperature": 0},
    )
    with pytest.raises(openai.APIStatusError, match="timeout"):
        client.responses.create(**asking, extra_body={"timeout": 0.001})
    with pytest.raises(openai.UnprocessableEntityError, match="repeating itself") as caught:
        client.responses.create(**asking)
    assert caught.value.body["text"].startswith('"the cat sat')
    eventually(lambda: [server.metric("requests_total", status=each) for each in ("408", "422")] == [1, 1])
