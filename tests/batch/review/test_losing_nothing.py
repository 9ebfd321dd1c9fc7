"""Steps by which a reviewer could lose work, or put it in the wrong place."""

import csv
import json
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys

from schemadecode import InputError, convert, extract
from tests.batch.review.driver import lines_of
from tests.fitting.conftest import fit_quickly, written
from tests.samples import TEXT, record

pytestmark = pytest.mark.slow

MAYBE = {"type": ["string", "null"]}
TRIP = record(city=MAYBE, country=MAYBE, days={"type": ["integer", "null"]})
TRIPS = [
    (f"From {city} to {country} for {days} days", {"city": city, "country": country, "days": days})
    for city, country, days in [("Lyon", "Peru", 4), ("Oslo", "Chad", 7), ("Graz", "Mali", 9)]
]
FIRST = TRIPS[0][1]
BILL = record(shop=MAYBE, items={"type": "array", "items": record(name=TEXT, amount={"type": "integer"})})
ITEMS = [{"name": "tea", "amount": 3}, {"name": "bun", "amount": 5}, {"name": "jam", "amount": 8}]
BOUGHT = "Rose: tea 3, bun 5, jam 8", {"shop": "Rose", "items": ITEMS}


def table(corrections):
    convert("out.jsonl", "out.csv", corrections=corrections)
    return list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))


def test_a_double_click_on_another_field_s_word_goes_to_the_chosen_field(reviewing, page):
    reviewing(TRIP, *TRIPS)
    page.click("/city")
    page.click(page.words("Peru")[0], 2)
    page.press("s", "j")
    page.click(page.words("Chad")[0])  # a single one still chooses
    assert page.chosen() == "/country"
    page.select("Oslo")
    page.click("Use selection")
    page.press("j")
    page.click(page.words("Graz")[0], 2)  # and the words may come first
    page.click("/country")
    page.press("s")
    assert page.saved() == {
        1: FIRST | {"city": "Peru"},
        2: TRIPS[1][1] | {"country": "Oslo"},
        3: TRIPS[2][1] | {"country": "Graz"},
    }


@pytest.mark.parametrize(
    "then", ["#accept", "#save", "/days", ".item:nth-child(3)", "mark", "filter", "reload"]
)
def test_a_typed_value_is_taken_whatever_comes_next(reviewing, page, browser, then):
    reviewing(TRIP, *TRIPS)
    page.write("/city", "Nice", then="")
    assert page.text("#progress") == "0 reviewed · a value is being typed"
    if then == "filter":
        page.choose(status="complete")
    elif then == "reload":
        browser.refresh()
    elif then != "#save":
        page.click(then)
    assert page.saved(by_mouse=True) == {1: FIRST | {"city": "Nice"}}


def test_a_typed_value_that_is_refused_stops_what_comes_next(reviewing, page):
    reviewing(TRIP, *TRIPS)
    page.write("/days", "many", then="")
    page.click("#accept")
    assert page.texts("#heading strong, .refusal") == ["1", "“many” cannot be read as one number."]
    assert page.find("#editor").get_property("value") == "many"


@pytest.mark.parametrize(
    ("answer", "city"), [("Keep my work", "Rome"), ("Take the file", "Nice"), ("Cancel", "Rome")]
)
def test_an_older_file_asks_before_it_replaces_work(reviewing, page, answer, city):
    reviewing(TRIP, *TRIPS)
    page.write("/city", "Nice")
    page.press("a", "a", "k", "k")
    older = page.save()
    page.write("/city", "Rome")
    page.save()
    page.load(older)
    assert page.texts("#question li") == ["1"]
    page.click(answer)
    assert page.saved() == {1: FIRST | {"city": city}, 2: TRIPS[1][1]}


@pytest.mark.parametrize("size", [(1280, 720), (390, 700)])
def test_a_double_click_opens_the_editor(reviewing, page, size):
    page.resize(*size)
    reviewing(TRIP, *TRIPS)
    for pointer in ("/days", "/city", "/country", "/days"):
        page.click(pointer, 2)
        assert page.find("#editor").get_property("value") == str(FIRST[pointer[1:]])
        page.press(Keys.ESCAPE)
    assert page.text("#progress") == "0 reviewed"


def test_a_focused_menu_keeps_its_keys(reviewing, page):
    reviewing(TRIP, *TRIPS)
    page.click("/city")
    page.press("/", Keys.TAB, Keys.TAB, "a", "w", "-")
    assert page.texts("#progress, #message") == ["0 reviewed", ""]
    page.press(Keys.ESCAPE, "/", Keys.TAB, Keys.TAB, Keys.DOWN)
    assert (page.find("#status").get_property("value"), page.text("#heading strong")) == ("complete", "1")
    page.press("n", Keys.ESCAPE, "a")
    assert page.saved() == {1: FIRST}


