"""The images of documents, and long lists as tables."""

import base64
import io
import json
import random
from pathlib import Path

import pytest
from PIL import Image
from selenium.webdriver.common.keys import Keys

from schemadecode import extract
from tests.batch.review.test_losing_nothing import BILL, table
from tests.batch.review.test_review import embedded
from tests.documents.made import in_columns, mail, placed, rendered, saved
from tests.samples import TEXT, record

pytestmark = pytest.mark.slow

NOTE = record(shop=TEXT, total={"type": ["number", "null"]})
PAGES = [(60, 60, "Rose Garden Shop"), (60, 90, "Sold by <b>Lily</b>")], [(300, 400, "Total due: 1,250.50")]
# The box of the chosen value, in fractions of the image.
BOX = """
const frame = document.getElementById("picture").getBoundingClientRect();
const { left, top, right, bottom } = document.querySelector(".box.active").getBoundingClientRect();
return [left, top, right, bottom].map((side, at) =>
  at % 2 ? (side - frame.top) / frame.height : (side - frame.left) / frame.width);
"""


@pytest.fixture
def documents(folder, wanting, rows):
    def job(answer=None, **files):
        Path("files").mkdir()
        for name, data in files.items():
            Path("files", name.replace("_", ".")).write_bytes(data)
        model = wanting(json.dumps(answer or {"shop": "Rose", "total": 1250.5}))
        extract("files", schema=NOTE, model=model, output="out.jsonl", progress=False)
        return rows()

    return job


def ink(page, box):
    """The share of dark pixels there, in the image that the page shows."""
    shown = page.browser.execute_script("return document.querySelector('#picture img').src").partition(",")[2]
    image = Image.open(io.BytesIO(base64.b64decode(shown))).convert("L")
    part = image.crop([round(side * size) for side, size in zip(box, image.size * 2, strict=True)])
    return sum(part.histogram()[:128]) / (part.width * part.height)


