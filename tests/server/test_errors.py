import json
import socket

import openai
import pytest
import torch

from schemadecode.devices.facts import fault_of
from tests.server.live import CITY, HELLO, PET, TOOLS, Live, as_format, as_tool

SCHEMA = "response_format.json_schema.schema"
IMPOSSIBLE = {"type": "object", "properties": {"a": False}, "required": ["a"]}


def refusal(response, status=400):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return error


def saying_this(content):
    return [{"role": "user", "content": content}]


@pytest.mark.parametrize(
    ("fields", "param", "cause"),
    [
        ({"model": None}, "model", "required"),
        ({"messages": []}, "messages", "at least 1"),
        ({"messages": ["Hello"]}, "messages[0]", "must be an object"),
        ({"messages": [{"role": "robot", "content": ""}]}, "messages[0].role", "'user'"),
        ({"messages": [{"role": "user"}]}, "messages[0].content", "required"),
        ({"messages": [*HELLO, {"role": "assistant", "content": "I"}]}, "messages", "cannot be continued"),
        (
            {"messages": [{"role": "tool", "tool_call_id": "a", "content": ""}]},
            "messages[0].tool_call_id",
            "id",
        ),
        ({"messages": saying_this("x y " * 2000)}, "messages", "too long"),
        ({"temperature": 2.5}, "temperature", "less than or equal to 2"),
        ({"temperature": "hot"}, "temperature", "number"),
        ({"frequency_penalty": -3}, "frequency_penalty", "-2"),
        ({"n": 0}, "n", "greater than or equal to 1"),
        ({"n": True}, "n", "integer"),
        ({"max_tokens": 0}, "max_tokens", "greater"),
        ({"max_tokens": 5, "max_completion_tokens": 6}, "max_tokens", "differs"),
        ({"max_tokens": 2, "response_format": as_format(PET)}, "max_tokens", "shortest document"),
        ({"max_tokens": 2, "tools": TOOLS}, "max_tokens", "shortest document"),
        ({"logit_bias": {"999999": 1}}, "logit_bias", "ids end at"),
        ({"logit_bias": {"cat": 1}}, "logit_bias.cat", "pattern"),
        ({"top_logprobs": 2}, "top_logprobs", "needs logprobs"),
        ({"stop": [""]}, "stop[0]", "at least 1"),
        ({"stop": "END", "response_format": as_format(PET)}, "stop", "cut the JSON short"),
        ({"grounded": True}, "grounded", "needs a JSON"),
        ({"source": "A text."}, "source", "needs a JSON"),
        ({"source": "", "grounded": True, "response_format": as_format(PET)}, "source", "source"),
        ({"reasoning_effort": "high"}, "reasoning_effort", "--reasoning-end"),
        ({"response_format": {"type": "yaml"}}, "response_format.type", "json_schema"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema", "goes with"),
        ({"response_format": as_format({"type": "strng"})}, SCHEMA, "/type"),
        ({"response_format": as_format({"pattern": "("})}, SCHEMA, "/pattern"),
        ({"response_format": as_format(IMPOSSIBLE)}, SCHEMA, "no value fits"),
        ({"tools": [*TOOLS, as_tool("x", IMPOSSIBLE)]}, "tools[2].function.parameters", "no value fits"),
        ({"tools": [as_tool("x", {"type": "string"})]}, "tools[0].function.parameters", "object"),
        ({"tools": [*TOOLS, as_tool("weather", CITY)]}, "tools[2].function.name", "already"),
        ({"tools": [as_tool('a"b', CITY)]}, "tools[0].function.name", "pattern"),
        ({"tool_choice": "required"}, "tool_choice", "no tools"),
        (
            {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "x"}}},
            "tool_choice",
            "among",
        ),
        ({"store": True}, "store", "does not support"),
        ({"modalities": ["audio"]}, "modalities", "does not support"),
        ({"web_search_options": {}}, "web_search_options", "does not support"),
        ({"temprature": 1}, "temprature", "does not support"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_names_its_parameter(live, fields, param, cause):
    for stream in (False, True):
        error = refusal(live.post(**fields, stream=stream))
        assert (error["param"], error["type"]) == (param, "invalid_request_error")
        assert cause in error["message"]


def test_a_long_prompt_has_the_code_that_clients_look_for(live):
    with pytest.raises(openai.BadRequestError) as caught:
        live.create(messages=saying_this("x y " * 2000))
    assert caught.value.code == "context_length_exceeded"


def test_every_parameter_of_the_sdk_is_honoured_harmless_or_refused(live):
    known = openai.types.chat.completion_create_params.CompletionCreateParamsStreaming.__annotations__
    accepted = {name for name in known if live.post(**{"max_tokens": 1, name: [[0]]}).status_code == 200}
    harmless = {"user", "metadata", "safety_identifier", "service_tier", "prediction"}
    assert {name for name in accepted if not name.startswith("prompt_cache")} == harmless


def test_defaults_and_nulls_are_accepted(live):
    fields = {"store": False, "modalities": ["text"], "audio": None, "seed": None, "tools": [], "stop": []}
    assert live.post(**fields, max_tokens=1).status_code == 200
    assert live.post(stop=["\n\n"], response_format=as_format(PET)).status_code == 200


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"temperature": NaN}', b'{"model": "\\ud800"}'],
    ids=len,
)
def test_a_body_that_is_no_json_object(live, body):
    assert "the body" in refusal(live.http.post(f"{live.url}/chat/completions", content=body))["message"]


