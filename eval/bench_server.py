"""Documents per second through the server, beside `generate_many` and llama.cpp's server.

    python eval/bench_server.py ROWS.jsonl SCHEMA.json [--server llama-server --gguf FILE]

All get the same chats, with the file's last two rows as worked examples, and decode greedily with no penalty.
Each has 32 documents under way at a time, and first does 32 others, so that every slot holds the examples.
The GGUF file should hold the same model, in the same precision or a lower one.
Rates are by the clock, and by the processor time of clients and server together, which suits a busy machine.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jsonschema
import openai
import psutil
from llama_server import running
from served import served

from schemadecode import Engine
from schemadecode.settings.defaults import DEFAULT_MODEL

MAX_TOKENS = 128
RATES = ("per_second", "per_processor_second")
Chat = list[dict[str, str]]
Run = Callable[[list[Chat]], list[str]]


def in_process(engine: Engine, schema: Any, clients: int) -> Run:
    return lambda chats: [
        result.text
        for result in engine.generate_many(schema, chats, batch_size=clients, max_tokens=MAX_TOKENS)
    ]


def over_http(url: str, schema: Any, clients: int) -> Run:
    client = openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=3600)
    fields = {
        "model": client.models.list().data[0].id,
        "response_format": {"type": "json_schema", "json_schema": {"name": "record", "schema": schema}},
        "temperature": 0,
        "max_tokens": MAX_TOKENS,
        "extra_body": {"show_schema": False},  # as the other two leave it out of a chat
    }

    def ask(chat: Chat) -> str:
        return client.chat.completions.create(messages=chat, **fields).choices[0].message.content

    def run(chats: list[Chat]) -> list[str]:
        with ThreadPoolExecutor(clients) as pool:
            return list(pool.map(ask, chats))

    return run


def chat_for(text: str, examples: list[dict[str, Any]]) -> Chat:
    chat = [{"role": "system", "content": "Extract the record as JSON."}]
    for example in examples:
        chat.append({"role": "user", "content": example["text"]})
        chat.append({"role": "assistant", "content": json.dumps(example["expected"], ensure_ascii=False)})
    return [*chat, {"role": "user", "content": text}]


def is_valid(text: str, schema: Any) -> bool:
    try:
        jsonschema.validate(json.loads(text), schema)
    except (ValueError, jsonschema.ValidationError):
        return False
    return True


def measure(run: Run, chats: list[Chat], schema: Any, server: int | None) -> dict[str, float]:
    processes = [psutil.Process(pid) for pid in {os.getpid(), server} - {None}]

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), sum(sum(process.cpu_times()[:2]) for process in processes)

    before = clocks()
    texts = run(chats)
    rates = [round(len(chats) / (end - start), 3) for start, end in zip(before, clocks(), strict=True)]
    return dict(zip(RATES, rates, strict=True)) | {"valid": sum(is_valid(text, schema) for text in texts)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("schema", type=Path)
    parser.add_argument("--server", type=Path, help="llama-server, built for this processor")
    parser.add_argument("--gguf", type=Path)
    parser.add_argument("--peer", nargs="+", default=["16 -fa off"], help="each is slots, then flags")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--rows", type=int, default=128)
    parser.add_argument("--clients", type=int, default=32)
    given = parser.parse_args()
    if bool(given.server) != bool(given.gguf):
        parser.error("--server and --gguf go together")

    schema = json.loads(given.schema.read_bytes())
    rows = [json.loads(line) for line in given.path.read_text("utf-8").splitlines()]
    chats = [chat_for(row["text"], rows[-2:]) for row in rows[: given.rows + given.clients]]
    chats, warm_up = chats[: given.rows], chats[given.rows :]
    report: dict[str, Any] = {}

    def time_it(name: str, run: Run, server: int | None = None) -> None:
        run(warm_up)
        report[name] = measure(run, chats, schema, server)
        print(name, report[name], file=sys.stderr, flush=True)

    with Engine(given.model, dtype=given.dtype) as engine:
        time_it("generate_many", in_process(engine, schema, given.clients))
    with served(given.model, "--dtype", given.dtype) as (url, pid):
        time_it("server", over_http(url, schema, given.clients), pid)
    for choice in given.peer if given.server else ():
        with running(given.server, given.gguf, choice) as (url, pid):
            time_it(f"llama.cpp -np {choice}", over_http(f"{url}/v1", schema, given.clients), pid)
    for name in sorted(report.keys() - {"server"}):
        ratios = {rate: round(report["server"][rate] / report[name][rate], 2) for rate in RATES}
        report[f"server / {name}"] = ratios
    print(json.dumps({"rows": len(chats), **report}, indent=2))


if __name__ == "__main__":
    main()
