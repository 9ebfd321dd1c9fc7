"""Our own time for each token, and a job's speed, beside another checkout's.

    python eval/bench_own_time.py ROWS.jsonl SCHEMA.json [--other CHECKOUT] [--dtype int8] [--threads 2]

Our own time is the processor time outside the forward pass, on one thread, with the prompts' preparation.
It bounds the speed on a card, where the pass itself is quick. The checkouts take turns, in fresh processes.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ARMS: dict[str, dict[str, Any]] = {"plain": {"grounded": False}, "grounded": {"grounded": True}}


class Timed:
    """A runner that adds up the time of its passes."""

    seconds = 0.0

    def __init__(self, runner: Any) -> None:
        self._runner, self.traits, self.release = runner, runner.traits, runner.release

    def forward(self, feeds: Any) -> Any:
        started = time.thread_time()
        logits = self._runner.forward(feeds)
        Timed.seconds += time.thread_time() - started
        return logits


def measure(given: argparse.Namespace) -> dict[str, float]:
    import torch

    from schemadecode import Engine, extract
    from schemadecode.engine import runtime_of

    torch.set_num_threads(given.threads)
    rows = [json.loads(line) for line in given.rows.read_text("utf-8").splitlines()]
    runtime, figures = runtime_of(Engine(given.model, dtype=given.dtype)).wrapped(Timed), {}
    for arm in given.arms:
        settings = {"schema": given.schema, "model": runtime, "penalty": 1.3, "progress": False, **ARMS[arm]}
        settings["examples"] = [(row["text"], row["expected"]) for row in rows[-2:]]
        extract(rows[-6:-2], **settings)  # loads the kernels, and fills the vocabulary's tables
        Timed.seconds, processor, clock = 0.0, time.process_time(), time.perf_counter()
        written = extract(rows[: given.count], **settings).to_rows()
        own, seconds = time.process_time() - processor - Timed.seconds, time.perf_counter() - clock
        if given.threads == 1:
            figures[f"{arm}: own microseconds a token"] = (
                1e6 * own / sum(row["output_tokens"] for row in written)
            )
        pairs = zip(rows, written, strict=False)
        right = [
            (own["value"] or {}).get(key) == each
            for row, own in pairs
            for key, each in row["expected"].items()
        ]
        figures |= {
            f"{arm}: documents a second": len(written) / seconds,
            f"{arm}: fields right": statistics.mean(right),
        }
    return figures


def in_process(checkout: Path) -> dict[str, float]:
    command = [sys.executable, __file__, *sys.argv[1:], "--here"]
    run = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(checkout)}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(run.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("schema", type=Path)
    parser.add_argument("--other", type=Path, help="another checkout of this project")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--count", type=int, default=64, help="rows")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--here", action="store_true", help="measure once, in this process")
    given = parser.parse_args()
    if given.here:
        print(json.dumps(measure(given)))
        return
    turns = [[in_process(each) for each in filter(None, [ROOT, given.other])] for _ in range(given.turns)]
    for name in turns[0][0]:
        medians = [statistics.median(each[name] for each in side) for side in zip(*turns, strict=True)]
        ratios = (
            [statistics.median(ours[name] / (other[name] or 1) for ours, other in turns)]
            if given.other
            else []
        )
        print(f"{name:40}", *(f"{each:9.2f}" for each in (*medians, *ratios)))


if __name__ == "__main__":
    main()
