"""The data sets of make_rows.py whose rows are longer documents, or have many classes."""

import csv
import io
import json
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from made_up import TEXT, record

Row = dict[str, Any]
INTEGER, INTEGER_OR_NULL = {"type": "integer"}, {"type": ["integer", "null"]}
TOTALS = {
    "subtotal": "sub_total.subtotal_price",
    "tax": "sub_total.tax_price",
    "total": "total.total_price",
    "cash": "total.cashprice",
}
AMOUNT = re.compile(r"(?:^|[\s@:]|(?<=[A-Za-z]{2})\.?)(0|[1-9]\d{0,2}(?:[.,]\d{3})+|[1-9]\d*)(?:[.,]00)?$")
QUANTITY = re.compile(r"[xX]? ?(\d{1,3})(?:[.,]0+)? ?[xX]?")
BUS_SLOTS = {
    "Buses_1": ("from_location", "to_location", "leaving_date", "leaving_time", "travelers"),
    "Buses_2": ("origin", "destination", "departure_date", "departure_time", "group_size"),
    "Buses_3": ("from_city", "to_city", "departure_date", "departure_time", "num_passengers"),
}


class Placed(NamedTuple):
    height: float  # on the page, once that is level
    text: str


def bills(checkout: Path) -> tuple[list[Row], Row]:
    """The source has no line items, so names and prices are paired from the top. They must then add up."""
    rows = {}
    for path in sorted(checkout.glob("CORD-r/jsons/*.json")):
        page = json.loads(path.read_bytes())
        slope = page_slope(page["document"])
        text, expected = page_text(page["document"], slope), bill(labelled_texts(page, slope))
        if expected and all(item["name"] in text for item in expected["items"]):
            rows.setdefault(text, {"id": path.stem, "text": text, "expected": expected})
    item = record(name=TEXT, quantity=INTEGER_OR_NULL, amount=INTEGER | {"description": "In rupiah"})
    items = {"type": "array", "items": item, "minItems": 1}
    return list(rows.values()), record(items=items, **dict.fromkeys(TOTALS, INTEGER_OR_NULL))


def page_slope(segments: list[Row]) -> float:
    tops = [each["bndbox"][:2] for each in segments if len(each["text"]) > 5]
    return statistics.median([(b[1] - a[1]) / (b[0] - a[0]) for a, b in tops if b[0] > a[0]] or [0])


def height(box: list[list[float]], slope: float) -> float:
    return sum(y - slope * x for x, y in box) / 4


def page_text(segments: list[Row], slope: float) -> str:
    def size(segment: Row) -> float:
        return abs(segment["bndbox"][3][1] - segment["bndbox"][0][1])

    lines: list[list[Row]] = []
    for segment in sorted(segments, key=lambda each: (height(each["bndbox"], slope), each["bndbox"][0][0])):
        line = lines[-1] if lines else [segment]
        drop = height(segment["bndbox"], slope) - statistics.mean(
            height(each["bndbox"], slope) for each in line
        )
        if lines and drop < 0.55 * max(size(segment), size(line[0])):
            line.append(segment)
        else:
            lines.append([segment])
    ordered = (sorted(line, key=lambda each: each["bndbox"][0][0]) for line in lines)
    return "\n".join(" ".join(each["text"].strip() for each in line) for line in ordered)


def labelled_texts(page: Row, slope: float) -> dict[str, list[Placed]]:
    """By label, from the top. The source's words are single characters."""
    characters = {
        each["id"]: (segment["id"], each) for segment in page["document"] for each in segment["words"]
    }
    found = defaultdict(list)
    for entity in (each for each in page["label_entities"] if each["word_idx"]):
        parts = [characters[index] for index in entity["word_idx"]]
        text = "".join(
            " " * (at > 0 and parts[at - 1][0] != part[0]) + part[1]["text"] for at, part in enumerate(parts)
        )
        found[entity["label"]].append(Placed(height(parts[0][1]["bndbox"], slope), " ".join(text.split())))
    return defaultdict(list, {label: sorted(each) for label, each in found.items()})


