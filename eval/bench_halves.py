"""How far the host's work and a device's overlap in a job. It needs no card and no download.

    python eval/bench_halves.py [--milliseconds 10] [--batch-size 128] [--rows 1024]

A runner stands for the card: it returns at once, and its random logits are ready a fixed time after the last
pass's. The host's time is the process's on the processor. The vocabulary is small, since on a card the
step's kernel takes none of that. `whole` never splits the batch, and `halves` does so when it pays.
"""

import argparse
import time
from typing import Any

import from_config
import torch
from from_config import PLACE, places

from schemadecode import Engine, extract
from schemadecode.engine import runtime_of
from schemadecode.models.protocol import Traits

WIDTH, KINDS = 4096, 1021


class Late(torch.Tensor):
    """As on a card, its shape is known at once, and whatever reads its values waits for them."""

    ready: float

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if function.__name__ != "__get__":
            time.sleep(max(arguments[0].ready - time.perf_counter(), 0))
        with torch._C.DisableTorchFunctionSubclass():
            return function(*arguments, **keywords or {})


class Card:
    def __init__(self, seconds: float, is_queued: bool) -> None:
        self.traits, self.passes = Traits(64, 2048, is_queued=is_queued), 0
        self._seconds, self._ready = seconds, 0.0
        self._logits = 2 * torch.randn(KINDS, WIDTH, generator=torch.Generator().manual_seed(0))

    def forward(self, feeds: Any) -> torch.Tensor:
        kinds = [hash((at, *feed.tokens[at - 3 : at + 1])) % KINDS for feed in feeds for at in feed.logits]
        logits = self._logits[kinds].as_subclass(Late)
        logits.ready = self._ready = max(self._ready, time.perf_counter()) + self._seconds
        self.passes += 1
        return logits

    def release(self, sequence: int, keep: int = 0) -> None:
        """It keeps nothing."""


def measure(engine: Engine, card: Card, grounded: bool, given: argparse.Namespace) -> tuple[str, list[Any]]:
    """A line of figures, and the answers."""
    settings = {"schema": PLACE, "grounded": grounded, "batch_size": given.batch_size, "progress": False}
    settings |= {"model": runtime_of(engine).wrapped(lambda _: card), "max_tokens": 128}
    extract([row["text"] for row in places(given.batch_size, seed=1)], **settings)  # fills the tables
    texts, card.passes = [row["text"] for row in places(given.rows)], 0
    clock, processor = time.perf_counter(), time.process_time()
    summary = extract(texts, **settings)
    job, host = time.perf_counter() - clock, time.process_time() - processor
    device = card.passes * given.milliseconds / 1000
    line = f"job {job:.2f} s, host {host:.2f} s, device {device:.2f} s"
    line += f": {job / max(host, device):.2f} times the larger"
    return line, [row["value"] for row in summary.to_rows()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--milliseconds", type=float, default=10, help="of a pass")
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--rows", type=int, default=1024)
    given = parser.parse_args()
    torch.set_num_threads(1)
    tokenizer = from_config.make_tokenizer(WIDTH)
    engine = Engine((from_config.make_model("tiny", tokenizer, "cpu", "float32"), tokenizer))
    for grounded, name in enumerate(["plain", "grounded"]):
        answers = []
        for is_queued, way in enumerate(["whole", "halves"]):
            line, values = measure(
                engine, Card(given.milliseconds / 1000, bool(is_queued)), bool(grounded), given
            )
            print(f"{name:9}{way:7}{line}", flush=True)
            answers.append(values)
        if answers[0] != answers[1] or not all(answers[0]):
            parser.exit(1, "The answers differ, or some are missing.\n")


if __name__ == "__main__":
    main()
