"""Each version of a job's files. The tiny model stands in for the one that they name."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from schemadecode import convert, extract
from schemadecode.batch import job
from schemadecode.batch.worker import Worker

SAMPLES = {"v1": {"penalty": 1.3}, "job-2": {"keep": ["shop"], "template": "Review: {text}"}}
SAMPLES["job-3"] = SAMPLES["job-2"]


@pytest.fixture(params=SAMPLES)
def settings(request, tmp_path, monkeypatch, model_folder):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / request.param, tmp_path / "stored"))
    monkeypatch.setattr(job, "Worker", lambda task, *_: Worker(task, model_folder, None, None))
    return SAMPLES[request.param]


def test_a_half_done_job_opens_and_resumes_in_today_s_version(settings, cli):
    first = Path("out.jsonl").read_bytes()
    assert convert("out.jsonl", "out.csv") == 1
    (row,) = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert (row["value.stars"], row.get("shop")) == ("5", "North" if "keep" in settings else None)
    assert cli("review", "out.jsonl", "--input", "rows.jsonl", "-o", "page.html")[0] == 0
    assert "Superb kettle" in Path("page.html").read_text("utf-8")

    summary = extract("rows.jsonl", schema="schema.json", output="out.jsonl", progress=False, **settings)
    assert (summary.resumed, summary.complete) == (1, 2)
    assert Path("out.jsonl").read_bytes().startswith(first)
    header = json.loads(Path("out.jsonl.job.json").read_text())
    assert (header["version"], header["keys"], header["paths"]) == (4, ["stars"], ["rows.jsonl"])
