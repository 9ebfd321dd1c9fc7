import io
import json
from email.message import EmailMessage

import docx
import openpyxl
import pandas
import pytest
from reportlab.pdfgen.canvas import Canvas

from schemadecode import InputError, extract
from schemadecode.batch.documents import converter
from schemadecode.batch.readers.documents import Reading
from schemadecode.batch.readers.shown import as_shown
from tests.samples import TEXT, record

LINES = ["Invoice from Café Lid", "Total: 1,234.50"]
INVOICE, VALUE = record(seller=TEXT, total={"type": "number"}), {"seller": "Café Lid", "total": 1234.5}
PAGE = f"<script>alert('x')</script><style>p {{}}</style><h1>{LINES[0]}</h1><p>Total:&nbsp;<b>1,234.50</b>"


def pdf(*pages, **settings):
    canvas = Canvas(file := io.BytesIO(), **settings)
    for text in pages:
        canvas.drawString(50, 700, text)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def word():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = LINES[0]
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, LINES[1].split(), strict=True):
        cell.text = text
    document.save(file := io.BytesIO())
    return file.getvalue()


def mail(body, **settings):
    message = EmailMessage()
    message["Subject"] = "Rechnung für Mai"
    message.set_content(body, cte="base64", **settings)
    message.add_attachment(b"secret", maintype="application", subtype="zip", filename="a.zip")
    return bytes(message)


@pytest.fixture
def read(folder, wanting):
    def job(files, input="in", **settings):
        (folder / "in").mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / "in" / name).write_bytes(content)
        usual = {
            "schema": INVOICE,
            "model": wanting(json.dumps(VALUE, ensure_ascii=False)),
            "grounded": True,
            "progress": False,
        }
        return extract(input, **usual | settings)

    return job


@pytest.mark.slow
def test_one_invoice_gives_one_record_in_every_format(read, cli, folder):
    files = {
        "a.txt": "\r\n".join(LINES).encode(),
        "b.pdf": pdf("", *LINES),
        "c.docx": word(),
        "d.html": f'<meta charset="windows-1252">{PAGE}'.encode("cp1252"),
        "e.eml": mail("\n".join(LINES)),
        "f.EML": mail(PAGE, subtype="html"),
        "~$c.docx": b"a lock",
    }
    rows = read(files, output="out.jsonl").to_rows()
    assert [row["value"] for row in rows] == [VALUE] * 6
    for row in rows:
        text = row.get("text") or files["a.txt"].decode()
        assert [text[slice(*span)] for span in row["spans"].values()] == ["Café Lid", "1,234.50"]
        assert "alert" not in text and "secret" not in text
    assert (rows[1]["pages"], "Rechnung für Mai" in rows[4]["text"]) == ({"/seller": 2, "/total": 3}, True)
    assert cli("review", "out.jsonl", "-o", "p.html")[0] == 0
    assert "Attached: a.zip" in (folder / "p.html").read_text("utf-8")
    for name in ("a.txt", "b.pdf"):
        assert [row["value"] for row in read({}, f"in/{name}").to_rows()] == [VALUE]


@pytest.mark.slow
def test_a_document_that_cannot_be_read_is_an_error_row_with_its_cause(read):
    causes = {
        "a.pdf": (pdf(""), "no text layer"),
        "b.pdf": (pdf("x", encrypt="word"), "encrypted"),
        "c.pdf": (pdf("x")[:200], "broken"),
        "d.pdf": (pdf(*["x"] * 2001), "2,001 pages"),
        "e.docx": (b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted"),
        "f.docx": (word()[:900], "broken"),
    }
    rows = read({name: content for name, (content, _) in causes.items()} | {"g.pdf": pdf(*LINES)}).to_rows()
    assert [cause in row["error"] for row, (_, cause) in zip(rows, causes.values(), strict=False)] == [
        True
    ] * 6
    assert rows[-1]["value"] == VALUE
    assert read({}, "in/a.pdf").errors == 1


def test_an_error_names_the_file_that_is_the_document(read, caplog):
    files = {"a.txt": b" \r\n", "b.txt": b"crate " * 3000, "c.html": b"<script>x</script>", "d.txt": b"one"}
    errors = [row["error"] for row in read(files).to_rows()]
    assert [error and error.partition(": ")[0] for error in errors] == ["a.txt", "b.txt", "c.html", None]
    assert errors[0] == "a.txt: it has no text"
    assert errors[0] in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "cause"), [("MOST_SECONDS", "seconds"), ("MOST_MEMORY", "memory"), ("MOST_BYTES", "MiB")]
)
def test_a_limit_stops_one_document_and_not_the_next(limit, cause, monkeypatch):
    reader = converter.Converter()
    with monkeypatch.context() as patch:
        patch.setattr(converter, limit, 0)
        with pytest.raises(InputError, match=cause):
            reader.convert("html", b"<p>one")
    assert reader.convert("html", b"<p>two").text == "two"


