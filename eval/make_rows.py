"""Turns a public data set into the files that docs/results.md uses.

    python eval/make_rows.py restaurants e2e-cleaning OUT       # github.com/tuetschek/e2e-cleaning
    python eval/make_rows.py weather nlu-benchmark OUT          # github.com/sonos/nlu-benchmark
    python eval/make_rows.py entities emerging_entities_17 OUT  # github.com/leondz/emerging_entities_17
    python eval/make_rows.py tool-calls gorilla OUT             # github.com/ShishirPatil/gorilla
    python eval/make_rows.py wikitext-prefixes wikitext-2 OUT   # the folder that holds wiki.test.tokens

`music` and `playlists` are as `weather`; docs/results.md has the sources of `bills`, `buses` and `intents`.
It writes NAME.jsonl in the folder OUT, with NAME.schema.json for records to extract, or else NAME.txt. Rows
are a seeded sample of the distinct texts. One whose labels do not fit a single record is left out.
"""

import argparse
import csv
import io
import json
import random
import re
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

Row = dict[str, Any]

TEXT_OR_NULL = {"type": ["string", "null"]}
RESTAURANT_FIELDS = {
    "name": "name",
    "eatType": "kind",
    "food": "food",
    "priceRange": "price",
    "customer rating": "rating",
    "area": "area",
    "familyFriendly": "family_friendly",
    "near": "near",
}
ENTITY_KINDS = ["person", "location", "corporation", "product", "creative-work", "group"]
BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
PREFIX_WORDS = 48


class Made(NamedTuple):
    rows: list[Row]
    schema: Row | None = None


def read(checkout: Path, *places: str) -> str:
    """The first of these files that the checkout has. One of Snips's holds bytes that are not UTF-8."""
    for place in places:
        if (checkout / place).is_file():
            return (checkout / place).read_text("utf-8-sig", errors="replace")
    sys.exit(f"{checkout} has no {places[0]}: give the top folder of the data set")


def record_schema(title: str, properties: Row) -> Row:
    shape = {"type": "object", "properties": properties, "required": list(properties)}
    return {"title": title, **shape, "additionalProperties": False}


def records(labelled: list[tuple[str, list[tuple[str, Any]]]], fields: list[str]) -> list[Row]:
    """From texts with (field, value) pairs. A field that a text lacks is null."""
    return [
        {"text": text, "expected": dict.fromkeys(fields) | dict(pairs)}
        for text, pairs in labelled
        if len(dict(pairs)) == len(pairs)
    ]


def restaurants(checkout: Path) -> Made:
    def labels(meaning: str) -> list[tuple[str, Any]]:
        slots = re.findall(r"(\w[\w ]*)\[(.*?)\]", meaning)
        return [
            (RESTAURANT_FIELDS[slot], text == "yes" if slot == "familyFriendly" else text)
            for slot, text in slots
        ]

    table = csv.DictReader(io.StringIO(read(checkout, "cleaned-data/test-fixed.csv")))
    labelled = [(line["ref"].strip(), labels(line["mr"])) for line in table]
    rows = [row for row in records(labelled, list(RESTAURANT_FIELDS.values())) if row["expected"]["name"]]
    properties: Row = {"name": {"type": "string"}}
    for field in ("kind", "food", "price", "rating", "area"):
        properties[field] = {"enum": [*sorted({row["expected"][field] for row in rows} - {None}), None]}
    properties["family_friendly"] = {"type": ["boolean", "null"]}
    properties["near"] = TEXT_OR_NULL | {"description": "The place it is near"}
    return Made(rows, record_schema("Restaurant", properties))


def snips(intent: str, checkout: Path) -> Made:
    place = f"2017-06-custom-intent-engines/{intent}/train_{intent}_full.json"
    labelled = []
    for request in json.loads(read(checkout, place))[intent]:
        parts = request["data"]
        slots = [(part["entity"], part["text"].strip()) for part in parts if "entity" in part]
        labelled.append(("".join(part["text"] for part in parts).strip(), slots))
    counts = Counter(field for _, slots in labelled for field, _ in slots)
    fields = [field for field, _ in counts.most_common()]
    return Made(records(labelled, fields), record_schema(intent, dict.fromkeys(fields, TEXT_OR_NULL)))


