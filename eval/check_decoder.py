"""Checks what the decoder gives with a real model against eval/baselines/decoder.json.

    python eval/check_decoder.py DATA [--model MODEL] [--parts jobs lists] [--without RULE] [--update]

`jobs` extracts with four examples, and `untaught` with none. `chats` counts the flags on right values when
the examples are chat turns. `lists` and `essays` are those of bench_repetition.py. `spans` has a scripted
model write the bills' labels. The exit code is 1 if a figure falls past its tolerance, or misses its target.
"""

import argparse
import json
import statistics
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ablations
import bench_repetition
from bench_extract import conversation
from bench_grounding import labelled, scored
from stand_ins import tiny

from schemadecode import Engine
from schemadecode.engine import runtime_of
from schemadecode.evaluation.metrics.scores import flag_counts
from schemadecode.readings.source import Readings
from schemadecode.settings.defaults import DEFAULT_MODEL

Row = dict[str, Any]
BASELINE = Path(__file__).with_name("baselines") / "decoder.json"
# The share of `--rows` that each set gets, since some have long documents.
TAUGHT = dict.fromkeys(["weather", "music", "playlists", "restaurants", "entities"], 1.0)
TAUGHT |= {"bills": 0.5, "buses": 0.25, "intents": 0.5}
UNTAUGHT = dict.fromkeys(["weather", "music", "playlists", "restaurants"], 0.5)
MOST_FALL = {"f1": 0.01, "auroc": 0.01}
MOST_SHARE_LOST = {"different": 0.01, "true": 0.01}
TARGETS = {"overruled": (0.0, 0.02), "on their line": (0.97, 1.0)}


def overruled_share(cases: list[Row]) -> float:
    right = {name: each["right"] for name, each in flag_counts(cases).items()}
    return round(right["overruled"] / max(sum(right.values()), 1), 4)


def extraction(engine: Engine, given: argparse.Namespace, sets: dict[str, float], examples: int) -> Row:
    found, everything = {}, []
    for name in filter(lambda name: name in (given.sets or sets), sets):
        sizes = {"examples": examples, "rows": max(int(given.rows * sets[name]), 1), "penalty": 1.3}
        rows, settings = labelled(argparse.Namespace(**vars(given) | sizes), name)
        figures, cases = scored(engine, rows, **settings, confidence=True)
        if given.keep:
            path = given.keep / f"{name}.{Path(given.model).name}.{examples}.jsonl"
            path.write_text("".join(json.dumps(case) + "\n" for case in cases), "utf-8")
        # A letter for each row's record, so that changed rows can be counted without keeping outside text.
        marks = "".join(chr(97 + zlib.crc32(json.dumps(each["value"]).encode()) % 26) for each in cases)
        found[name] = {"f1": figures["f1"], "auroc": figures.get("auroc"), "rows": marks}
        print(
            name, figures["f1"], figures.get("auroc"), overruled_share(cases), figures["seconds"], flush=True
        )
        everything += cases
    means = {
        key: round(statistics.mean([each[key] for each in found.values() if each[key]] or [0]), 4)
        for key in MOST_FALL
    }
    return means | {"overruled": overruled_share(everything), "sets": found}


def jobs(engine: Engine, given: argparse.Namespace) -> Row:
    return extraction(engine, given, TAUGHT, 4)


def untaught(engine: Engine, given: argparse.Namespace) -> Row:
    """With no examples the model often does mean what the schema lacks, so its flags have no target."""
    found = extraction(engine, given, UNTAUGHT, 0)
    found["flagged"] = found.pop("overruled")
    return found


def chats(engine: Engine, given: argparse.Namespace) -> Row:
    rows, settings = labelled(argparse.Namespace(**vars(given), examples=2, penalty=None), "restaurants")
    turns = [(text, json.dumps(value, ensure_ascii=False)) for text, value in settings["examples"]]
    prompts = [conversation(row["text"], "Extract the record as JSON.", turns) for row in rows]
    results = engine.generate_many(settings["schema"], prompts, max_tokens=128)
    cases = [
        row | {"value": each.value, "overruled": each.overruled}
        for row, each in zip(rows, results, strict=True)
    ]
    if given.keep:
        path = given.keep / f"chats.{Path(given.model).name}.jsonl"
        path.write_text("".join(json.dumps(case) + "\n" for case in cases), "utf-8")
    return {"overruled": overruled_share(cases)}


