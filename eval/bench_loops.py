"""Does a penalty end loops, and what does it cost?

    python eval/bench_loops.py schemas JSONSCHEMABENCH   forced endings on 100 schemas
    python eval/bench_loops.py lists                     the same on lists and long free text
    python eval/bench_loops.py overhead                  what closing adds to a document that ends in time

The loop guard was tuned on `--seed 1`. The default, 0, takes other schemas and other topics.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from made_up import TASKS, topics

from schemadecode import Engine
from schemadecode.cli.options import parse_penalty
from schemadecode.engine import runtime_of
from schemadecode.evaluation import evaluate_validity
from schemadecode.requests.request import parse_request
from schemadecode.settings.defaults import DEFAULT_MODEL

PENALTIES = ["1.0", "1.3"]


def tally(outcomes: Iterable[tuple[str, bool]]) -> dict[str, int]:
    counts = Counter(dict.fromkeys(("complete", "closed", "with a loop broken"), 0))
    for finish, looped in outcomes:
        counts.update({finish: 1, "with a loop broken": int(looped)})
    return dict(counts)


def schemas(engine: Engine, given: argparse.Namespace) -> dict[str, Any]:
    report = evaluate_validity(
        given.path,
        engine,
        preset="paper",
        limit=given.limit,
        seed=given.seed,
        arms=["ours"],
        penalties=[parse_penalty(name) for name in given.penalties],
        max_tokens=given.max_tokens,
        report=given.report,
    )
    runs = zip(*(case["runs"] for case in report["cases"]), strict=True)
    return {arm[0]["penalty"]: tally((run["outcome"], run["loop_broken"]) for run in arm) for arm in runs}


def lists(engine: Engine, given: argparse.Namespace) -> dict[str, Any]:
    # One batch for all the schemas, which `generate_many` has no way to ask for.
    runtime, found = runtime_of(engine), {}
    for name in given.penalties:
        keywords = {"penalty": parse_penalty(name), "max_tokens": given.max_tokens, "show_schema": False}
        sequences = [
            runtime.sequence(runtime.prepare(parse_request(schema, keywords)), question.format(topic))
            for question, schema in TASKS.items()
            for topic in topics(given.seed)[: given.limit]
        ]
        results = [sequence.result() for _, sequence in runtime.run(enumerate(sequences), len(sequences))]
        found[name] = tally((result.finish, bool(result.loops)) for result in results)
        if given.show:
            print(*(f"{name} {result.finish} {result.loops} {result.text}" for result in results), sep="\n")
    return found


def overhead(engine: Engine, given: argparse.Namespace) -> dict[str, Any]:
    ratios, same = [], True
    for index, topic in enumerate(topics(given.seed)[: given.limit] * 3):
        seconds, tokens = {}, {}
        for mode in ("close", "error")[:: (-1) ** index]:
            start = time.perf_counter()
            tokens[mode] = engine.generate("review", f"I liked this book on {topic}.", on_budget=mode).tokens
            seconds[mode] = time.perf_counter() - start
        ratios.append(seconds["close"] / seconds["error"])
        same &= tokens["close"] == tokens["error"]
    return {"same tokens": same, "time with closing over time without": round(statistics.median(ratios), 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {part.__name__: part for part in (schemas, lists, overhead)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("path", nargs="?")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--max-tokens", type=int, default=512)
    parser.add_argument("--penalties", nargs="+", default=PENALTIES, help="each as in --penalty")
    parser.add_argument("--limit", type=int, default=100, help="schemas, or topics")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--report", help="a folder for the report on the schemas")
    parser.add_argument("--show", action="store_true", help="print the lists and texts")
    given = parser.parse_args()
    if given.part == "schemas" and not given.path:
        parser.error("schemas needs the path of a JSONSchemaBench checkout")
    print(json.dumps(parts[given.part](Engine(given.model), given), indent=2))


if __name__ == "__main__":
    main()
