"""Reads invoices with line items into a Pydantic model, and shows where each amount and date stands.

The invoices are made up, and the worked examples are model-labelled.
"""

from datetime import date
from decimal import Decimal

from pydantic import BaseModel

from schemadecode import Engine


class Line(BaseModel):
    item: str
    amount: Decimal


class Invoice(BaseModel):
    issued: date
    lines: list[Line]
    total: Decimal


def worked(text: str, issued: str, total: float, **lines: float) -> tuple[str, dict[str, object]]:
    items = [{"item": item, "amount": amount} for item, amount in lines.items()]
    return text, {"issued": issued, "lines": items, "total": total}


EXAMPLES = [
    worked(
        "Rechnung vom 14.03.2025\nRegal 1.120,50 €\nLampe 35,90 €\nSumme 1.156,40 €",
        "2025-03-14",
        1156.4,
        Regal=1120.5,
        Lampe=35.9,
    ),
    worked("Rechnung vom 02.11.2024\nStuhl 89,95 €\nSumme 89,95 €", "2024-11-02", 89.95, Stuhl=89.95),
    worked(
        "Rechnung vom 7. Mai 2025\nSofa 2.300,25 €\nKissen 19,50 €\nSumme 2.319,75 €",
        "2025-05-07",
        2319.75,
        Sofa=2300.25,
        Kissen=19.5,
    ),
]
INVOICES = [
    "Rechnung vom 05.06.2025\nTisch 1.234,56 €\nHocker 45,10 €\nSumme 1.279,66 €",
    "Rechnung vom 3. März 2024\nSchrank 3.480,75 €\nSumme 3.480,75 €",
]

with Engine("HuggingFaceTB/SmolLM2-135M-Instruct") as engine:
    results = list(engine.generate_many(Invoice, INVOICES, grounded=True, locale="de_DE", examples=EXAMPLES))

for text, result in zip(INVOICES, results, strict=True):
    print(result.value)
    for pointer, (start, end) in result.spans.items():
        print(f"  {pointer:16} {text[start:end]}")
    for pointer in result.ungrounded:
        print(f"  {pointer:16} is not in the invoice")