def lists(engine: Engine, given: argparse.Namespace) -> Row:
    settings = {"half": "all", "limit": given.rows, "may_end": False, "max_tokens": 320, "show": False}
    (row,) = bench_repetition.lists(runtime_of(engine), argparse.Namespace(**settings, arms=["1.3"]))
    return {key: row[key] for key in MOST_SHARE_LOST}


def essays(engine: Engine, given: argparse.Namespace) -> Row:
    settings = {"half": "held-out", "limit": max(given.rows // 20, 1), "max_tokens": 320, "show": False}
    (row,) = bench_repetition.essays(runtime_of(engine), argparse.Namespace(**settings, arms=["1.3"]))
    return {key: each for key, each in row.items() if key != "arm"}


def on_their_line(row: Row, spans: dict[str, tuple[int, int]]) -> Iterator[bool]:
    """For each number that stands on the line of its item's name, whether its span is there."""
    text, readings = row["text"], Readings(row["text"])
    for at, item in enumerate(row["expected"].get("items", ())):
        line = text.count("\n", 0, spans[f"/items/{at}/name"][0])
        for key, value in item.items():
            places = [each.span[0] for each in readings.of(str(value))] if type(value) is int else []
            if any(text.count("\n", 0, start) == line for start in places):
                yield text.count("\n", 0, spans.get(f"/items/{at}/{key}", (0, 0))[0]) == line


def spans(_: Engine, given: argparse.Namespace) -> Row:
    rows, settings = labelled(argparse.Namespace(**vars(given), examples=0, penalty=None), "bills")
    tokenizer, verdicts = tiny.make_tokenizer(), []
    for row in rows[: given.rows // 2]:
        model = tiny.Scripted(tokenizer, json.dumps(row["expected"], ensure_ascii=False), 30)
        with Engine((model, tokenizer)) as engine:
            result = engine.generate(settings["schema"], row["text"], grounded=True, show_schema=False)
        verdicts += on_their_line(row, result.spans) if result.value == row["expected"] else ()
    return {"numbers": len(verdicts), "on their line": round(statistics.mean(verdicts or [0]), 4)}


def faults(found: Row, before: Row) -> Iterator[str]:
    for key, value in found.items():
        low, high = TARGETS.get(key, (None, None))
        if key in before and key in MOST_FALL | MOST_SHARE_LOST:
            low = before[key] - MOST_FALL.get(key, 0) - before[key] * MOST_SHARE_LOST.get(key, 0)
        if (low is not None and value < low) or (high is not None and value > high):
            yield f"{key} is {value}, and was {before.get(key)}"


def changed_rows(found: Row, before: Row) -> int:
    pairs = ((each["rows"], before.get("sets", {}).get(name, each)["rows"]) for name, each in found.items())
    return sum(new != old for pair in pairs for new, old in zip(*pair, strict=False))


def main() -> None:
    parts = {part.__name__: part for part in (jobs, untaught, chats, lists, essays, spans)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sets", nargs="+", help="only these")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--skip", type=int, default=0, help="rows at the start, so as to tune on others")
    parser.add_argument("--keep", type=Path, help="a folder for the rows")
    parser.add_argument("--without", nargs="+", choices=ablations.RULES, default=[])
    parser.add_argument("--update", action="store_true", help="make these figures the baseline")
    given = parser.parse_args()
    is_comparable = (given.rows, given.skip, given.sets) == (200, 0, None)
    if given.update and (given.without or not is_comparable):
        parser.error("a baseline has the usual rows, and every rule")
    engine, failed = Engine(given.model, dtype="bfloat16"), False
    for name in given.parts:
        with ablations.without(given.without):
            found = parts[name](engine, given)
        baseline = json.loads(BASELINE.read_text("utf-8"))
        before = baseline.get(given.model, {}).get(name, {}) if is_comparable else {}
        shown = {key: each for key, each in found.items() if key != "sets"}
        shown |= {"changed rows": changed_rows(found["sets"], before)} if before.get("sets") else {}
        wrong = list(faults(found, before)) if is_comparable else []
        print(name, json.dumps(shown), *(f"\n  FAILED: {each}" for each in wrong), flush=True)
        failed |= bool(wrong)
        if given.update:
            baseline.setdefault(given.model, {})[name] = found
            BASELINE.write_text(json.dumps(baseline, indent=1) + "\n", "utf-8")
    sys.exit(failed)


if __name__ == "__main__":
    main()
