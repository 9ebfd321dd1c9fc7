"""Writes a bank statement of 1,000 lines as a PDF, and extracts them with a schema and nothing else.

It needs the extra `documents`, and reportlab to write the PDF. The lines are made up.
"""

import random
import tempfile
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from schemadecode import extract


class Transaction(BaseModel):
    date: date
    description: str
    debit: Decimal | None
    credit: Decimal | None


class Statement(BaseModel):
    account_number: str
    transactions: list[Transaction]


def write_statement(path: Path) -> None:
    draws, rows = random.Random(0), [["Date", "Details", "Paid out", "Paid in"]]
    for at in range(1000):
        amounts = draws.sample([f"{draws.uniform(1, 2000):,.2f}", ""], 2)
        details = draws.choice(["Corner Bakery", "City Water", "Harbour Fuel", "Transfer"])
        rows.append([f"{date(2026, 1, 1) + timedelta(at // 3):%d %b %Y}", details, *amounts])
    table = Table(rows, [90, 160, 80, 80], style=[("ALIGN", (2, 0), (-1, -1), "RIGHT")], spaceBefore=20)
    SimpleDocTemplate(str(path)).build([Paragraph("Account number: 55120931"), table])


with tempfile.TemporaryDirectory() as folder:
    write_statement(path := Path(folder, "statement.pdf"))
    (row,) = extract(path, schema=Statement).to_rows()

print(row["status"], row["value"]["account_number"], len(row["value"]["transactions"]))
print(row["mappings"][0]["fields"])
print(row["value"]["transactions"][-1], row["boxes"]["/transactions/999/date"])
