"""Times the fused step against the stock chain, in one run. Needs only torch, NumPy and Numba or Triton.

python eval/bench_step.py [--json] [--device cuda] [--dtype bfloat16] [--threads N]
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import platform
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

if not importlib.util.find_spec("schemadecode"):  # a GPU machine may have the checkout and no installer
    sys.path.append(str(Path(__file__).resolve().parent.parent))

from schemadecode.sampling.dispatch import choose_kernel, load_kernel
from schemadecode.sampling.penalty import History
from schemadecode.sampling.picks import Ask, picks_for
from schemadecode.sampling.row import Row
from schemadecode.sampling.step import pack_mask
from schemadecode.settings.parts import Sampling
from schemadecode.settings.penalty import Penalty

HISTORY, REPETITION, TEMPERATURE = 256, 1.3, 0.8


@dataclass(frozen=True)
class Case:
    name: str
    rows: int = 32
    vocabulary: int = 131_072
    allowed: float = 0.95
    temperature: float = 0.0
    top_p: float | None = None


CASES = [
    Case("greedy"),
    Case("sampled", temperature=TEMPERATURE),
    Case("greedy, 1 row", rows=1),
    Case("sampled, 1 row", rows=1, temperature=TEMPERATURE),
    Case("greedy, 256 rows", rows=256),
    Case("sampled, 256 rows", rows=256, temperature=TEMPERATURE),
    Case("greedy, narrow mask", allowed=0.0005),
    Case("sampled, narrow mask", allowed=0.0005, temperature=TEMPERATURE),
    Case("top-p 0.9", temperature=TEMPERATURE, top_p=0.9),
]


class Stock:
    """transformers' processors and llguidance's mask. A missing one is skipped, in the peer's favour."""

    def __init__(self) -> None:
        self.skipped = [name for name in ("transformers", "llguidance") if not importlib.util.find_spec(name)]

    def chain(self, case: Case, history: torch.Tensor, mask: torch.Tensor) -> Callable[[torch.Tensor], Any]:
        penalise = nucleus = apply_mask = None
        if "transformers" not in self.skipped:
            from transformers import RepetitionPenaltyLogitsProcessor, TopPLogitsWarper

            penalise = RepetitionPenaltyLogitsProcessor(REPETITION)
            nucleus = TopPLogitsWarper(case.top_p) if case.top_p else None
        if "llguidance" not in self.skipped:
            from llguidance.torch import apply_token_bitmask_inplace as apply_mask

        def run(scores: torch.Tensor) -> torch.Tensor:
            if penalise:
                scores = penalise(history, scores)
            if apply_mask:
                apply_mask(scores, mask)
            if not case.temperature:
                return scores.argmax(-1)
            scores = scores / case.temperature
            if nucleus:
                scores = nucleus(history, scores)
            return torch.multinomial(scores.softmax(-1), 1)

        return run


def make_inputs(case: Case, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    logits = rng.standard_normal((case.rows, case.vocabulary), np.float32) * 3
    allowed = rng.random((case.rows, case.vocabulary), np.float32) < case.allowed
    history = rng.integers(case.vocabulary, size=(case.rows, HISTORY))
    top = np.where(allowed, logits, -np.inf).argmax(1)
    history[history == top[:, None]] = 0
    history[::2, 0] = top[::2]
    return logits, pack_mask(allowed), history


def median_milliseconds(
    calls: dict[str, Callable[[], Any]], rounds: int, device: torch.device
) -> dict[str, float]:
    """The calls take turns, so that noise and the state of the caches hit each of them alike."""
    wait = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds + 2):
        for name, call in calls.items():
            wait()
            start = time.perf_counter()
            call()
            wait()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(spans[2:]) * 1000 for name, spans in times.items()}


def measure(
    case: Case, stock: Stock, kernel_name: str, device: torch.device, dtype: torch.dtype, rounds: int
) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    values, mask, history = make_inputs(case, rng)
    logits = torch.from_numpy(values).to(device, dtype)
    sampling = Sampling(case.temperature, top_p=case.top_p)
    histories = [History(Penalty(REPETITION), row) for row in history.tolist()]

    def ours() -> Any:
        """Everything between the logits and the picks."""
        rows = [Row(each.adjustments(), sampling, rng.random()) for each in histories]
        return picks_for(
            [Ask(*each) for each in zip(range(case.rows), masks, rows, strict=True)], logits, kernel
        )

    masks, kernel = list(mask.view(np.uint8)), load_kernel(kernel_name)
    chain = stock.chain(case, torch.from_numpy(history).to(device), torch.from_numpy(mask).to(device))
    peer_logits, read_logits = (
        logits.clone(),
        logits.clone(),
    )  # each side reads memory that no other has warmed
    times = median_milliseconds(
        {
            "stock_ms": lambda: chain(peer_logits),
            "ours_ms": ours,
            "read_ms": lambda: read_logits.amax(-1),
        },
        max(3, rounds * 32 // max(32, case.rows)),
        device,
    )
    ratios = {
        "ratio": times["stock_ms"] / times["ours_ms"],
        "over_one_read": times["ours_ms"] / times["read_ms"],
    }
    return asdict(case) | {name: round(value, 3) for name, value in (times | ratios).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16", "bfloat16"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--vocabulary", type=int, default=Case.vocabulary)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    device, stock = torch.device(arguments.device), Stock()
    sized = [replace(case, vocabulary=arguments.vocabulary) for case in CASES]
    kernel = choose_kernel(device, "auto", arguments.vocabulary, arguments.dtype).name
    cases = [
        measure(case, stock, kernel, device, getattr(torch, arguments.dtype), arguments.rounds)
        for case in sized
    ]
    report = {
        "greedy_ratio": cases[0]["ratio"],
        "sampled_ratio": cases[1]["ratio"],
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine(),
        "kernel": kernel,
        "dtype": arguments.dtype,
        "threads": arguments.threads,
        "skipped_peers": stock.skipped,
    }
    if arguments.json:
        print(json.dumps(report | {"cases": cases}, indent=2))
        return
    print(*(f"{name}: {value}" for name, value in report.items()), sep="\n")
    columns = ["stock_ms", "ours_ms", "ratio", "over_one_read"]
    print(" " * 22, *(f"{column:>18}" for column in columns))
    for case in cases:
        print(f"{case['name']:22}", *(f"{case[column]:18.2f}" for column in columns))


if __name__ == "__main__":
    main()
