"""Documents per second in each precision, beside llama.cpp's server and Outlines, in one run.

    python eval/bench_speed.py ROWS.jsonl SCHEMA.json --server llama-server --f32 M.f32.gguf --q8 M.q8_0.gguf

All get the same threads and prompt tokens, and decode greedily with no penalty. The file's last two rows are
the worked examples. Each side first answers other rows, which fills its prompt cache, and then counts at the
best of its settings. `--copies` asks for each row's text back, joined to another's: long copied values.
"""

import argparse
import json
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from os.path import commonprefix
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch
import transformers
from bench_extract import MAX_TOKENS, Chats, accuracy, outlines
from llama_server import completing, slots_of

from schemadecode import Engine
from schemadecode.devices.facts import capabilities, describe
from schemadecode.models.transformers.products.floats import float_packing
from schemadecode.models.transformers.products.integers import KERNELS, exact_kernels, largest_weight
from schemadecode.settings.defaults import DEFAULT_MODEL

COPIES_SCHEMA = {
    "type": "object",
    "properties": {"listing": {"type": "string"}, "text": {"type": "string"}},
    "required": ["listing", "text"],
    "additionalProperties": False,
}
# Slots, then flags.
PEER_BATCH = ["16 -fa off", "16 -fa on", "32 -fa on"]
PEER_DRAFTS = "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 8"
PEER_SINGLE = ["1 -fa off", f"1 -fa off {PEER_DRAFTS}"]
FLOOR_ROWS = 512


class Work(NamedTuple):
    chats: Chats
    expected: list[Any]
    others: Chats  # for warming up


class Bench:
    def __init__(self, given: argparse.Namespace) -> None:
        self.given = given
        self.clock = processor_seconds if given.processor_time else time.perf_counter
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(given.model, padding_side="left")
        rows = [json.loads(line) for line in given.path.read_text("utf-8").splitlines()]
        self.schema = COPIES_SCHEMA if given.copies else json.loads(given.schema.read_bytes())
        *self.rows, first, second = as_copies(rows) if given.copies else rows
        self.turns = [
            {"role": role, "content": content}
            for row in (first, second)
            for role, content in [
                ("user", row["text"]),
                ("assistant", json.dumps(row["expected"], ensure_ascii=False)),
            ]
        ]
        self.figures: dict[str, dict[str, Any]] = {}
        self.answers: dict[str, list[str]] = {}

    def work(self, start: int, count: int, others: int) -> Work:
        chats = [[*self.turns, {"role": "user", "content": row["text"]}] for row in self.rows]
        expected = [row["expected"] for row in self.rows[start : start + count]]
        return Work(chats[start : start + count], expected, chats[-others:])

    def batch(self, others: int) -> Work:
        return self.work(self.given.start, self.given.rows, others)

    def single(self, others: int) -> Work:
        """On rows that no cache has seen."""
        return self.work(self.given.start + self.given.rows, self.given.single_rows, others)

    def tokens(self, chats: Chats) -> list[list[int]]:
        return self.tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]

    def time(self, name: str, settings: str, run: Callable[[Chats], list[str]], work: Work) -> None:
        run(work.others)
        started = self.clock()
        texts = run(work.chats)
        rate = len(texts) / (self.clock() - started)
        found = {
            "per_second": round(rate, 3),
            "fields_right": accuracy(texts, work.expected),
            "settings": settings,
        }
        print(name, found, file=sys.stderr, flush=True)
        if rate > self.figures.get(name, {}).get("per_second", 0):
            self.figures[name], self.answers[name] = found, texts

    def ours(self, dtype: str) -> None:
        settings = {"max_tokens": MAX_TOKENS, "show_schema": False}
        with Engine(self.given.model, device="cpu", dtype=dtype) as engine:

            def together(chats: Chats) -> list[str]:
                results = list(engine.generate_many(self.schema, chats, **settings))
                assert [each.prompt_tokens for each in results] == list(map(len, self.tokens(chats)))
                return [each.text for each in results]

            def apart(chats: Chats) -> list[str]:
                return [engine.generate(self.schema, chat, **settings).text for chat in chats]

            if self.given.rows:
                self.time(f"ours {dtype}", "the defaults", together, self.batch(8))
                self.figures[f"ours {dtype}"]["share_of_floor"] = round(self.share_of_floor(dtype), 2)
            if self.given.single_rows:
                self.time(f"ours {dtype}, one at a time", "the defaults", apart, self.single(1))

    def share_of_floor(self, dtype: str) -> float:
        """The floor is the layers' products for each row's own tokens, at the speed of a large batch."""
        prompts, name = self.tokens(self.batch(1).chats), f"ours {dtype}"
        written = self.tokenizer(self.answers[name], add_special_tokens=False)["input_ids"]
        own = sum(map(len, prompts + written)) / len(prompts) - len(commonprefix(prompts))  # noqa: RUF071
        config = transformers.AutoConfig.from_pretrained(self.given.model)
        return own * seconds_per_token(config, dtype, self.clock) * self.figures[name]["per_second"]

    def llama_cpp(self, name: str, model: Path, choices: list[str], work: Callable[[int], Work]) -> None:
        request = {"json_schema": self.schema, "n_predict": MAX_TOKENS}
        for choice in choices:
            with completing(self.given.server, model, choice, request) as ask:
                self.time(
                    name, f"-np {choice}", lambda chats: ask(self.tokens(chats)), work(slots_of(choice))
                )

    def outlines(self) -> None:
        model = transformers.AutoModelForCausalLM.from_pretrained(self.given.model, dtype=torch.float32)
        run = outlines(model, self.tokenizer, json.dumps(self.schema, ensure_ascii=False))
        for size in self.given.outlines_batch:
            self.time(
                "Outlines", f"batches of {size}", lambda chats, size=size: run(chats, size), self.batch(1)
            )

    def ratios(self) -> Iterator[tuple[str, float]]:
        for ours, figures in self.figures.items():
            for peer, theirs in self.figures.items():
                is_alike = ours.partition(",")[2] == peer.partition(",")[2]
                if is_alike and ours.startswith("ours") and not peer.startswith("ours"):
                    yield (
                        f"{ours} over {peer.partition(',')[0]}",
                        round(figures["per_second"] / theirs["per_second"], 2),
                    )


