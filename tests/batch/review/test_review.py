import json
import os
import shutil
from types import SimpleNamespace

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from schemadecode.batch.readers.documents import Document

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> <!-- &amp; $data'
ROWS = [
    (
        "😀 Dr 👩‍🔬 Ada King of King Street paid",
        {"name": "Ada King", "street": "King of King Street", "tags": ["👩‍🔬", "unseen"]},
        {"spans": {"/name": [9, 17], "/street": [13, 32], "/tags/0": [5, 8]}},
    ),
    (
        MARKUP,
        {"name": "<b>bold</b>", "<i>": 2**64 + 1},
        {"spans": {"/name": [47, 58]}, "overruled": ["/<i>"]},
    ),
    (
        "A long letter",
        {"name": "Kim", "street": None},
        {"disagreements": {"/name": ["Sam"]}, "truncated": True},
    ),
    ("Cut short", {"name": "Cu", "street": "short"}, {"status": "closed", "closed": ["/name"]}),
    ("Too long", None, {"status": "error", "error": "line 5: <u>no room</u>"}),
]
EXPECTED = {"d0": {"name": "Ada King"}, "d2": {"name": "Kim", "street": "High Street"}, "d4": {"name": None}}


def save_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def job(folder):
    def save(samples=ROWS):
        documents = [Document(row, row + 1, f"d{row}", text) for row, (text, _, _) in enumerate(samples)]
        save_lines(folder / "in.jsonl", [{"id": each.id, "text": each.text} for each in documents])
        rows = [
            {
                "id": each.id,
                "status": "complete",
                "value": value,
                "row": each.row,
                "input_digest": each.digest,
            }
            | notes
            for each, (_, value, notes) in zip(documents, samples, strict=True)
        ]
        save_lines(folder / "out.jsonl", reversed(rows))
        save_lines(
            folder / "right.jsonl", [{"id": name, "expected": each} for name, each in EXPECTED.items()]
        )

    return save


