import json

import pandas
import pyarrow
import pyarrow.parquet
import pytest

from schemadecode import InputError, SettingsError
from schemadecode.batch.readers.documents import Reading
from schemadecode.batch.readers.formats import json_rows
from schemadecode.models.prompts import as_messages
from tests.batch.inputs import CLEAN, CSV, JSONL, OBJECTS, read


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.jsonl", JSONL),
        ("in.json", JSONL),
        ("in", "\n" + JSONL.replace("\n", "\n\n").replace('"text"', '"Text"')),
        ("in.json", json.dumps(OBJECTS, ensure_ascii=False)),
        ("in.jsonl", json.dumps(OBJECTS, ensure_ascii=False, indent=2)),
        ("in.csv", CSV),
        ("in.csv", CSV.replace("id,", "id;").replace(',"', ';"')),
        ("in.tsv", CSV.replace("id,", "id\t").replace(',"', '\t"')),
        ("in.CSV", "Export of text,\n\n" + CSV.replace("id,text", " ID , Text ") + ",\n\n"),
        ("in.csv", "sep=,\n" + CSV.rstrip()),
    ],
    ids=range(10),
)
def test_files_as_people_save_them(tmp_path, name, text, encoding, newline):
    (tmp_path / name).write_bytes(text.replace("\n", newline).encode(encoding))
    assert read(tmp_path / name) == CLEAN


def test_parquet_and_folders(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(OBJECTS), tmp_path / "in.parquet")
    assert read(tmp_path / "in.parquet") == CLEAN
    for name, text in [*CLEAN, (".hidden", "no")]:
        (tmp_path / name).write_text(text, "utf-16")
    assert read(tmp_path)[:-1] == CLEAN


def test_a_json_array_is_streamed_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(json_rows, "HEAD", 7)
    (tmp_path / "in.json").write_text(json.dumps(OBJECTS, indent=1))
    assert read(tmp_path / "in.json") == CLEAN


def test_a_template_is_filled_in_once(tmp_path):
    (tmp_path / "in.csv").write_text(CSV, "utf-8")
    assert read(tmp_path / "in.csv", template='{id}: {text} {"a": 1}')[1] == (
        "b",
        'b: two\nlines {id} {"a": 1}',
    )
    with pytest.raises(SettingsError, match="names no field"):
        Reading(template="Extract it.")


def test_what_rows_share_comes_first():
    turns = [turn["content"] for turn in as_messages("row", None, "Do it.", [("example", "{}")])]
    assert turns == ["Do it.\n\nexample", "{}", "row"]


def test_a_bad_row_costs_only_itself(tmp_path):
    (tmp_path / "in.csv").write_text('id,text\na,"never closed\nb,one,two\nc,\nd,fine\n')
    faults = [
        (each.line, each.fault and each.fault[:14]) for each in Reading().documents(tmp_path / "in.csv")
    ]
    assert faults == [(2, "broken quoting"), (3, "the row has 3 "), (4, "no text: the f"), (5, None)]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("in.csv", b"body\nb\n", "no column 'text'"),
        ("in.csv", b"text,Text\na,b\n", "two columns"),
        ("in.xlsx", b"PK\x03\x04", "Excel"),
        ("in.json", b'[{"text": "a"},\n{"text": ', "line 2: broken JSON"),
        ("in.parquet", b"PAR1 torn", "Parquet"),
        ("in.json", b'// export\n[\n {\n  "tags": [\n   "a"\n  ]\n }\n]', "line 1: broken JSON"),
        ("in.csv", b"\n", "holds no rows"),
        ("in.arrow", b"ARROW1 torn", "Arrow"),
        ("in.xls", b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        ("in.tar", b"a.txt".ljust(257, b"\0") + b"ustar", "tar archive"),
        ("in.json", b'{"text": {"title": "a", "body": "b"}}', "a column or one document"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=words):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["Price ($)", "2024", "a.b", "#", "w/h: cm", "Größe [m²]"])
def test_any_column_can_fill_a_template(tmp_path, name):
    rows = [{"text": "a", name: 5}, {"text": "b"}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, second = read(tmp_path / "in.jsonl", template=f"{{text}} at {{{name}}}")
    assert first[1] == "a at 5"
    assert second[1].startswith(f"no field {name!r}")


def test_braces_that_name_no_column_stay_with_a_warning(tmp_path, caplog):
    (tmp_path / "in.csv").write_text("Price ($),text\n5,a\n")
    assert read(tmp_path / "in.csv", template="{Price ($)}") == [(1, "5")]
    assert read(tmp_path / "in.csv", template='{text} {yes/no} {"a": 1}') == [(1, 'a {yes/no} {"a": 1}')]
    assert [each.message.partition(" has ")[2][:17] for each in caplog.records] == ["no field 'yes/no'"]


@pytest.mark.parametrize(
    "text", ["“CAFÉ” is open", "£5", "It’s", "½ × ¼ ±3° ©", "São João", "ÉÀÇÈ", "a\xa0b"]
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_short_western_texts(tmp_path, text, encoding):
    (tmp_path / "in.csv").write_text(f"id,text\n1,{text}\n", encoding)
    assert read(tmp_path / "in.csv") == [("1", text)]


@pytest.mark.parametrize(
    ("content", "encoding", "first"),
    [
        ("1,CAFÉ”\n2,naïve\n".encode("cp1252"), "cp1252", "CAFÉ”"),
        ("1,Café\n2,".encode() + b"\xff", "utf-8", "Café"),
    ],
)
def test_a_row_that_may_be_in_either_encoding_is_not_guessed(tmp_path, content, encoding, first):
    (tmp_path / "in.csv").write_bytes(b"id,text\n" + content)
    assert "set the encoding" in read(tmp_path / "in.csv")[0][1]
    assert read(tmp_path / "in.csv", encoding=encoding)[0][1] == first


def test_other_encodings_are_named_by_the_user(tmp_path):
    (tmp_path / "in.csv").write_text("id,text\n1,Привет\n", "cp1251")
    assert read(tmp_path / "in.csv", encoding="windows-1251") == [("1", "Привет")]
    for name in ("utf-9", "base64"):
        with pytest.raises(SettingsError, match="unknown encoding"):
            read(tmp_path / "in.csv", encoding=name)


def test_text_after_a_long_plain_start_is_utf_8(tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps("plain " * 200_000) + '\n"Café"', "utf-8")
    assert read(tmp_path / "in.jsonl")[1] == (2, "Café")


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records", "lists"])
def test_a_table_in_one_json_object(tmp_path, orient, indent):
    frame = pandas.DataFrame(OBJECTS)
    text = (
        json.dumps(frame.to_dict("list"))
        if orient == "lists"
        else frame.to_json(orient=orient, indent=indent)
    )
    (tmp_path / "in.json").write_text(text)
    assert read(tmp_path / "in.json") == CLEAN


def test_one_row_whose_text_is_an_object_stays_one_row(tmp_path):
    (tmp_path / "in.jsonl").write_text('{"id": "a", "text": {"0": "x"}}')
    assert read(tmp_path / "in.jsonl") == [("a", '{"0": "x"}')]
    (tmp_path / "in.jsonl").write_text('{"text": {"0": "x"}}')
    assert read(tmp_path / "in.jsonl", format="jsonl") == [(1, '{"0": "x"}')]
