import csv
import json
import random
import time
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from schemadecode import Engine, InputError, convert, extract
from schemadecode.evaluation import score
from tests.fitting.conftest import PET, pets, quickly, written  # noqa: F401
from tests.samples import TEXT, record
from tests.tiny import Undecided

pytestmark = pytest.mark.slow

LINE = record(name=TEXT | {"minLength": 2}, amount={"type": "integer", "minimum": 0})
BILL = record(
    shop={"type": ["string", "null"]},
    paid={"enum": ["cash", "card"]},
    day={"type": ["string", "null"], "format": "date"},
    lines={"type": "array", "items": {"$ref": "#/$defs/line"}, "maxItems": 2},
) | {"$defs": {"line": LINE}}
FIRST = {"shop": "Tea", "paid": "cash", "day": None, "lines": [{"name": "tea", "amount": 2**64 + 1}]}
SELECT = """
const pane = document.getElementById("document"), range = new Range();
const texts = document.createTreeWalker(pane, NodeFilter.SHOW_TEXT);
let start = pane.textContent.indexOf(arguments[0]), end = start + arguments[0].length;
for (let node; (node = texts.nextNode()); start -= node.length, end -= node.length) {
  if (start >= 0 && start < node.length) range.setStart(node, start);
  if (end > 0 && end <= node.length) range.setEnd(node, end);
}
getSelection().removeAllRanges();
getSelection().addRange(range);
"""


@pytest.fixture
def bills(folder, tokenizer, page):
    mind = {json.dumps(FIRST): 1.0, json.dumps(FIRST | {"paid": "card"}): 0.5}
    source = written(
        folder / "bills.jsonl", [{"body": f"😀 Tea House {at}: tea, bun 1,500"} for at in range(3)]
    )
    settings = {
        "schema": BILL,
        "model": Engine((Undecided(tokenizer, mind), tokenizer)),
        "text_field": "body",
    }
    extract(source, **settings, confidence=True, output="out.jsonl", progress=False)
    page.open("out.jsonl")
    return settings


@pytest.fixture
def saved(browser, folder, page):
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})

    def save():
        path = folder / "out.corrections.jsonl"
        page.press("w")
        for _ in range(200):
            if path.exists() and path.stat().st_size:
                return path
            time.sleep(0.05)
        raise AssertionError(page.texts("#message"))

    return save


def click(browser, pointer):
    browser.find_element("css selector", f"[data-pointer='{pointer}'] .name").click()


def test_each_kind_of_correction_reaches_the_table(bills, page, browser, saved):
    browser.execute_script(SELECT, "Tea House")
    page.press(".", "s", ".", "1")
    assert page.texts("mark") == ["Tea House", "tea"]
    click(browser, "/lines")
    page.press("+", "x", Keys.ENTER)
    assert page.texts(".refusal") == ["It must be no fewer characters than 2."]
    page.press(Keys.BACKSPACE, "=bun<b>", Keys.ENTER, "a")
    assert page.texts(".refusal, #progress") == [
        "1 reviewed · 1 not yet saved to a file · 1 unfinished",
        "It needs a value.",
    ]
    page.press("e", "-4", Keys.ENTER)
    assert page.texts(".refusal") == ["It must be at least 0."]
    page.press(Keys.ESCAPE)
    browser.execute_script(SELECT, "1,500")
    page.press("s", "+")
    assert "no more items than 2" in page.texts(".refusal")[0]
    page.press("a", ".", "n", "u", "a")
    click(browser, "/lines/0/name")
    page.press("-")
    browser.refresh()
    assert page.texts("#progress, #heading strong") == ["3 reviewed · 3 not yet saved to a file", "3"]
    path = saved()
    assert page.texts("#progress") == ["3 reviewed · all saved"]
    first = FIRST | {
        "shop": "Tea House",
        "paid": "card",
        "lines": [*FIRST["lines"], {"name": "=bun<b>", "amount": 1500}],
    }
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    assert [row["expected"] for row in rows] == [first, FIRST, FIRST | {"lines": []}]

    convert("out.jsonl", "out.csv", corrections=path)
    table = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["corrected"] for row in table] == ['["/shop", "/paid", "/lines"]', "", '["/lines"]']
    assert (table[0]["value.shop"], "/shop" in table[0]["confidence"]) == ("Tea House", False)
    assert score("out.jsonl", path)["fields"]["/paid"]["right"] == 2
    assert extract([{"body": "tea"}], **bills, examples=path, progress=False).complete == 1

    page.open("out.jsonl")
    browser.find_element("id", "file").send_keys(str(path))
    time.sleep(0.3)
    assert page.texts("#progress, #message") == ["3 reviewed · all saved", "Opened 3 rows."]
    extract("bills.jsonl", **bills, output="other.jsonl", progress=False)
    page.open("other.jsonl")
    browser.find_element("id", "file").send_keys(str(path))
    time.sleep(0.3)
    assert page.texts("#message") == ["Nothing was opened. Line 1: it was made for another job"]
    with pytest.raises(InputError, match="line 1: it was made for another job"):
        convert("other.jsonl", "other.csv", corrections=path)