def processor_seconds() -> float:
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def as_copies(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    copies = []
    for number, (first, second) in enumerate(zip(rows[::2], rows[1::2], strict=False), 1000):
        text = f"{first['text']} {second['text']}"
        document = f"Listing L-{number}\n\n{text}\n\nReply to this message to report a mistake."
        copies.append({"text": document, "expected": {"listing": f"L-{number}", "text": text}})
    return copies


def seconds_per_token(config: Any, dtype: str, clock: Callable[[], float]) -> float:
    width, inner = config.hidden_size, config.intermediate_size
    queries, keys = (
        heads * config.head_dim for heads in (config.num_attention_heads, config.num_key_value_heads)
    )
    if dtype == "int8":
        trials = exact_kernels(largest_weight())
        kernel, weights, rows = KERNELS[min(trials, key=trials.get)], torch.int8, torch.uint8

        def pack(weight: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
            product = kernel(weight, torch.ones(3, len(weight)).numpy())
            return lambda levels, ranges=torch.ones(FLOOR_ROWS, 2).numpy(): product(levels.numpy(), ranges)  # noqa: B008
    else:
        weights = rows = getattr(torch, dtype)
        pack = partial(float_packing(weights).pack, bias=None)
    seconds = 0.0
    for outputs, inputs in [
        (queries + 2 * keys, width),
        (width, queries),
        (2 * inner, width),
        (width, inner),
    ]:
        product = pack(torch.randint(-64, 64, (outputs, inputs)).to(weights))
        given = torch.randint(256, (FLOOR_ROWS, inputs)).to(rows)
        seconds += min(timeit.repeat(partial(product, given), timer=clock, number=1, repeat=20))
    return seconds * config.num_hidden_layers / FLOOR_ROWS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("schema", type=Path)
    parser.add_argument("--copies", action="store_true")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--dtypes", nargs="*", default=["float32", "int8"])
    parser.add_argument("--start", type=int, default=0, help="the first row")
    parser.add_argument("--rows", type=int, default=64)
    parser.add_argument("--single-rows", type=int, default=8, help="asked for one at a time")
    parser.add_argument("--server", type=Path, help="llama-server, built for this processor")
    parser.add_argument("--f32", type=Path, help="the model as a GGUF file")
    parser.add_argument("--q8", type=Path)
    parser.add_argument("--peer-batch", nargs="*", default=PEER_BATCH, help="each is slots, then flags")
    parser.add_argument("--peer-single", nargs="*", default=PEER_SINGLE)
    parser.add_argument("--outlines-batch", type=int, nargs="*", default=[16, 64])
    parser.add_argument("--processor-time", action="store_true", help="for one thread on a busy machine")
    given = parser.parse_args()
    if (given.f32 or given.q8) and not given.server:
        parser.error("--f32 and --q8 need --server")

    bench = Bench(given)
    for dtype in given.dtypes:
        bench.ours(dtype)
    for name, file in [("llama.cpp f32", given.f32), ("llama.cpp q8_0", given.q8)]:
        if file and given.rows:
            bench.llama_cpp(name, file, given.peer_batch, bench.batch)
    if given.q8 and given.single_rows:
        bench.llama_cpp("llama.cpp q8_0, one at a time", given.q8, given.peer_single, bench.single)
    if given.rows and given.outlines_batch:
        bench.outlines()
    processor = f"{capabilities().get('cpu_name')}: {describe(torch.device('cpu'))}"
    print(json.dumps({"processor": processor, **bench.figures, "ratios": dict(bench.ratios())}, indent=2))


if __name__ == "__main__":
    main()