@pytest.fixture(scope="module")
def browser():
    program, driver = (
        shutil.which("chromium") or shutil.which("chromium-browser"),
        shutil.which("chromedriver"),
    )
    if not program or not driver:
        pytest.skip("the review page's tests need chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "window-size=1280,720"]
    flags += ["disable-background-networking", "disable-component-update", "disable-sync"]
    for flag in [*flags, "host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root with one
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


@pytest.fixture
def page(browser, job, cli, folder):
    def show(samples=ROWS):
        job(samples)
        code, _, err = cli(
            "review", "out.jsonl", "--input", "in.jsonl", "--expected", "right.jsonl", "-o", "p.html"
        )
        assert code == 0, err
        browser.get((folder / "p.html").as_uri())

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return browser.execute_script(script, selector)

    def choose(**filters):
        for name in ("field", "status", "flag", "verdict"):
            Select(browser.find_element("id", name)).select_by_value(filters.get(name, ""))
        return texts(".item strong")

    def press(*keys):
        webdriver.ActionChains(browser).send_keys(*keys).perform()

    yield SimpleNamespace(show=show, texts=texts, choose=choose, press=press)
    assert browser.get_log("browser") == []  # no error in the script, and nothing that the policy refused


@pytest.mark.slow
def test_marks_are_on_the_right_characters(page, browser):
    page.show()
    assert page.texts("#document") == [ROWS[0][0]]
    assert page.texts("mark") == ["👩‍🔬", "Ada ", "King", " of King Street"]
    assert page.texts("mark.overlap") == ["King"]
    for value in ("Ada King", "King of King Street", "👩‍🔬", "Ada King"):
        page.press(Keys.RIGHT)
        assert ["".join(page.texts("mark.active"))] == page.texts(".node.active .value") == [value]
    browser.find_element("css selector", "[data-pointer='/street']").click()
    assert page.texts("mark.active") == ["King", " of King Street"]
    page.choose(field="/name")
    assert page.texts("mark") == ["Ada King"]
    page.press("j", "j")
    assert (page.texts("#document"), page.texts("mark")) == (["A long letter"], [])
    assert page.texts(".detail") == ['also read as "Sam"', 'expected "High Street"']


@pytest.mark.slow
def test_the_filters_and_the_search(page):
    page.show()
    assert page.choose() == ["d0", "d1", "d2", "d3", "d4"]
    assert page.choose(status="error") == ["d4"]
    for flag, name in {
        "overruled": "d1",
        "disagreement": "d2",
        "truncated": "d2",
        "forced ending": "d3",
    }.items():
        assert page.choose(flag=flag) == [name]
    assert page.choose(field="/street") == ["d0", "d3"]
    assert page.choose(field="/street", flag="forced ending") == []
    assert page.choose(verdict="right") == ["d0"]
    assert page.choose(verdict="wrong") == ["d2", "d4"]
    assert page.choose(verdict="right", field="/name") == ["d0", "d2"]
    page.press(Keys.ESCAPE, "/", "ki", Keys.ENTER)
    assert (page.texts(".item strong"), page.texts(".found")) == (["d0", "d2"], ["Ki", "Ki"])
    page.press(Keys.DOWN)
    assert page.texts("#heading strong") == ["d2"]


def test_markup_is_shown_as_text(page, browser):
    page.show()
    page.press("j")
    assert (page.texts("#document"), page.texts("mark")) == ([MARKUP], ["<b>bold</b>"])
    assert page.texts(".name, .value") == ["name", "<b>bold</b>", "<i>", str(2**64 + 1)]
    page.press(Keys.END)
    assert page.texts(".failure") == ["line 5: <u>no room</u>"]
    assert (page.texts("img, b, i, u"), browser.title) == ([], "Review of out.jsonl")


@pytest.mark.slow
def test_a_long_job_draws_only_the_rows_in_sight(page):
    page.show(ROWS * 2000)
    page.press(Keys.END, "k")
    assert page.texts("#count, #heading strong") == ["10,000 of 10,000 rows", "d9998"]
    assert "d9999" in page.texts(".item strong")
    assert len(page.texts(".item")) < 40


def test_a_notebook_shows_the_same_view(page, browser, run, folder):
    summary = run([{"text": MARKUP, "shop": "<b>"}], output=None, template="Read: {text}", keep="shop")
    (folder / "notebook.html").write_text('<meta charset="utf-8">' + summary._repr_html_(), "utf-8")
    browser.get((folder / "notebook.html").as_uri())
    assert page.texts("img, b, script") == []
    browser.switch_to.frame(0)
    assert page.texts("#document, #notes .value") == [MARKUP, "<b>"]  # the spans are of the source
    assert page.texts("#record .name")[:2] == ["name", "kind"]
    browser.switch_to.default_content()


def embedded(path):
    return json.loads(path.read_text("utf-8").partition('application/json">')[2].partition("</script>")[0])[
        "rows"
    ]


def test_a_job_s_own_input_is_found_and_read_as_it_was(run, cli, folder):
    (folder / "in.csv").write_text('key;body;expected\nk;fine;"{""kind"": ""never""}"\n')
    run(
        "in.csv",
        output="results/out.jsonl",
        text_field="body",
        id_field="key",
        template="{key}: {text}",
        keep="body",
    )
    assert cli("review", "results/out.jsonl", "--expected", "in.csv", "-o", "p.html")[0] == 0
    assert [(row["text"], row["right"]) for row in embedded(folder / "p.html")] == [("k: fine", False)]
    (folder / "in.csv").unlink()
    code, _, err = cli("review", "results/out.jsonl", "-o", "p.html")
    assert (code, "the records without their documents" in err) == (0, True)
    assert [(row["id"], "text" in row) for row in embedded(folder / "p.html")] == [("k", False)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--input other.jsonl -o p.html", "line 1 is not the document"),
        ("--input short.jsonl -o p.html", "has fewer rows"),
        ("--expected in.jsonl -o p.html", "no row of in.jsonl has both"),
        ("--sheet March -o p.html", "does not say where its input is"),
        ("--input in.jsonl -o in.jsonl", "would replace in.jsonl"),
    ],
)
def test_files_that_do_not_belong_together(job, cli, folder, options, words):
    job()
    text = (folder / "in.jsonl").read_text()
    (folder / "other.jsonl").write_text(text.replace("Ada", "Eve"))
    (folder / "short.jsonl").write_text(text.splitlines()[0])
    code, _, err = cli("review", "out.jsonl", *options.split())
    assert (code, words in err, (folder / "p.html").exists()) == (2, True, False), err
