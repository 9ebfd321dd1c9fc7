import bz2
import datetime
import gzip
import json
import lzma
import tracemalloc
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from schemadecode import InputError, SettingsError
from schemadecode.batch.readers import streams
from schemadecode.batch.readers.documents import Reading
from schemadecode.batch.readers.formats import json_rows
from schemadecode.batch.readers.streams import MOST_ROW_CHARACTERS
from schemadecode.documents import limits
from tests.batch.inputs import CLEAN, JSONL, OBJECTS, read, save, save_workbook

SUFFIXES = ["jsonl", "json", "csv", "parquet", "feather", "arrow", "xlsx"]
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("packer", [None, *PACKERS])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_in_every_compression(tmp_path, suffix, packer):
    path = save(tmp_path / f"in.{suffix}", OBJECTS)
    if packer:
        data = path.read_bytes()
        path = tmp_path / f"in.{suffix}.{packer}"
        path.write_bytes(PACKERS[packer](data[:20]) + PACKERS[packer](data[20:]))  # as `cat` joins them
    assert read(path) == read(path.rename(tmp_path / "unnamed")) == CLEAN


@pytest.mark.parametrize("packer", PACKERS)
def test_a_compressed_file_that_is_cut_short(tmp_path, packer):
    (tmp_path / "in").write_bytes(PACKERS[packer](JSONL.encode() * 50)[:-9])
    with pytest.raises(InputError, match="damaged or cut short"):
        read(tmp_path / "in")


@pytest.mark.slow
@pytest.mark.parametrize("packer", [*PACKERS, "xlsx", "parquet"])
def test_a_bomb_is_refused_before_its_first_row(tmp_path, packer, monkeypatch):
    monkeypatch.setattr(streams, "_FREE_BYTES", 64 << 20)
    if packer == "xlsx":
        with zipfile.ZipFile(save(tmp_path / "in.xlsx", OBJECTS), "a", zipfile.ZIP_DEFLATED) as workbook:
            workbook.writestr("xl/more.xml", bytes(65 << 20))
    elif packer == "parquet":
        table = pyarrow.table({"text": ["x" * (65 << 20)]})
        pyarrow.parquet.write_table(table, tmp_path / "in.xlsx", compression="zstd")
    else:
        (tmp_path / "in.xlsx").write_bytes(PACKERS[packer](JSONL.encode() + b"\n" * (4 << 20)) * 300)
    with pytest.raises(InputError, match="over 200 times its size"):
        next(Reading().documents(tmp_path / "in.xlsx"))


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet"])
def test_a_huge_document_is_an_error_row(tmp_path, suffix):
    rows = [OBJECTS[0], {"id": "big", "text": "x" * (limits.CHARACTERS + 1)}, OBJECTS[1]]
    first, big, last = Reading().documents(save(tmp_path / f"in.{suffix}", rows))
    assert (first.text, last.text) == tuple(text for _, text in CLEAN)
    assert (big.id, big.text, big.fault) == (
        "big",
        "",
        "the text has 4,000,001 characters, and the limit is 4,000,000",
    )


@pytest.mark.slow
@pytest.mark.parametrize(("start", "end"), [('"a"\n"', '"\n"b"\n'), ("text\na\n", "\nb\n")])
def test_an_endless_line_is_never_held_whole(tmp_path, start, end):
    with (tmp_path / "in").open("w") as file:
        file.writelines([start, *["x" * 1_000_000] * 270, end])
    tracemalloc.start()
    found = read(tmp_path / "in", format="csv" if start.startswith("text") else "jsonl")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [text[:21] for _, text in found] == ["a", "the row is longer tha", "b"]
    assert peak < 4 * MOST_ROW_CHARACTERS


