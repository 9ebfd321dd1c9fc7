"""What `fit` gives, and what it costs.

    python eval/bench_fit.py accuracy DATA --into FOLDER [--sets weather] [--labels 20 100]
    python eval/bench_fit.py speed DATA --into FOLDER --sets weather
    python eval/bench_fit.py promise DATA --into FOLDER --sets playlists --labels 300

`accuracy` fits a file's last rows, and scores its first 200. The other two use the folders that it has left:
`speed` against the model with worked examples, and `promise` on random splits of the scored rows.
"""

import argparse
import json
import random
import resource
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench_grounding import scored, timed

from schemadecode import Engine, extract, fit
from schemadecode.calibration.folder import read_fitted
from schemadecode.calibration.promise import LEVEL, Checked, Threshold, Thresholds, surest
from schemadecode.schema.comparison import leaf_verdicts, verdicts
from schemadecode.settings.defaults import DEFAULT_MODEL

Row = dict[str, Any]
SPLITS = 400


def accuracy(
    given: argparse.Namespace, rows: list[Row], schema: Path, folder: Path, count: int
) -> Iterator[Row]:
    settings = {
        "model": given.model,
        "dtype": given.dtype,
        "max_minutes": given.max_minutes,
        "progress": False,
    }
    report, seconds = timed(partial(fit, rows[-count:], schema=schema, output=folder, **settings))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    figures, cases = scored(
        Engine(folder, dtype=given.dtype), rows[: given.rows], confidence=True, progress=False
    )
    folder.with_suffix(".jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases), "utf-8")
    kept = {name: figures.get(name) for name in ("f1", "auroc", "calibration_error", "flags")}
    yield kept | {"seconds to fit": round(seconds), "peak MB": peak, "notes": report["notes"]}


def speed(
    given: argparse.Namespace, rows: list[Row], schema: Path, folder: Path, count: int
) -> Iterator[Row]:
    base, fitted = (Engine(each, dtype=given.dtype) for each in (given.model, folder))
    runs = {
        f"{n} examples": {"model": base, "schema": schema, "examples": rows[-n:], "grounded": True}
        for n in (4, 24)
    }
    for name, settings in (runs | {"fitted": {"model": fitted}}).items():
        extract(rows[:2], **settings, progress=False)
        seconds = timed(partial(extract, rows[: given.rows], **settings, progress=False))[1]
        yield {"run": name, "ms a row": round(1000 * seconds / given.rows, 1)}


def promise(
    given: argparse.Namespace, rows: list[Row], schema: Path, folder: Path, count: int
) -> Iterator[Row]:
    cases = [json.loads(line) for line in folder.with_suffix(".jsonl").read_text("utf-8").splitlines()]
    documents = [list(present_values(index, case)) for index, case in enumerate(cases)]
    values, fitted = [each for document in documents for each in document], read_fitted(folder)
    for max_error in (0.2, 0.1, 0.05):
        draws, broken = random.Random(0), 0
        for _ in range(SPLITS):
            # All the scored rows stand for the documents to come, and a sample of them for the labelled ones.
            tested, planning = (sample(draws, documents, len(documents) // parts) for parts in (2, 4))
            broken += passing(values, Thresholds.of(tested, planning, max_error).present)["error"] > max_error
        own_rates = passing(values, Thresholds.of(fitted.checked, fitted.planning, max_error).present)
        yield {"max_error": max_error, **own_rates, "broken": broken / SPLITS, "allowed": round(1 - LEVEL, 2)}


def sample(draws: random.Random, documents: list[list[Checked]], count: int) -> tuple[Checked, ...]:
    drawn = enumerate(draws.choices(documents, k=count))
    return tuple(each._replace(document=at) for at, document in drawn for each in document)


def present_values(index: int, case: Row) -> Iterator[Checked]:
    present = verdicts(case["expected"], case["value"])
    for pointer, is_right in leaf_verdicts(case["expected"], case["value"]).items():
        if any(f"{pointer}/".startswith(f"{each}/") for each in present):
            yield Checked(index, case["confidence"][pointer], is_right, True)


def passing(values: list[Checked], threshold: Threshold) -> Row:
    wrong = [
        not each.is_right
        for each in surest(values, threshold.most)
        if each.confidence >= threshold.confidence
    ]
    return {
        "pass": round(len(wrong) / max(len(values), 1), 3),
        "error": round(sum(wrong) / max(len(wrong), 1), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {part.__name__: part for part in (accuracy, speed, promise)}
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--into", type=Path, default=Path(), help="where the fitted folders go")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--dtype")
    parser.add_argument("--sets", nargs="+", default=["weather", "music", "playlists", "bills"])
    parser.add_argument("--labels", nargs="+", type=int, default=[100])
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--max-minutes", type=float)
    given = parser.parse_args()
    for name in given.sets:
        rows = [json.loads(line) for line in (given.data / f"{name}.jsonl").read_text("utf-8").splitlines()]
        for count, part in ((count, part) for count in given.labels for part in given.parts):
            folder, schema = given.into / f"{name}-{count}", given.data / f"{name}.schema.json"
            for figures in parts[part](given, rows, schema, folder, count):
                print(json.dumps({"set": name, "labels": count} | figures), flush=True)


if __name__ == "__main__":
    main()