def test_accept_takes_one_row_and_enter_then_edits(reviewing, page):
    reviewing(TRIP, *TRIPS)
    page.click("#accept", 2)
    page.press(Keys.ENTER, "Bern", Keys.ENTER)
    rows = lines_of(page.save())
    assert [(row["expected"]["city"], row["correction"]["accepted"]) for row in rows] == [
        ("Lyon", True),
        ("Bern", False),
    ]


def test_only_what_is_selected_now_is_written(reviewing, page):
    reviewing(TRIP, ("Lyon or Nice\nThe last line", FIRST), *TRIPS)
    page.click("/country")
    page.select("Nice")
    page.click(page.words("The last")[0])
    page.press("s")
    assert page.texts("#progress, .refusal") == ["0 reviewed", "Select some words in the document first."]
    page.select("Nice")
    page.click(page.words("last")[0], 3)
    page.press("s")
    page.select("Nice")
    page.press("j", ".", "s")
    assert page.saved() == {1: FIRST | {"country": "The last line"}}


@pytest.mark.parametrize("size", [(1280, 720), (390, 700), (640, 360)])
def test_a_refusal_is_in_view_and_in_plain_words(reviewing, page, size):
    names = [f"field {at}" for at in range(40)]
    page.resize(*size)
    reviewing(record(**dict.fromkeys(names, TRIP["properties"]["days"])), ("None", dict.fromkeys(names)))
    page.press(",", "e", "2.5", Keys.ENTER)
    assert page.text(".refusal") == "It must be a whole number or null."
    assert page.is_in_view(".refusal") and page.is_in_view("/field 39")


def test_a_text_that_is_cleared_becomes_nothing(reviewing, page):
    schema = record(a=MAYBE, b=TEXT, c=TEXT, d=MAYBE) | {"required": ["a", "c", "d"]}
    reviewing(schema, ("x", dict.fromkeys("abcd", "x")))
    for pointer, text in {"/a": "", "/b": "", "/c": "", "/d": " "}.items():
        page.write(pointer, text)
    assert page.saved() == {1: {"a": None, "c": "", "d": None}}


def test_the_page_judges_an_email_as_convert_does(reviewing, page):
    schema = record(plain=TEXT | {"format": "email"}, wide=TEXT | {"format": "idn-email"})
    reviewing(schema, ("x", {"plain": "a@b.de", "wide": "a@b.de"}))
    page.write("/plain", "jörg@müller.de")
    assert page.text(".refusal") == "It must be an email address in plain letters."
    page.press(Keys.ESCAPE)
    page.write("/wide", "jörg@müller.de")
    assert [(row["value.plain"], row["value.wide"]) for row in table(page.save())] == [
        ("a@b.de", "jörg@müller.de")
    ]


def test_corrections_follow_their_rows_when_rows_are_put_first(page, wanting, browser, folder, cli):
    model = wanting('{"a": "x"}')

    def job(*texts):
        source = written(Path("in.jsonl"), [{"text": each} for each in texts])
        extract(source, schema=record(a=TEXT), model=model, output="out.jsonl", progress=False)

    job("one", "two")
    page.open("out.jsonl")
    page.press("j", "e", "mended", Keys.ENTER)
    saved = page.save()
    for texts in (["new", "one", "two"], ["newer", "new", "one", "between", "two"]):
        job(*texts)
        assert [row["value.a"] for row in table(saved)] == ["x"] * (len(texts) - 1) + ["mended"]
    cli("review", "out.jsonl", "-o", "p.html")
    browser.refresh()
    assert page.saved() == {5: {"a": "mended"}}


def test_an_edit_settles_its_own_value_alone(reviewing, page):
    doubts = ["/shop", "/items/0/amount", "/items/1/amount", "/items/2/amount", "/items/2/name"]
    notes = {"needs_review": doubts, "ambiguous": {"/items/2/amount": [80]}, "status": "flagged"}
    reviewing(BILL, (*BOUGHT, notes))

    def left():
        (row,) = table(page.save())
        assert page.texts("#record .needs-review") == ["needs review"] * len(
            json.loads(row["needs_review"] or "[]")
        )
        return row["needs_review"], row["status"]

    page.write("/items/1/amount", "6")
    page.click("/items/0/name")
    page.press("-")
    assert left() == ('["/shop", "/items/1/amount", "/items/1/name"]', "flagged")
    page.click("/items/1/amount")
    page.click("Keep this one")
    assert left() == ('["/shop", "/items/1/name"]', "complete")
    page.press("a")
    assert left() == ("", "complete")


