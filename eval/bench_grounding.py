"""What grounding, the flags and the splitting of long documents give, and what they cost.

    python eval/bench_grounding.py accuracy DATA [--sets weather] [--arms plain grounded] [--examples 4]
    python eval/bench_grounding.py chunks DATA       posts joined into documents of 40, against one by one
    python eval/bench_grounding.py copies            one long value that belongs in several fields
    python eval/bench_grounding.py binding           a source of 100,000 characters, over one of 10,000
    python eval/bench_grounding.py readings          the same, for finding its numbers and dates
    python eval/bench_grounding.py readings-share DATA   the bills, with readings and without
    python eval/bench_grounding.py growth            500 fields or items, over 50
    python eval/bench_grounding.py long              a document of a million characters, over one of 100,000

DATA holds NAME.jsonl and NAME.schema.json. A file's first rows are scored, and its last are the examples.
Time is processor time, which other work on the machine disturbs less.
"""

import argparse
import json
import random
import resource
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench_scale import in_new_process, save_model
from made_up import ORDER, TEXT, WORDS, orders, record
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from schemadecode import Engine, Penalty, compile_schema, extract
from schemadecode.evaluation.metrics.confidence import confidence_measures, scored_values
from schemadecode.evaluation.metrics.scores import flag_counts, measures, row_tally, total
from schemadecode.readings.source import Readings
from schemadecode.schema.comparison import leaf_verdicts, value_at
from schemadecode.text.passages import flattened

Row = dict[str, Any]
ARMS: dict[str, Row] = {
    "defaults": {"penalty": None},
    "plain": {"grounded": False},
    "quotes": {"grounded": True, "allowance": False},
    "grounded": {"grounded": True, "confidence": True},
    "schema-shown": {"grounded": True, "show_schema": True},
}
POSTS = 40  # in a document


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def labelled(given: argparse.Namespace, name: str) -> tuple[list[Row], Row]:
    """The rows to score, and the settings of their job."""
    rows = [json.loads(line) for line in (given.data / f"{name}.jsonl").read_text("utf-8").splitlines()]
    examples = [(row["text"], row["expected"]) for row in rows[len(rows) - given.examples :]]
    settings = {"schema": given.data / f"{name}.schema.json", "examples": examples, "penalty": given.penalty}
    return rows[given.skip :][: given.rows], settings | {"progress": False}


def scored(engine: Engine, rows: list[Row], **settings: Any) -> tuple[Row, list[Row]]:
    written, seconds = timed(lambda: extract(rows, model=engine, **settings).to_rows())
    cases = [row | each for row, each in zip(rows, written, strict=True)]
    spans = Counter(is_true for case in cases for is_true in span_verdicts(case))
    figures = {name: round(each, 3) for name, each in measures(total(map(row_tally, cases))).items()}
    figures |= {"true spans": spans[True], "false spans": spans[False], "flags": flag_counts(cases)}
    if sureness := confidence_measures(scored_values(cases)):
        figures |= {name: round(sureness[name] or 0, 3) for name in ("auroc", "calibration_error")}
    figures |= {"right numbers": Counter(kind for case in cases for kind in number_kinds(case))}
    return figures | {"statuses": Counter(case["status"] for case in cases), "seconds": round(seconds)}, cases


def span_verdicts(case: Row) -> Iterator[bool]:
    for pointer, (start, end) in case.get("spans", {}).items():
        value, passage = value_at(case["value"], pointer), case["text"][start:end]
        yield flattened(passage) == flattened(str(value)) or (start, end) in [
            each.span for each in Readings(case["text"]).of(str(value))
        ]


def number_kinds(case: Row) -> Iterator[str]:
    for pointer, is_right in leaf_verdicts(case["expected"], case["value"]).items():
        if is_right and type(value_at(case["value"], pointer)) in (int, float):
            is_listed = pointer in case.get("ungrounded", ())
            yield "with a span" if pointer in case.get("spans", {}) else "listed" if is_listed else "neither"


