"""Filters, the search, and what comes into view."""

import random

import pytest
from selenium.webdriver.common.keys import Keys

from schemadecode.evaluation import score
from tests.batch.review.test_losing_nothing import BILL, BOUGHT, ITEMS, TRIP, TRIPS
from tests.fitting.conftest import written
from tests.samples import TEXT, record

pytestmark = pytest.mark.slow


def test_a_field_in_an_item_has_its_own_verdicts(made, page, folder):
    made(BILL, *[BOUGHT] * 4)
    changes = [{}, {"name": "ham"}, {"amount": 6}, {"name": "ham", "amount": 6}]
    labels = [{"expected": BOUGHT[1] | {"items": [ITEMS[0], ITEMS[1] | each, ITEMS[2]]}} for each in changes]
    page.open("out.jsonl", "--expected", written(folder / "right.jsonl", labels))
    assert page.choose(field="/items", verdict="wrong") == ["2", "3", "4"]
    assert page.choose(field="/items/*/name", verdict="missed") == ["2", "4"]
    assert page.choose(field="/items/*/amount", verdict="wrong") == ["3", "4"]
    assert page.chosen() == "/items/1/amount"
    page.choose(field="/items/*/amount")
    assert page.texts(".item .tag") == ["right", "right", "wrong", "wrong"]


def test_least_sure_first_shows_nulls_and_chooses_the_doubtful_value(reviewing, page):
    sure = {"/city": 0.9, "/country": 0.8, "/days": 0.7}
    unsure_null = "Nowhere", dict.fromkeys(TRIPS[0][1]), {"confidence": sure | {"/city": 0.2}}
    reviewing(TRIP, (*TRIPS[0], {"confidence": sure}), unsure_null)
    assert (page.choose(field="/city", order="doubt"), page.chosen()) == (["2", "1"], "/city")
    page.choose(order="doubt")
    page.press("j")
    assert page.chosen() == "/days"


def test_each_count_is_that_of_the_list(reviewing, page):
    draws = random.Random(0)

    def notes():
        confidence = {pointer: draws.random() for pointer in ("/city", "/country", "/days")}
        flags = {
            name: draws.sample(sorted(confidence), draws.randrange(2)) for name in ("overruled", "loops")
        }
        return flags | {"confidence": confidence, "status": draws.choice(["complete", "closed"])}

    reviewing(
        TRIP, *((text, value | {"days": draws.choice([None, 1])}, notes()) for text, value in TRIPS * 3)
    )
    page.press("a", "j", "a", "/", "l", Keys.ENTER)
    for chosen in (
        {},
        {"field": "/days"},
        {"status": "not reviewed", "doubt": "0.5"},
        {"flag": "loop", "field": "/city"},
    ):
        for menu in ("status", "flag", "doubt"):
            page.choose(**chosen)
            options = page.browser.find_elements("css selector", f"#{menu} option")[1:]
            counts = {each.get_attribute("value"): int(each.text.rpartition("(")[2][:-1]) for each in options}
            assert counts == {value: len(page.choose(**chosen | {menu: value})) for value in counts}
    page.choose(status="not reviewed")
    page.press("a")
    assert f"not reviewed ({len(page.texts('.item'))})" in page.texts("#status option")


@pytest.mark.parametrize("size", [(1280, 720), (390, 700), (640, 360)])
def test_the_chosen_value_and_its_mark_come_into_view(reviewing, page, size):
    value = {f"f{at}": f"word{at}x" for at in range(40)}
    page.resize(*size)
    reviewing(
        record(**dict.fromkeys(value, TEXT)), *[(("\n" + "filler " * 30).join(value.values()), value)] * 2
    )
    assert page.browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    for act in (
        lambda: page.press(","),
        lambda: page.press("l" * 12),
        lambda: page.click("/f30"),
        lambda: page.click(page.words("word3x")[0]),
        lambda: (page.choose(field="/f25"), page.press("j")),
    ):
        act()
        assert page.text("mark.active") == value[page.chosen()[1:]]
        assert page.is_in_view("mark.active") and page.is_in_view(".node.active .value")


def test_the_search_ignores_accents_and_typography_and_keeps_the_place(reviewing, page):
    texts = ["Near the Forêt", "So what's up", "Plain", "FORE\u0302T noire", "What’s that"]
    reviewing(record(a=TEXT, b=TEXT), *((text, {"a": "x", "b": "y"}) for text in texts))
    page.press("j", "j", ",")
    for words, found in {"foret": ["1", "4"], "what’s": ["2", "5"], "nothing": []}.items():
        page.press("/", words)
        assert (page.texts(".item strong"), len(page.texts(".found"))) == (found, len(found[:1]))
        page.press(Keys.ESCAPE)
        assert (page.texts("#count, #heading strong"), page.chosen()) == (["5 of 5 rows", "3"], "/b")
    page.press("/", "foret", Keys.ENTER, "j", Keys.ESCAPE)
    assert page.texts("#count, #heading strong") == ["5 of 5 rows", "4"]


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