def test_the_page_says_saved_only_of_a_file_that_it_has_seen(reviewing, page, browser):
    reviewing(TRIP, *TRIPS)
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "deny"})
    page.press("a", "w")
    assert page.text("#progress") == "1 reviewed · all sent to your downloads"
    assert page.text("#message").startswith("The browser was asked to download 1 row")
    page.press("a")
    path = page.save()
    page.press("u")
    assert page.text("#progress") == "1 reviewed · 1 not yet saved to a file"
    browser.refresh()
    assert page.text("#progress") == "1 reviewed · 1 not yet saved to a file"
    page.load(path)
    assert page.text("#progress") == "2 reviewed · all saved"


def test_a_value_and_a_row_can_be_reset_after_a_reload(reviewing, page, browser):
    reviewing(BILL, BOUGHT)
    page.write("/shop", "Lily")
    page.write("/items/2/amount", "9")
    page.click("/items/0")
    page.press("-")
    browser.refresh()
    page.click("/items/1/amount")
    assert "the model had 8" in page.text(".node.active")
    page.press("r")
    assert page.saved() == {1: {"shop": "Lily", "items": ITEMS[1:]}}
    page.click("/items")
    page.press("r")
    assert page.saved() == {1: {"shop": "Lily", "items": ITEMS}}
    page.click("Reset row")
    assert (page.value("/shop"), page.texts(".tag.corrected")) == ("Rose", [])
    page.press("u")
    assert page.value("/shop") == "Lily"


def test_an_item_that_is_given_up_or_unfinished_costs_no_other_work(reviewing, page, browser):
    reviewing(BILL, BOUGHT)
    page.write("/shop", "Lily")
    page.click("/items")
    page.press("+", Keys.ESCAPE)
    assert (page.texts(".count"), "unfinished" in page.text("#progress")) == (["3 items"], False)
    page.press("+", "pie", Keys.ENTER)
    assert page.saved() == {1: {"shop": "Lily", "items": ITEMS}}
    assert "It lacks the unfinished items of row 1." in page.text("#message")
    assert page.text("#progress") == "1 reviewed · 1 not yet saved to a file · 1 unfinished"
    browser.refresh()
    page.press("a", "e", "2", Keys.ENTER)
    assert page.saved()[1]["items"] == [*ITEMS, {"name": "pie", "amount": 2}]


@pytest.mark.parametrize("removed", [0, 2])
def test_two_tabs_share_one_work(reviewing, page, browser, removed):
    reviewing(BILL, BOUGHT)
    page.write("/items/2/name", "honey", then="")
    first, address = browser.current_window_handle, browser.current_url
    browser.switch_to.new_window("tab")
    browser.get(address)
    page.click(f"/items/{removed}")
    page.press("-")
    browser.close()
    browser.switch_to.window(first)
    said = page.wait(lambda: page.text("#message"))
    if removed:
        assert "“honey” was not set" in said
    items = [ITEMS[1], {"name": "honey", "amount": 8}] if not removed else ITEMS[:2]
    assert page.saved(by_mouse=True) == {1: {"shop": "Rose", "items": items}}


def test_a_page_with_no_documents_says_so_at_once(made, page):
    made(TRIP, *TRIPS)
    Path("in.jsonl").unlink()
    page.open("out.jsonl")
    assert "`fit` cannot learn from its corrections" in page.text(".notice")
    assert page.is_in_view(".notice")
    page.write("/city", "Nice")
    assert table(page.save())[0]["value.city"] == "Nice"


def test_a_row_with_no_text_does_not_spoil_the_file(reviewing, page, model_folder, caplog):
    more = [(f"{text} {at}", value) for at in range(4) for text, value in TRIPS]
    reviewing(TRIP, ("", None, {"status": "error", "error": "it has no text"}), *more)
    page.write("/city", "Nice")
    page.press("a" * 13)
    path = page.save()
    assert table(path)[0]["value.city"] == "Nice"
    fit_quickly(path, schema=TRIP, model=model_folder, output="reader", steps=1)
    assert "rows with no text" in caplog.text


def test_a_file_that_is_not_this_job_s_is_refused_whole(reviewing, page, made):
    reviewing(TRIP, *TRIPS)
    page.press("a")
    path = page.save()
    broken = written(page.folder / "broken.jsonl", [*lines_of(path), {"expected": 1}])
    page.open("out.jsonl")
    page.load(broken)
    assert page.texts("#progress, #message") == [
        "0 reviewed",
        "Nothing was opened. Line 2: this page did not save it",
    ]
    reviewing(TRIP, *TRIPS, locale="de")
    page.load(path)
    assert page.text("#message") == "Nothing was opened. Line 1: it was made for another job"
    with pytest.raises(InputError, match="line 1: it was made for another job"):
        table(path)
