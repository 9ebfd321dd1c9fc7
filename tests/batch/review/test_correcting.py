"""Each kind of correction, from the page to the table and to a fitted model."""

import datetime
import json
import shutil
from decimal import Decimal
from pathlib import Path
from typing import Literal

import pydantic
import pytest
from selenium.webdriver.common.keys import Keys

from schemadecode import Engine, extract
from schemadecode.evaluation import score
from tests.batch.review.driver import lines_of
from tests.batch.review.test_losing_nothing import BILL, BOUGHT, ITEMS, TRIP, TRIPS, table
from tests.fitting.conftest import PET, fit_quickly, pets, written
from tests.samples import TEXT, record
from tests.tiny import Undecided

pytestmark = pytest.mark.slow

LINE = record(name=TEXT | {"minLength": 2}, amount={"type": "integer", "minimum": 0})
TILL = record(
    shop={"type": ["string", "null"]},
    paid={"enum": ["cash", "card"]},
    day={"type": ["string", "null"], "format": "date"},
    lines={"type": "array", "items": {"$ref": "#/$defs/line"}, "maxItems": 2},
) | {"$defs": {"line": LINE}}
FIRST = {"shop": "Tea", "paid": "cash", "day": None, "lines": [{"name": "tea", "amount": 2**64 + 1}]}
STORED = Path(__file__).parents[2] / "stored"


def test_each_kind_of_correction_reaches_the_table(page, browser, tokenizer, folder):
    mind = {json.dumps(FIRST): 1.0, json.dumps(FIRST | {"paid": "card"}): 0.5}
    source = written(
        folder / "bills.jsonl", [{"body": f"😀 Tea House {at}: tea, bun 1,500"} for at in range(3)]
    )
    settings = {
        "schema": TILL,
        "model": Engine((Undecided(tokenizer, mind), tokenizer)),
        "text_field": "body",
    }
    extract(source, **settings, confidence=True, output="out.jsonl", progress=False)
    page.open("out.jsonl")
    page.select("Tea House")
    page.press(".", "s", ".", "1")
    assert page.texts("mark") == ["Tea House", "tea"]
    page.click("/lines")
    page.press("+", "x", Keys.ENTER)
    assert page.text(".refusal") == "It must have at least 2 characters."
    page.press(Keys.BACKSPACE, "=bun<b>", Keys.TAB, "-4", Keys.ENTER)
    assert page.text(".refusal") == "It must be at least 0."
    page.press(Keys.ESCAPE, "a")
    assert page.text(".refusal") == "It needs a value."
    page.select("1,500")
    page.press("s", "+")
    assert page.text(".refusal") == "The list may have 2 items at most."
    page.press("a", ".", "n", "u", ".", "e", "card", Keys.ENTER, "u", "a")
    page.click("/lines/0/name")
    page.press("-")
    browser.refresh()
    assert page.texts("#progress, #heading strong") == ["3 reviewed · 3 not yet saved to a file", "3"]
    path = page.save()
    first = FIRST | {
        "shop": "Tea House",
        "paid": "card",
        "lines": [*FIRST["lines"], {"name": "=bun<b>", "amount": 1500}],
    }
    assert [row["expected"] for row in lines_of(path)] == [first, FIRST, FIRST | {"lines": []}]
    rows = table(path)
    assert [row["corrected"] for row in rows] == ['["/shop", "/paid", "/lines"]', "", '["/lines"]']
    assert (rows[0]["value.shop"], "/shop" in rows[0]["confidence"]) == ("Tea House", False)
    assert score("out.jsonl", path)["fields"]["/paid"]["right"] == 2
    assert extract([{"body": "tea"}], **settings, examples=path, progress=False).complete == 1


@pytest.mark.parametrize("size", [(1280, 720), (390, 720)])
def test_the_whole_loop(size, page, browser, model_folder, folder):
    truth = {row["text"]: row["expected"] for row in pets(12)}
    settings = {"max_tokens": 40, "confidence": True, "progress": False}
    source = written(folder / "pets.jsonl", [{"text": each} for each in truth])
    extract(source, schema=PET, model=model_folder, grounded=True, output="out.jsonl", **settings)
    page.resize(*size)
    page.open("out.jsonl")
    for order, count in (("doubt", 2), ("random", 12)):
        page.choose(order=order)
        for _ in range(count):
            wanted = truth[page.text("#document")]
            page.click("/name")
            page.select(wanted["name"])
            page.press("s", ".", *(["e", str(wanted["age"]), Keys.ENTER] if wanted["age"] else "n"))
            page.click("#accept")
        browser.refresh()
    rows = lines_of(path := page.save())
    assert {row["text"]: row["expected"] for row in rows} == truth
    assert {row["correction"]["order"] for row in rows} == {"random"}
    fit_quickly(path, model=model_folder, output="reader", steps=5)
    assert extract("pets.jsonl", model="reader", **settings).errors == 0


def test_an_ambiguous_value_takes_its_other_reading(reviewing, page):
    notes = {"status": "flagged", "ambiguous": {"/day": ["2025-04-03"]}, "spans": {"/day": [4, 14]}}
    day = {"day": "2025-03-04"}
    reviewing(record(day=TEXT | {"format": "date"}), ("Never", day), ("Due 03/04/2025", day, notes))
    assert (page.choose(flag="ambiguous"), page.chosen()) == (["2"], "/day")
    page.click('1: "2025-04-03"')
    assert page.text("mark.active") == "03/04/2025"
    assert [(row["status"], row["value.day"]) for row in table(page.save())][1] == ("complete", "2025-04-03")