def test_no_request_reads_a_file_or_fetches_a_url(live, tmp_path, monkeypatch):
    for name in ("pet.json", "other.json"):
        (tmp_path / name).write_text(json.dumps(PET))
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/pet.json"
        for place in (
            "pet.json",
            str(tmp_path / "pet.json"),
            (tmp_path / "pet.json").as_uri(),
            url,
            "review",
        ):
            assert refusal(live.post(response_format=as_format(place)))["param"] == SCHEMA
            for schema in ({"$ref": place}, {"$id": place, "$ref": "other.json"}):
                assert "never fetched" in refusal(live.post(response_format=as_format(schema)))["message"]
                assert "never fetched" in refusal(live.post(tools=[as_tool("x", schema)]))["message"]
            image = [{"type": "image_url", "image_url": {"url": place}}]
            assert "nothing is fetched" in refusal(live.post(messages=saying_this(image)))["message"]
            assert refusal(live.post(grammar=place))["param"] == "grammar"
            named = {"type": "json_schema", "json_schema": {"name": place, "schema": {"const": 1}}}
            assert live.choice(response_format=named).message.content == "1"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_models_and_routes(live):
    assert [model.id for model in live.client.models.list()] == ["tiny"]
    assert live.client.models.retrieve("tiny").object == "model"
    for ask in (lambda: live.create(model="org/other"), lambda: live.client.models.retrieve("org/other")):
        with pytest.raises(openai.NotFoundError) as caught:
            ask()
        assert (caught.value.code, caught.value.param) == ("model_not_found", "model")
    assert "/v1/chat/completions" in refusal(live.http.post(f"{live.url}/embeddings"), 404)["message"]
    refusal(live.http.get(f"{live.url}/chat/completions"), 405)


def test_the_key_guards_all_but_health(serve, engine):
    server = serve(engine, api_key="sesame")
    with pytest.raises(openai.AuthenticationError):
        server.create()
    for path in ("/v1/models", "/metrics", "/other"):
        assert refusal(server.http.get(server.root + path), 401)["code"] == "invalid_api_key"
    assert server.http.get(f"{server.root}/health").json() == {"status": "ok"}
    with Live(server.url, "sesame").client as client:
        assert client.chat.completions.create(model="tiny", messages=HELLO, max_tokens=1).choices


def test_health_says_when_the_gpu_has_failed(live, monkeypatch):
    def failed(device):
        raise RuntimeError("CUDA error: an illegal memory access\nCompile with device-side assertions")

    monkeypatch.setattr("torch.cuda.default_stream", failed)
    monkeypatch.setattr("schemadecode.server.app.fault_of", lambda _: fault_of(torch.device("cuda")))
    reply = live.http.get(f"{live.root}/health")
    assert (reply.status_code, reply.json()["status"]) == (503, "failed")
    assert reply.json()["message"].endswith("restart the server: CUDA error: an illegal memory access")


def test_a_large_body_gets_413_with_or_without_a_length(serve, engine):
    server = serve(engine, max_body_bytes=1000)
    assert "1,000 bytes" in refusal(server.post(user="x" * 1000), 413)["message"]
    refusal(server.http.post(f"{server.url}/chat/completions", content=iter([b" " * 600] * 2)), 413)
    assert server.post(user="x" * 800, max_tokens=1).status_code == 200
