"""Tables are copied by a mapping, and every row is accounted for."""

import csv
import json
import random
import re
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

from schemadecode import SchemaError, SettingsError, convert
from schemadecode.batch.lists import copying
from schemadecode.evaluation import explain
from schemadecode.scheduling import calls
from tests.conftest import ROOT
from tests.documents.made import in_columns, placed
from tests.samples import TEXT, record

NUMBER, INTEGER = {"type": "number"}, {"type": "integer"}


def listed(**fields):
    return record(items={"type": "array", "items": record(**fields)})


def table(*rows):
    return "\n".join(f"| {row.replace(',', ' | ')} |" for row in rows)


def values(row):
    return [tuple(each.values()) for each in row["value"]["items"]]


def missed(row, text):
    return [text[slice(*span)] for span in row.get("missed", {}).get("/items", ())]


PARTS = listed(name=TEXT, quantity=INTEGER, price=NUMBER)
ORDER = table("Item,Qty,Price", "Lid,2,1.50", "Crate,1,20.00", "Lid,2,1.50", "Total,,23.00")
ITEMS = [("Lid", 2, 1.5), ("Crate", 1, 20), ("Lid", 2, 1.5)]


@pytest.fixture
def silent(monkeypatch):
    """The model reads no row. Gives those that it was asked about."""
    asked = []

    def answers(self, asker, listing, texts):
        asked.extend(each.text for each in texts)
        yield from ()
        return [{} for _ in texts]

    monkeypatch.setattr(copying.Copying, "_answers", answers)
    return asked


@pytest.mark.slow
@pytest.mark.parametrize("name", ["statement", "signed_statement", "invoice", "report", "cards"])
def test_documents_of_many_makes_are_copied_whole(name, job, silent, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "eval")
    file, data, schema, expected = getattr(__import__("made_lists"), name)(random.Random(1), 70)
    (tmp_path / file).write_bytes(data)
    (key,) = (key for key, each in expected.items() if isinstance(each, list))
    schema = record(**{key: schema["properties"][key]})
    if name == "report":  # only the model can say which part of a cell is the city
        for each in (schema["properties"][key]["items"]["properties"], *expected[key]):
            del each["city"], each["state"], each["revenue"]
        schema["properties"][key]["items"]["required"] = ["store"]
    row = job([tmp_path / file], schema)
    assert (row["value"][key], row["status"]) == (expected[key], "complete")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("drivers", 500), ("vehicles", 800), ("mileage", 1159), ("claims", 290)]
)
def test_the_public_tables_are_copied(name, least, job, silent, outside_data):
    path = outside_data / "tables" / f"{name}.pdf"
    row = job([path], path.with_suffix(".schema.json"))
    expected = json.loads(path.with_suffix(".expected.json").read_text())[name]
    assert sum(each in expected for each in row["value"][name]) >= least
    assert (row["status"] == "complete") == (row["value"][name] == expected)
    assert all(pointer in row["boxes"] for pointer in row["spans"])


@pytest.mark.parametrize(
    "text",
    [
        ORDER,
        ORDER.replace("\n", "\n|---|---|---|\n", 1),
        ORDER.replace("| ", "\t").replace(" |", "").replace("\n\t", "\r\n").lstrip(),
        "Item;Qty;Price\nLid;2;1,50\nCrate;1;20,00\nLid;2;1,50",
        "Item    Qty  Price\nLid       2   1.50\nCrate     1  20.00\nLid       2   1.50\nTotal        23.00",
    ],
)
def test_rows_that_repeat_are_kept_and_a_total_is_none(text, job, silent):
    row = job(text, PARTS, confidence=True)
    assert (values(row), row["status"]) == (ITEMS, "complete")
    assert [text[slice(*row["spans"][f"/items/1/{key}"])] for key in ("name", "quantity")] == ["Crate", "1"]
    assert row["mappings"][0]["fields"] == {"name": "Item", "quantity": "Qty", "price": "Price"}
    assert len(row["confidence"]) == 9 and all(0 < each < 1 for each in row["confidence"].values())


def test_the_model_maps_headings_that_no_name_explains_once_for_a_layout(job):
    def mind(text):
        own = dict(line.split(": ") for line in text.splitlines())
        return {"name": own["Ware"], "quantity": int(own["Menge"]), "price": float(own["Betrag"])}

    texts = [
        table("Nr,Ware,Betrag,Menge", *(f"{at},Box {each},{at}.50,{at + 4}" for at in (1, 2, 3)))
        for each in "AB"
    ]
    rows = job(texts, PARTS, mind, summary=True).to_rows()
    assert values(rows[1]) == [("Box B", at + 4, at + 0.5) for at in (1, 2, 3)]
    assert (rows[1]["mappings"][0]["agreement"], rows[1]["output_tokens"]) == (1, 0)


