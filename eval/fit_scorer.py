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
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from schemadecode import Engine
from schemadecode.decoding.evidence import scorer
from schemadecode.decoding.evidence.findings import in_hindsight
from schemadecode.engine import runtime_of
from schemadecode.evaluation.metrics.confidence import confidence_measures, scored_values
from schemadecode.evaluation.metrics.fields import leaf_verdicts, leaves
from schemadecode.fitting.regression import Case, Weights, fitted
from schemadecode.request import parse_request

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
STRENGTH = 5.0


def cases_of(search: Any, row: Row) -> Iterator[Row]:
    """A runner-up is right if its field has a value like it that none before has taken."""
    text, values = search.values()
    verdicts, left = leaf_verdicts(row["expected"], json.loads(text)), Counter(leaves(row["expected"]))
    for value in in_hindsight(values):
        for each in (value, *value.rivals):
            own = each.located.field, json.dumps(each.value)
            yield {
                "row": row["id"],
                "pointer": each.pointer,
                "value": each.value,
                "span": each.span,
                "group": each.group,
                "features": {
                    name: round(float(number), 4) for name, number in each.features.items() if number
                },
                "is_written": each is value,
                "is_right": verdicts[each.pointer] if each is value else left[own] > 0,
            }
        left[value.located.field, json.dumps(value.value)] -= 1


def collect(given: argparse.Namespace) -> None:
    runtime = runtime_of(Engine(given.model))
    for name in given.sets:
        rows = [json.loads(line) for line in (given.data / f"{name}.jsonl").read_text("utf-8").splitlines()]
        chosen, work = rows[given.skip :][: given.rows], []
        for start in range(0, len(chosen), ROWS_PER_EXAMPLES):
            group = chosen[start : start + ROWS_PER_EXAMPLES]
            others = [row for row in rows[given.skip :] if row not in group]
            examples = random.Random(given.skip + start).sample(others, given.examples)
            keywords = {"grounded": True, "penalty": 1.3, "confidence": True, "examples": examples}
            prepared = runtime.prepare(parse_request(given.data / f"{name}.schema.json", keywords))
            work += [((row, examples), runtime.sequence(prepared, row["text"])) for row in group]
        path = given.into / f"{name}.{Path(given.model).name}.{given.skip}.jsonl"
        with path.open("w", encoding="utf-8") as file:
            for (row, examples), sequence in runtime.run(work, 64):
                if not sequence.error:
                    result, cases = sequence.result(), list(cases_of(sequence.decoder, row))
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
        ]
        return fitted(
            [Case(each["group"], each["features"], each["is_right"]) for each in cases], PRIOR, STRENGTH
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
        Path(scorer.__file__).with_name("weights.json").write_text(text + "\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["collect", "fit"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--sets", nargs="+", default=["weather", "music", "restaurants", "entities", "bills"])
    parser.add_argument("--skip", type=int, default=200)
    parser.add_argument("--rows", type=int, default=96)
    parser.add_argument("--examples", type=int, default=4)
    parser.add_argument("--into", type=Path, default=Path())
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    (collect if given.part == "collect" else fit)(given)


if __name__ == "__main__":
    main()
