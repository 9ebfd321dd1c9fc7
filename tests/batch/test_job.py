import csv
import errno
import io
import json
import random
import sys
from functools import partial

import pyarrow.parquet
import pytest

from schemadecode import InputError, SettingsError, StorageError, convert, storage
from tests.samples import COUNTS, PARCEL, parse_valid
from tests.tiny import make_model


def test_a_line_for_each_row_in_input_order(run, rows):
    summary = run(confidence=True, batch_size=5)
    assert [row["id"] for row in rows()] == [f"d{number}" for number in range(12)]
    assert (summary.rows, summary.complete + summary.closed, summary.errors) == (12, 12, 0)
    for row in rows():
        parse_valid(PARCEL, json.dumps(row["value"]))
        assert (row["status"] == "closed") == ("closed" in row)
        assert 0 < row["output_tokens"] <= 36 < row["prompt_tokens"]
        assert 0 <= row["confidence"]["/name"] <= 1


def test_stdin(run, rows, folder, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((folder / "in.jsonl").read_bytes())))
    run("-", output="piped.jsonl")
    run()
    assert rows("piped.jsonl") == rows()


def test_bad_rows_are_reported_and_can_be_mended_and_retried_alone(run, rows, folder):
    lines = [
        '{"id": 1, "text": "a"}',
        '{"text": ',
        '{"id": 3}',
        json.dumps({"text": "z" * 3000}),
        '{"id": 1, "text": "b"}',
    ]
    (folder / "in.jsonl").write_text("\n".join(lines))
    run = partial(run, on_long="error")
    summary = run()
    errors = [row["error"] and row["error"][:20] for row in rows()]
    assert errors == [None, "line 2: broken JSON:", "line 3: no field 'te", "line 4: the prompt i", None]
    assert (summary.errors, summary.duplicates, rows()[4]["duplicate_of"]) == (3, 1, 1)

    lines[1] = '{"text": "mended"}'
    (folder / "in.jsonl").write_text("\n".join(lines))
    summary = run(retry_failed=True)
    assert (summary.resumed, summary.errors, len(rows())) == (2, 2, 5)
    (folder / "in.jsonl").write_text("\n".join(['{"id": 1, "text": "other"}', *lines[1:]]))
    with pytest.raises(InputError, match="line 1 of the input changed"):
        run(retry_failed=True)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["llama", "gpt2", "mistral"])
def test_a_resume_after_a_torn_line_gives_the_same_file(run, folder, tokenizer, family):
    settings = {"model": (make_model(tokenizer, family), tokenizer), "penalty": 1.3}
    run(**settings)
    whole, rng = (folder / "out.jsonl").read_bytes(), random.Random(0)
    for _ in range(3):
        shuffled = b"".join(rng.sample(whole.splitlines(keepends=True), 12))[: rng.randrange(len(whole))]
        (folder / "out.jsonl").write_bytes(shuffled)
        assert run(**settings).resumed == shuffled.count(b"\n")
        assert (folder / "out.jsonl").read_bytes() == whole


@pytest.mark.slow
def test_a_resume_after_a_full_disk(run, rows, monkeypatch):
    class Filling(io.FileIO):
        def write(self, data):
            if self.tell() >= 1000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[: 1000 - self.tell()])

    start = storage.Journal.__init__

    def on_a_small_disk(journal, path, size):
        start(journal, path, size)
        journal._file.close()
        journal._file = Filling(path, "ab")

    with monkeypatch.context() as patch:
        patch.setattr(storage.Journal, "__init__", on_a_small_disk)
        with pytest.raises(StorageError, match="No space left"):
            run()
    assert 0 < run().resumed < 12
    run(output="whole.jsonl")
    assert rows() == rows("whole.jsonl")


def test_a_job_refuses_to_mix_with_another(run, folder, tokenizer):
    run()
    saved = (folder / "out.jsonl").read_bytes()
    (folder / "other.jsonl").write_text((folder / "in.jsonl").read_text().replace("crate 3", "crate 33"))
    for change, words in [
        ({"schema": COUNTS}, "schema was"),
        ({"model": (make_model(tokenizer, "gpt2"), tokenizer)}, "model was"),
        ({"max_tokens": 40}, "settings.max_tokens was 36 and is now 40"),
        ({"instruction": "Be brief."}, "instruction was"),
        ({"input": "other.jsonl"}, "input was"),
    ]:
        with pytest.raises(InputError, match=words):
            run(**change)
    with storage.locked(folder / "out.jsonl"), pytest.raises(InputError, match="another running job"):
        run()
    assert run(batch_size=2).resumed == 12
    assert (folder / "out.jsonl").read_bytes() == saved
    assert run(max_tokens=40, overwrite=True).resumed == 0


def test_files_that_are_not_ours_are_left_alone(run, folder):
    with pytest.raises(SettingsError, match="also one of the job's inputs"):
        run(output="in.jsonl")
    (folder / "out.jsonl").write_text("precious")
    with pytest.raises(InputError, match="to resume by"):
        run()
    assert (folder / "out.jsonl").read_text() == "precious"


def test_a_newer_format_is_refused(run, folder):
    run()
    job = folder / "out.jsonl.job.json"
    job.write_text(json.dumps(json.loads(job.read_text()) | {"version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        run()


def test_worked_examples_must_fit_the_schema(run, folder):
    (folder / "examples.jsonl").write_text('{"text": "a", "expected": {"name": 1}}')
    with pytest.raises(InputError, match="line 1: 'expected' does not fit"):
        run(examples="examples.jsonl")


def test_tables(run, folder, wanting):
    value = {"name": "=SUM(A1)", "kind": None, "weight": 2.5, "tags": ["é"]}
    run(model=wanting(json.dumps(value, ensure_ascii=False)), max_tokens=80)
    assert convert("out.jsonl", "out.csv") == convert("out.jsonl", "out.parquet") == 12
    columns = ["id", "value.name", "value.kind", "value.weight", "value.tags"]
    in_csv = next(csv.DictReader((folder / "out.csv").read_text("utf-8-sig").splitlines()))
    in_parquet = pyarrow.parquet.read_table("out.parquet").to_pylist()[0]
    assert [in_csv[name] for name in columns] == ["d0", "'=SUM(A1)", "", "2.5", '["é"]']
    assert [in_parquet[name] for name in columns] == ["d0", "=SUM(A1)", None, 2.5, '["é"]']