def test_the_other_fields_come_from_the_model_which_is_spared_the_rows(job, silent):
    text = f"Order 4711\n\n{ORDER}"
    schema = record(number=INTEGER, **PARTS["properties"], total=NUMBER)
    row = job(text, schema, lambda text: {"number": 4711, "total": 23})
    assert (list(row["value"]), row["value"]["total"], values(row)) == (
        ["number", "items", "total"],
        23,
        ITEMS,
    )
    assert text[slice(*row["spans"]["/total"])] == "23.00" and "Crate" not in job.asked[0]


def test_a_cell_that_breaks_the_schema_goes_to_the_model_and_then_to_missed(job):
    text = table(
        "Item,Qty,Price", "Lid,2,1.50", "Rope,2.5,4.00", "Tape (9 rolls),see left,3.00", *["Bolt,7,0.10"] * 3
    )

    def mind(text):
        own = dict(line.split(": ") for line in text.splitlines())
        return {
            "name": own["Item"],
            "quantity": int(re.search(r"\d", own["Qty"] + own["Item"])[0]),
            "price": float(own["Price"]),
        }

    row = job(text, PARTS, mind)
    assert ([each[0] for each in values(row)], row["status"]) == (["Lid", "Bolt", "Bolt", "Bolt"], "flagged")
    assert [each.split()[1] for each in missed(row, text)] == ["Rope", "Tape"]


def test_a_like_line_outside_the_table_is_missed(job, silent):
    text = f"{ORDER}\n\nBrass hinge 4 2.25\nPage 1 of 2"
    assert missed(job(text, PARTS), text) == ["Brass hinge 4 2.25"]


def test_a_line_with_one_cell_is_missed_only_if_it_could_be_an_item(job, silent):
    text = ORDER.replace("| Crate", "| Rope |  |  |\n| Crate")
    assert missed(job(text, PARTS), text) == []
    loose = listed(name=TEXT, price={"type": ["number", "null"]})
    assert missed(job(text, loose), text) == ["| Rope |  |  |"]


def test_the_heading_above_a_table_says_which_of_two_like_lists_it_is(job, silent):
    schema = record(sales=PARTS["properties"]["items"], returns=PARTS["properties"]["items"])
    other = table("Item,Qty,Price", "Cup,3,4.00", "Jug,1,9.00")
    row = job(f"Returns this week\n{other}\nSales\n{ORDER}\nPage 2\n{other}", schema)
    assert [[each["name"] for each in own] for own in row["value"].values()] == [
        ["Lid", "Crate", "Lid", "Cup", "Jug"],
        ["Cup", "Jug"],
    ]


@pytest.mark.slow
def test_a_header_of_two_lines_and_a_row_that_a_page_cuts(job, silent, tmp_path):
    page = "<table><tr><th rowspan=2>Name<th colspan=2>Units<tr><th>2024<th>2025"
    page += "<tr><td>Lid<td>3<td>4<tr><td>Cup<td>5<td>6"
    (tmp_path / "a.html").write_text(page)
    schema = listed(name=TEXT, units_2025=INTEGER, units_2024=INTEGER)
    assert values(job([tmp_path / "a.html"], schema)) == [("Lid", 4, 3), ("Cup", 6, 5)]
    head, xs = ["No.", "Item", "Qty", "Price"], [50, 90, -250, -320]
    first = [head, ["1", "Lid", "2", "1.50"], ["2", "Oak crate with", "1", "20.00"], ["Acme", "", "", "1/2"]]
    second = [head, ["", "brass hinges", "", ""], ["3", "Cup", "3", "4.00"], ["4", "Jug", "1", "9.00"]]
    (tmp_path / "a.pdf").write_bytes(
        placed(in_columns(first, xs, pitch=20), in_columns(second, xs, pitch=20))
    )
    row = job([tmp_path / "a.pdf"], PARTS)
    assert ([each[0] for each in values(row)], row["status"]) == (
        ["Lid", "Oak crate with brass hinges", "Cup", "Jug"],
        "complete",
    )


def test_a_table_of_another_kind_is_left_alone(job, silent):
    row = job(f"{table('Day,Opens,Closes', 'Monday,9,17', 'Friday,9,14')}\n\n{ORDER}", PARTS)
    assert (values(row), row["status"]) == (ITEMS, "complete")


