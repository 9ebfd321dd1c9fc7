"""Each version of a fitted folder, and of saved corrections."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from schemadecode import Engine, SettingsError, convert
from schemadecode.calibration.folder import read_fitted

HERE = Path(__file__).parent


@pytest.fixture
def opened(tmp_path, monkeypatch, model_folder):
    def engine(name):
        # Random weights differ between versions of torch, so the stand-in is taken for the base.
        stored = json.loads((HERE / name / "schemadecode.json").read_text())
        monkeypatch.setattr("schemadecode.models.loading.pin_of", lambda _: stored["pin"])
        return Engine(HERE / name)

    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_folder, "tiny")
    return engine


@pytest.mark.parametrize("name", ["fitted-1", "fitted-2", "fitted-3", "fitted-4"])
def test_a_fitted_folder_opens_with_its_schema_and_settings(opened, name):
    result = opened(name).generate(prompt="the cat is 4", confidence=True)
    assert (list(result.value), list(result.spans)[:1]) == (["name", "age"], ["/name"])
    assert list(result.confidence) == ["/name", "/age"]


def test_its_promise_holds_only_for_the_features_that_it_was_calibrated_with(opened):
    for name in ("fitted-3", "fitted-4"):
        assert "/age" in opened(name).generate(prompt="the cat is 4", max_error=0.2).needs_review
    for name in ("fitted-1", "fitted-2"):
        with pytest.raises(SettingsError, match="must be calibrated again before max_error"):
            opened(name).generate(prompt="the cat is 4", max_error=0.2)


def test_only_a_folder_that_was_fitted_so_is_spared_the_punctuation():
    assert [read_fitted(HERE / f"fitted-{each}").is_abridged for each in (3, 4)] == [False, True]


def test_saved_corrections_reach_the_table(tmp_path):
    folder = HERE / "corrections-1"
    convert(folder / "out.jsonl", tmp_path / "final.csv", corrections=folder / "out.corrections.jsonl")
    rows = list(csv.DictReader((tmp_path / "final.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["value.paid"], row["reviewed"]) for row in rows] == [
        ("card", "true"),
        *[("cash", "true")] * 2,
    ]
