import json

import pytest
from selenium.webdriver.common.keys import Keys

from schemadecode.batch.readers.entries import Document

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
EXPECTED = {"d0": ROWS[0][1], "d2": {"name": "Kim", "street": "High Street"}, "d4": {"name": None}}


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


@pytest.fixture
def show(page, job):
    def opened(samples=ROWS):
        job(samples)
        page.open("out.jsonl", "--input", "in.jsonl", "--expected", "right.jsonl")

    return opened


@pytest.mark.slow
def test_marks_are_on_the_right_characters(show, page):
    show()
    assert page.texts("#document") == [ROWS[0][0]]
    assert page.texts("mark") == ["👩‍🔬", "Ada ", "King", " of King Street"]
    assert page.texts("mark.overlap") == ["King"]
    for value in ("Ada King", "King of King Street", "👩‍🔬", "Ada King"):
        page.press(Keys.RIGHT)
        assert [page.text("mark.active")] == page.texts(".node.active .value") == [value]
    page.click("/street")
    assert page.texts("mark.active") == ["King", " of King Street"]
    page.choose(field="/name")
    assert page.texts("mark") == ["Ada King"]
    page.press("j", "j")
    assert (page.texts("#document"), page.texts("mark")) == (["A long letter"], [])
    assert page.texts(".detail") == ['also read as "Sam"', 'expected "High Street"']


@pytest.mark.slow
def test_the_filters_and_the_search(show, page):
    show()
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


@pytest.mark.slow
def test_the_address_keeps_the_place_and_the_menus_count_for_the_field(show, page, browser):
    show()
    page.choose(verdict="missed", field="/street")
    assert page.texts("#verdict option")[1:] == ["right (1)", "wrong (0)", "missed (1)"]
    page.choose(status="complete")
    page.press("j")
    browser.refresh()
    assert page.texts("#heading strong, #count") == ["3 of 5 rows", "d2"]
    browser.back()
    assert page.texts("#count") != ["3 of 5 rows"]


@pytest.mark.slow
def test_the_search_finds_what_a_reader_sees(show, page):
    show(
        [
            ("No rain\nin Zu\u0308rich", {"name": None}, {}),
            ("Dry", {"name": None}, {}),
            ("null", {"name": None}, {}),
        ]
    )
    for words, names in {"rain in Z\u00fcr": ["d0"], "null": ["d2"]}.items():
        page.press(Keys.ESCAPE, "/", words)
        assert page.texts(".item strong") == names


@pytest.mark.slow
def test_markup_is_shown_as_text(show, page, browser):
    show()
    page.press("j")
    assert (page.texts("#document"), page.texts("mark")) == ([MARKUP], ["<b>bold</b>"])
    assert page.texts(".name, .value") == ["name", "<b>bold</b>", "<i>", str(2**64 + 1)]
    page.press(Keys.END)
    assert page.texts(".failure") == ["line 5: <u>no room</u>"]
    assert (page.texts("img, b, i, u"), browser.title) == ([], "Review of out.jsonl")


@pytest.mark.slow
def test_a_long_job_draws_only_the_rows_in_sight(show, page):
    show(ROWS * 2000)
    page.press(Keys.END, "k")
    assert page.texts("#count, #heading strong") == ["10,000 of 10,000 rows", "d9998"]
    assert "d9999" in page.texts(".item strong")
    assert len(page.texts(".item")) < 40


@pytest.mark.slow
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
        ("--field name -o p.html", "need --expected"),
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


def test_the_input_is_not_taken_for_an_output(job, cli):
    job()
    assert "in.jsonl is not a job's output" in cli("review", "in.jsonl", "-o", "p.html")[2]
