"""Fits the weights of the scorer that chooses values and gives their confidence.

    python eval/fit_scorer.py collect DATA --model MODEL --sets weather restaurants --into FOLDER
    python eval/fit_scorer.py fit FOLDER --sets weather restaurants [--write]

`collect` runs grounded jobs on rows past those that docs/results.md scores, with other examples every few
rows, and keeps the evidence of each value that was written or proposed. `fit` prints how well each file is
ranked by weights that were fitted without it, and with `--write` replaces the shipped weights.
"""

import argparse
import json
import math
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from schemadecode import Engine
from schemadecode.decoding.evidence import scorer
from schemadecode.engine import runtime_of
from schemadecode.evaluation.metrics.confidence import confidence_measures, scored_values
from schemadecode.fitting import regression
from schemadecode.fitting.regression import Case, Weights, fitted
from schemadecode.fitting.scoring import judged, values_of
from schemadecode.requests.request import parse_request

Row = dict[str, Any]
ROWS_PER_EXAMPLES = 16
# What holds with no data: a value is right as often as the model says.
OPINION = {
    "bias": 1.0,
    "behind nothing": 0.5,
    "ahead of nothing": 0.2,
    "tokens": 0.5,
    "masked": 0.3,
    "doubt": 0.2,
}
PRIOR = dict.fromkeys(("quote", "listed", "other", "text", "nothing"), OPINION)
CERTAINTY = {"bias": 1.5, "ahead of nothing": 0.1, "masked": 0.3, "doubt": 0.35, "certainty": 0.25}
TRAINED_PRIOR = dict.fromkeys(PRIOR, CERTAINTY)
STRENGTH = 5.0
TRAINED = {"show_schema": False, "allowance": False}


def cases_of(search: Any, row: Row, written: Any) -> Iterator[Row]:
    for value, is_written, is_right in judged(values_of(search), row["expected"], written):
        features = {name: round(float(number), 4) for name, number in value.features.items() if number}
        known = {"pointer": value.pointer, "value": value.value, "group": value.group, "features": features}
        yield known | {"is_written": is_written, "is_right": is_right}


def collect(given: argparse.Namespace) -> None:
    runtime = runtime_of(Engine(given.model, dtype=given.dtype))
    for name in given.sets:
        rows = [json.loads(line) for line in (given.data / f"{name}.jsonl").read_text("utf-8").splitlines()]
        chosen, work = rows[given.skip :][: given.rows], []
        for start in range(0, len(chosen), ROWS_PER_EXAMPLES):
            group = chosen[start : start + ROWS_PER_EXAMPLES]
            others = [row for row in rows[given.skip :] if row not in group]
            examples = random.Random(given.skip + start).sample(others, given.examples)
            keywords = {"grounded": True, "confidence": True}
            keywords |= TRAINED if given.trained else {"penalty": 1.3, "examples": examples}
            prepared = runtime.prepare(parse_request(given.data / f"{name}.schema.json", keywords))
            work += [((row, examples), runtime.sequence(prepared, row["text"])) for row in group]
        path = given.into / f"{name}.{Path(given.model).name}.{given.skip}.jsonl"
        with path.open("w", encoding="utf-8") as file:
            for (row, examples), sequence in runtime.run(work, 64):
                if not sequence.error:
                    result = sequence.result()
                    cases = list(cases_of(sequence.decoder, row, result.value))
                    line = row | {"examples": examples, "value": result.value, "overruled": result.overruled}
                    print(json.dumps(line | {"cases": cases}), file=file, flush=True)


def fit(given: argparse.Namespace) -> None:
    files: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for path in sorted(given.data.glob("*.*.*.jsonl")):
        name, model = path.name.split(".")[:2]
        files[name, model] += map(json.loads, path.read_text("utf-8").splitlines())

    def weights_from(names: set[str]) -> Weights:
        cases = [
            case
            for (name, _), rows in files.items()
            if name in names
            for row in rows
            for case in row["cases"]
            if case["is_written"] or not given.trained
        ]
        return fitted(
            [Case(each["group"], each["features"], each["is_right"]) for each in cases],
            TRAINED_PRIOR if given.trained else PRIOR,
            4 * STRENGTH if given.trained else STRENGTH,
        )

    for (name, model), rows in files.items():
        chance = scorer.Scorer(weights_from(set(given.sets) - {name})).chance
        for row in rows:
            written = (case for case in row["cases"] if case["is_written"])
            row["confidence"] = {case["pointer"]: chance(case["group"], case["features"]) for case in written}
        if figures := confidence_measures(scored_values(rows)):
            ranking, error = figures["auroc"] or math.nan, figures["calibration_error"]
            print(f"{name:12} {model:24} AUROC {ranking:.3f}, calibration error {error:.3f}")
    if given.write:
        text = json.dumps(weights_from(set(given.sets)), indent=1)
        path = Path(scorer.__file__).with_name("weights.json")
        path = Path(regression.__file__).with_name("trained_weights.json") if given.trained else path
        path.write_text(text + "\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["collect", "fit"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--sets", nargs="+", default=["weather", "music", "restaurants", "entities", "bills"])
    parser.add_argument("--dtype")
    parser.add_argument("--skip", type=int, default=200)
    parser.add_argument("--rows", type=int, default=96)
    parser.add_argument("--examples", type=int, default=4)
    parser.add_argument("--into", type=Path, default=Path())
    parser.add_argument("--trained", action="store_true", help="for models that `fit` has trained")
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    (collect if given.part == "collect" else fit)(given)


if __name__ == "__main__":
    main()
