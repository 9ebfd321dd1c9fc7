"""Whatever is done, a saved file is what the page shows, and both are what the actions should give."""

import copy
import json
import random

import pytest
from selenium.webdriver.common.keys import Keys

from tests.batch.review.driver import lines_of
from tests.batch.review.test_losing_nothing import BILL, table
from tests.fitting.conftest import fit_quickly

pytestmark = pytest.mark.slow

WORDS = ["tea", "bun", "jam", "pie", "ham", "egg"]


class Reviewer:
    """Acts on the page, and keeps its own account of what each row should then be."""

    def __init__(self, page, draws, firsts):
        self.page, self.draws, self.firsts = page, draws, firsts
        self.records, self.undoable, self.files, self.count = {}, [], [], 0
        self.accepted = set()

    @property
    def row(self):
        return int(self.page.text("#heading strong") or 0)

    def change(self, row, how=lambda record: None, accepts=False):
        self.undoable.append((dict(self.records), set(self.accepted)))
        how(record := copy.deepcopy(self.records.get(row, self.firsts[row])))
        self.accepted |= {row} if accepts else set()
        self.records[row] = record

    def items(self, row):
        return self.records.get(row, self.firsts[row])["items"]

    def fresh(self):
        self.count += 1
        return 100 + self.count

    def type(self, row):
        text = f'shop "{self.fresh()}" é'
        self.page.write("/shop", text, then=self.draws.choice([Keys.ENTER, Keys.TAB + Keys.ESCAPE, ""]))
        self.page.click("/items")
        self.change(row, lambda record: record.update(shop=text))

    def type_wrongly(self, row):
        if self.items(row):
            self.page.write("/items/0/amount", "x")
            self.page.click("#accept")
            self.page.press(Keys.ESCAPE)

    def amount(self, row):
        if self.items(row):
            at, amount = self.draws.randrange(len(self.items(row))), self.fresh()
            self.page.write(f"/items/{at}/amount", str(amount))
            self.change(row, lambda record: record["items"][at].update(amount=amount))

    def select(self, row):
        self.page.click("/shop")
        self.page.click(self.page.words(word := self.draws.choice(WORDS))[0], 2)
        self.page.press("s")
        self.change(row, lambda record: record.update(shop=word))

    def null(self, row):
        self.page.click("/shop")
        self.page.press("n")
        self.change(row, lambda record: record.update(shop=None))

    def add(self, row):
        self.page.click("/items")
        if len(self.items(row)) > 5 or self.draws.random() < 0.3:
            return self.page.press("+", Keys.ESCAPE)
        item = {"name": self.draws.choice(WORDS), "amount": self.fresh()}
        self.page.press("+", item["name"], Keys.TAB, str(item["amount"]), Keys.ENTER)
        self.change(row, lambda record: record["items"].append(item))
        self.undoable.clear()  # it took three steps, of which two are unfinished

    def remove(self, row):
        if self.items(row):
            self.page.click(f"/items/{(at := self.draws.randrange(len(self.items(row))))}/name")
            self.page.press("-")
            self.change(row, lambda record: record["items"].pop(at))

    def accept(self, row):
        self.page.click("#accept") if self.draws.random() < 0.5 else self.page.press("a")
        self.change(row, accepts=True)

    def reset(self, row):
        if row in self.records:
            self.page.press("R")
            self.change(row)
            del self.records[row]
            self.accepted.discard(row)

    def undo(self, _):
        if self.undoable:
            self.page.press("u")
            self.records, self.accepted = self.undoable.pop()

    def move(self, _):
        self.page.press(self.draws.choice(["j", "k", "jjj", "kkk", Keys.HOME, Keys.END]))

    def filter(self, _):
        status, order = (
            self.draws.choice(["", "", "reviewed", "not reviewed"]),
            self.draws.choice(["", "random"]),
        )
        self.page.choose(status=status, order=order)

    def reload(self, _):
        self.page.browser.refresh()
        self.undoable.clear()

    def open(self, _):
        if self.files:
            path, records, accepted = self.draws.choice(self.files)
            self.page.load(path)
            differing = [
                row for row in sorted(records) if self.records.get(row, records[row]) != records[row]
            ]
            assert self.page.texts("#question li") == list(map(str, differing))
            is_mine = differing and self.draws.random() < 0.5
            if differing:
                self.page.click("Keep my work" if is_mine else "Take the file")
            taken = {row: each for row, each in records.items() if not (is_mine and row in differing)}
            self.undoable += [(dict(self.records), set(self.accepted))] * bool(taken)
            self.records = self.records | taken
            self.accepted = (self.accepted - (taken.keys() & differing)) | (accepted & taken.keys())

    def save(self, _):
        if not self.records:
            return
        path = self.page.save()
        rows = lines_of(path)
        assert {row["id"]: row["expected"] for row in rows} == self.records
        assert {row["id"] for row in rows if row["correction"]["accepted"]} == self.accepted
        assert self.page.text("#progress") == f"{len(rows)} reviewed · all sent to your downloads"
        shown = [(row["value.shop"] or None, json.loads(row["value.items"])) for row in table(path)]
        assert shown == [tuple(each.values()) for each in (self.firsts | self.records).values()]
        self.files.append((path, dict(self.records), set(self.accepted)))

    def look(self):
        if row := self.row:
            record = self.records.get(row, self.firsts[row])
            values = [
                record["shop"] or "null",
                *(str(each) for item in record["items"] for each in item.values()),
            ]
            assert [each for each in self.page.texts("#record .value") if each not in ("", "[]")] == values


@pytest.mark.parametrize("seed", range(2))
def test_the_saved_file_is_what_the_page_shows(reviewing, page, model_folder, seed):
    draws = random.Random(seed)
    items = [{"name": word, "amount": 7} for word in WORDS]
    firsts = {
        row: {"shop": "Rose", "items": list(map(dict, draws.choices(items, k=draws.randrange(4))))}
        for row in range(1, 13)
    }
    reviewing(BILL, *((f"Rose {row}: {' 7, '.join(WORDS)} 7", each) for row, each in firsts.items()))
    reviewer = Reviewer(page, draws, firsts)
    on_a_row = ["type", "type_wrongly", "amount", "select", "null", "add", "remove", "accept", "reset"]
    anywhere = ["undo", "undo", "move", "move", "filter", "reload", "open", "save"]
    for _ in range(200):
        row = reviewer.row
        getattr(reviewer, draws.choice(on_a_row * bool(row) + anywhere))(row)
        reviewer.look()
    page.choose()
    page.press(Keys.HOME)
    for row in firsts:
        reviewer.accept(row)
    reviewer.save(None)
    assert len(reviewer.files) > 4
    fit_quickly(reviewer.files[-1][0], schema=BILL, model=model_folder, output="reader", steps=1)
