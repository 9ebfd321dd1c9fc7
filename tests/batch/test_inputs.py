"""Whole jobs on each kind of input, and what comes back to Python."""

import copy
import csv
import datetime
import decimal
import gzip
import json
import os
import pickle
import threading

import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

from schemadecode import InputError, SettingsError, Summary, convert
from schemadecode.batch import job
from schemadecode.batch.worker import Worker
from tests.batch.inputs import save

ROWS = [{"id": f"d{row}", "text": f"crate {row} " + "late " * row, "bay": row} for row in range(4)]


def shards(folder):
    save(folder / "parts" / "0.parquet", ROWS[:3])
    save(folder / "parts" / "1.parquet", ROWS[3:])
    return folder / "parts"


def packed(folder):
    (folder / "in.gz").write_bytes(gzip.compress(save(folder / "in.jsonl", ROWS).read_bytes()))
    return "in.gz"


def piped(folder):
    if not (folder / "pipe").exists():
        os.mkfifo(folder / "pipe")
    data = save(folder / "in.jsonl", ROWS).read_bytes()
    threading.Thread(target=(folder / "pipe").write_bytes, args=[data], daemon=True).start()
    return "pipe"


class Dataset:
    """Iterates over dicts, as Hugging Face's do, with a value that cannot be copied."""

    def __iter__(self):
        return (row | {"image": threading.Lock()} for row in ROWS)


INPUTS = {
    "list": lambda _: ROWS,
    "generator": lambda _: iter(ROWS),
    "dataset": lambda _: Dataset(),
    "pandas": lambda _: pandas.DataFrame(ROWS, index=[7, 3, 3, 0]),
    "pandas with mixed types": lambda _: (
        pandas.DataFrame(ROWS).assign(other=[1, "a", {}, None]).set_index("id")
    ),
    "frames": lambda _: iter([pandas.DataFrame(ROWS[:3]), pandas.DataFrame(ROWS[3:])]),
    "polars": lambda _: polars.DataFrame(ROWS),
    "arrow table": lambda _: pyarrow.Table.from_pylist(ROWS),
    "arrow stream": lambda _: pyarrow.Table.from_pylist(ROWS).to_reader(3),
    "excel": lambda folder: save(folder / "in.xlsx", ROWS),
    "folder": shards,
    "glob": lambda folder: f"{shards(folder)}/*.parquet",
    "paths": lambda folder: sorted(shards(folder).iterdir()),
    "gzip": packed,
    "pipe": piped,
}


@pytest.fixture
def run(run, engine):
    return lambda *input, **settings: run(*input, **{"model": engine} | settings)


def records(summary):
    return [(row["id"], row["value"], row.get("kept")) for row in summary.to_rows()]


@pytest.mark.slow
@pytest.mark.parametrize("kind", INPUTS)
def test_every_input_gives_the_same_records_and_resumes(run, folder, kind):
    wanted = records(run(save(folder / "plain.jsonl", ROWS), output=None, keep=["bay"]))
    assert [(name, kept) for name, _, kept in wanted] == [(row["id"], {"bay": row["bay"]}) for row in ROWS]
    assert records(run(INPUTS[kind](folder), keep="bay")) == wanted
    whole = (folder / "out.jsonl").read_bytes()
    lines = whole.splitlines(keepends=True)
    (folder / "out.jsonl").write_bytes(lines[3] + lines[1] + lines[0][:30])
    assert run(INPUTS[kind](folder), keep="bay").resumed == 2
    assert (folder / "out.jsonl").read_bytes() == whole


@pytest.mark.parametrize(
    "make", [list, pandas.Series, polars.Series, lambda texts: pyarrow.chunked_array([texts])]
)
def test_bare_texts(run, make):
    found = run(make(["a crate", None, "in.jsonl"]), output=None).to_rows()
    assert [(row["id"], bool(row["error"])) for row in found] == [(1, False), (2, True), (3, False)]


@pytest.mark.parametrize(
    ("input", "settings", "words"),
    [
        ({"train": ROWS}, {}, "one split of a dataset"),
        ({"a", "b"}, {}, "it has no order"),
        (b"text", {}, "give a file's path"),
        (polars.LazyFrame(ROWS), {}, "collect it first"),
        ("a text and no path " * 30, {}, "cannot read a text"),
        ([], {}, "holds no usable row"),
        (polars.DataFrame(ROWS), {"text_field": "body"}, "no column 'body'; it has 'id', 'text', 'bay'"),
        (pandas.DataFrame(ROWS), {"keep": ["dock"]}, "no column 'dock'"),
        (ROWS, {"keep": ["dock"]}, "has the field 'dock', so it cannot be kept"),
        (ROWS, {"keep": [1]}, "keep must be a list"),
        (ROWS, {"encoding": "utf-8"}, "the input is a list"),
        (ROWS, {"output": None, "retry_failed": True}, "give `output`"),
    ],
    ids=range(12),
)
def test_what_cannot_be_an_input_is_named(run, input, settings, words):
    with pytest.raises((InputError, SettingsError), match=words):
        run(input, **settings)