def accuracy(given: argparse.Namespace) -> Iterator[Row]:
    engine = Engine(given.model, dtype=given.dtype)
    for name in given.sets:
        rows, settings = labelled(given, name)
        for arm in given.arms:
            figures, cases = scored(engine, rows, **settings | ARMS[arm])
            if given.keep:
                lines = "".join(json.dumps(case) + "\n" for case in cases)
                (given.keep / f"{name}.{arm}.{given.examples}.jsonl").write_text(lines, "utf-8")
            yield {"set": name, "arm": arm} | figures


def chunks(given: argparse.Namespace) -> Iterator[Row]:
    engine, (posts, settings) = Engine(given.model, dtype=given.dtype), labelled(given, "entities")
    groups = [posts[start : start + POSTS] for start in range(0, len(posts), POSTS)]
    documents = [
        {
            "text": "\n\n".join(post["text"] for post in group),
            "expected": {"entities": [each for post in group for each in post["expected"]["entities"]]},
        }
        for group in groups
    ]
    figures, cases = scored(engine, documents, **settings, grounded=True, chunk_tokens=80)
    quarters = [
        Counter(4 * start // len(case["text"]) for start, _ in case.get("spans", {}).values())
        for case in cases
    ]
    yield {
        "run": "joined",
        "found by quarter": [[each[at] for at in range(4)] for each in quarters],
    } | figures
    yield {"run": "one by one"} | scored(engine, posts, **settings, grounded=True)[0]


def copies(given: argparse.Namespace) -> Iterator[Row]:
    engine, (examples, cases) = Engine(given.model, dtype=given.dtype), orders(min(given.rows, 32))
    texts = [text for text, _ in cases]
    penalties = {
        "none": None,
        "1.3": 1.3,
        "1.3 with DRY": Penalty(1.3, dry_multiplier=0.8),
        "frequency 2": Penalty(frequency=2),
    }
    for name, penalty in penalties.items():
        for source in (None, "")[: 1 + bool(penalty)]:
            results = engine.generate_many(
                ORDER, texts, examples=examples, penalty=penalty, source=source, max_tokens=120
            )
            right = sum(result.value == value for result, (_, value) in zip(results, cases, strict=True))
            yield {"penalty": name, "spares copies": source is None, f"right of {len(cases)}": right}


def prose(characters: int) -> str:
    rng = random.Random(0)
    sentences = (
        f"{' '.join(rng.sample(WORDS, 8))} {rng.randrange(10**6)}. " for _ in range(characters // 40)
    )
    return "".join(sentences)[:characters]


def binding(given: argparse.Namespace) -> Iterator[Row]:
    schema = record(name=TEXT, code=TEXT | {"pattern": "^[0-9]{6}$"})
    compiled = compile_schema(schema, AutoTokenizer.from_pretrained(given.model), grounded=True)._compiled
    compiled.bound(prose(1000))
    texts = [prose(size) for size in (given.characters, 10 * given.characters)]
    small, large = (min(timed(partial(compiled.bound, text))[1] for _ in range(3)) for text in texts)
    yield {"seconds": [round(small, 3), round(large, 3)], "ratio": round(large / small, 1)}


def readings(given: argparse.Namespace) -> Iterator[Row]:
    def find(text: str) -> None:
        found = Readings(text)
        assert found.numbers.readings and found.dates is not None

    line = "1 tea 1,500 on 12/02/2025 at 9:10 pm, six for 1.234,56. "
    find(line)
    for name, unit in (("prose", line), ("digits", "1234 567.")):
        texts = [unit * (size // len(unit)) for size in (given.characters, 10 * given.characters)]
        small, large = (min(timed(partial(find, text))[1] for _ in range(3)) for text in texts)
        yield {
            "source": name,
            "seconds": [round(small, 3), round(large, 3)],
            "ratio": round(large / small, 1),
        }


def readings_share(given: argparse.Namespace) -> Iterator[Row]:
    def unread(schema: Row) -> Row:
        kinds = {*schema["type"]} if isinstance(schema.get("type"), list) else {str(schema.get("type"))}
        return schema | {"x-quote": False} if kinds & {"integer", "number"} else schema

    rows, settings = labelled(given, "bills")
    text = settings.pop("schema").read_bytes()
    for name, hook in (("without", unread), ("with readings", None)):
        # A new engine, whose cache has seen no row.
        engine, schema = Engine(given.model, dtype=given.dtype), json.loads(text, object_hook=hook)
        job = partial(extract, model=engine, schema=schema, grounded=True, **settings)
        job(["TOTAL 1.000"])
        summary, seconds = timed(partial(job, rows))
        tokens = sum(row["output_tokens"] for row in summary.to_rows())
        yield {"run": name, "seconds": round(seconds, 1), "tokens": tokens}


def growth(given: argparse.Namespace) -> Iterator[Row]:
    tokenizer = AutoTokenizer.from_pretrained(given.model)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = LlamaConfig(**sizes, vocab_size=len(tokenizer), max_position_embeddings=2**16)
    engine, short = Engine((LlamaForCausalLM(config), tokenizer)), TEXT | {"maxLength": 8}
    schemas = {
        "fields": lambda count: record(
            **{f"field_{at}": short | {"type": ["string", "null"]} for at in range(count)}
        ),
        "items": lambda count: {"type": "array", "items": short, "minItems": count, "maxItems": count},
    }
    for name, schema in schemas.items():
        counts, seconds = [max(given.rows // 4, 1) * times for times in (1, 10)], []
        for count in [2, *counts]:
            settings = {
                "source": "cat sat on the mat " * count,
                "max_tokens": 30 * count,
                "show_schema": False,
            }
            seconds.append(
                timed(
                    partial(engine.generate, schema(count), "Go.", grounded=True, confidence=True, **settings)
                )[1]
            )
        yield {name: counts, "ratio": round(seconds[2] / seconds[1], 1)}


def _run_long(folder: Path, characters: int) -> tuple[float, int]:
    engine, text = Engine(folder), prose(characters)
    settings = {"model": engine, "grounded": True, "chunk_tokens": 400, "max_tokens": 40, "progress": False}
    job = partial(extract, schema=record(a={"type": "array", "items": TEXT}), show_schema=False, **settings)
    job([prose(min(characters, 30_000))])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    summary, seconds = timed(partial(job, [text]))
    assert not summary.errors
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before


def long(given: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        in_new_process(save_model, Path(name))
        sizes = 10 * given.characters, 100 * given.characters
        small, large = (in_new_process(_run_long, Path(name), size) for size in sizes)
    yield {"time ratio": round(large[0] / small[0], 1), "added MB": [small[1] >> 10, large[1] >> 10]}


def main() -> None:
    parts = {
        part.__name__.replace("_", "-"): part
        for part in (accuracy, chunks, copies, binding, readings, readings_share, growth, long)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--dtype")
    parser.add_argument(
        "--sets", nargs="+", default=["weather", "music", "playlists", "restaurants", "entities"]
    )
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=["defaults", "plain", "grounded"])
    parser.add_argument("--examples", type=int, default=4)
    parser.add_argument("--penalty", type=float, default=1.3)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--skip", type=int, default=0, help="rows at the start, so as to tune on others")
    parser.add_argument("--keep", type=Path, help="a folder for the rows that `accuracy` writes")
    parser.add_argument("--characters", type=int, default=10_000, help="scales `binding` and `long`")
    given = parser.parse_args()
    if given.part in ("accuracy", "chunks", "readings-share") and not given.data:
        parser.error(f"{given.part} needs the folder of the data")
    for figures in parts[given.part](given):
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
