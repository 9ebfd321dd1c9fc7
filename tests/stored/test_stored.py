"""What each release has stored must still open. The folders beside this file are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest

from schemadecode import convert, extract, storage
from schemadecode.evaluation import evaluate_extraction, run_suite
from schemadecode.evaluation.report.pages import render


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v*")), ids=lambda folder: folder.name, autouse=True)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))


@pytest.mark.slow
def test_a_half_done_job_resumes():
    first = Path("out.jsonl").read_bytes()
    summary = extract("rows.jsonl", schema="schema.json", output="out.jsonl", penalty=1.3)
    assert (summary.resumed, summary.complete, convert("out.jsonl", "out.csv")) == (1, 2, 2)
    assert Path("out.jsonl").read_bytes().startswith(first)


def test_a_report_opens_and_its_run_resumes():
    report = storage.read(Path("report/report.json"), "report")
    assert "fields right" in render(report)
    again = evaluate_extraction("rows.jsonl", "schema.json", report="report")
    assert json.loads(json.dumps(again["cases"])) == report["cases"]


@pytest.mark.slow
def test_a_baseline_is_still_comparable():
    assert run_suite("suite.yaml", "baseline.json")["summary"][0]["passed"]


def test_the_progress_of_today_s_version_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "progress-2", tmp_path / "later"))
    monkeypatch.delattr("schemadecode.evaluation.extraction.Worker")
    assert len(evaluate_extraction("rows.jsonl", "schema.json", report="report")["cases"]) == 2
