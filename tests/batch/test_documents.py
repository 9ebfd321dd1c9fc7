import io
import json
import time
from email.message import EmailMessage
from functools import cache

import docx
import openpyxl
import pandas
import pytest
from reportlab.pdfgen.canvas import Canvas

from schemadecode import InputError, extract
from schemadecode.batch.readers.documents import Reading
from schemadecode.documents.document import Document
from schemadecode.documents.pool import Pool
from tests.documents.made import rendered, saved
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
    message.add_attachment(b"secret\0", maintype="application", subtype="zip", filename="a.zip")
    return bytes(message)


@pytest.fixture
def read(folder, wanting):
    model = cache(wanting)

    def job(files, input="in", says=VALUE, **settings):
        (folder / "in").mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / "in" / name).write_bytes(content)
        usual = {
            "schema": INVOICE,
            "model": model(json.dumps(says, ensure_ascii=False)),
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
        "a.pdf": (pdf(""), "no text"),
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
    errors = [row["error"] for row in read(files, on_long="error").to_rows()]
    assert [error and error.partition(": ")[0] for error in errors] == ["a.txt", "b.txt", "c.html", None]
    assert errors[0] == "a.txt: it has no text"
    assert errors[0] in caplog.text


@pytest.mark.slow
def test_a_row_says_what_was_not_read_and_where_its_values_stand(read, monkeypatch):
    files = {"a.eml": mail("\n".join(LINES)), "b.pdf": pdf(*LINES), "c.dwg": b"AC10", "d.csv": b"text\nx"}
    summary = read(files, template="Mail {id}: {text}", output="out.jsonl", confidence=True)
    flagged, whole, *others = summary.to_rows()
    assert (flagged["status"], [each["part"] for each in flagged["unread"]]) == ("flagged", ["a.zip"])
    assert (summary.unread, summary.flagged, summary.complete) == (1, 1, 1)
    assert whole["boxes"]["/total"] == [pytest.approx([2, 0.14, 0.155, 0.218, 0.172], abs=0.005)]
    assert ["no format" in others[0]["error"], "holds rows" in others[1]["error"]] == [True, True]
    assert (
        read({}, template="Mail {id}: {text}", output="out.jsonl", confidence=True, retry_failed=True).resumed
        == 1
    )
    monkeypatch.setattr(Pool, "read", None)  # a finished row's file is not read again
    assert read({}, template="Mail {id}: {text}", output="out.jsonl", confidence=True).resumed == 4
    with pytest.raises(InputError, match="rerun_changed"):
        read({"b.pdf": pdf("x")}, template="Mail {id}: {text}", output="out.jsonl", confidence=True)


@pytest.mark.slow
def test_a_finished_row_is_saved_while_a_later_file_is_being_read(read, folder, monkeypatch):
    slow, waited = Pool.read, []

    def waiting(self, name, *rest):
        for _ in range(3000 * (name == "b.html")):
            if (folder / "out.jsonl").exists() and (folder / "out.jsonl").stat().st_size:
                waited.append(name)
                break
            time.sleep(0.01)
        return slow(self, name, *rest)

    monkeypatch.setattr(Pool, "read", waiting)
    assert read(dict.fromkeys(("a.html", "b.html"), PAGE.encode()), output="out.jsonl").complete == 2
    assert waited == ["b.html"]


@pytest.mark.slow
def test_a_photo_needs_no_flag_and_a_doubted_word_lowers_confidence(read, monkeypatch):
    files = {"a.jpg": saved(rendered(pdf(LINES[1]), 200).crop((100, 300, 600, 450)), "JPEG")}
    settings = {"confidence": True, "schema": record(total={"type": "number"}), "says": {"total": 1234.5}}
    (row,) = read(files, **settings).to_rows()
    assert (row["value"]["total"], row["pages"]) == (1234.5, {"/total": 1})
    monkeypatch.setattr(Document, "confidence", lambda *_: 0.5)
    (doubted,) = read(files, **settings).to_rows()
    assert doubted["confidence"]["/total"] == pytest.approx(row["confidence"]["/total"] / 2, rel=0.1)


@pytest.mark.slow
def test_read_prints_what_the_model_will_see(folder, cli):
    (folder / "a.pdf").write_bytes(pdf(*LINES))
    (folder / "b.eml").write_bytes(mail("Hello"))
    assert cli("read", "a.pdf") == (0, "\n\n".join(LINES) + "\n", "")
    code, shown, said = cli("read", "a.pdf", "b.eml", "--template", "Note: {text}")
    assert (code, "==> b.eml <==\nNote: Subject" in shown, said.startswith("unread: b.eml, a.zip")) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize("name", ["in.xlsx", "in.csv"])
def test_a_sheet_with_no_text_column_has_its_cells_for_text(run, folder, name):
    rows = [
        ["Orders of May"],
        ["Shop", "Item", "Count", "expected"],
        ["North", "crate", 3, "x"],
        ["South", None, 4, "y"],
    ]
    sheet = (book := openpyxl.Workbook()).active
    for row in rows:
        sheet.append(row)
    book.save(folder / "in.xlsx")
    (folder / "in.csv").write_text("\n".join(";".join(str(cell or "") for cell in row) for row in rows))
    assert [row["text"] for row in run(name).to_rows()] == [
        "Shop: North\nItem: crate\nCount: 3",
        "Shop: South\nCount: 4",
    ]
    with pytest.raises(InputError, match="no column 'body'"):
        run(name, text_field="body", overwrite=True)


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
    grown = [{name: each for name, each in row.items() if name != "first_digest"} for row in rows()]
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


def test_a_merged_cell_belongs_to_each_of_its_rows(folder):
    book = openpyxl.Workbook()
    for row in (["shop", "text"], ["North", "one"], [None, "two"], [None, "three"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(folder / "in.xlsx")
    reading = Reading(keep=("shop",))
    entries = reading.entries(reading.files([folder / "in.xlsx"]))
    assert [each.kept["shop"] for each in entries] == ["North", "North", None]