@pytest.mark.parametrize("line", ["| {} | A | {} |", "{}\t{}", "{}    {}", "{} {}"])
def test_a_missed_passage_becomes_an_item_or_is_declined(reviewing, page, line):
    lines = [line.format(*each) for each in [("tea", 3), ("iced bun", "1,500"), ("jam", 8), ("Total", 9)]]
    text = "\n".join(["😀 Rose", *lines])
    missed = {"/items": [[text.index(each), text.index(each) + len(each)] for each in lines[1::2]]}
    reviewing(
        BILL, BOUGHT, (text, {"shop": "Rose", "items": ITEMS[::2]}, {"status": "flagged", "missed": missed})
    )
    assert (page.choose(flag="items missed"), page.texts("#document .missed")) == (["2"], lines[1::2])
    page.click("Make it an item")
    row = table(page.save())[1]
    assert json.loads(row["value.items"]) == [ITEMS[0], {"name": "iced bun", "amount": 1500}, ITEMS[2]]
    assert (row["status"], json.loads(row["missed"])) == ("flagged", {"/items": missed["/items"][1:]})
    page.click("It is no item")
    assert table(page.save())[1]["status"] == "complete"


def test_a_made_up_item_flags_its_row_until_it_is_accepted(reviewing, page):
    notes = {"status": "flagged", "ungrounded": ["/items/0/name", "/items/0/amount"]}
    reviewing(BILL, ("Rose, closed", {"shop": "Rose", "items": ITEMS[:1]}, notes))
    page.write("/shop", "Rosa")
    assert table(page.save())[0]["status"] == "flagged"
    page.click("Accept")
    assert table(page.save())[0]["status"] == "complete"


def test_an_unread_part_is_settled_by_a_look(reviewing, page):
    unread = [{"part": "<b>plan.dwg", "why": "it is in no known format"}]
    reviewing(TRIP, TRIPS[0], (*TRIPS[1], {"status": "flagged", "unread": unread}))
    assert (page.choose(flag="unread"), page.texts(".unread bdi, b")) == (["2"], ["<b>plan.dwg"])
    page.write("/days", "8")
    assert table(page.save())[1]["status"] == "flagged"
    page.click("I have looked")
    assert table(page.save())[1]["status"] == "complete"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    bark: str


class Sale(pydantic.BaseModel):
    price: Decimal
    paid: Decimal = pydantic.Field(gt=0)
    at: datetime.datetime
    pet: Cat | Dog = pydantic.Field(discriminator="kind")

    @pydantic.model_validator(mode="after")
    def adds_up(self):
        assert self.price == self.paid, "it does not add up"
        return self


def test_a_draft_is_shown_with_its_validator_s_message_and_mended(page, wanting):
    draft = {"price": 12.5, "paid": 2, "at": "2025-03-04T10:00:00", "pet": {"kind": "cat", "lives": 9}}
    source = written(Path("in.jsonl"), [{"text": "Price $12.50 on 4 March 2025 at 3:30 pm"}])
    extract(
        source,
        schema=Sale,
        model=wanting(json.dumps(draft)),
        grounded=False,
        output="out.jsonl",
        progress=False,
    )
    page.open("out.jsonl")
    assert (page.choose(flag="draft"), "it does not add up" in page.text(".failure")) == (["1"], True)
    for pointer, words in {"/paid": "$12.50", "/at": "4 March 2025 at 3:30 pm"}.items():
        page.click(pointer)
        page.select(words)
        page.press("s")
    page.click("/pet/kind")
    page.press("e", "dog", Keys.ENTER, "a")
    assert (page.chosen(), page.text(".refusal")) == ("/pet/bark", "It needs a value.")
    page.press("e", "loud", Keys.ENTER)
    page.click("/pet/lives")
    page.press("n")
    sale = Sale.model_validate(page.saved()[1])
    assert (str(sale.paid), sale.at.hour, sale.pet.bark) == ("12.50", 15, "loud")
    assert table(page.save())[0]["status"] == "complete"


@pytest.mark.parametrize("sample", ["corrections-1", "corrections-2"])
def test_a_file_of_any_release_opens_whole(page, folder, sample):
    shutil.copytree(STORED / sample, folder, dirs_exist_ok=True)
    page.open("out.jsonl")
    page.load(path := folder / "out.corrections.jsonl")
    assert page.texts("#progress, #message") == ["3 reviewed · all saved", "Opened 3 rows."]
    again = page.save()
    assert [row["expected"] for row in lines_of(again)] == [row["expected"] for row in lines_of(path)]
    assert table(again) == table(path)


def test_a_value_that_an_older_page_took_wrongly_opens_to_be_mended(reviewing, page, folder):
    reviewing(record(mail=TEXT | {"format": "email"}), ("x", {"mail": "a@b.de"}))
    page.press("a")
    (row,) = lines_of(page.save())
    older = row | {"expected": {"mail": "jörg@müller.de"}, "correction": row["correction"] | {"version": 1}}
    page.open("out.jsonl")
    page.load(written(folder / "older.jsonl", [older]))
    assert (page.choose(status="unfinished"), page.value("/mail")) == (["1"], "jörg@müller.de")


def test_work_that_the_first_release_kept_in_the_browser_is_still_there(reviewing, page, browser):
    reviewing(TRIP, *TRIPS)
    page.press("a")
    members = [
        ["city", {"value": '"Nice"', "isEdited": True}],
        ["country", {"value": '"Peru"'}],
        ["days", {"value": "4"}],
    ]
    entry = {
        "format": "schemadecode-corrections",
        "version": 1,
        "record": {"members": members},
        "order": "random",
    }
    browser.execute_script("localStorage.setItem(localStorage.key(0), arguments[0])", json.dumps(entry))
    browser.refresh()
    (row,) = lines_of(page.save())
    assert (row["expected"], row["correction"]["order"]) == (TRIPS[0][1] | {"city": "Nice"}, "random")
