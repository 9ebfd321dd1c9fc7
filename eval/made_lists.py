"""Made-up documents with a long list, in layouts that people use. Each has its schema and record."""

import datetime
import html
import io
import random
from collections.abc import Callable
from typing import Any

import docx
from made_up import TEXT, record
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

Case = tuple[str, bytes, dict[str, Any], Any]
NUMBER, INTEGER, DATE = {"type": "number"}, {"type": "integer"}, {"type": "string", "format": "date"}
MAYBE = {"type": ["number", "null"]}
FIRST = ["Ines", "Mei", "Jonas", "Amara", "Priya", "Tomas", "Lena", "Omar", "Sofia", "Kofi"]
LAST = ["Okafor", "Tanaka", "Berg", "Diallo", "Nair", "Novak", "Fischer", "Haddad", "Rossi", "Mensah"]
GOODS = [
    "Oak crate",
    "Steel lid",
    "Brass hinge",
    "Packing tape",
    "Total care kit",
    "Glass jar, 500 ml",
    "Pallet",
]
SHOPS = ["Corner Bakery", "City Water", "Total Fitness", "Harbour Fuel", "Payroll Acme", "Green Grocer"]
TOWNS = [("Austin", "TX"), ("Fresno", "CA"), ("Boise", "ID"), ("Albany", "NY"), ("Salem", "OR")]


def listed(name: str, /, **fields: Any) -> dict[str, Any]:
    return {name: {"type": "array", "items": record(**fields)}}


def money(draws: random.Random) -> float:
    return draws.randint(100, 190_000) / 100


def day(at: int) -> datetime.date:
    return datetime.date(2026, 1, 5) + datetime.timedelta(at)


def as_pdf(
    above: list[str], rows: list[list[str]], widths: list[int], first_right: int, rules: str = ""
) -> bytes:
    style = getSampleStyleSheet()["BodyText"]
    look = [("ALIGN", (first_right, 0), (-1, -1), "RIGHT"), ("VALIGN", (0, 0), (-1, -1), "TOP")]
    look += [(rules, (0, 0), (-1, -1), 0.4, "grey")] * bool(rules)
    table = Table(rows, widths, style=look, repeatRows=bool(rules), spaceBefore=24)
    SimpleDocTemplate(file := io.BytesIO()).build([*(Paragraph(each, style) for each in above), table])
    return file.getvalue()


def as_html(rows: list[list[str]]) -> str:
    lines = (
        "".join(f"<td colspan={9 if len(row) == 1 else 1}>{html.escape(each)}" for each in row)
        for row in rows
    )
    return f"<table><tr>{'<tr>'.join(lines)}</table>"


