"""A GGUF file through `extract`, beside llama.cpp's server on that file and the model that it was made from.

    python eval/bench_gguf.py FILE.gguf ROWS.jsonl SCHEMA.json --original HuggingFaceTB/SmolLM2-135M-Instruct
    python eval/bench_gguf.py FILE.gguf ROWS.jsonl SCHEMA.json --server llama-server --rows 48

All get the same threads and prompt tokens, and decode greedily with no penalty. The file's last two rows are
the worked examples. The server has its prompt cache on, and counts at the best of its settings. Loading is
left out, as is one round that puts the examples in each cache. Build both llama.cpps for the machine.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from bench_extract import MAX_TOKENS, accuracy
from bench_speed import PEER_BATCH, processor_seconds
from llama_server import completing, slots_of

from schemadecode import Engine, extract
from schemadecode.engine import runtime_of
from schemadecode.models.prompts import as_messages

INSTRUCTION = "Extract the record as JSON."
Row = dict[str, Any]
Run = Callable[[list[Row]], list[str]]


class Job(NamedTuple):
    schema: Row
    examples: list[Row]

    def messages(self, row: Row) -> list[Row]:
        worked = [(each["text"], json.dumps(each["expected"], ensure_ascii=False)) for each in self.examples]
        return as_messages(row["text"], None, INSTRUCTION, worked)


def ours(engine: Engine, job: Job) -> Run:
    settings = {"instruction": INSTRUCTION, "examples": job.examples, "max_tokens": MAX_TOKENS}
    settings |= {"grounded": False, "show_schema": False, "progress": False}  # as the peer has it

    def run(rows: list[Row]) -> list[str]:
        done = extract(rows, schema=job.schema, model=engine, **settings)
        return [json.dumps(row["value"]) for row in done.to_rows()]

    return run


@contextmanager
def server(program: Path, file: Path, choice: str, engine: Engine, job: Job) -> Iterator[Run]:
    request, model = {"json_schema": job.schema, "n_predict": MAX_TOKENS}, runtime_of(engine).model
    with completing(program, file, choice, request) as ask:
        yield lambda rows: ask([model.chat.encode(job.messages(row)) for row in rows])


def timed(run: Run, rows: list[Row], warm_up: list[Row], clock: Callable[[], float]) -> tuple[Row, list[str]]:
    run(warm_up)
    started = clock()
    texts = run(rows)
    rate = round(len(rows) / (clock() - started), 3)
    figures = {"per_second": rate, "fields_right": accuracy(texts, [row["expected"] for row in rows])}
    print(figures, file=sys.stderr, flush=True)
    return figures, texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("path", type=Path)
    parser.add_argument("schema", type=Path)
    parser.add_argument("--original", help="count the records that equal this transformers model's")
    parser.add_argument("--server", type=Path, help="llama-server, built for this processor")
    parser.add_argument("--peer", nargs="+", default=PEER_BATCH, help="each is slots, then flags")
    parser.add_argument("--processor-time", action="store_true", help="for one thread on a busy machine")
    parser.add_argument("--rows", type=int, default=200)
    given = parser.parse_args()

    *labelled, first, second = map(json.loads, given.path.read_bytes().splitlines())
    rows, spare = labelled[: given.rows], labelled[::-1]
    job, engine = (
        Job(json.loads(given.schema.read_bytes()), [first, second]),
        Engine(given.file, device="cpu"),
    )
    clock = processor_seconds if given.processor_time else time.perf_counter
    own, records = timed(ours(engine, job), rows, spare[:1], clock)
    report = {"rows": len(rows), "threads": torch.get_num_threads(), "ours": own}
    if given.server:
        for choice in given.peer:
            with server(given.server, given.file, choice, engine, job) as run:
                warm_up = spare[: slots_of(choice)]
                report.setdefault("server", {})[f"-np {choice}"] = timed(run, rows, warm_up, clock)[0]
        best = max(figures["per_second"] for figures in report["server"].values())
        report["ours_over_server"] = round(own["per_second"] / best, 2)
    if given.original:
        original = Engine(given.original, device="cpu", dtype="float32")
        report["original"], expected = timed(ours(original, job), rows, spare[:1], clock)
        report["same_records"] = sum(one == other for one, other in zip(records, expected, strict=True))
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
