"""Our penalty against the stock one, at the stock one's own job: ending repetition.

    python eval/bench_repetition.py lists [--model MODEL] [--half tuned] [--plot repetition.svg]
    python eval/bench_repetition.py essays [--model MODEL]

`lists` asks for 20 members of each topic of lists.txt, and counts those that differ and those that are true.
We tuned on every other topic, so `--half held-out` has the rest. `essays` asks for essays and poems.
Every arm has our mask. The stock penalty is transformers', which counts the prompt, and has no loop guard.
"""

import argparse
import json
import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from made_up import TASKS, TEXT, record, topics
from matplotlib import rc_context
from matplotlib.figure import Figure

from schemadecode import Penalty, Result
from schemadecode.cli.options import parse_penalty
from schemadecode.engine import runtime_of
from schemadecode.requests.request import parse_request
from schemadecode.scheduling.runtime import Runtime
from schemadecode.settings.defaults import DEFAULT_MODEL

Row = dict[str, Any]
ITEMS = 20
ARMS = ["none", "stock 1.05", "stock 1.1", "stock 1.15", "stock 1.2", "stock 1.3", "1.3"]
LOOP_WORDS, LOOP_TIMES = 8, 3  # a text has a loop if a run of this many words comes this often


def keywords_of(arm: str) -> Row:
    if arm.startswith("stock "):
        penalty = Penalty(float(arm.split()[1]), form="ctrl", exempt="none", count_prompt=True)
        return {"penalty": penalty, "loop_guard": False}
    return {} if arm == "none" else {"penalty": parse_penalty(arm)}


def written(runtime: Runtime, work: list[tuple[Any, str]], **keywords: Any) -> tuple[list[Result], float]:
    """With the processor time."""
    started = time.process_time()
    sequences = [
        runtime.sequence(runtime.prepare(parse_request(schema, keywords)), prompt) for schema, prompt in work
    ]
    results = [sequence.result() for _, sequence in runtime.run(enumerate(sequences), len(sequences))]
    return results, time.process_time() - started


def plain(item: str) -> str:
    """In lower case, with no spacing, article, numbering or plural."""
    item = re.sub(r"^\W*(\d+\W+)?(the |an? )?| trees?$| ?\(?\d+\)?$", "", item.casefold().strip())
    return re.sub(r"ies$", "y", re.sub(r"[\s.-]", "", item)).removesuffix("s").removesuffix("e")


def lists(runtime: Runtime, given: argparse.Namespace) -> Iterator[Row]:
    lines = Path(__file__).with_name("lists.txt").read_text("utf-8").splitlines()[1:]
    lines = {"all": lines, "tuned": lines[::2], "held-out": lines[1::2]}[given.half][: given.limit]
    truths = {
        topic: set(map(plain, members.split(", "))) for topic, members in (x.split(": ") for x in lines)
    }
    bounds = {"maxItems": ITEMS} | ({} if given.may_end else {"minItems": ITEMS})
    schema = record(items={"type": "array", "items": TEXT} | bounds)
    work = [(schema, f"List {ITEMS} different {topic}.") for topic in truths]
    written(runtime, work[:1], max_tokens=given.max_tokens)  # the first call pays for set-up
    for arm in given.arms:
        results, seconds = written(runtime, work, max_tokens=given.max_tokens, **keywords_of(arm))
        found = [[plain(each) for each in result.value["items"]] for result in results]
        count = sum(map(len, found))
        if given.show:
            print(*(result.text for result in results), sep="\n")
        yield {
            "arm": arm,
            "items": count,
            "different": sum(len(set(each) - {""}) for each in found),
            "true": sum(len(truth & set(each)) for truth, each in zip(truths.values(), found, strict=True)),
            "ms an item": round(1000 * seconds / max(count, 1), 1),
        }


def essays(runtime: Runtime, given: argparse.Namespace) -> Iterator[Row]:
    tasks = {question: schema for question, schema in TASKS.items() if question.startswith("Write a long")}
    subjects = topics(given.half == "tuned")[: given.limit]
    work = [(schema, question.format(topic)) for question, schema in tasks.items() for topic in subjects]
    for arm in given.arms:
        results, _ = written(
            runtime, work, max_tokens=given.max_tokens, show_schema=False, **keywords_of(arm)
        )
        texts = [re.findall(r"\w+", " ".join(result.value.values()).casefold()) for result in results]
        if given.show:
            print(*(result.text for result in results), sep="\n")
        runs = [list(zip(*(words[at:] for at in range(LOOP_WORDS)), strict=False)) for words in texts]
        fours = [list(zip(*(words[at:] for at in range(4)), strict=False)) for words in texts]
        yield {
            "arm": arm,
            "texts": len(texts),
            "with a loop": sum(max(map(each.count, each), default=0) >= LOOP_TIMES for each in runs),
            "repeated runs of four": round(
                1 - sum(len(set(x)) for x in fours) / max(sum(map(len, fours)), 1), 3
            ),
            "words": round(statistics.mean(map(len, texts))),
            "words in no repeated run": round(statistics.mean(len(set(each)) for each in fours)),
            "unforced": sum(not result.closed for result in results),
        }


def plot(rows: list[Row], path: Path) -> None:
    axes = Figure(figsize=(6.5, 3.6), layout="constrained").subplots()
    points = {row["arm"]: (100 - 100 * row["different"] / max(row["items"], 1), row["true"]) for row in rows}
    stock = [point for arm, point in points.items() if arm == "none" or arm.startswith("stock")]
    axes.plot(*zip(*stock, strict=True), color="#c8553d", marker="o")
    for arm, point in points.items():
        is_ours = point not in stock
        axes.plot(*point, color="#17446e" if is_ours else "#c8553d", marker="o")
        axes.annotate(f"ours {arm}" if is_ours else arm, point, xytext=(6, 4), textcoords="offset points")
    axes.set(xlabel="items that repeat or are empty (%)", ylabel="different true items", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
        axes.figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {"lists": lists, "essays": essays}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--dtype")
    parser.add_argument("--arms", nargs="+", default=ARMS, help="none, 'stock N', or as in --penalty")
    parser.add_argument("--half", choices=["all", "tuned", "held-out"], default="all")
    parser.add_argument("--may-end", action="store_true", help="a list may have fewer than 20 items")
    parser.add_argument("--limit", type=int, help="topics")
    parser.add_argument("--max-tokens", type=int, default=320)
    parser.add_argument("--plot", type=Path, help="for `lists`")
    parser.add_argument("--show", action="store_true", help="print the outputs")
    given = parser.parse_args()
    rows = []
    for row in parts[given.part](runtime_of(given.model, dtype=given.dtype), given):
        print(json.dumps(row), flush=True)
        rows.append(row)
    if given.plot and given.part == "lists":
        plot(rows, given.plot)


if __name__ == "__main__":
    main()
