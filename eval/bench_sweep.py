"""What each of the penalty's exemptions is for, over a range of strengths.

    python eval/bench_sweep.py ROWS.jsonl SCHEMA.json [--plot sweep.svg] [--progress-folder DIR]

Each penalty runs with no exemption, with structure exempt, and with copies of the source exempt too. It
writes records for the first rows (the last two are the examples), orders that repeat one long address, and
lists and essays. The loop guard is off, so that the penalty works alone. A loop is left where it would act.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from made_up import ORDER, TASKS, orders, topics
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from schemadecode import Penalty
from schemadecode.decoding.repetition.members import first_loop
from schemadecode.decoding.result import Result
from schemadecode.engine import model_identity, runtime_of
from schemadecode.evaluation.metrics.scores import row_tally, with_intervals
from schemadecode.evaluation.report.reports import resumable, share
from schemadecode.evaluation.report.tables import Row, grid
from schemadecode.requests.request import parse_request
from schemadecode.scheduling.runtime import Prepared, Runtime
from schemadecode.settings.defaults import DEFAULT_MODEL

NEUTRAL = {"frequency": 0, "presence": 0, "repetition": 1, "dry_multiplier": 0}
STRENGTHS = {
    "frequency": [0.5, 1, 2],
    "presence": [1, 2],
    "repetition": [1.3, 2],
    "dry_multiplier": [0.8, 2],
}
EXEMPTIONS = {"none": "#c8553d", "structure": "#e0a030", "structure and source": "#17446e"}
MEASURES = {
    "records": "F1, records",
    "orders": "F1, long copies",
    "unforced": "no forced ending",
    "loops": "loops left",
}


def settings(terms: list[str]) -> dict[str, Row]:
    """By name, the keywords of each run."""
    found: dict[str, Row] = {"no penalty": {}}
    for term in terms:
        for strength in STRENGTHS[term]:
            penalty = Penalty(**{term: strength})
            ways = {"penalty": replace(penalty, exempt="none")}, {"source": ""}, {}
            for exemption, way in zip(EXEMPTIONS, ways, strict=True):
                found[f"{term}={strength}, {exemption}"] = {"penalty": penalty} | way
    found["1.3 with DRY"] = {"penalty": Penalty(1.3, dry_multiplier=0.8)}
    found["stock 1.3"] = {"penalty": Penalty(1.3, form="ctrl", exempt="none", count_prompt=True)}
    return found


def written(runtime: Runtime, work: list[tuple[Prepared, str]]) -> list[Result]:
    sequences = enumerate(runtime.sequence(*each) for each in work)
    return [sequence.result() for _, sequence in runtime.run(sequences, 64)]


def measure(runtime: Runtime, given: argparse.Namespace, keywords: Row) -> Row:
    def prepared(schema: Any, **more: Any) -> Prepared:
        common = {"loop_guard": False, "max_tokens": given.max_tokens}
        return runtime.prepare(parse_request(schema, keywords | common | more))

    def f1(schema: Any, examples: list[Any], cases: list[tuple[str, Any]]) -> Row:
        request = prepared(schema, examples=examples)
        results = written(runtime, [(request, text) for text, _ in cases])
        pairs = zip(results, cases, strict=True)
        return with_intervals([row_tally({"value": one.value, "expected": case[1]}) for one, case in pairs])

    rows = [(row["text"], row["expected"]) for row in map(json.loads, given.path.read_bytes().splitlines())]
    work = [
        (prepared(schema, show_schema=False), question.format(topic))
        for question, schema in TASKS.items()
        for topic in topics(0)[: given.topics]
    ]
    results, pieces = written(runtime, work), runtime.vocabulary.pieces
    loops = [
        first_loop(
            request.compiled.start(), [pieces[each] for each in result.tokens], request.compiled.endings
        )
        for (request, _), result in zip(work, results, strict=True)
    ]
    return {
        "records": f1(given.schema, rows[-2:], rows[: given.rows])["f1"],
        "orders": f1(ORDER, *orders(given.orders))["f1"],
        "unforced": share(sum(not result.closed for result in results), len(results)),
        "loops": share(sum(loop is not None for loop in loops), len(loops)),
    }


def plot(found: dict[str, Row], terms: list[str], path: Path) -> None:
    figure = Figure(figsize=(10, 8), layout="constrained")
    panels = figure.subplots(len(MEASURES), len(terms), sharex="col", sharey=True, squeeze=False)
    for row, (measure_name, label) in zip(panels, MEASURES.items(), strict=True):
        for axes, term in zip(row, terms, strict=True):
            strengths = [NEUTRAL[term], *STRENGTHS[term]]
            for (exemption, colour), width in zip(EXEMPTIONS.items(), (4.5, 3, 1.5), strict=True):
                names = ["no penalty", *(f"{term}={each}, {exemption}" for each in STRENGTHS[term])]
                rates = [found[name][measure_name] for name in names]
                shares, lows, highs = ([each[key] for each in rates] for key in ("share", "low", "high"))
                axes.plot(strengths, shares, color=colour, linewidth=width, label=f"exempt: {exemption}")
                axes.fill_between(strengths, lows, highs, color=colour, alpha=0.08, linewidth=0)
            axes.set(xlabel=term, ylabel=label, xticks=strengths, ylim=(-0.03, 1.03))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.spines[["top", "right"]].set_visible(False)
            axes.label_outer()
    figure.legend(
        *panels[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("schema", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--terms", nargs="+", choices=STRENGTHS, default=list(STRENGTHS))
    parser.add_argument("--rows", type=int, default=32)
    parser.add_argument("--orders", type=int, default=8)
    parser.add_argument("--topics", type=int, default=4, help="for each of the five kinds of free text")
    parser.add_argument("--max-tokens", type=int, default=192)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--progress-folder", type=Path, help="the same command resumes from it")
    given = parser.parse_args()

    runtime, runs = runtime_of(given.model), settings(given.terms)

    def run(names: set[str]) -> Iterator[Row]:
        return ({"name": name} | measure(runtime, given, runs[name]) for name in runs if name in names)

    sizes = {key: getattr(given, key) for key in ("rows", "orders", "topics", "max_tokens")}
    identity = sizes | {"weights": model_identity(runtime), "file": given.path.name}
    cases = resumable(given.progress_folder, identity, list(runs), run, True)
    for line in grid(cases):
        print(*line, sep=" | ")
    if given.plot:
        plot({case["name"]: case for case in cases}, given.terms, given.plot)


if __name__ == "__main__":
    main()
