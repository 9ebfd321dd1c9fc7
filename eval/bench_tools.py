"""How often our server, or llama.cpp's, calls the right tool, with accepted arguments.

    python eval/bench_tools.py QUESTIONS.jsonl [--rows 0 150] [--calls OUT.jsonl]
    python eval/bench_tools.py QUESTIONS.jsonl --server llama-server --gguf FILE [--template FILE.jinja]

A row has `messages`, `tools`, the right tool's `name`, and the `accepted` values of each argument, where
"" means that it may be left out. Requests are greedy, with `tool_choice="required"` and one call allowed.
With `--after-result`, the chat has the right call and a made-up result, and the model is free to answer.
`--typed` then asks for that answer in a response format.
Strings are compared as the Berkeley leaderboard does: without case, spaces or the marks `,./-_*^`.
"""

import argparse
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import jsonschema
import openai
from llama_server import running
from served import served

MAX_TOKENS, SLOT_TOKENS = 128, 2048
FIELDS = {"subject": {"type": "string"}, "value": {"type": "number"}}
TYPED = {"name": "answer", "schema": {"type": "object", "properties": FIELDS, "required": list(FIELDS)}}
RESULT = 42.5
Row = dict[str, Any]


def matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(value, dict) and is_accepted(value, wanted)
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(matches, value, wanted))
    if isinstance(wanted, str) and isinstance(value, str):
        return plain(value) == plain(wanted)
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


def plain(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')


def is_accepted(arguments: Row, accepted: Row) -> bool:
    def fits(name: str, options: Any) -> bool:
        options = options if isinstance(options, list) else [options]
        return any(matches(arguments[name], each) for each in options) if name in arguments else "" in options

    return arguments.keys() <= accepted.keys() and all(fits(*pair) for pair in accepted.items())


def verdicts(row: Row, name: str, text: str) -> list[str]:
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in row["tools"]}
    try:
        arguments = json.loads(text)
        jsonschema.validate(arguments, schemas[name])
    except (ValueError, KeyError, jsonschema.ValidationError):
        return []
    if name != row["name"]:
        return ["valid"]
    return ["valid", "right tool", *["right call"] * is_accepted(arguments, row["accepted"])]


def first_accepted(options: Any) -> Any:
    if isinstance(options, dict):
        chosen = {
            name: each[0] if isinstance(each, list) and each else each for name, each in options.items()
        }
        return {name: first_accepted(each) for name, each in chosen.items() if each != ""}
    return [first_accepted(each) for each in options] if isinstance(options, list) else options


def with_result(row: Row) -> list[Row]:
    call = {"name": row["name"], "arguments": json.dumps(first_accepted(row["accepted"]))}
    return [
        *row["messages"],
        {"role": "assistant", "tool_calls": [{"id": "call00001", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "call00001", "content": json.dumps({"result": RESULT})},
    ]


def ask(client: openai.OpenAI, model: str, given: argparse.Namespace, row: Row) -> Row:
    try:
        reply = client.chat.completions.create(
            model=model,
            messages=with_result(row) if given.after_result else row["messages"],
            tools=row["tools"],
            tool_choice="auto" if given.after_result else "required",
            response_format={"type": "json_schema", "json_schema": TYPED} if given.typed else openai.omit,
            parallel_tool_calls=False,
            temperature=0,
            max_tokens=MAX_TOKENS,
        )
    except openai.APIStatusError as error:
        return {"id": row["id"], "error": str(error), "verdicts": ["error"]}
    message = reply.choices[0].message
    called = message.tool_calls[0].function if message.tool_calls else None
    found = verdicts(row, called.name, called.arguments) if called else ["answer"]
    found += ["holds the result"] * (str(RESULT) in (message.content or ""))
    return {"id": row["id"], "message": message.to_dict(), "verdicts": found}


@contextmanager
def base_url(given: argparse.Namespace) -> Iterator[str]:
    if not given.server:
        with served(given.model) as (url, _):
            yield url
        return
    template = f"--chat-template-file {shlex.quote(given.template)}" if given.template else ""
    choice = f"{given.clients} -c {given.clients * SLOT_TOKENS} -fa off --jinja {template}"
    with running(given.server, given.gguf, choice) as (url, _):
        yield f"{url}/v1"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--server", type=Path, help="ask this llama-server, and not ours")
    parser.add_argument("--gguf", type=Path)
    parser.add_argument("--template", help="a chat template for it, since SmolLM2's has no place for tools")
    parser.add_argument("--rows", type=int, nargs=2, default=[0, None], metavar=("START", "STOP"))
    parser.add_argument("--after-result", action="store_true")
    parser.add_argument("--typed", action="store_true")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--calls", type=Path, help="a file to add each reply to")
    given = parser.parse_args()
    if bool(given.server) != bool(given.gguf):
        parser.error("--server and --gguf go together")

    rows = [json.loads(line) for line in given.path.read_text("utf-8").splitlines()][slice(*given.rows)]
    with base_url(given) as url, ThreadPoolExecutor(given.clients) as pool:
        client = openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=3600)
        replies = list(pool.map(partial(ask, client, client.models.list().data[0].id, given), rows))
    if given.calls:
        with given.calls.open("a", encoding="utf-8") as out:
            out.writelines(f"{json.dumps(reply)}\n" for reply in replies)
    counts = Counter(verdict for reply in replies for verdict in reply["verdicts"])
    print(json.dumps({"rows": len(rows)} | counts))


if __name__ == "__main__":
    main()