@pytest.mark.slow
def test_a_row_with_no_end_within_the_limit_stops_the_job(tmp_path, monkeypatch):
    monkeypatch.setattr(json_rows, "MOST_ROW_CHARACTERS", 2 << 20)
    lines = ["b," + "x" * 100_000 + "\n"] * 700
    for name, start in [("in.csv", 'id,text\na,"'), ("in.json", '[\n"')]:
        with (tmp_path / name).open("w") as file:
            file.writelines([start, *lines])
        with pytest.raises(InputError, match=r"line 2: .* longer than the limit"):
            read(tmp_path / name)


def test_only_the_columns_in_use_are_read(tmp_path):
    days = pyarrow.array([2**31 - 1, 0], pyarrow.int32()).cast(pyarrow.date32())
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist(OBJECTS).append_column("day", days), tmp_path / "in"
    )
    assert read(tmp_path / "in") == CLEAN
    bad, good = read(tmp_path / "in", template="{day}")
    assert bad[1].startswith("cannot read the value in 'day'")
    assert good == ("b", "1970-01-01")


def test_a_sheet_is_found_by_its_column_or_its_name(tmp_path):
    table = [["Reviews"], [], [None, "ID", "Text"], [None, *CLEAN[0]], [], [None, *CLEAN[1]]]
    path = save_workbook(tmp_path / "in.xlsx", Notes=[["About this file"]], March=table)
    assert read(path) == CLEAN
    assert [each.line for each in Reading().documents(path)] == [4, 6]
    save_workbook(path, March=table, April=[["text"], ["other"]])
    assert read(path, sheet="april") == [(1, "other")]
    with pytest.raises(InputError, match="'March', 'April': set the sheet"):
        read(path)
    with pytest.raises(InputError, match="no sheet 'May'; it has 'March', 'April'"):
        read(path, sheet="May")
    with pytest.raises(SettingsError, match="not an Excel workbook"):
        read(save(tmp_path / "in.csv", OBJECTS), sheet="March")


def test_cells_are_read_as_excel_shows_them(tmp_path):
    rows = [["id", "text"], [1.0, datetime.date(2024, 3, 1)], [2, "#N/A"], [3, "a_x000D_\nb", "a note"]]
    assert read(save_workbook(tmp_path / "in.xlsx", Rows=rows)) == [
        (1, "2024-03-01"),
        (2, "the cell in 'text' holds Excel's error #N/A"),
        (3, "a\nb"),
    ]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_shards_in_a_folder_or_a_glob(tmp_path, suffix):
    save(tmp_path / "data" / f"part-2.{suffix}", OBJECTS[:1])
    save(tmp_path / "data" / f"part-10.{suffix}", OBJECTS[1:])
    for name in (
        "README.md",
        "LICENSE",
        "data/_SUCCESS",
        "data/.part.crc",
        "dataset_info.json",
        "state.json",
    ):
        (tmp_path / name).write_text("{}")
    (tmp_path / "data" / f"part-11.{suffix}").touch()
    for path in (tmp_path, tmp_path / "data" / "*", tmp_path / "**" / f"part-*.{suffix}"):
        assert read(path) == CLEAN


def test_the_format_chooses_among_a_folder_s_files(tmp_path, caplog):
    save(tmp_path / "in.parquet", OBJECTS)
    save(tmp_path / "in.jsonl", OBJECTS[:1])
    (tmp_path / "notes.txt").write_text("a note")
    with pytest.raises(InputError, match="holds jsonl and parquet files"):
        read(tmp_path)
    assert read(tmp_path, format="parquet") == CLEAN
    assert "passing over 2: 'in.jsonl', 'notes.txt'" in caplog.text
    assert read(tmp_path, format="text") == read(tmp_path / "*.txt") == [("notes.txt", "a note")]
    with pytest.raises(InputError, match="no file matches"):
        read(tmp_path / "*.csv")


def test_documents_with_labels_beside_them_are_still_documents(tmp_path):
    for name in ("README.md", "notice_1.txt", "labels.csv"):
        (tmp_path / name).write_text(json.dumps(name))
    found = {name: "it holds rows" in text for name, text in read(tmp_path)}
    assert found == {"README.md": False, "labels.csv": True, "notice_1.txt": False}
