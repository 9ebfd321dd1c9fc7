"""Each version of a job's files. The tiny model stands in for the one that they name."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from schemadecode import InputError, convert, extract
from schemadecode.batch import job
from schemadecode.batch.output.corrections import job_key, row_key
from schemadecode.batch.worker import Worker
from schemadecode.settings.defaults import DEFAULT_MODEL, JOB_MODEL

KEPT = {"keep": ["shop"], "template": "Review: {text}"}
SAMPLES = {"v1": {"penalty": 1.3}, "job-2": KEPT, "job-3": KEPT, "job-4": KEPT}
QUOTING = {"schema": "schema.json", "grounded": True, "instruction": "Name the product.", "progress": False}


@pytest.fixture
def opened(tmp_path, monkeypatch, model_folder):
    """Goes into a copy of a sample. The list gets the request, the model and the revision of each run."""
    runs = []

    def worker(task, model, device, dtype, revision):
        runs.append((task.request.settings, model, revision))
        return Worker(task, model_folder, None, None)

    def open(name):
        monkeypatch.chdir(shutil.copytree(Path(__file__).parent / name, tmp_path / "stored"))
        return runs

    monkeypatch.setattr(job, "Worker", worker)
    monkeypatch.setattr(job, "hub_commit", lambda _: "today's")
    return open


@pytest.mark.parametrize(("name", "settings"), SAMPLES.items(), ids=SAMPLES)
def test_a_half_done_job_opens_and_resumes_as_it_began(opened, name, settings, cli):
    runs, first = opened(name), Path("out.jsonl").read_bytes()
    key = job_key(json.loads(Path("out.jsonl.job.json").read_text()))
    assert convert("out.jsonl", "out.csv") == 1
    (row,) = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert (row["value.stars"], row.get("shop")) == ("5", "North" if "keep" in settings else None)
    assert cli("review", "out.jsonl", "--input", "rows.jsonl", "-o", "page.html")[0] == 0
    assert "Superb kettle" in Path("page.html").read_text("utf-8")

    for resumed in (1, 2):
        summary = extract("rows.jsonl", schema="schema.json", output="out.jsonl", progress=False, **settings)
        assert (summary.resumed, summary.complete) == (resumed, 2)
    assert Path("out.jsonl").read_bytes().startswith(first)
    header = json.loads(Path("out.jsonl.job.json").read_text())
    assert (header["version"], header["keys"], header["paths"]) == (5, ["stars"], ["rows.jsonl"])
    assert job_key(header) == key
    ((used, model, revision),) = runs
    began = (None, None, JOB_MODEL, False) if name == "job-4" else (512, False, DEFAULT_MODEL, True)
    assert (used.max_tokens, used.grounded, model, revision == "today's") == began


@pytest.mark.parametrize(
    ("name", "input", "output", "template", "texts"),
    [
        ("job-2-as-stored", "pages", "pages.jsonl", None, [None, "\r\n  Review\r\n\r\nThe lamp is dim.\r\n"]),
        (
            "job-2-as-stored",
            "sheet.xlsx",
            "sheet.jsonl",
            "{share} {text}",
            ["50.00% The kettle is superb.", "25.00% The lamp is dim."],
        ),
        (
            "job-3-floats",
            "rows.jsonl",
            "out.jsonl",
            "{order} {text}",
            ["4711 Review\r\nThe kettle is superb.", "2.5  Review\r\n\r\nThe lamp is dim."],
        ),
    ],
)
def test_rows_that_were_read_in_an_older_way_keep_their_values_and_spans(
    opened, name, input, output, template, texts, cli
):
    opened(name)
    before = [json.loads(line) for line in Path(output).read_text().splitlines()]
    header = json.loads(Path(f"{output}.job.json").read_text())
    note = {
        "format": "schemadecode-corrections",
        "version": 1,
        "job": job_key(header),
        "row": before[0]["input_digest"],
    }
    Path("fixes.jsonl").write_text(
        json.dumps({"id": before[0]["id"], "expected": {"product": "pot"}, "correction": note})
    )
    code, _, said = cli("review", output, "-o", "page.html")
    assert (code, "without their documents" in said) == (0, False)

    for resumed in (2, 3):
        summary = extract(input, output=output, template=template, **QUOTING)
        assert (summary.resumed, summary.rows) == (resumed, 3)
        for old, row, text in zip(before, summary.to_rows(), texts, strict=False):
            product = old["value"]["product"].replace("0.25", "25.00%")  # as the cell shows it
            assert (text or row["text"])[slice(*row["spans"]["/product"])] == product
            assert row["value"] == old["value"]
    assert "spans_as_given" not in Path(output).read_text()
    convert(output, "final.csv", corrections="fixes.jsonl")
    assert '"pot"' in Path("final.csv").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "named"), [("job-3-documents", None), ("job-5-documents", DEFAULT_MODEL)])
def test_a_documents_row_keeps_the_text_that_its_spans_point_into(opened, name, named, cli):
    opened(name)
    before = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert cli("review", "out.jsonl", "--input", "pages", "-o", "page.html")[0] == 0
    for resumed in (2, 3):
        summary = extract("pages", output="out.jsonl", model=named, **QUOTING)
        assert (summary.resumed, summary.rows) == (resumed, 3)
        for old, row in zip(before, summary.to_rows(), strict=False):
            assert row["text"][slice(*row["spans"]["/product"])] == old["value"]["product"]
            assert (row["text"], row_key(row)) == (old["text"], row_key(old))
    Path("pages/b.html").write_text("<p>The lamp is bright.")
    with pytest.raises(InputError, match="changed or has gone"):
        extract("pages", output="out.jsonl", model=named, **QUOTING)


def test_an_older_job_still_notices_that_its_input_has_changed(opened):
    opened("job-3-floats")
    Path("rows.jsonl").write_text(Path("rows.jsonl").read_text().replace("dim", "bright"))
    with pytest.raises(InputError, match="line 2 of the input changed"):
        extract("rows.jsonl", output="out.jsonl", template="{order} {text}", **QUOTING)
