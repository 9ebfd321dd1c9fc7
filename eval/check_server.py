"""Sends a server a long mix of good requests, bad ones and dropped connections, and watches its memory.

    python eval/check_server.py [--requests 2000] [--clients 16]

The model is the tests' tiny random one. Both routes are used, and some clients stop reading. Half of the
schemas have never been seen before, so that the caches turn over. It fails if a reply is wrong or missing,
and prints the memory after each eighth of the requests.
"""

import argparse
import json
import random
import runpy
import socket
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jsonschema
import openai
import psutil
from served import served

PATIENCE = 120  # seconds, after which a request counts as hung
STALLED = 250  # one request in so many
Json = dict[str, Any]
MISTAKES: list[Json] = [
    {"temperature": 9},
    {"model": "another"},
    {"messages": [{"role": "user", "content": "x y " * 3000}]},
    {"messages": [{"role": "user", "content": "x y " * 450_000}]},
    {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "strng"}}}},
    {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {"$ref": "a.json"}}}},
    {"tools": [{"type": "function", "function": {"name": "not a name"}}]},
    {"store": True},
    {"user": "x" * 2_000_000},
]


def schema_for(number: int) -> Json:
    properties = {
        f"name{number}": {"type": "string", "maxLength": 5 + number % 40},
        "code": {"type": "string", "pattern": f"^{number}[a-z]{{2}}$"},
        "size": {"type": "integer", "minimum": number, "maximum": 3 * number},
        "tags": {"type": "array", "items": {"enum": ["a", "b", f"c{number}"]}, "uniqueItems": True},
    }
    return {"type": "object", "properties": properties, "required": list(properties)}


def good_request(draws: random.Random, number: int, model: str) -> tuple[Json, Json]:
    schema = schema_for(draws.choice([number, number % 5]))
    tools = [{"type": "function", "function": {"name": "note", "parameters": schema}}]
    kinds = [
        {"response_format": {"type": "json_schema", "json_schema": {"name": "note", "schema": schema}}},
        {"tools": tools, "tool_choice": "required"},
        {"tools": tools, "max_tokens": 90, "stop": "e"},
        {"max_tokens": 12},
    ]
    common = {
        "model": model,
        "messages": [
            {"role": "user", "content": f"Request {number}. " + "The cat sat. " * draws.randrange(9)}
        ],
        "max_tokens": 90,
        "seed": number,
        "n": draws.choice([1, 1, 1, 2]),
        "frequency_penalty": draws.choice([0, 0.5]),
        "logprobs": draws.random() < 0.1,
    }
    return common | draws.choice(kinds), schema


def check_reply(client: openai.OpenAI, fields: Json, schema: Json, streams: bool) -> None:
    texts, calls, ended = {}, {}, []
    reply = client.chat.completions.create(**fields, stream=streams)
    for choice in [each for chunk in reply for each in chunk.choices] if streams else reply.choices:
        part = choice.delta if streams else choice.message
        texts[choice.index] = texts.get(choice.index, "") + (part.content or "")
        for place, call in enumerate(part.tool_calls or ()):
            key = choice.index, call.index if streams else place
            calls[key] = calls.get(key, "") + call.function.arguments
        ended += [choice.index] * bool(choice.finish_reason)
    assert sorted(ended) == list(range(fields["n"])), f"the choices that ended are {ended}"
    assert "tool_choice" not in fields or {index for index, _ in calls} == set(ended), "a call is missing"
    for text in (texts if "response_format" in fields else calls).values():
        jsonschema.validate(json.loads(text), schema)


def as_response(fields: Json) -> Json:
    """The same request for the Responses API, which has one choice and no stop strings."""
    own = {"model": fields["model"], "input": fields["messages"], "max_output_tokens": fields["max_tokens"]}
    own |= {name: fields[name] for name in ("tool_choice", "temperature", "store", "user") if name in fields}
    if "tools" in fields:
        own["tools"] = [{"type": "function", **tool["function"]} for tool in fields["tools"]]
    if "response_format" in fields:
        own["text"] = {"format": {"type": "json_schema", **fields["response_format"]["json_schema"]}}
    return own | {"extra_body": {"seed": fields["seed"], "frequency_penalty": fields["frequency_penalty"]}}


