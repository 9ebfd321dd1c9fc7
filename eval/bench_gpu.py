"""Passes, jobs and lone requests on a card, beside transformers' `generate`. It downloads nothing.

    python eval/bench_gpu.py [--models 135M:bfloat16 1B:float32] [--rows 256] [--parts passes jobs generate]

The weights are random, so the answers mean nothing. `generate` gets the same prompts, and writes as many
tokens as our answers have on average, with no mask. To time another checkout, put it on PYTHONPATH and
ask for `--parts jobs`.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import from_config
import torch
from from_config import PLACE, places

from schemadecode import Engine, extract
from schemadecode.engine import runtime_of
from schemadecode.models.prompts import as_messages
from schemadecode.models.protocol import Feed
from schemadecode.models.transformers.paths import RUNNERS

BATCH, CONTEXT, LONG, MAX_TOKENS = 64, 512, 8192, 128
EXAMPLES = [(row["text"], row["expected"]) for row in places(2, seed=1)]
# Rows, and the new tokens of each, which end at `CONTEXT`.
PASSES = {
    "1 token": (1, 1),
    "64 rows of 1 token": (64, 1),
    "64 rows of 4": (64, 4),
    "4 prompts": (4, CONTEXT),
}
Figures = dict[str, Any]


def seconds(work: Callable[[int], object], turns: int) -> float:
    """The median, after a turn that compiles and records. The work is given its turn's number."""
    spans = []
    for turn in range(turns + 1):
        started = time.perf_counter()
        work(turn)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        spans.append(time.perf_counter() - started)
    return statistics.median(spans[1:])


@torch.inference_mode()
def passes(model: Any) -> Figures:
    """Milliseconds on each path, and how far its logits are from the model's own, over their spread."""
    tokens = torch.randint(2, 40_000, (BATCH, CONTEXT), generator=torch.Generator().manual_seed(0))
    own = model(tokens.to(model.device), logits_to_keep=1, use_cache=False).logits[:, 0].float()
    rows = tokens.tolist()
    figures: Figures = {}
    for path in ("tiled", "triton", "captured") if model.device.type == "cuda" else ("tiled",):
        runner = RUNNERS[path](model, BATCH * CONTEXT)
        blocks = torch.arange(BATCH * CONTEXT // runner.traits.block_size).view(BATCH, -1).tolist()
        whole = [Feed(row, rows[row], 0, CONTEXT, blocks[row], (CONTEXT - 1,)) for row in range(BATCH)]
        for first in range(0, BATCH, 4):
            runner.forward(whole[first : first + 4])
        cases = {
            name: [feed._replace(start=CONTEXT - new) for feed in whole[:count]]
            for name, (count, new) in PASSES.items()
        }
        # The first rows' blocks, read as one sequence.
        long = list(range(LONG // runner.traits.block_size))
        cases[f"1 token after {LONG}"] = [Feed(0, [2] * LONG, LONG - 1, LONG, long, (LONG - 1,))]
        figures[path] = {}
        for name, feeds in cases.items():
            figures[path][name] = 1000 * seconds(lambda _, run=runner.forward, feeds=feeds: run(feeds), 5)
        found = runner.forward([feed._replace(start=CONTEXT - 1) for feed in whole]).float()
        figures[path]["difference"] = float((found - own).abs().mean() / own.std())
    return figures


def jobs(model: Any, tokenizer: Any, rows: int, turns: int) -> Figures:
    """Each turn has new documents, so that only the examples are found in the cache."""
    started, engine = time.perf_counter(), Engine((model, tokenizer))
    engine.generate(bool)
    figures: Figures = {"path": runtime_of(engine).model.paths()["Attention"].name}
    figures["seconds to a first answer"] = time.perf_counter() - started
    settings = {"examples": EXAMPLES, "max_tokens": MAX_TOKENS}
    for grounded, name in enumerate(["plain", "grounded"]):
        written: list[Figures] = []

        def job(turn: int, grounded: int = grounded, written: list[Figures] = written) -> None:
            texts = [row["text"] for row in places(rows, 10 + 2 * turn + grounded)]
            summary = extract(
                texts, schema=PLACE, model=engine, grounded=bool(grounded), progress=False, **settings
            )
            assert not summary.errors, summary.to_rows()
            written += summary.to_rows()

        figures[f"{name} documents a second"] = rows / seconds(job, turns)
        figures[f"{name} tokens a document"] = statistics.mean(row["output_tokens"] for row in written)
    lone = [row["text"] for row in places(8, 2)]
    figures["ms for a lone request"] = 1000 * seconds(
        lambda turn: engine.generate(PLACE, lone[turn], **settings), 7
    )
    engine.close()
    return figures


def generate(model: Any, tokenizer: Any, length: int) -> Figures:
    examples = [(text, json.dumps(value)) for text, value in EXAMPLES]

    def run(rows: int, turn: int) -> None:
        chats = [as_messages(row["text"], None, None, examples) for row in places(rows, turn)]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        lengths = {"min_new_tokens": length, "max_new_tokens": length}
        model.generate(
            **inputs.to(model.device), **lengths, do_sample=False, pad_token_id=tokenizer.pad_token_id
        )

    from schemadecode.devices.facts import without_cudnn_attention  # an older checkout lacks it

    with without_cudnn_attention():  # in its favour
        return {
            "documents a second": BATCH / seconds(lambda turn: run(BATCH, turn), 1),
            "documents a second, 256 at a time": 256 / seconds(lambda turn: run(256, turn), 1),
            "ms for a lone request": 1000 * seconds(lambda turn: run(1, turn), 1),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", nargs="+", default=["135M:bfloat16", "1B:bfloat16"], help="shape:dtype")
    parts = ["passes", "jobs", "generate"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, default=256)
    parser.add_argument("--turns", type=int, default=3)
    given = parser.parse_args()
    if "generate" in given.parts and "jobs" not in given.parts:
        parser.error("generate takes its length from jobs")
    tokenizer = from_config.make_tokenizer()
    for name in given.models:
        shape, dtype = name.split(":")
        model = from_config.make_model(shape, tokenizer, given.device, dtype)
        device = torch.cuda.get_device_name(model.device) if model.device.type == "cuda" else "cpu"
        figures: Figures = {"model": name, "device": device}
        if "jobs" in given.parts:
            figures["jobs"] = jobs(model, tokenizer, given.rows, given.turns)
        if "passes" in given.parts:
            figures["passes"] = passes(model)
        if "generate" in given.parts:
            figures["generate"] = generate(
                model, tokenizer, round(figures["jobs"]["plain tokens a document"])
            )
        rounded = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.3g}"))
        print(json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
