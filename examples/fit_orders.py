"""Teaches the smallest model to read orders from 140 labelled ones, which takes a few minutes on two cores.

    python examples/fit_orders.py [MINUTES ROWS]

The orders are made up.
"""

import random
import sys

from pydantic import BaseModel

from schemadecode import extract, fit


class Order(BaseModel):
    product: str
    quantity: int
    town: str | None


PRODUCTS = ["oak shelves", "desk lamps", "wool blankets", "tea towels", "garden chairs", "coat hooks", "mugs"]
TOWNS = ["Leeds", "Porto", "Graz", "Turku", "Ghent", "Cork", "Lund", "Split", None, None, None]
FORMS = [
    "Please send {quantity} {product}{to}.",
    "Order 7731: {product} x{quantity}{to}.",
    "We need {product}{to}, {quantity} of them.",
]
draws = random.Random(0)


def order() -> dict:
    value = {"product": draws.choice(PRODUCTS), "quantity": draws.randint(2, 90), "town": draws.choice(TOWNS)}
    to = f" for our shop in {value['town']}" if value["town"] else ""
    return {"text": draws.choice(FORMS).format(to=to, **value), "expected": value}


minutes, count = map(float, sys.argv[1:] or [4, 140])
report = fit([order() for _ in range(int(count))], schema=Order, output="order-reader", max_minutes=minutes)

# The report says which error rates these rows are enough for.
rates = [float(each["max_error"]) for each in report["promises"] if not each["rows needed"]]
summary = extract(
    [order()["text"] for _ in range(20)], model="order-reader", max_error=min(rates, default=None)
)
for row in summary.to_rows():
    print(row["value"], row.get("needs_review", ""))
