"""JSONSchemaBench by split, in the terms of its paper (Geng et al. 2025, arXiv 2501.10868).

    python eval/bench_coverage.py JSONSCHEMABENCH [--limit 20] [--declared-only] [--progress-folder DIR]

Declared coverage is the share of schemas that compile within 40 seconds. Empirical coverage is the share for
which one greedy document is valid, by jsonschema under draft 2020-12 with formats checked, whatever draft the
schema names. Compliance is the second over the first. `unforced` counts only documents that the model ended.
"""

import argparse
import json
import random
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from jsonschema import Draft202012Validator, FormatChecker
from referencing import Registry

from schemadecode import BudgetError, SchemaDecodeError, SchemaWarning
from schemadecode.engine import model_identity, runtime_of
from schemadecode.evaluation.report.reports import resumable, share
from schemadecode.evaluation.report.tables import Row, grid
from schemadecode.requests.request import parse_request
from schemadecode.scheduling.runtime import Prepared, Runtime
from schemadecode.scheduling.sequence import Sequence
from schemadecode.settings.defaults import DEFAULT_MODEL

COMPILE_SECONDS = 40
BATCH_SIZE = 32
INSTRUCTION = "Write a JSON value that fits this schema."


def schema_names(folder: Path, splits: list[str] | None, limit: int | None, seed: int) -> list[str]:
    names = []
    for split in splits or sorted(each.name for each in folder.glob("*/")):
        files = sorted((folder / split).glob("*.json"))
        if splits and not files:
            sys.exit(f"{folder} has no split {split}")
        random.Random(seed).shuffle(files)
        names += [f"{split}/{file.name}" for file in files[:limit]]
    return names


def fault(schema: object, text: str) -> str | None:
    try:
        Draft202012Validator.check_schema(schema)
    except Exception as error:
        return f"the judge refuses the schema: {str(error).splitlines()[0]:.150}"
    try:
        # With a registry of our own, nothing is fetched.
        Draft202012Validator(schema, registry=Registry(), format_checker=FormatChecker()).validate(
            json.loads(text)
        )
    except Exception as error:  # the benchmark counts a failure of its judge as one of the engine
        return f"the judge refuses the document: {str(error).splitlines()[0]:.150}"
    return None


def compile_in_time(runtime: Runtime, path: Path, max_tokens: int) -> Prepared | str:
    """The reason, if it fails. The budget grows for a schema whose shortest document is over it."""
    started = time.perf_counter()
    try:
        try:
            prepared = runtime.prepare(parse_request(path, {"max_tokens": max_tokens}))
        except BudgetError as error:
            prepared = runtime.prepare(parse_request(path, {"max_tokens": max_tokens + (error.needed or 0)}))
    except SchemaDecodeError as error:
        return str(error)
    return prepared if time.perf_counter() - started <= COMPILE_SECONDS else "it compiles too slowly"


def start(runtime: Runtime, prepared: Prepared, prompt_tokens: int) -> Sequence:
    tokens = runtime.model.chat.tokenize(prepared.request.schema.text)[:prompt_tokens]
    shown = b"".join(runtime.vocabulary.pieces[token] for token in tokens).decode(errors="ignore")
    settings = prepared.request.settings.but(show_schema=False)
    return runtime.sequence(prepared, [{"role": "user", "content": f"{INSTRUCTION}\n{shown}"}], settings)


def outcome(path: Path, sequence: Sequence) -> Row:
    try:
        result = sequence.result()
    except SchemaDecodeError as error:
        return {"valid": False, "unforced": False, "detail": str(error)}
    detail = fault(json.loads(path.read_bytes()), result.text)
    return {"valid": not detail, "unforced": not detail and not result.closed, "detail": detail}


def measure(runtime: Runtime, folder: Path, given: argparse.Namespace, names: set[str]) -> Iterator[Row]:
    ordered = sorted(names)
    for first in range(0, len(ordered), 2 * BATCH_SIZE):
        work = []
        for name in ordered[first : first + 2 * BATCH_SIZE]:
            prepared = compile_in_time(runtime, folder / name, given.max_tokens)
            if isinstance(prepared, str):
                yield {"name": name, "declared": False, "detail": prepared}
            elif given.declared_only:
                yield {"name": name, "declared": True, "detail": None}
            else:
                work.append((name, start(runtime, prepared, given.prompt_tokens)))
        for name, sequence in runtime.run(work, BATCH_SIZE, in_order=False):
            yield {"name": name, "declared": True} | outcome(folder / name, sequence)


def rates(split: str, cases: list[Row], declared_only: bool) -> Row:
    declared, valid, unforced = (
        sum(case.get(key, False) for case in cases) for key in ("declared", "valid", "unforced")
    )
    row = {"split": split, "schemas": len(cases), "declared": share(declared, len(cases))}
    if declared_only:
        return row
    return row | {
        "empirical": share(valid, len(cases)),
        "compliance": share(valid, declared),
        "unforced": share(unforced, len(cases)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--splits", nargs="+")
    parser.add_argument("--limit", type=int, help="take a seeded sample of this many from each split")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--declared-only", action="store_true", help="compile, and write nothing")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--dtype")
    parser.add_argument("--max-tokens", type=int, default=512)
    parser.add_argument("--prompt-tokens", type=int, default=2048, help="show only this much of a schema")
    parser.add_argument("--progress-folder", type=Path, help="the same command resumes from it")
    given = parser.parse_args()
    warnings.simplefilter("ignore", SchemaWarning)

    folder = given.path / "data"
    names = schema_names(folder, given.splits, given.limit, given.seed)
    if not names:
        sys.exit(f"{given.path} is not a checkout of JSONSchemaBench: it has no data/SPLIT/*.json")
    runtime = runtime_of(given.model, dtype=given.dtype)
    settings = {key: getattr(given, key) for key in ("declared_only", "dtype", "max_tokens", "prompt_tokens")}
    settings["weights"] = model_identity(runtime)
    cases = resumable(
        given.progress_folder, settings, names, lambda todo: measure(runtime, folder, given, todo), True
    )

    splits: dict[str, list[Row]] = {}
    for case in cases:
        splits.setdefault(case["name"].partition("/")[0], []).append(case)
        if case["detail"]:
            print(f"{case['name']}: {case['detail']:.250}", file=sys.stderr)
    for line in grid([rates(*pair, given.declared_only) for pair in (splits | {"all": cases}).items()]):
        print(*line, sep=" | ")


if __name__ == "__main__":
    main()