def test_a_summary_is_its_counts_and_leads_to_a_frame(run, folder):
    before = sorted(folder.iterdir())
    summary = run(ROWS, output=None, keep=["bay"])
    assert sorted(folder.iterdir()) == before
    counts = json.loads(json.dumps(vars(summary)))
    assert summary == Summary(**counts)
    for each in (summary, copy.deepcopy(summary), pickle.loads(pickle.dumps(summary))):
        frame = each.to_pandas()
        assert frame[["id", "bay"]].values.tolist() == [[row["id"], row["bay"]] for row in ROWS]
        assert list(frame["value.name"]) == [row["value"]["name"] for row in summary.to_rows()]
    with pytest.raises(InputError, match="only counts"):
        Summary(**counts).to_rows()


def test_kept_values_reach_the_tables_as_text_or_numbers(run, folder):
    kept = {
        "day": datetime.date(2024, 3, 1),
        "status": "=1+1",
        "=x": float("nan"),
        "cost": decimal.Decimal("1.10"),
    }
    run([{"text": "a", **kept}, {"text": "", **kept}], keep=list(kept))
    convert("out.jsonl", "out.csv")
    good, failed = csv.DictReader((folder / "out.csv").read_text("utf-8-sig").splitlines(keepends=True))
    for row in (good, failed):
        assert [row[name] for name in ("day", "kept.status", "'=x", "cost")] == [
            "2024-03-01",
            "'=1+1",
            "",
            "1.10",
        ]
    with pytest.raises(InputError, match="keep was"):
        run([{"text": "a", **kept}, {"text": "", **kept}], keep=["day"])


def test_a_table_has_a_column_for_every_declared_key(run):
    schema = {
        "$ref": "#/$defs/base",
        "$defs": {"base": {"properties": {"early": {}, "never": False}, "maxProperties": 0}},
        "anyOf": [{"type": "object", "properties": {"late": {"properties": {"inner": {}}}}}],
    }
    summary = run(ROWS, schema=schema)
    convert("out.jsonl", "out.parquet")
    assert summary.to_arrow().column_names[:5] == ["id", "status", "value.early", "value.late", "error"]
    assert pyarrow.parquet.read_table("out.parquet").equals(summary.to_arrow())


def test_notes_on_rows_are_counted_and_reach_the_tables(cli, folder, model_folder, monkeypatch):
    notes = {"spans": {"": [0, 5]}, "overruled": [""], "disagreements": {"": [False]}, "truncated": True}

    class Noting(Worker):
        def rows(self, documents):
            for row in super().rows(documents):
                row.pop("overruled", None)
                yield row | notes if row["row"] < 2 else row

    monkeypatch.setattr(job, "Worker", Noting)
    options = ["--schema", '{"type": "boolean"}', "--model", model_folder, "--output", "out.jsonl"]
    save(folder / "rows.xlsx", ROWS)
    for _ in range(2):  # the second is a resume
        code, _, err = cli("extract", "rows.xlsx", "--sheet", "Rows", "--keep", "bay,text", *options)
        assert (code, "  2 have a value in which the schema overruled the model" in err) == (0, True)
    convert("out.jsonl", "out.parquet")
    first = pyarrow.parquet.read_table("out.parquet").to_pylist()[0]
    assert {name: json.loads(first[name]) for name in list(notes)[:3]} | {
        "truncated": first["truncated"]
    } == notes
    assert (first["bay"], first["text"]) == (0, "crate 0 ")


def test_a_shard_s_errors_name_it_and_the_output_may_lie_beside_it(run, folder):
    save(folder / "parts" / "a.jsonl", ROWS)
    (folder / "parts" / "b.jsonl").write_text('"fine"\n{"text": ')
    with pytest.raises(SettingsError, match="also one of the job's inputs"):
        run("parts/*.jsonl", output="parts/b.jsonl", overwrite=True)
    assert (
        run("parts/*.jsonl", output="parts/out.jsonl")
        .to_rows()[5]["error"]
        .startswith("b.jsonl, line 2: broken")
    )
    assert (
        run("parts/*.jsonl", output="parts/out.jsonl").resumed
        == run("parts", output="parts/out.jsonl").rows
        == 6
    )


@pytest.mark.slow
@pytest.mark.parametrize("rows_before", [0, 12])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text + '"one more"\n', "it had 12 rows, and now has more"),
        (lambda text: "".join(text.splitlines(keepends=True)[:5]), "it had 12 rows, and now has 5"),
        (lambda text: text.replace("crate 3", "crate 33"), "line 4 is not as it was"),
    ],
)
def test_an_input_that_changes_during_the_run(run, rows, folder, monkeypatch, change, words, rows_before):
    text = (folder / "in.jsonl").read_text()

    class Meddling(Worker):
        def rows(self, documents):
            if rows_before:
                yield from super().rows(documents)
            (folder / "in.jsonl").write_text(change(text))
            yield from super().rows(documents)

    with monkeypatch.context() as patch:
        patch.setattr(job, "Worker", Meddling)
        with pytest.raises(InputError, match=f"in.jsonl changed while the job ran: {words}"):
            run()
    (folder / "in.jsonl").write_text(text)
    assert run().resumed >= 3
    assert rows() == run(output=None).to_rows()


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_output_keeps_its_mode_and_its_links(run, folder, link):
    real = folder / "real.jsonl"
    real.touch(0o600)
    link(real, folder / "out.jsonl")
    run()
    whole = real.read_bytes()
    real.write_bytes(b"".join(reversed(whole.splitlines(keepends=True))))  # so that it is written anew
    run()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (whole, 0o600)
    assert real.samefile("out.jsonl")
    assert (folder / "out.jsonl").is_symlink() == (link is os.symlink)
