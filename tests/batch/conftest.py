import json

import pytest

from schemadecode import extract
from tests.samples import PARCEL


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with twelve documents in in.jsonl and a schema in schema.json."""
    monkeypatch.chdir(tmp_path)
    rows = [{"id": f"d{number}", "text": f"crate {number} " + "late " * (number % 5)} for number in range(12)]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "schema.json").write_text(json.dumps(PARCEL))
    return tmp_path


@pytest.fixture
def run(folder, model_folder):
    def job(input="in.jsonl", **settings):
        usual = {"schema": "schema.json", "output": "out.jsonl", "model": model_folder, "max_tokens": 36}
        return extract(input, **usual | settings, progress=False)

    return job


@pytest.fixture
def rows(folder):
    return lambda name="out.jsonl": [json.loads(line) for line in (folder / name).read_bytes().splitlines()]
