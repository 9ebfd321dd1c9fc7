"""Do a job's time and memory grow only as they should? Runs `extract` with a tiny random model.

Time is processor time, which other work on the machine disturbs less.

With --readers it runs no model, and compares the peak memory of reading each format.

python eval/bench_scale.py [--rows 10000 100000] [--readers]
"""

import argparse
import json
import multiprocessing
import random
import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

SCHEMA = {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2}
# Read once, since spawning a process fixes the default. Only run_quick.py has chosen one.
_START = multiprocessing.get_start_method(allow_none=True) or "spawn"
FORMATS = [
    *("jsonl", "json", "csv", "tsv", "parquet", "feather", "arrows", "xlsx"),
    *("jsonl.gz", "jsonl.bz2", "jsonl.xz", "jsonl.zst", "shards", "generator"),
]


def save_model(folder: Path) -> None:
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(
        ["crate [true, false]"], 300, 1, show_progress=False, special_tokens=["<end>"]
    )
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=trained._tokenizer, eos_token="<end>")
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), eos_token_id=0, **sizes)).save_pretrained(folder)


def run(folder: Path, rows: int) -> dict[str, float]:
    with (folder / "in.jsonl").open("w") as file:
        file.writelines(
            json.dumps({"id": f"crate-{row}", "text": f"crate {row}"}) + "\n" for row in range(rows)
        )
    command = ["extract", folder / "in.jsonl", "--model", folder / "model", "--schema", json.dumps(SCHEMA)]
    command += ["--output", folder / f"{rows}.jsonl", "--no-progress"]
    return in_new_process(usage_of, list(map(str, command)))


def usage_of(command: list[str]) -> dict[str, float]:
    from schemadecode.cli import main

    try:
        main(command)
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError("the job failed") from None
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return {"seconds": usage.ru_utime + usage.ru_stime, "peak_memory": usage.ru_maxrss}


def documents(rows: int) -> Any:
    """About 500 characters each, all different."""
    rng = random.Random(0)
    return ({"id": f"crate-{row}", "text": rng.randbytes(200).hex(" ", 2)} for row in range(rows))


def save_input(path: Path, rows: int) -> None:
    import pandas
    import pyarrow

    frame, format = pandas.DataFrame(documents(rows)), path.name.partition(".")[2]
    if format == "shards":
        path.mkdir()
        for start in range(0, rows, 5000):
            frame[start : start + 5000].to_parquet(path / f"part-{start}.parquet")
    elif format in ("feather", "arrows"):
        table = pyarrow.Table.from_pandas(frame)
        start_file = pyarrow.ipc.new_file if format == "feather" else pyarrow.ipc.new_stream
        with start_file(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=1000)  # as Hugging Face's datasets do
    elif format in ("jsonl.gz", "jsonl.bz2", "jsonl.zst"):
        with pyarrow.output_stream(path) as file:
            file.write(frame.to_json(orient="records", lines=True).encode())
    elif format.startswith("json"):
        packing = {"method": "xz", "preset": 0} if format == "jsonl.xz" else None
        frame.to_json(path, orient="records", lines=format != "json", compression=packing)
    elif format in ("csv", "tsv"):
        frame.to_csv(path, sep="," if format == "csv" else "\t", index=False)
    elif format != "generator":
        {"parquet": frame.to_parquet, "xlsx": frame.to_excel}[format](path, index=False)


def read_input(path: Path, rows: int) -> int:
    """Reads it as a job does, and gives the peak memory."""
    from schemadecode.batch.readers.documents import Reading
    from schemadecode.batch.readers.feed import Feed
    from schemadecode.batch.readers.objects import Objects

    reading = Reading()
    feed = Feed(
        reading, Objects(documents(rows), path) if path.suffix == ".generator" else reading.files([path])
    )
    if sum(1 for _ in feed.entries()) != rows:
        raise RuntimeError(f"{path} lost rows")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """A process starts with its parent's peak memory, so this one must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(_START)) as pool:
        return pool.submit(function, *arguments).result()


def compare_readers(formats: list[str], sizes: list[int]) -> None:
    for format in formats:
        peaks = []
        for rows in sizes:
            with tempfile.TemporaryDirectory() as name:
                path = Path(name) / f"in.{format}"
                in_new_process(save_input, path, rows)
                peaks.append(in_new_process(read_input, path, rows))
        figures = {"format": format, "peak_memory": peaks, "memory_ratio": round(peaks[1] / peaks[0], 3)}
        print(json.dumps(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--readers", nargs="*", choices=FORMATS, help="all of them, unless some are named")
    given = parser.parse_args()
    sizes = given.rows
    if given.readers is not None:
        compare_readers(given.readers or FORMATS, sizes)
        return
    with tempfile.TemporaryDirectory() as name:
        in_new_process(save_model, Path(name) / "model")
        run(Path(name), 1)  # the kernel may have to be compiled
        idle, small, large = (run(Path(name), rows) for rows in (2, *sizes))
    ratios = {
        "time_ratio": large["seconds"] / small["seconds"],
        "time_ratio_after_start_up": (large["seconds"] - idle["seconds"])
        / (small["seconds"] - idle["seconds"]),
        "memory_ratio": large["peak_memory"] / small["peak_memory"],
    }
    print(json.dumps({name: round(value, 3) for name, value in ratios.items()}, indent=2))


if __name__ == "__main__":
    main()
