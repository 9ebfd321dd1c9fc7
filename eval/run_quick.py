"""Runs a quick version of every command in docs/results.md, to show that each still works.

    python eval/run_quick.py [--server llama-server] [--only bench_speed] [--jobs 2]

The model is a tiny random one and the data is made up, so the figures mean nothing. llama.cpp's server takes
part only if it is given. A failed command has its output printed, and the exit code is then 1.
"""

import argparse
import multiprocessing
import os
import re
import runpy
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# What makes each command quick. It goes last, so it overrides the page's own flags.
QUICK = {
    "validity": "--model MODEL --limit 2 --max-tokens 48",
    "gauge": "--model MODEL --max-tokens 8",
    "bench_coverage": "--model MODEL --limit 1 --max-tokens 32",
    "bench_engine": "--model MODEL --turns 1",
    "bench_fit": "--model MODEL --sets weather --labels 12 --rows 4 --max-minutes 0.01",
    "bench_gguf": "--original MODEL --rows 4",
    "bench_grammars": "--model MODEL --limit 2 --max-tokens 16",
    "bench_grounding": "--model MODEL --rows 2 --skip 0 --characters 150",
    "bench_halves": "--rows 64 --batch-size 64 --milliseconds 1",
    "bench_lists": "--model MODEL --sets drivers --rows 1",
    "bench_loops": "--model MODEL --limit 1 --max-tokens 64",
    "bench_masks": "--peers llguidance outlines_core ours_fsm",
    "bench_own_time": "--model MODEL --count 2 --turns 1 --here",
    "bench_readers": "--sets drivers --turns 1",
    "bench_repetition": "--model MODEL --limit 1 --max-tokens 96",
    "bench_review": "--scale 0.02",
    "bench_scale": "--rows 50 200",
    "bench_server": "--model MODEL --rows 2 --clients 2",
    "bench_speed": "--model MODEL --rows 2 --single-rows 1 --outlines-batch 2",
    "bench_step": "--rounds 1 --vocabulary 8192",
    "bench_sweep": "--model MODEL --rows 2 --orders 1 --topics 1 --max-tokens 64 --terms presence",
    "bench_vision": "--model VISION --text-model MODEL --count 2 --max-tokens 64",
    "bench_tools": "--model MODEL --clients 1",
    "check_closing": "",
    "check_decoder": "--model MODEL --rows 2",
    "check_server": "--requests 16 --most-growth 1",
    "conformance": "",
    "fit_scorer": "--model MODEL --skip 0 --rows 2 --examples 1",
}
_PEER_FLAGS = re.compile(r" --(server|gguf|f32|q8) \S+")
_PRELOADED = ["schemadecode.engine", "schemadecode.evaluation", "transformers.models.llama.modeling_llama"]


def commands() -> Iterator[tuple[str, str]]:
    """Each with the name of its script or report."""
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    for block in re.findall(r"^```console\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        for line in block.replace("\\\n", "").splitlines():
            name = re.match(r"(?:python eval/|schemadecode eval )(\w+)", line)
            if not name or name[1] not in QUICK:
                sys.exit(f"there is no quick version of: {line}")
            yield name[1], line


def quick(name: str, line: str, folder: Path, server: Path | None) -> list[str]:
    line = re.sub(r" --template \S+", "", line if server else _PEER_FLAGS.sub("", line))
    line = line.replace(" --readers", " --readers csv").replace(" --growth 5", " --growth 1")
    places = {"MODEL": folder, "VISION": folder / "vision", "ROOT": ROOT, "llama-server": server}
    words = shlex.split(f"{line} {QUICK[name]}")
    words = [str(folder / "model.gguf") if word.endswith(".gguf") else word for word in words]
    return [str(places.get(word, word.replace("DATA", str(folder), 1))) for word in words]


def execute(words: list[str], log: Path) -> None:
    """In a process of its own."""
    os.chdir(log.parent)
    multiprocessing.set_start_method("fork", force=True)  # so that its own processes import nothing again
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if words[0] == "python":
        sys.argv = [str(ROOT / words[1]), *words[2:]]
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        sys.argv = words
        runpy.run_module("schemadecode", run_name="__main__")


def prepare(folder: Path) -> None:
    import stand_ins

    stand_ins.save_model(folder)
    stand_ins.save_data(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--server", type=lambda path: Path(path).resolve(), help="llama-server")
    parser.add_argument("--only", nargs="+", choices=QUICK, default=list(QUICK))
    parser.add_argument("--jobs", type=int, default=2, help="commands at a time")
    given = parser.parse_args()
    chosen = [(name, line) for name, line in commands() if name in given.only]
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["TORCH_COMPILE_DISABLE"] = "1"  # the peers would spend a minute on compiling their masks
    # Most of a quick command's time would go on imports.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)

    def passes(target: object, *arguments: object) -> bool:
        process = context.Process(target=target, args=arguments)
        process.start()
        process.join()
        return process.exitcode == 0

    def run(command: tuple[str, str]) -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            started, log = time.perf_counter(), Path(scratch) / "log"
            is_good = passes(execute, quick(*command, Path(folder), given.server), log)
            seconds = time.perf_counter() - started
            said = "" if is_good else f"\n{log.read_text('utf-8', 'replace')[-3000:]}"
        print(f"{'ok' if is_good else 'FAILED'} {seconds:3.0f} s  {command[1]}{said}", flush=True)
        return is_good

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(given.jobs) as pool:
        sys.exit(not (passes(prepare, Path(folder)) and all(list(pool.map(run, chosen)))))


if __name__ == "__main__":
    main()