def test_two_columns_that_fit_equally_are_flagged_until_the_schema_or_an_example_names_one(job, silent):
    text = table("Item,Net price,Gross price", "Lid,1.00,1.20", "Box,2.00,2.40")
    row = job(text, listed(name=TEXT, price=NUMBER))
    assert row["status"] == "flagged" and {values(row)[0][1], *row["ambiguous"]["/items/0/price"]} == {1, 1.2}
    example = table("Item,Net price,Gross price", "Cup,5.00,6.00"), {"items": [{"name": "Cup", "price": 6}]}
    for price, examples in ((NUMBER | {"x-column": "gross price"}, None), (NUMBER, [example])):
        row = job(text, listed(name=TEXT, price=price), examples=examples)
        assert (values(row), row["status"]) == ([("Lid", 1.2), ("Box", 2.4)], "complete")
    with pytest.raises(SchemaError, match="x-column of 'price'"):
        job(text, listed(name=TEXT, price=NUMBER | {"x-column": 3}))


def test_a_field_that_must_be_composed_is_the_models_and_so_is_a_list_that_says_so(job):
    def mind(text):
        return {"name": "x", "quantity": 1, "price": 1, "size": "big" if "Crate" in text else "small"}

    schema = listed(**PARTS["properties"]["items"]["items"]["properties"], size={"enum": ["small", "big"]})
    assert values(job(ORDER, schema, mind)) == [(*each, "big" if each[1] == 1 else "small") for each in ITEMS]
    own = record(items=PARTS["properties"]["items"] | {"x-column": False})
    row = job(ORDER, own, lambda text: {"items": [{"name": "Crate", "quantity": 1, "price": 20}]})
    assert (values(row), row["status"]) == (ITEMS[1:2], "complete")


def test_rows_that_a_written_list_lacks_are_missed(job, silent):
    schema = record(
        items=PARTS["properties"]["items"]
        | {"contains": record(name=TEXT, quantity=INTEGER, price={"const": 9})}
    )
    row = job(
        ORDER,
        schema,
        lambda text: {"items": [{"name": "Crate", "quantity": 1, "price": 9}]} if "\n" in text else None,
    )
    assert [each.split()[1] for each in missed(row, ORDER)] == ["Lid", "Lid"]


class Trip(BaseModel):
    day: date
    fare: Decimal


class Driver(BaseModel):
    name: str
    trips: list[Trip]


class Log(BaseModel):
    drivers: list[Driver]


LOG = table(
    "Day,From,Fare",
    "Ines Okafor,,",
    "13/02/2026,Port,12.50",
    "03/04/2026,Mill,8.00",
    "Mei Tanaka,,",
    "01/05/2026,Port,3.10",
)


def test_nested_lists_of_a_python_type_and_a_line_for_each_item(job, silent, tmp_path):
    summary = job(LOG, Log, summary=True, output=tmp_path / "out.jsonl")
    trips = [
        ("Ines Okafor", "2026-02-13", "12.50"),
        ("Ines Okafor", "2026-04-03", "8.00"),
        ("Mei Tanaka", "2026-05-01", "3.10"),
    ]
    assert [each["name"] for each in summary.to_rows()[0]["value"]["drivers"]] == [
        "Ines Okafor",
        "Mei Tanaka",
    ]
    assert convert(tmp_path / "out.jsonl", tmp_path / "a.csv", explode="drivers.trips") == 3
    lines = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    names = ["value.drivers.name", "value.drivers.trips.day", "value.drivers.trips.fare"]
    assert [tuple(line[name] for name in names) for line in lines] == trips
    assert (lines[2]["item"], lines[2]["id"]) == ("/drivers/1/trips/0", "1")
    frame = summary.to_pandas(explode="drivers.trips")
    assert list(frame[names].iloc[1]) == ["Ines Okafor", date(2026, 4, 3), Decimal("8.00")]
    assert len(summary.to_pandas(explode="drivers")) == 2
    with pytest.raises(SettingsError, match="'trips' does not; it has drivers"):
        summary.to_pandas(explode="trips")


def test_an_outer_items_fields_are_the_labelled_lines_above_its_table(job, silent):
    text = "\n\n".join(
        f"Order PO-10{at}\nCustomer: {name}\n{ORDER}" for at, name in enumerate(["Acme", "Borg", "Acme"])
    )
    row = job(text, listed(order_id=TEXT, customer=TEXT, lines=PARTS["properties"]["items"]))
    assert [(*each[:2], len(each[2])) for each in values(row)] == [
        ("PO-100", "Acme", 3),
        ("PO-101", "Borg", 3),
        ("PO-102", "Acme", 3),
    ]


def test_explain_shows_the_mapping(engine, silent):
    assert explain(PARTS, ORDER, engine, max_tokens=40)["mappings"][0]["fields"]["quantity"] == "Qty"


def test_the_questions_for_a_mapping_keep_to_the_batch_size(job, monkeypatch):
    sizes, run = [], calls.run
    monkeypatch.setattr(calls, "run", lambda *given: sizes.append(given[2]) or run(*given))
    job(table("Ware,Menge,Betrag", *(f"Lid {at},{at},{at}.50" for at in range(1, 13))), PARTS, batch_size=2)
    assert len(sizes) > 1 and set(sizes) == {2}
