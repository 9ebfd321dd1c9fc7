"""Each version of a fitted folder, and of saved corrections."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from schemadecode import Engine, convert

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["fitted-1", "fitted-2"])
def test_a_fitted_folder_opens_with_its_schema_settings_and_promise(
    tmp_path, monkeypatch, model_folder, name
):
    # Random weights differ between versions of torch, so the stand-in is taken for the base.
    stored = json.loads((HERE / name / "schemadecode.json").read_text())
    monkeypatch.setattr("schemadecode.models.loading.pin_of", lambda _: stored["pin"])
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_folder, "tiny")
    result = Engine(HERE / name).generate(prompt="the cat is 4", max_error=0.2)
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
