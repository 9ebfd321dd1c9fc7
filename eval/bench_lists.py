"""Long lists, with a schema and nothing else.

python eval/bench_lists.py tables DATA    the PDFs in DATA/tables
python eval/bench_lists.py made DATA      the documents of made_lists.py
python eval/bench_lists.py speed DATA     the first set beside the model's writing, and ten times its rows
python eval/bench_lists.py bills DATA     lists that the model writes, with four examples
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench_readers import pages_of
from made_lists import MAKERS

from schemadecode import Engine, extract
from schemadecode.evaluation.metrics.scores import measures, row_tally, total
from schemadecode.settings.defaults import JOB_MODEL

Row = dict[str, Any]
WRITTEN = 64  # records that the model writes, in one batch, to time that


def records(value: Any, outer: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """Each innermost item, with the values of the items that it is in."""
    for item in value if isinstance(value, list) else [value]:
        own = tuple(sorted((key, each) for key, each in item.items() if not isinstance(each, list)))
        lists = [each for each in item.values() if isinstance(each, list)]
        around = outer + own * isinstance(value, list)
        yield from (each for inner in lists for each in records(inner, around)) if lists else [around]


def compared(row: Row, expected: Any) -> Row:
    found, wanted = Counter(records(row["value"] or [])), Counter(records(expected))
    figures = {"records": wanted.total(), "exact": (found & wanted).total(), "written": found.total()}
    return figures | {"all right": row["value"] == expected, "status": row["status"]}


def run(engine: Engine, input: Any, schema: Any, **settings: Any) -> tuple[list[Row], float]:
    started = time.perf_counter()
    rows = extract(input, schema=schema, model=engine, progress=False, **settings).to_rows()
    return rows, time.perf_counter() - started


def tables(given: argparse.Namespace, engine: Engine) -> Iterator[Row]:
    for name in given.sets:
        path = given.data / "tables" / f"{name}.pdf"
        (row,), seconds = run(engine, path, path.with_suffix(".schema.json"))
        expected = json.loads(path.with_suffix(".expected.json").read_text("utf-8"))
        yield {"set": name} | compared(row, expected) | {"seconds": round(seconds, 1)}


def made(given: argparse.Namespace, engine: Engine) -> Iterator[Row]:
    for make in MAKERS[: given.rows]:
        name, data, schema, expected = make(random.Random(given.seed), 60)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, name).write_bytes(data)
            (row,), _ = run(engine, Path(scratch, name), schema)
        figures = {"set": make.__name__} | compared(row, expected)
        yield figures | (
            {} if figures["all right"] else {"mappings": row.get("mappings"), "error": row["error"]}
        )


def speed(given: argparse.Namespace, engine: Engine) -> Iterator[Row]:
    path = given.data / "tables" / f"{given.sets[0]}.pdf"
    schema = json.loads(path.with_suffix(".schema.json").read_text("utf-8"))
    (items,) = json.loads(path.with_suffix(".expected.json").read_text("utf-8")).values()
    run(engine, path, schema)
    _, seconds = run(engine, path, schema)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "long.pdf").write_bytes(pages_of(path, times=10))
        _, long = run(engine, Path(scratch, "long.pdf"), schema)
    texts = [" | ".join(str(each or "") for each in item.values()) for item in items[:WRITTEN]]
    _, writing = run(engine, texts, schema["properties"][given.sets[0]]["items"], max_tokens=200)
    writing *= len(items) / len(texts)
    yield {
        "seconds": round(seconds, 1),
        "the model's over ours": round(writing / seconds, 1),
        "ten times the rows": round(long / seconds, 1),
    }


def bills(given: argparse.Namespace, engine: Engine) -> Iterator[Row]:
    labelled = [json.loads(line) for line in (given.data / "bills.jsonl").read_text("utf-8").splitlines()]
    chosen = labelled[given.skip : given.skip + given.rows]
    rows, _ = run(engine, chosen, given.data / "bills.schema.json", examples=labelled[-4:])
    cases = [label | row for label, row in zip(chosen, rows, strict=True)]
    if given.save:
        given.save.write_text(json.dumps(cases), "utf-8")
    lists = [
        ((case["value"] or {}).get("items", []), case["expected"].get("items", []), case) for case in cases
    ]
    right = [case for found, wanted, case in lists if found == wanted]
    short = [case for found, wanted, case in lists if len(found) < len(wanted)]
    yield {
        "f1": round(measures(total(map(row_tally, cases)))["f1"], 3),
        "items all right": len(right),
        "of those, with missed": sum("missed" in each for each in right),
        "too few items": len(short),
        "of those, complete": sum(each["status"] == "complete" for each in short),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = {part.__name__: part for part in (tables, made, speed, bills)}
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=JOB_MODEL)
    parser.add_argument("--dtype")
    parser.add_argument("--sets", nargs="+", default=["vehicles", "drivers", "mileage", "claims"])
    parser.add_argument("--rows", type=int, default=200, help="bills, or made documents")
    parser.add_argument("--skip", type=int, default=0, help="bills")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="the bills' rows")
    given = parser.parse_args()
    engine = Engine(given.model, dtype=given.dtype)
    for part in given.parts:
        for figures in parts[part](given, engine):
            print(json.dumps({"part": part} | figures), flush=True)


if __name__ == "__main__":
    main()