def statement(draws: random.Random, count: int, is_signed: bool = False) -> Case:
    """No rules, no repeated header, a date once a day, and a second line to some details."""
    balance, items = 9000.0, []
    rows = [
        ["Date", "Details", "Paid out", "Paid in", "Balance"],
        ["", "Balance brought forward", "", "", "9,000.00"],
    ]
    for at in range(count):
        amount, is_in, text = (
            money(draws),
            draws.random() < 0.4,
            draws.choice(SHOPS) + draws.choice(["", f"\nRef {at}A"]),
        )
        balance = round(balance + (amount if is_in else -amount), 2)
        sides = [None, amount] if is_in else [amount, None]
        rows.append(
            [
                f"{day(at // 2):%d %b %Y}" * (at % 2 == 0),
                text,
                *(f"{each:,.2f}" if each else "" for each in [*sides, balance]),
            ]
        )
        own = (
            {"amount": amount if is_in else -amount} if is_signed else {"debit": sides[0], "credit": sides[1]}
        )
        items.append(
            {"date": str(day(at // 2)), "description": text.replace("\n", " "), **own, "balance": balance}
        )
    rows.append(["", "Closing balance", "", "", f"{balance:,.2f}"])
    own = (
        {"amount": NUMBER | {"description": "Negative for money out"}}
        if is_signed
        else {"debit": MAYBE, "credit": MAYBE}
    )
    schema = record(
        account_number=TEXT, **listed("transactions", date=DATE, description=TEXT, **own, balance=NUMBER)
    )
    file = as_pdf(["Northbank", "Account number: 55120931"], rows, [75, 160, 70, 70, 75], 2)
    return "a.pdf", file, schema, {"account_number": "55120931", "transactions": items}


def signed_statement(draws: random.Random, count: int) -> Case:
    return statement(draws, count, is_signed=True)


def invoice(draws: random.Random, count: int) -> Case:
    """A code before each name, rows that repeat, and totals in the same table."""
    items = []
    for _ in range(count):
        at, quantity = draws.randrange(len(GOODS)), draws.randint(1, 3)
        own = {"sku": f"AC-{410 + at}", "name": GOODS[at], "quantity": quantity, "unit_price": 2.5 + at}
        items.append(own | {"total": quantity * (2.5 + at)})
    net = sum(each["total"] for each in items)
    rows = [["Pos", "Article", "Qty", "Rate", "Amount"]]
    for at, each in enumerate(items, 1):
        rows.append(
            [
                str(at),
                f"{each['sku']} {each['name']}",
                str(each["quantity"]),
                f"${each['unit_price']:.2f}",
                f"${each['total']:.2f}",
            ]
        )
    rows += [
        ["", "", "", name, f"${each:,.2f}"]
        for name, each in (("Subtotal", net), ("VAT 20%", net / 5), ("Total", net * 1.2))
    ]
    lines = listed(
        "lines",
        sku=TEXT | {"pattern": "^[A-Z]+-[0-9]+$"},
        name=TEXT,
        quantity=INTEGER,
        unit_price=NUMBER,
        total=NUMBER,
    )
    file = as_pdf(["Acme Supplies", "Invoice number: INV-2041"], rows, [30, 200, 50, 80, 80], 2, "LINEBELOW")
    return (
        "a.pdf",
        file,
        record(invoice_number=TEXT, **lines, total=NUMBER),
        {"invoice_number": "INV-2041", "lines": items, "total": round(net * 1.2, 2)},
    )


def staff(draws: random.Random, count: int) -> Case:
    """Word, with a table under each heading, and one that is no part of the list."""
    document, teams = docx.Document(), []
    tables = {}
    for name in ("Finance", "Logistics", "Sales"):
        people = [
            {
                "first_name": draws.choice(FIRST),
                "last_name": draws.choice(LAST),
                "hired": str(day(-draws.randint(9, 4000))),
                "salary": draws.randint(30, 90) * 1000,
            }
            for _ in range(count // 3)
        ]
        teams.append({"name": name, "employees": people})
        tables[name] = [["Name", "Start date", "Annual pay"]]
        tables[name] += [
            [f"{each['first_name']} {each['last_name']}", each["hired"], f"£{each['salary']:,}"]
            for each in people
        ]
    tables["Holidays"] = [["Holiday", "Date"], ["New Year", "2026-01-01"], ["May Day", "2026-05-04"]]
    for name, rows in tables.items():
        document.add_heading(name)
        table = document.add_table(0, len(rows[0]))
        for row in rows:
            for cell, text in zip(table.add_row().cells, row, strict=True):
                cell.text = text
    document.save(file := io.BytesIO())
    people = listed("employees", first_name=TEXT, last_name=TEXT, hired=DATE, salary=INTEGER)
    return (
        "a.docx",
        file.getvalue(),
        record(**listed("departments", name=TEXT, **people)),
        {"departments": teams},
    )


def catalogue(draws: random.Random, count: int) -> Case:
    """HTML, with a heading in the table over each group."""
    rows, items = [["Product", "Part no.", "Weight", "In stock", "Price"]], []
    for at in range(count):
        group = ["Hardware", "Packaging", "Kitchen"][3 * at // count]
        rows += [[group]] * (not items or items[-1]["category"] != group)
        own = {"title": draws.choice(GOODS), "code": f"P{7000 + at}", "kilograms": draws.randint(1, 90) / 10}
        items.append({"category": group, **own, "available": draws.random() < 0.7, "price": money(draws)})
        rows.append(
            [
                own["title"],
                own["code"],
                f"{own['kilograms']} kg",
                "Yes" if items[-1]["available"] else "No",
                f"€{items[-1]['price']:,.2f}",
            ]
        )
    schema = listed(
        "products",
        category=TEXT,
        title=TEXT,
        code=TEXT,
        kilograms=NUMBER,
        available={"type": "boolean"},
        price=NUMBER,
    )
    return "a.html", f"<h1>Our range</h1>{as_html(rows)}".encode(), record(**schema), {"products": items}


def german(draws: random.Random, count: int) -> Case:
    """No heading is like a field's name."""
    items = [
        {
            "customer": f"{draws.choice(FIRST)} {draws.choice(LAST)}",
            "city": draws.choice(["Berlin", "Köln", "Bremen"]),
            "ordered": str(day(at)),
            "amount": money(draws),
        }
        for at in range(count)
    ]
    swap = str.maketrans(",.", ".,")
    rows = [["Beleg", "Datum", "Ort", "Kunde", "Betrag"]]
    rows += [
        [
            str(900 + at),
            f"{day(at):%d.%m.%Y}",
            each["city"],
            each["customer"],
            f"{each['amount']:,.2f} €".translate(swap),
        ]
        for at, each in enumerate(items)
    ]
    schema = listed("orders", customer=TEXT, city=TEXT, ordered=DATE, amount=NUMBER)["orders"]
    return "a.html", as_html(rows).encode(), schema, items


def report(draws: random.Random, count: int) -> Case:
    """Plain text, in columns of spaces."""
    items = [
        dict(
            zip(("city", "state"), draws.choice(TOWNS), strict=True),
            store=f"{at + 1:04}",
            revenue=money(draws),
        )
        for at in range(count)
    ]
    lines = ["SALES BY STORE", "", f"{'STORE':8}{'LOCATION':20}{'NET SALES':>12}", "-" * 40]
    lines += [
        f"{each['store']:8}{each['city'] + ', ' + each['state']:20}{each['revenue']:12,.2f}" for each in items
    ]
    lines += ["-" * 40, f"{'TOTAL':28}{sum(each['revenue'] for each in items):12,.2f}"]
    schema = record(**listed("stores", store=TEXT, city=TEXT, state=TEXT, revenue=NUMBER))
    return "a.txt", "\r\n".join(lines).encode(), schema, {"stores": items}


def cards(draws: random.Random, count: int) -> Case:
    """Paragraphs of labelled lines."""
    items = [
        {
            "ticket": f"T-{3100 + at}",
            "owner": draws.choice(LAST),
            "opened": str(day(at)),
            "priority": draws.choice(["low", "high"]),
        }
        for at in range(count)
    ]
    texts = (
        f"Ticket: {each['ticket']}\nAssigned to: {each['owner']}\n"
        f"Opened: {day(at):%B %d, %Y}\nPriority: {each['priority'].title()}"
        for at, each in enumerate(items)
    )
    schema = record(
        **listed("tickets", ticket=TEXT, owner=TEXT, opened=DATE, priority={"enum": ["low", "high"]})
    )
    return (
        "a.txt",
        "\n\n".join(["Open tickets\nOpened: this year", *texts]).encode(),
        schema,
        {"tickets": items},
    )


MAKERS: list[Callable[[random.Random, int], Case]] = [
    statement,
    signed_statement,
    invoice,
    staff,
    catalogue,
    german,
    report,
    cards,
]
