"""The clients that people use, against a live server."""

import asyncio
import json
import re
from functools import partial
from typing import Literal

import openai
import pytest
from pydantic import BaseModel, Field

from tests.conftest import ROOT
from tests.server.live import HELLO, as_calls


class Owner(BaseModel):
    name: str


class Pet(BaseModel):
    name: str
    kind: Literal["cat", "dog"]
    age: int = Field(ge=0, le=30)
    owner: Owner | None


REX = Pet(name="Rex of Malmö", kind="dog", age=3, owner=Owner(name="Ada"))
REX_TEXT = json.dumps(REX.model_dump(), ensure_ascii=False)
ASKING = {"model": "tiny", "messages": HELLO, "temperature": 0}


def test_openai_create_and_parse(saying):
    completions = saying(REX_TEXT).client.chat.completions
    plain = completions.create(**ASKING, response_format={"type": "json_object"})
    assert plain.choices[0].message.content == REX_TEXT
    openai.types.chat.ChatCompletion.model_validate(plain.to_dict())
    assert completions.parse(**ASKING, response_format=Pet).choices[0].message.parsed == REX


def test_openai_stream(saying):
    completions = saying(REX_TEXT).client.chat.completions
    with completions.stream(**ASKING, response_format=Pet, stream_options={"include_usage": True}) as stream:
        events = list(stream)
        final = stream.get_final_completion()
    deltas = [event.delta for event in events if event.type == "content.delta"]
    assert len(deltas) > 5
    assert "".join(deltas) == REX_TEXT
    assert final.choices[0].message.parsed == REX
    assert final.usage == completions.parse(**ASKING, response_format=Pet).usage
    for event in events:
        if event.type == "chunk":
            openai.types.chat.ChatCompletionChunk.model_validate(event.chunk.to_dict())


def test_openai_async(live):
    async def ask():
        async with openai.AsyncOpenAI(base_url=live.url, api_key="none") as client:
            asking = {"model": "tiny", "messages": HELLO, "response_format": Pet, "max_tokens": 90}
            asking |= {"extra_body": {"closed_finish_reason": "stop"}}  # a random model seldom ends by itself
            return await asyncio.gather(*(client.chat.completions.parse(**asking, seed=i) for i in range(8)))

    pets = [reply.choices[0].message.parsed for reply in asyncio.run(ask())]
    assert all(isinstance(pet, Pet) for pet in pets)
    assert len({pet.name for pet in pets}) > 1


def test_openai_parses_tool_calls(saying):
    completions = saying(as_calls(("Pet", REX.model_dump()))).client.chat.completions
    tools = [openai.pydantic_function_tool(Pet)]
    with completions.stream(**ASKING, tools=tools) as stream:
        streamed = stream.get_final_completion()
    for reply in (completions.parse(**ASKING, tools=tools), streamed):
        assert [call.function.parsed_arguments for call in reply.choices[0].message.tool_calls] == [REX]


def test_parse_raises_on_a_closed_document_unless_the_client_asks_for_it(saying):
    server = saying(REX_TEXT.replace("Rex", "Rex" + " the very good" * 30))
    parse = partial(
        server.client.chat.completions.parse, **ASKING, response_format=Pet, max_completion_tokens=60
    )
    with pytest.raises(openai.LengthFinishReasonError):
        parse()
    reply = parse(extra_body={"closed_finish_reason": "stop"})
    (choice,) = reply.choices
    assert choice.message.parsed.name.startswith("Rex the very good")
    assert (choice.finish_reason, choice.schemadecode["closed"]) == ("stop", True)
    assert "/name" in choice.schemadecode["closed_at"]
    assert reply.usage.completion_tokens <= 60
    assert server.metric("closed_documents_total") == 2


@pytest.mark.slow
@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_langchain(saying, method):
    from langchain_openai import ChatOpenAI

    server = saying(REX_TEXT if method == "json_schema" else as_calls(("Pet", REX.model_dump())))
    model = ChatOpenAI(model="tiny", base_url=server.url, api_key="none", temperature=0)
    structured = model.with_structured_output(Pet, method=method)
    assert structured.invoke("Hello") == REX
    assert list(structured.stream("Hello"))[-1] == REX


def test_instructor(saying, live):
    import instructor

    client = instructor.from_openai(saying(as_calls(("Pet", REX.model_dump()))).client)
    assert client.chat.completions.create(**ASKING, response_model=Pet).model_dump() == REX.model_dump()
    # A random model on a tight budget needs no second try.
    client = instructor.from_openai(live.client)
    assert isinstance(
        client.chat.completions.create(**ASKING, response_model=Pet, max_tokens=90, max_retries=0), Pet
    )


@pytest.mark.slow
def test_pydantic_ai(saying):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    server = saying(as_calls(("final_result", REX.model_dump())))
    model = OpenAIChatModel("tiny", provider=OpenAIProvider(base_url=server.url, api_key="none"))
    agent = Agent(model, output_type=Pet, model_settings={"temperature": 0}, retries=0)

    async def converse():
        first = await agent.run("Hello")
        async with agent.run_stream("Again", message_history=first.all_messages()) as second:
            return first.output, await second.get_output()

    assert asyncio.run(converse()) == (REX, REX)


@pytest.mark.slow
def test_the_manuals_snippets_run(live, capsys):
    page = (ROOT / "docs" / "server.md").read_text("utf-8")
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    assert code.count("http://") == code.count("http://127.0.0.1:8000/v1") == 1
    exec(
        code.replace("http://127.0.0.1:8000/v1", live.url).replace('"smol"', '"tiny"'),
        {"__name__": "snippet"},
    )
    assert len(re.findall(r"^name=.* age=-?\d+", capsys.readouterr().out, re.MULTILINE)) == 5