def amount(text: str) -> int | None:
    match = AMOUNT.search(text)
    return int(re.sub(r"\D", "", match[1])) if match else None


def bill(found: dict[str, list[Placed]]) -> Row | None:
    """None if the OCR or the labels leave any doubt."""
    names, prices, counts = (found[f"menu.{key}"] for key in ("nm", "price", "cnt"))
    if not names or len(names) != len(prices) or len(counts) > len(names):
        return None
    items = [
        {"name": name.text, "quantity": None, "amount": amount(price.text)}
        for name, price in zip(names, prices, strict=True)
    ]
    for at, count in enumerate(counts):
        distances = [abs(price.height - count.height) for price in prices]
        item = items[at if len(counts) == len(names) else distances.index(min(distances))]
        if item["quantity"] is not None or not (number := QUANTITY.fullmatch(count.text)):
            return None
        item["quantity"] = int(number[1])
    amounts = {key: {amount(each.text) for each in found[label]} for key, label in TOTALS.items()}
    if any(len(each) > 1 or None in each for each in amounts.values()):
        return None
    if any(not each["name"] or each["amount"] is None for each in items):
        return None
    totals = {key: next(iter(each), None) for key, each in amounts.items()}
    has_count_in_name = any(
        each["quantity"] is None and re.match(r"\d{1,2} ", each["name"]) for each in items
    )
    lost_a_digit = totals["cash"] is not None and totals["cash"] < (totals["total"] or 0)
    adds_up = sum(each["amount"] for each in items) in (totals["subtotal"], totals["total"])
    return {"items": items, **totals} if adds_up and not has_count_in_name and not lost_a_digit else None


def buses(checkout: Path) -> tuple[list[Row], Row]:
    """The label is the dialogue's last purchase. The source's dates count from the day that we put first."""
    rows = [row for path in sorted(checkout.glob("*/dialogues_*.json")) for row in bookings(path)]
    free = TEXT | {"x-quote": False}  # "LA" is labelled "Los Angeles"
    time = free | {"pattern": "^([01][0-9]|2[0-3]):[0-5][0-9]$"}
    return rows, record(
        **{"from": free}, to=free, date=TEXT | {"format": "date"}, time=time, travellers=INTEGER
    )


def bookings(path: Path) -> Iterator[Row]:
    for dialogue in json.loads(path.read_bytes()):
        calls = [
            (at, frame["service_call"]["parameters"])
            for at, turn in enumerate(dialogue["turns"])
            for frame in turn["frames"]
            if frame.get("service_call", {}).get("method") == "BuyBusTicket"
        ]
        if calls and len(dialogue["services"]) == 1:
            (end, call), speakers = calls[-1], {"USER": "Customer", "SYSTEM": "Agent"}
            *texts, travellers = (call[slot] for slot in BUS_SLOTS[dialogue["services"][0]])
            turns = [f"{speakers[turn['speaker']]}: {turn['utterance']}" for turn in dialogue["turns"][:end]]
            yield {
                "id": f"{path.parent.name}_{dialogue['dialogue_id']}",
                "text": "\n".join(["Today is Friday, 1 March 2019.", *turns]),
                "expected": dict(zip(("from", "to", "date", "time"), texts, strict=True))
                | {"travellers": int(travellers)},
            }


def intents(checkout: Path) -> tuple[list[Row], Row]:
    folder = checkout / "banking_data"
    rows = [
        {"id": f"{part}_{at}", "text": line["text"].strip(), "expected": {"intent": line["category"]}}
        for part in ("test", "train")
        for at, line in enumerate(csv.DictReader(io.StringIO((folder / f"{part}.csv").read_text("utf-8"))))
    ]
    return rows, record(intent={"enum": json.loads((folder / "categories.json").read_bytes())})