def check_response(client: openai.OpenAI, fields: Json, schema: Json, streams: bool) -> None:
    reply = client.responses.create(**as_response(fields), stream=streams)
    reply = list(reply)[-1].response if streams else reply
    calls = [item.arguments for item in reply.output if item.type == "function_call"]
    assert calls or "tool_choice" not in fields, "a call is missing"
    for text in [reply.output_text] if "response_format" in fields else calls:
        jsonschema.validate(json.loads(text), schema)


def raw_request(url: str, fields: Json) -> tuple[bytes, bytes]:
    body, host = json.dumps(fields).encode(), urlsplit(url).netloc
    return (
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: {host}\r\nContent-Length: {len(body)}\r\n\r\n".encode(),
        body,
    )


def stall(url: str, fields: Json, held: ExitStack) -> None:
    """Asks for a stream of megabytes, and stays connected without reading it."""
    address, connection = urlsplit(url), held.enter_context(socket.socket())
    long = {"stream": True, "n": 16, "logprobs": True, "top_logprobs": 20, "max_tokens": 300}
    endless = {"model": fields["model"], "messages": fields["messages"], "logit_bias": {"0": -100}}
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect((address.hostname, address.port))
    connection.sendall(b"".join(raw_request(url, endless | long)))


def drop(url: str, fields: Json, draws: random.Random) -> None:
    """Leaves in mid-body, straight after it, or after the first bytes of a stream."""
    address, stage = urlsplit(url), draws.randrange(3)
    head, body = raw_request(url, fields | {"stream": stage == 2})
    with socket.create_connection((address.hostname, address.port), PATIENCE) as connection:
        connection.sendall(head + (body if stage else body[: len(body) // 2]))
        if stage == 2:
            connection.recv(1)


def send(client: openai.OpenAI, model: str, held: ExitStack, number: int) -> str:
    draws = random.Random(number)
    fields, schema = good_request(draws, number, model)
    (kind,) = draws.choices(["good", "bad", "dropped"], [70, 15, 15])
    kind, is_chat = "stalled" if number % STALLED == STALLED // 2 else kind, draws.random() < 0.5
    try:
        if kind == "good":
            (check_reply if is_chat else check_response)(client, fields, schema, streams=draws.random() < 0.5)
        elif kind == "dropped":
            drop(str(client.base_url), fields, draws)
        elif kind == "stalled":
            stall(str(client.base_url), fields, held)
        else:
            bad = fields | draws.choice(MISTAKES)
            client.chat.completions.create(**bad) if is_chat else client.responses.create(**as_response(bad))
            return f"request {number} was accepted, though it is bad"
    except Exception as error:
        if kind != "bad" or getattr(error, "status_code", None) not in (400, 404, 413):
            return f"request {number} ({kind}): {error!r:.300}"
    return kind


def soak(url: str, model: str, numbers: range, clients: int) -> Counter[str]:
    """How many requests of each kind went as they should. Any other key describes a fault."""
    client = openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=PATIENCE)
    with client, ExitStack() as held, ThreadPoolExecutor(clients) as pool:
        outcomes = Counter(pool.map(partial(send, client, model, held), numbers))
        deadline = time.monotonic() + PATIENCE
        while "active_requests 0.0" not in client.get(f"{url.removesuffix('/v1')}/metrics", cast_to=str):
            if time.monotonic() > deadline:
                return outcomes + Counter(["a request is still active"])
            time.sleep(0.05)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--most-growth", type=float, default=0.05, help="of memory, after the warm-up")
    given = parser.parse_args()

    tiny = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "tiny.py"))
    outcomes, megabytes = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = tiny["make_tokenizer"]()
        tokenizer.save_pretrained(folder)
        tiny["make_model"](tokenizer).save_pretrained(folder)
        with served(folder) as (url, pid):
            for part in range(8):
                numbers = range(part * given.requests // 8, (part + 1) * given.requests // 8)
                outcomes += soak(url, "model", numbers, given.clients)
                megabytes.append(round(psutil.Process(pid).memory_info().rss / 1e6))
                print(numbers.stop, "requests,", megabytes[-1], "MB", file=sys.stderr, flush=True)
    print(json.dumps({"outcomes": outcomes, "megabytes": megabytes}, indent=2))
    has_grown = megabytes[-1] > (1 + given.most_growth) * megabytes[1]  # the first quarter is the warm-up
    sys.exit(has_grown or bool(outcomes.keys() - {"good", "bad", "dropped", "stalled"}))


if __name__ == "__main__":
    main()