def test_a_folder_that_grows_runs_only_its_new_file(run, rows, folder):
    (folder / "in").mkdir()
    for name in "bd":
        (folder / "in" / f"{name}.txt").write_text(f"crate {name}")
    run("in")
    before = rows()
    (folder / "in" / "a.txt").write_text("crate a")
    assert (run("in").resumed, [row["id"] for row in rows()]) == (2, ["a.txt", "b.txt", "d.txt"])
    assert rows()[1:] == [row | {"row": row["row"] + 1, "line": row["line"] + 1} for row in before]
    (folder / "in" / "b.txt").write_text("another crate")
    with pytest.raises(InputError, match=r"'b\.txt'.*rerun_changed"):
        run("in")
    assert (run("in", rerun_changed=True).resumed, len(rows())) == (2, 3)


def test_rows_with_no_ids_are_found_again_after_a_new_one(run, rows):
    run(["one", "two", "two"])
    assert run(["new", "one", "more", "two", "two", "two"]).resumed == 3
    grown = rows()
    run(["new", "one", "more", "two", "two", "two"], overwrite=True)
    assert grown == rows()


def test_a_jobs_output_serves_as_examples_and_as_labels(run, cli):
    run()
    assert run(["crate"], output="next.jsonl", examples="out.jsonl").errors == 0
    assert json.loads(cli("eval", "score", "out.jsonl", "--expected", "out.jsonl", "--json")[1])["f1"] == 1


def test_an_example_may_lack_a_nullable_field(wanting):
    schema = record(name=TEXT, note={"type": ["string", "null"]})
    assert (
        wanting('{"name": "a", "note": null}')
        .generate(schema, "x", examples=[("y", {"name": "y"})])
        .value["name"]
        == "a"
    )


def test_a_command_imports_its_schema(folder, cli):
    (folder / "my_crates.py").write_text("import pydantic\nclass Crate(pydantic.BaseModel):\n    size: int\n")
    assert "/properties/size" in cli("check", "my_crates:Crate", "--json")[1]
    assert "cannot import the schema my_crates:Box" in cli("check", "my_crates:Box")[2]


def test_ids_with_a_gap_stay_whole(run):
    frame = pandas.DataFrame({"id": [1001, None], "text": ["Late.", "Good."]})
    assert [row["id"] for row in run(frame).to_rows()] == [1001, 2]


@pytest.mark.parametrize(
    ("number", "number_format", "shown"),
    [
        (0.475, "0.0%", "47.5%"),
        (42, "00000", "00042"),
        (5551234, "000-0000", "555-1234"),
        (-1234.5, '"$"#,##0.00_);\\("$"#,##0.00\\)', "-$1,234.50"),
        (3, "#,##0.00\\ [$€-407]", "3.00 €"),
        (12, '0" kg"', "12 kg"),
        (1.234, "0.00", None),
        (1500, "General", None),
        (1500, "0.00E+00", None),
        (1500, "@", None),
        (0.5, "# ?/?", None),
    ],
)
def test_a_cell_is_read_as_it_is_shown(number, number_format, shown):
    assert as_shown(number, number_format) == shown


def test_a_merged_cell_belongs_to_each_of_its_rows(folder):
    book = openpyxl.Workbook()
    for row in (["shop", "text"], ["North", "one"], [None, "two"], [None, "three"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(folder / "in.xlsx")
    reading = Reading(keep=("shop",))
    entries = reading.entries(reading.files([folder / "in.xlsx"]))
    assert [each.kept["shop"] for each in entries] == ["North", "North", None]