def entities(checkout: Path) -> Made:
    rows = []
    for post in re.split(r"\n\s*\n", read(checkout, "emerging.test.annotated").strip()):
        words, found, previous = [], [], "O"
        for word, tag in (line.rsplit("\t", 1) for line in post.split("\n")):
            words.append(word)
            if tag.startswith("I-") and previous[2:] == tag[2:]:
                found[-1]["name"] += f" {word}"
            elif tag != "O":
                found.append({"name": word, "kind": tag[2:]})
            previous = tag
        text = " ".join(words)
        if not re.search(r"@|https?\s*:|www\s*\.", text):  # account names and links
            rows.append({"text": text, "expected": {"entities": found}})
    entity = record_schema("Entity", {"name": {"type": "string"}, "kind": {"enum": ENTITY_KINDS}})
    return Made(rows, record_schema("Entities", {"entities": {"type": "array", "items": entity}}))


def with_json_types(schema: Row) -> Row:
    changed = dict(schema)
    if schema.get("type") == "any":
        del changed["type"]
    elif "type" in schema:
        changed["type"] = BFCL_TYPES.get(schema["type"], schema["type"])
    if "items" in schema:
        changed["items"] = with_json_types(schema["items"])
    if "properties" in schema:
        changed["properties"] = {key: with_json_types(each) for key, each in schema["properties"].items()}
    return changed


def tool_calls(checkout: Path) -> Made:
    def lines(folder: str) -> list[Row]:
        place = f"berkeley-function-call-leaderboard/bfcl_eval/data/{folder}BFCL_v4_multiple.json"
        return [json.loads(line) for line in read(checkout, place).split("\n") if line.strip()]

    def tool(function: Row) -> Row:
        name = function["name"].replace(".", "_")  # OpenAI's names have no dots
        changed = {"name": name, "parameters": with_json_types(function["parameters"])}
        return {"type": "function", "function": function | changed}

    answers = {line["id"]: line["ground_truth"] for line in lines("possible_answer/")}
    rows = []
    for line in lines(""):
        ((name, accepted),) = answers[line["id"]][0].items()
        asked = {
            "id": line["id"],
            "messages": line["question"][0],
            "tools": list(map(tool, line["function"])),
        }
        rows.append(asked | {"name": name.replace(".", "_"), "accepted": accepted})
    return Made(rows)


def wikitext_prefixes(checkout: Path) -> Made:
    lines = read(checkout, "wiki.test.tokens", "wiki.test.raw").split("\n")
    openings = [words[:PREFIX_WORDS] for words in map(str.split, lines) if len(words) >= PREFIX_WORDS]
    return Made([{"text": " ".join(words)} for words in openings if "<unk>" not in words])


# Each with how many rows we take.
def longer(name: str, checkout: Path) -> Made:
    import documents

    return Made(*getattr(documents, name)(checkout))


DATA_SETS: dict[str, tuple[Callable[[Path], Made], int]] = {
    "restaurants": (restaurants, 2000),
    "weather": (partial(snips, "GetWeather"), 600),
    "music": (partial(snips, "PlayMusic"), 600),
    "playlists": (partial(snips, "AddToPlaylist"), 600),
    "entities": (entities, 450),
    "bills": (partial(longer, "bills"), 400),
    "buses": (partial(longer, "buses"), 276),
    "intents": (partial(longer, "intents"), 1500),
    "tool-calls": (tool_calls, 150),
    "wikitext-prefixes": (wikitext_prefixes, 177),
}


def sample(rows: list[Row], count: int, seed: int) -> list[Row]:
    distinct: dict[str, Row] = {}
    for row in rows:
        distinct.setdefault(row.get("id") or row["text"], row)
    chosen = [row for key, row in distinct.items() if "\ufffd" not in key]
    random.Random(seed).shuffle(chosen)
    return chosen[:count]


def write(name: str, rows: list[Row], schema: Row | None, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    if schema:
        (folder / f"{name}.schema.json").write_text(json.dumps(schema, indent=2) + "\n", "utf-8")
    if name == "wikitext-prefixes":
        path, lines = folder / f"{name}.txt", [row["text"] for row in rows]
    else:
        numbered = [{"id": f"{name[0]}{number:04}"} | row for number, row in enumerate(rows)]
        path, lines = folder / f"{name}.jsonl", [json.dumps(row, ensure_ascii=False) for row in numbered]
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=DATA_SETS)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--rows", type=int, help="default: as many as our figures were drawn from")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.rows is not None and given.rows < 1:
        parser.error("--rows must be at least 1")
    make, count = DATA_SETS[given.name]
    try:
        made = make(given.checkout)
    except (OSError, LookupError, TypeError, ValueError) as error:
        sys.exit(f"{given.checkout} is not laid out as the source of {given.name} is: {error!r}")
    rows = sample(made.rows, given.rows or count, given.seed)
    if not rows:
        sys.exit(f"{given.checkout} holds no usable row of {given.name}")
    print(f"{len(rows)} rows are in {write(given.name, rows, made.schema, given.out)}")


if __name__ == "__main__":
    main()
