"""A tiny random model, and a few made-up cases in the layout of each data set, for a quick run."""

import json
import sys
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from made_up import TEXT, record

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT))

from tests import tiny, tiny_gguf, tiny_vision  # noqa: E402
from tests.documents import made  # noqa: E402

SPLITS = [
    *("Glaiveai2K", "Github_easy", "Github_medium", "Github_hard"),
    *("Snowplow", "Kubernetes", "WashingtonPost", "JsonSchemaStore"),
]
CRATE = record(name=TEXT, size={"type": "integer"})
INSTANCES = [{"data": {"name": "Lid", "size": 2}, "valid": True}, {"data": {"name": 2}, "valid": False}]
_ROWS, _CONTEXT = 400, 16_384


def save_model(folder: Path) -> None:
    """For transformers, and as `model.gguf`. One that sees is in `vision`."""
    tokenizer = tiny_gguf.make_gpt2_style_tokenizer()
    tokenizer.pad_token = tokenizer.eos_token
    model = tiny.make_model(tokenizer, max_position_embeddings=_CONTEXT)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    for part in tiny_vision.make_vision_model("idefics3", max_position_embeddings=_CONTEXT):
        part.save_pretrained(folder / "vision")
    tiny_gguf.write_gguf(
        folder / "model.gguf", tiny_gguf.byte_level(tokenizer), tiny_gguf.llama_tensors(model)
    )


def save_data(folder: Path) -> None:
    names = list(enumerate(islice(cycle(["Lid", "Cat", "Mat"]), _ROWS)))
    crates = [(f"{name} is size {size}.", {"name": name, "size": size}) for size, name in names]
    posts = [(text, {"entities": [value]}) for text, value in crates]
    tool = {"type": "function", "function": {"name": "note", "parameters": CRATE}}
    question = {"id": "q", "messages": [{"role": "user", "content": "Note it."}], "tools": [tool]}
    files: dict[str, Any] = {
        "entities.jsonl": _labelled(posts),
        "entities.schema.json": record(entities={"type": "array", "items": CRATE}),
        "tool-calls.jsonl": json.dumps(question | {"name": "note", "accepted": {}}),
        "wikitext-prefixes.txt": "The crate arrived late, and",
        "jsonschemabench/maskbench/data/Github_easy---crate.json": {"schema": CRATE, "tests": INSTANCES},
        "JSON-Schema-Test-Suite/tests/draft2020-12/crate.json": [{"schema": CRATE, "tests": INSTANCES}],
    }
    files["tables/drivers.schema.json"] = record(drivers={"type": "array", "items": CRATE})
    files |= {f"jsonschemabench/data/{split}/crate.json": CRATE for split in SPLITS}
    for name in ("restaurants", "weather", "music", "playlists", "bills", "buses", "intents"):
        files |= {f"{name}.jsonl": _labelled(crates), f"{name}.schema.json": CRATE}
    for place, content in files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    drivers = [value | {"kind": "crate"} for _, value in crates[:4]]
    (folder / "tables" / "drivers.expected.json").write_text(json.dumps({"drivers": drivers}), "utf-8")
    page = made.in_columns(
        [list(drivers[0]), *(list(map(str, each.values())) for each in drivers)], [50, 99, 150]
    )
    (folder / "tables" / "drivers.pdf").write_bytes(made.placed(page, [], []))


def _labelled(cases: list[tuple[str, Any]]) -> str:
    rows = ({"id": number, "text": text, "expected": value} for number, (text, value) in enumerate(cases))
    return "".join(f"{json.dumps(row)}\n" for row in rows)
