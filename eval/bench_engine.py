"""What sharing one engine costs and saves.

python eval/bench_engine.py threads ROWS.jsonl SCHEMA.json    32 threads against one generate_many call
python eval/bench_engine.py prefix                            a second call on a 1,500-token prefix
python eval/bench_engine.py memory                            63 short prompts and a long one
"""

import argparse
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
import transformers
from bench_scale import in_new_process

from schemadecode import Engine

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = {"penalty": 1.3, "max_tokens": 128}


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def task(given: argparse.Namespace) -> tuple[dict[str, Any], list[list[dict[str, str]]]]:
    """The schema, and a chat for each row, with the file's last two rows as worked examples."""
    rows = [json.loads(line) for line in Path(given.files[0]).read_text("utf-8").splitlines()]
    turns = []
    for row in rows[-2:]:
        turns += [{"role": "user", "content": row["text"]}]
        turns += [{"role": "assistant", "content": json.dumps(row["expected"], ensure_ascii=False)}]
    chats = [[*turns, {"role": "user", "content": row["text"]}] for row in rows[:-2]]
    return json.loads(Path(given.files[1]).read_bytes()), chats


def threads(given: argparse.Namespace) -> dict[str, Any]:
    schema, chats = task(given)
    schemas = [schema | {"title": f"Record {number}"} for number in range(4)]  # each compiles apart
    loaded = transformers.AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.float32)
    model = loaded, transformers.AutoTokenizer.from_pretrained(given.model)

    def together(engine: Engine, some: list[Any]) -> None:
        list(engine.generate_many(schema, some, **SETTINGS))

    def apart(engine: Engine, some: list[Any]) -> None:
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(lambda row: engine.generate(schemas[row % 4], some[row], **SETTINGS), range(32)))

    together(Engine(model), chats[-2:])
    turns = [chats[32 * turn : 32 * turn + 32] for turn in range(given.turns)]
    ratios = [timed(together, Engine(model), some) / timed(apart, Engine(model), some) for some in turns]
    return {"speed of 32 threads over one call's": round(statistics.median(ratios), 2)}


def prefix(given: argparse.Namespace) -> dict[str, Any]:
    engine, ratios = Engine(given.model), []
    engine.generate("review", "A first call loads the kernel.")
    schema = {"type": "object", "properties": {"crate": {"type": "integer"}}, "required": ["crate"]}
    for turn in range(given.turns):
        log = " ".join(f"On day {turn} crate {100 + number} left the pier." for number in range(115))
        questions = [f"{log} Which crate left {when}?" for when in ("first", "last")]
        first, second = (
            timed(lambda text: engine.generate(schema, text, max_tokens=12), each) for each in questions
        )
        ratios.append(second / first)
    tokens = engine.generate(schema, log, max_tokens=12).prompt_tokens
    return {
        "prefix tokens": tokens,
        "second call's time over the first's": round(statistics.median(ratios), 3),
    }


def memory(given: argparse.Namespace) -> dict[str, Any]:
    peaks = {way: in_new_process(peak_megabytes, given.model, way) for way in ("apart", "together")}
    return {"peak megabytes": peaks}


def peak_megabytes(model: str, way: str) -> int:
    engine = Engine(model)
    short = [f"{number} crates left the pier. " * 6 for number in range(63)]
    long = " ".join(f"Crate {100 + number} left the pier." for number in range(300))
    for prompts in [[long, *short]] if way == "together" else [[long], short]:
        list(engine.generate_many("review", prompts, max_tokens=48))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024 ** (1 + (sys.platform == "darwin")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {part.__name__: part for part in (threads, prefix, memory)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--turns", type=int, default=3)
    given = parser.parse_args()
    print(json.dumps(parts[given.part](given), indent=2))


if __name__ == "__main__":
    main()
