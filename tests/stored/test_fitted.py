"""Each version of a fitted folder, and of saved corrections."""

import csv
import shutil
from pathlib import Path

from schemadecode import Engine, convert

HERE = Path(__file__).parent


def test_a_fitted_folder_opens_with_its_schema_settings_and_promise(tmp_path, monkeypatch, model_folder):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_folder, "tiny")
    result = Engine(HERE / "fitted-1").generate(prompt="the cat is 4", max_error=0.2)
    assert (list(result.value), list(result.spans)[:1]) == (["name", "age"], ["/name"])
    assert "/age" in result.needs_review


def test_saved_corrections_reach_the_table(tmp_path):
    folder = HERE / "corrections-1"
    convert(folder / "out.jsonl", tmp_path / "final.csv", corrections=folder / "out.corrections.jsonl")
    rows = list(csv.DictReader((tmp_path / "final.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["value.paid"], row["reviewed"]) for row in rows] == [
        ("card", "true"),
        *[("cash", "true")] * 2,
    ]