@pytest.mark.parametrize("size", [(1280, 720), (390, 720), (640, 360)])
def test_the_whole_loop(size, page, browser, saved, model_folder, folder, quickly):  # noqa: F811
    truth = {row["text"]: row["expected"] for row in pets(12)}
    settings = {"max_tokens": 40, "confidence": True, "progress": False}
    extract(
        written(folder / "pets.jsonl", [{"text": each} for each in truth]),
        schema=PET,
        model=model_folder,
        grounded=True,
        output="out.jsonl",
        **settings,
    )
    metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        page.open("out.jsonl")
        assert browser.execute_script("return document.getElementById('list').clientHeight") >= 112
        assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        for order, count in (("doubt", 2), ("random", 12)):
            Select(browser.find_element("id", "order")).select_by_value(order)
            for _ in range(count):
                wanted = truth[page.texts("#document")[0]]
                browser.execute_script(SELECT, wanted["name"])
                page.press(".", "s", ".", *(["e", str(wanted["age"]), Keys.ENTER] if wanted["age"] else "n"))
                browser.find_element("id", "accept").click()
            browser.refresh()
        path = saved()
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    assert {row["text"]: row["expected"] for row in rows} == truth
    assert {row["correction"]["order"] for row in rows} == {"random"}
    quickly(path, model=model_folder, output="reader", steps=5)
    assert extract("pets.jsonl", model="reader", **settings).errors == 0


@pytest.mark.parametrize("seed", range(4))
def test_the_pages_counts_are_those_of_score(seed, page, folder):
    draws = random.Random(seed)

    def some_record(is_sparse):
        found = {
            "name": draws.choice(["a", "b", None, 4500, "4500"]),
            "addr": draws.choice([None, {"city": None}, {"city": draws.choice("xy"), "a/b": 1}]),
            "tags": draws.choices("xyz", k=draws.randrange(4)),
            "lines": [
                {"n": draws.randrange(2), "tags": ["t"] * draws.randrange(2)}
                for _ in range(draws.randrange(3))
            ],
        }
        return {key: each for key, each in found.items() if each or not is_sparse}

    rows = [{"id": at, "row": at, "status": "complete", "value": some_record(seed > 1)} for at in range(40)]
    rows[3] |= {"status": "error", "value": None}
    written(folder / "out.jsonl", rows)
    written(folder / "right.jsonl", [{"id": at, "expected": some_record(seed % 2)} for at in range(40)])
    page.open("out.jsonl", "--expected", "right.jsonl")
    cells = page.texts("#scores td")
    assert {cells[at]: list(map(int, cells[at + 1 : at + 4])) for at in range(0, len(cells), 4)} == {
        field: [each["right"], each["given"] - each["right"], each["expected"] - each["right"]]
        for field, each in score("out.jsonl", "right.jsonl")["fields"].items()
    }