def turned_by_exif(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(image.rotate(90, expand=True), "JPEG", exif=exif)


@pytest.mark.parametrize("kind", ["pdf", "eml", "jpg"])
def test_a_value_s_box_is_on_its_words_and_each_side_shows_the_other(documents, page, kind):
    data = {
        "pdf": lambda: placed(*PAGES, size=14),
        "eml": lambda: mail(
            first_pdf=placed(PAGES[0], size=14), second_pdf=placed(PAGES[1], size=14)
        ).as_bytes(),
        "jpg": lambda: turned_by_exif(rendered(placed([*PAGES[0], *PAGES[1]], size=14), 100)),
    }[kind]()
    (row,) = documents(**{f"a_{kind}": data})
    page.open("out.jsonl")
    for pointer in ("/total", "/shop"):
        page.click(pointer)
        page.wait(lambda: page.is_in_view(".box.active"))
        ((number, *box),) = row["boxes"][pointer]
        assert page.texts("#page-number") == ([] if kind == "jpg" else [f"{number} / 2"])
        assert page.browser.execute_script(BOX) == pytest.approx(box, abs=0.004)
        assert ink(page, box) > 0.08
    page.click(page.words("1,250.50")[0])
    assert (page.chosen(), page.is_in_view(".box.active")) == ("/total", True)
    page.press("[")
    page.click(page.place(".box:not(.active)"))
    assert (page.chosen(), page.text("mark.active"), page.texts("b")) == ("/shop", "Rose", [])


def test_a_drag_over_the_image_makes_its_words_the_value(documents, page, browser):
    (row,) = documents({"shop": "Rose", "total": None}, a_pdf=placed(*PAGES, size=14))
    ((_, left, top, _, bottom),) = row["boxes"]["/shop"]
    page.open("out.jsonl")
    page.click("/shop")
    page.drag(page.on_image(left - 0.02, top), page.on_image(0.5, bottom))
    assert (page.value("/shop"), page.text("mark.active")) == ("Rose Garden Shop", "Rose Garden Shop")
    page.click("/total")
    page.click(page.on_image(left + 0.01, (top + bottom) / 2), 2)  # a word that is marked for another
    assert (page.chosen(), len(page.texts(".box.picked"))) == ("/total", 1)
    page.press("]", "z")
    page.click("Page")
    browser.execute_script("document.querySelector('.picture').scrollTo(500, 800)")
    page.drag(page.on_image(0.5, 0.51), page.on_image(0.75, 0.528))
    browser.refresh()
    page.click("/total")
    assert (page.text("#page-number"), ink(page, browser.execute_script(BOX)) > 0.08) == ("2 / 2", True)
    assert page.saved() == {"a.pdf": {"shop": "Rose Garden Shop", "total": 1250.5}}


def test_images_are_left_out_past_the_bound_and_the_page_says_so(documents, page, cli, folder):
    filler = in_columns([[f"Line {at} of many words", str(at**5)] for at in range(50)], [60, 300])
    documents(a_pdf=placed(PAGES[0], filler, filler, PAGES[1]), b_pdf=placed(*PAGES))
    page.open("out.jsonl", "--image-megabytes", "0.05")
    pages = [row["pages"] for row in embedded(folder / "p.html")]
    assert [list(map(bool, each)) for each in pages] == [[True, False, False, True], [True, True]]
    assert sum(len(each or "") for own in pages for each in own) <= 50_000
    assert "left out for 1 document" in page.text(".notice") and "--image-megabytes" in page.said
    page.press("]")
    assert "left out" in page.text(".picture")
    Path("files/b.pdf").unlink()
    page.open("out.jsonl")
    assert (page.text(".notice"), "Rose" in page.text("#document")) == (
        "The page has no images of the documents.",
        True,
    )


def test_a_long_list_is_a_table_that_sorts_and_draws_what_is_in_sight(reviewing, page):
    items = [{"name": f"item{at}x", "amount": (at * 37) % 1000} for at in range(1000)]
    reviewing(
        BILL,
        ("\n".join(f"{each['name']} {each['amount']}" for each in items), {"shop": None, "items": items}),
    )
    page.click("/items/2/name")
    page.press(Keys.DOWN, Keys.RIGHT, Keys.PAGE_DOWN)
    assert page.chosen() == "/items/13/amount"
    page.press(Keys.END, Keys.LEFT)
    assert (page.chosen(), page.text("mark.active")) == ("/items/999/name", "item999x")
    assert page.is_in_view(".cell.active") and page.is_in_view("mark.active")
    assert len(page.texts("[role=row]")) < 40
    page.click("[role=columnheader]:last-child button")
    page.press(Keys.RIGHT, "o", Keys.HOME)
    assert (page.chosen(), page.text(".cell.active")) == ("/items/27/amount", "999")
    page.press("e", "5000", Keys.ENTER, Keys.DOWN, "-")
    assert page.text(".cell.active") == "997"
    page.press("+", "new", Keys.TAB, "1", Keys.ENTER)
    items[27]["amount"] = 5000
    wanted = [*items[:54], *items[55:82], {"name": "new", "amount": 1}, *items[82:]]
    assert json.loads(table(page.save())[0]["value.items"]) == wanted


def test_a_list_in_a_table_s_cell_can_be_reached(reviewing, page):
    tags = {"type": "array", "items": TEXT}
    schema = {
        "type": "array",
        "items": record(at={"anyOf": [record(city=TEXT), {"type": "null"}]}, tags=tags),
    }
    value = [{"at": {"city": "Lyon"} if at % 2 else None, "tags": ["a"] * at} for at in range(12)]
    reviewing(schema, ("x", value))
    page.click("/11/tags")
    page.write("/11/tags/2", "b")
    page.click("/2/at", 2)
    page.press("e", "Nice", Keys.ENTER)
    value[11]["tags"][2], value[2]["at"] = "b", {"city": "Nice"}
    assert page.saved() == {1: value}


def test_each_cell_of_a_real_table_has_its_box(outside_data, page, rows):
    source = outside_data / "tables"
    extract(source / "mileage.pdf", schema=source / "mileage.schema.json", output="out.jsonl", progress=False)
    (row,) = rows()
    page.open("out.jsonl")
    page.click("/mileage/0/unit")
    draws = random.Random(0)
    for _ in range(40):
        page.press(
            Keys.PAGE_DOWN * 2,
            Keys.DOWN * draws.randrange(17),
            Keys.LEFT * 5,
            Keys.RIGHT * draws.randrange(1, 6),
        )
        ((number, *box),) = row["boxes"][page.chosen()]
        assert page.text("#page-number") == f"{number} / 40"
        assert page.browser.execute_script(BOX) == pytest.approx(box, abs=0.004)
        assert page.is_in_view(".box.active") and page.is_in_view("mark.active")
