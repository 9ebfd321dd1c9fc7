"""What happens where an extra is missing. `.ci/check_install` runs the README with none of them."""

import json
import re
import sys
from importlib import metadata
from pathlib import Path

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest

from schemadecode import Engine, ModelError, SettingsError, compile_schema, extract
from schemadecode.settings.extras import EXTRAS
from tests.conftest import ROOT

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SCHEMA = {"type": "object", "properties": {"good": {"type": "boolean"}}, "required": ["good"]}
ROW = {"text": "A fine lamp.", "expected": {"good": True}}
MODEL = "--model no-such-folder/of/a-model"  # to load it would be another error
JOB = f"--schema schema.json --output out.jsonl {MODEL}"


@pytest.fixture
def hide(monkeypatch):
    return lambda name: monkeypatch.setitem(sys.modules, name, None)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("schema.json").write_text(json.dumps(SCHEMA))
    Path("in.jsonl").write_text(json.dumps(ROW) + "\n")
    pyarrow.parquet.write_table(pyarrow.table({"text": [ROW["text"]]}), "in.parquet")
    Path("in.jsonl.zst").write_bytes(pyarrow.compress(Path("in.jsonl").read_bytes(), "zstd", asbytes=True))
    openpyxl.Workbook().save("in.xlsx")
    for suffix in ("pdf", "docx", "html", "eml"):
        Path(f"in.{suffix}").write_text(ROW["text"])


@pytest.mark.parametrize(
    ("missing", "extra", "command"),
    [
        ("pyarrow", "tables", f"extract in.parquet {JOB}"),
        ("pyarrow", "tables", f"extract in.jsonl.zst {JOB}"),
        ("pyarrow", "tables", "convert out.jsonl out.parquet"),
        ("openpyxl", "tables", f"extract in.xlsx {JOB}"),
        ("defusedxml", "tables", f"extract in.xlsx {JOB}"),
        ("pypdfium2", "documents", f"extract in.pdf {JOB}"),
        ("docx", "documents", f"extract in.docx {JOB}"),
        ("selectolax", "documents", f"extract in.html {JOB}"),
        ("w3lib", "documents", f"extract in.eml {JOB}"),
        ("outlines_core", "fsm", f"extract in.jsonl --backend fsm {JOB}"),
        ("ray", "ray", f"extract in.jsonl --workers 2 {JOB}"),
        ("uvicorn", "server", f"serve {MODEL}"),
        ("peft", "fit", f"fit in.jsonl {JOB}"),
        ("matplotlib", "fit", f"fit in.jsonl {JOB}"),
        ("matplotlib", "fit", f"fit in.jsonl --no-train {JOB}"),
        ("matplotlib", "reports", f"eval extraction in.jsonl --schema schema.json --report out {MODEL}"),
        ("matplotlib", "reports", f"eval explain --schema schema.json --report out {MODEL}"),
        ("matplotlib", "reports", f"eval validity . --report out {MODEL}"),
        ("matplotlib", "reports", f"eval gauge --report out {MODEL}"),
        ("matplotlib", "reports", f"eval suite suite.yaml --report out {MODEL}"),
        ("matplotlib", "reports", "eval masks nowhere --report out"),
        ("matplotlib", "reports", "eval score out.jsonl --expected in.jsonl --plot out.svg"),
    ],
)
def test_a_command_names_its_extra_before_it_starts(cli, hide, missing, extra, command):
    hide(missing)
    code, _, said = cli(*command.split())
    assert code == 2
    assert f"needs {missing}: install the extra `{extra}`, with pip install '.[{extra}]'" in said
    assert [each for each in Path().glob("out*") if each.suffix != ".lock"] == []


def test_a_call_names_its_extra(hide, engine, tokenizer):
    frame = pandas.DataFrame({"text": [ROW["text"]]})
    hide("pyarrow")
    hide("interegular")
    with pytest.raises(SettingsError, match="DataFrame needs pyarrow: install the extra `tables`"):
        extract(frame, schema=SCHEMA, model=engine)
    with pytest.raises(SettingsError, match="the extra `fsm`"):
        compile_schema(SCHEMA, tokenizer, backend="fsm")


def test_an_adapter_names_its_extra(hide, model_folder):
    Path("adapter").mkdir()
    Path("adapter/adapter_config.json").write_text(json.dumps({"base_model_name_or_path": model_folder}))
    Path("adapter/adapter_model.safetensors").touch()
    hide("peft")
    with pytest.raises(ModelError, match="the extra `fit`"):
        Engine("adapter")


@pytest.mark.slow
@pytest.mark.parametrize("again", ["rerun_changed", "overwrite"])
def test_a_missing_reader_costs_no_finished_row(hide, engine, again):
    job = {"schema": SCHEMA, "model": engine, "output": "out.jsonl", "progress": False}
    assert extract("in.html", **job).complete == 1
    saved = Path("out.jsonl").read_bytes()
    hide("w3lib")
    with pytest.raises(SettingsError, match="the extra `documents`"):
        extract("in.html", **job, **{again: True})
    assert Path("out.jsonl").read_bytes() == saved


def test_a_job_with_no_output_gives_its_frame_without_arrow(hide, engine):
    rows = [{"text": "A lamp.", "count": 2**60, "size": 1.5, "tags": ["a"]}, {"text": "A kettle."}]
    summary = extract(rows, schema=SCHEMA, model=engine, keep=["count", "size", "tags"], progress=False)
    with_arrow = summary.to_pandas()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("schemadecode.batch.output.tables.find_spec", lambda name: None)
        patch.delattr("schemadecode.batch.output.tables.Table.to_arrow")
        plain = summary.to_pandas()
    assert plain["count"].tolist() == [2**60, None]
    pandas.testing.assert_frame_equal(plain.drop(columns="error"), with_arrow.drop(columns="error"))
    hide("pyarrow")
    with pytest.raises(SettingsError, match=r"to_rows.*the extra `tables`"):
        summary.to_arrow()


@pytest.mark.slow
def test_each_extra_installs_the_modules_that_it_is_named_for():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    owners = metadata.packages_distributions()
    for extra, modules in EXTRAS.items():
        packages = {re.match(r"[\w-]+", each)[0] for each in declared[extra]} - {"schemadecode"}
        assert {owners[name][0].lower().replace("_", "-") for name in modules} == packages
