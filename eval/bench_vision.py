"""Right values and loops on pictures of tables and receipts, with a vision model and with OCR; or the speed.

    python eval/bench_vision.py [--speed]

A row is matched by its item, in any case. A value is right if it is the expected one, and each row counts
once. An answer loops if its budget runs out, if the guard steps in, or if it has one item three times.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench_grammars import ARMS
from made_pictures import SCHEMAS, Made, made_pictures

from schemadecode import Engine, extract
from schemadecode.settings.defaults import JOB_MODEL

ASKING = "Convert every row of the table to JSON."
QUESTIONS = [f"What is the {what} in row {row}?" for row in (1, 2, 3, 4) for what in ("item", "price")]
ANSWER = {
    "type": "object",
    "properties": {"answer": {"type": "string", "maxLength": 20}},
    "required": ["answer"],
    "additionalProperties": False,
}


def values_of(record: dict[str, Any]) -> Counter[tuple[Any, ...]]:
    rows = [
        (row["item"].casefold(), name, row[name]) for row in record["rows"] for name in ("quantity", "price")
    ]
    items = [(row["item"].casefold(),) for row in record["rows"]]
    return Counter(
        [
            *rows,
            *items,
            *(
                (name, str(record[name]).casefold() if name == "shop" else record[name])
                for name in record.keys() - {"rows"}
            ),
        ]
    )


def report(arm: str, made: list[Made], rows: list[dict[str, Any]], seconds: float) -> None:
    figures: Counter[str] = Counter()
    for picture, row in zip(made, rows, strict=True):
        expected, found = values_of(picture.expected), values_of(row["value"] or {"rows": []})
        figures["values"] += expected.total()
        figures["right"] += (expected & found).total()
        figures["wrong"] += (found - expected).total()
        figures["whole records"] += expected == found
        figures["loops"] += bool(row.get("loops") or row.get("closed") or max(found.values(), default=0) >= 3)
    print(json.dumps({"arm": arm, **figures, "seconds": round(seconds)}), flush=True)


def accuracy(given: argparse.Namespace) -> None:
    made = sorted(made_pictures(given.count, given.seed), key=lambda each: each.kind)
    kinds = {kind: [each for each in made if each.kind == kind] for kind in sorted(SCHEMAS)}
    with Engine(given.model) as engine, tempfile.TemporaryDirectory() as folder:
        for arm, settings in ARMS.items():
            started, rows = time.perf_counter(), []
            for kind, pictures in kinds.items():
                chats = [[{"role": "user", "content": [each.image, ASKING]}] for each in pictures]
                results = engine.generate_many(
                    SCHEMAS[kind], chats, show_schema=True, max_tokens=given.max_tokens, **settings
                )
                rows += map(vars, results)
            report(arm, made, rows, time.perf_counter() - started)
        files = {
            kind: [Path(folder, f"{kind} {at:03}.png") for at in range(len(each))]
            for kind, each in kinds.items()
        }
        for picture, path in zip(made, (path for paths in files.values() for path in paths), strict=True):
            picture.image.save(path)
        for arm, model in (
            ("a job, vision model", engine),
            ("a job, OCR and a text model", given.text_model),
        ):
            started = time.perf_counter()
            jobs = (extract(files[kind], schema=SCHEMAS[kind], model=model, progress=False) for kind in kinds)
            report(arm, made, [row for job in jobs for row in job.to_rows()], time.perf_counter() - started)


def speed(given: argparse.Namespace) -> None:
    """Each timing has pictures that its side has not seen. Outlines takes its batch at once."""
    import outlines
    import torch
    import transformers

    module = transformers.AutoModelForImageTextToText.from_pretrained(given.model, dtype=torch.float32)
    processor = transformers.AutoProcessor.from_pretrained(given.model)
    engine, peer = Engine(given.model, device="cpu"), outlines.from_transformers(module, processor)
    warm, first, second, *others = (each.image for each in made_pictures(3 + min(given.count, 8), given.seed))

    def ours(schema: Any, asked: list[tuple[Any, str]]) -> list[str]:
        chats = [[{"role": "user", "content": list(each)}] for each in asked]
        return [each.text for each in engine.generate_many(schema, chats, max_tokens=given.max_tokens)]

    def theirs(schema: Any, asked: list[tuple[Any, str]]) -> list[str]:
        for image, _ in asked:
            image.format = "PNG"  # Outlines wants one
        chats = [
            outlines.inputs.Chat(
                [
                    {
                        "role": "user",
                        "content": [
                            {"type": "image", "image": outlines.inputs.Image(image)},
                            {"type": "text", "text": text},
                        ],
                    }
                ]
            )
            for image, text in asked
        ]
        generator = outlines.Generator(peer, outlines.types.JsonSchema(json.dumps(schema)))
        return generator.batch(chats, max_new_tokens=given.max_tokens, do_sample=False)

    def seconds(run: Callable[..., list[str]], schema: Any, asked: list[tuple[Any, str]]) -> float:
        started = time.perf_counter()
        assert len(run(schema, asked)) == len(asked)
        return time.perf_counter() - started

    for run in (ours, theirs):
        run(ANSWER, [(warm, QUESTIONS[0])])
    questions, pictures = [(second, each) for each in QUESTIONS], [(each, ASKING) for each in others]
    one, eight = seconds(ours, ANSWER, [(first, QUESTIONS[0])]), seconds(ours, ANSWER, questions)
    print(
        json.dumps({"eight questions over one": round(eight / one, 2), "seconds for one": round(one, 1)}),
        flush=True,
    )
    print(
        json.dumps({"over Outlines, eight questions": round(seconds(theirs, ANSWER, questions) / eight, 2)}),
        flush=True,
    )
    own, peers = (seconds(run, SCHEMAS["table"], pictures) for run in (ours, theirs))
    print(json.dumps({"over Outlines, different pictures": round(peers / own, 2)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--text-model", default=JOB_MODEL)
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--count", type=int, default=32, help="pictures")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-tokens", type=int, default=400)
    given = parser.parse_args()
    (speed if given.speed else accuracy)(given)


if __name__ == "__main__":
    main()
