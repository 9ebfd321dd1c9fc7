"""Runs the examples, and the manual's `python` and `sh` blocks. A `console` block needs outside data."""

import inspect
import re
import runpy
import shlex
import shutil
from functools import cache

import pytest

import schemadecode
from schemadecode import evaluation
from schemadecode.models.loading import load_model
from schemadecode.schema.load import versions
from schemadecode.settings.defaults import DEFAULT_MODEL, JOB_MODEL
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|yaml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# The server's page runs among its tests, and the README in .ci/check_install, which has no extras.
ELSEWHERE = ("server.md", "README.md")
RUN_HERE = [page for page in PAGES if BLOCK.search(page.read_text("utf-8")) and page.name not in ELSEWHERE]


@pytest.fixture(scope="module")
def load_once():
    """Loading a default model takes longer than most snippets do."""
    default = cache(load_model)
    return lambda model, *rest: (default if model in (DEFAULT_MODEL, JOB_MODEL) else load_model)(model, *rest)


@pytest.fixture
def scratch(tmp_path, monkeypatch, load_once):
    monkeypatch.setattr("schemadecode.engine.load_model", load_once)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::schemadecode.BudgetWarning")
@pytest.mark.parametrize("page", RUN_HERE, ids=lambda page: page.name)
def test_the_snippets_run(page, scratch, cli):
    names = {"__name__": "snippet"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        elif language == "yaml":  # its first line names its file
            (scratch / code.split()[1]).write_text(code, "utf-8")
        else:
            for line in code.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "schemadecode"
                exit_code, _, messages = cli(*arguments)
                assert exit_code == 0, (line, messages)


@pytest.mark.slow
def test_the_worked_job(scratch):
    summary = runpy.run_path("examples/extract_reviews.py")["summary"]
    assert summary.complete == summary.rows == 6
    assert "Brisk kettle" in (scratch / "reviews.out.csv").read_text("utf-8")


@pytest.mark.slow
def test_the_invoices(scratch):
    first, second = (each.value for each in runpy.run_path("examples/extract_invoices.py")["results"])
    assert [str(each) for each in (first.issued, first.lines[0].amount, first.total)] == [
        "2025-06-05",
        "1234.56",
        "1279.66",
    ]
    assert (str(second.issued), str(second.total)) == ("2024-03-03", "3480.75")


@pytest.mark.slow
def test_the_statement(scratch):
    row = runpy.run_path("examples/extract_statement.py")["row"]
    assert (row["status"], row["value"]["account_number"]) == ("complete", "55120931")
    assert len(row["value"]["transactions"]) == 1000


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [pair for pair in links if not (pair[0].parent / pair[1]).exists()] == []


def test_every_public_name_and_keyword_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    names = [*schemadecode.__all__, *evaluation.__all__, *inspect.signature(schemadecode.Penalty).parameters]
    assert [name for name in names if not re.search(rf"\b{name}\b", manual)] == []
    keywords = (ROOT / "docs" / "schemas.md").read_text("utf-8")
    assert [keyword for keyword in versions.CONSTRAINTS if f"`{keyword}`" not in keywords] == []


@pytest.mark.slow
def test_the_first_run_gives_records_with_spans(scratch):
    settings = {"examples": "examples/bookings.worked.jsonl"}
    summary = schemadecode.extract(
        "examples/bookings.jsonl", schema="examples/booking.schema.json", **settings
    )
    rows = summary.to_rows()
    expected = [
        ("Luigi's", 4, "Friday at 7 pm", "Amara Okafor"),
        ("The Copper Pot", 2, "Saturday at noon", "Jonas Berg"),
        ("Sakura House", 6, "3 May", "Mei Tanaka"),
        ("Café Zürich", 3, "Thursday", None),
        ("Harbour Grill", 8, "next Sunday", "Rosa Díaz"),
        ("Nando's", 5, None, "Tom O'Neill"),
    ]
    pairs = [
        pair
        for row, each in zip(rows, expected, strict=True)
        for pair in zip(row["value"].values(), each, strict=True)
    ]
    assert len([pair for pair in pairs if pair[0] != pair[1]]) <= 1  # of 24
    assert rows[2]["spans"] == {
        "/restaurant": [34, 46],
        "/people": [7, 8],
        "/when": [50, 55],
        "/guest": [65, 75],
    }


@pytest.mark.slow
def test_the_readmes_three_lists_are_real(scratch):
    shown = re.findall(r"^\| .* \| `(\[.*\])` \|$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    stock = schemadecode.Penalty(1.3, form="ctrl", exempt="none", count_prompt=True)
    eight = {"type": "array", "items": {"type": "string"}, "minItems": 8, "maxItems": 8}
    engine, arms = (
        schemadecode.Engine(DEFAULT_MODEL),
        [{}, {"penalty": stock, "loop_guard": False}, {"penalty": 1.3}],
    )
    assert [engine.generate(eight, "Name 8 fruits.", **each).text for each in arms] == shown


@pytest.mark.slow
def test_the_fitting_example(scratch, monkeypatch):
    monkeypatch.setattr("sys.argv", ["fit_orders.py", "0.1", "20"])
    summary = runpy.run_path("examples/fit_orders.py")["summary"]
    assert summary.complete == summary.rows == 20
    assert (scratch / "order-reader" / "report" / "report.html").exists()
