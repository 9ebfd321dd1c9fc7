"""Pictures of made-up tables and receipts, each with its record. They are a little tilted and blurred."""

import random
from typing import Any, NamedTuple

from made_up import record
from PIL import Image, ImageDraw, ImageFilter, ImageFont

_GOODS = ["Coffee", "Bread", "Apples", "Soap", "Rice", "Milk", "Pencils", "Tape", "Lemons", "Tea", "Butter"]
_SHOPS = ["Elm Market", "Harbour Store", "Mill Grocery", "Abbey Corner"]
_LINE = {"item": {"type": "string"}, "quantity": {"type": "integer"}, "price": {"type": "number"}}


SCHEMAS = {
    "table": record(rows={"type": "array", "items": record(**_LINE)}),
    "receipt": record(
        shop={"type": "string"}, rows={"type": "array", "items": record(**_LINE)}, total={"type": "number"}
    ),
}


class Made(NamedTuple):
    kind: str
    image: Image.Image
    expected: dict[str, Any]


def made_pictures(count: int, seed: int = 0) -> list[Made]:
    """Tables and receipts in turn, of three to eight rows. Quantities and prices repeat, as real ones do."""
    chance, found = random.Random(seed), []
    for index in range(count):
        prices = [chance.randrange(100, 2000, 5) / 100 for _ in range(4)]
        rows = [
            {"item": item, "quantity": chance.choice([1, 1, 2, 3, 10]), "price": chance.choice(prices)}
            for item in chance.sample(_GOODS, chance.randint(3, 8))
        ]
        lines = [
            ("Item", "Quantity", "Price"),
            *((row["item"], str(row["quantity"]), f"{row['price']:.2f}") for row in rows),
        ]
        expected: dict[str, Any] = {"rows": rows}
        if is_receipt := bool(index % 2):
            total = round(sum(row["quantity"] * row["price"] for row in rows), 2)
            expected |= {"shop": chance.choice(_SHOPS), "total": total}
            lines = [(expected["shop"], "", ""), *lines, ("Total", "", f"{total:.2f}")]
        found.append(
            Made("receipt" if is_receipt else "table", _drawn(lines, not is_receipt, chance), expected)
        )
    return found


def _drawn(lines: list[tuple[str, str, str]], is_ruled: bool, chance: random.Random) -> Image.Image:
    image, font = Image.new("L", (900, 440), 250), ImageFont.load_default(24)
    draw, edges = ImageDraw.Draw(image), (60, 380, 620, 840)
    for row, cells in enumerate(lines):
        top = 24 + 36 * row
        for left, right, cell in zip(edges, edges[1:], cells, strict=False):
            draw.text((left + 12, top + 4), cell, 20, font)
            if is_ruled:
                draw.rectangle((left, top, right, top + 36), outline=60)
    tilted = image.rotate(chance.uniform(-1, 1), Image.Resampling.BICUBIC, fillcolor=250)
    return tilted.filter(ImageFilter.GaussianBlur(0.6)).convert("RGB")
