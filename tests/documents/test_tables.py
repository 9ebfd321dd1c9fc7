"""Random tables read back as the same cells from every format."""

import html
import io
import random

import docx
import openpyxl
import pytest
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from schemadecode.documents.formats.reading import read
from tests.documents.made import in_columns, placed, tables_of

WORDS = "crate lid Oak steel Müller box hinge North spare bolt glass R&D long paint".split()  # noqa: SIM905


def random_table(seed, merges_down=True):
    """Its rows, and each merged cell's first and last column and row."""
    draws = random.Random(seed)
    width, height = draws.randint(3, 5), draws.randint(4, 9)
    are_figures = [False, *(draws.random() < 0.5 for _ in range(width - 2)), True]

    def cell(column):
        if 0 < column < width - 1 and draws.random() < 0.25:
            return ""
        if are_figures[column]:
            return f"{draws.uniform(0, 3000):,.2f}"
        return " ".join(draws.choices(WORDS, k=draws.choice([1, 1, 2, 7])))

    rows = [[f"Head {chr(65 + at)}" for at in range(width)]]
    rows += [[cell(at) for at in range(width)] for _ in range(height)]
    merges = []
    for top in draws.sample(range(2, height, 2), k=min(2, (height - 1) // 2)):
        left, is_down = draws.randrange(width - 2), merges_down and draws.random() < 0.5
        rows[top][left] = rows[top][left] or "joined"
        rows[top + is_down][left + (not is_down)] = rows[top][left] if is_down else ""
        merges.append((left, top, left + (not is_down), top + is_down))
    return rows, merges


def is_covered(column, row, merges):
    return any(a <= column <= c and b <= row <= d and (column, row) != (a, b) for a, b, c, d in merges)


def as_pdf(rows, merges, rules="GRID"):
    style = ParagraphStyle("cell", fontSize=9, leading=11)
    cells = [[Paragraph(html.escape(cell), style) for cell in row] for row in rows]
    look = [("SPAN", each[:2], each[2:]) for each in merges] + [("VALIGN", (0, 0), (-1, -1), "TOP")]
    look += [(rules, (0, 0), (-1, -1), 0.5, "black")] * bool(rules)
    SimpleDocTemplate(file := io.BytesIO()).build([Table(cells, 90, style=look)])
    return file.getvalue()


def as_word(rows, merges):
    table = (document := docx.Document()).add_table(len(rows), len(rows[0]))
    for left, top, right, bottom in merges:
        table.cell(top, left).merge(table.cell(bottom, right))
    for top, row in enumerate(rows):
        for left, cell in enumerate(row):
            if not is_covered(left, top, merges):
                table.cell(top, left).text = cell.replace(" ", "\n", 1)
    document.save(file := io.BytesIO())
    return file.getvalue()


def as_html(rows, merges):
    spans = {(a, b): f" colspan={c - a + 1} rowspan={d - b + 1}" for a, b, c, d in merges}
    lines = [
        "".join(
            f"<td{spans.get((left, top), '')}>{html.escape(cell).replace(' ', '<br>', 1)}"
            for left, cell in enumerate(row)
            if not is_covered(left, top, merges)
        )
        for top, row in enumerate(rows)
    ]
    return f"<table><tr>{'<tr>'.join(lines)}</table>".encode()


def as_excel(rows, merges):
    sheet = (book := openpyxl.Workbook()).active
    for row in rows:
        sheet.append([cell.replace(" ", "\n", 1) or None for cell in row])
    for left, top, right, bottom in merges:
        sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "write"), [("a.pdf", as_pdf), ("a.docx", as_word), ("a.html", as_html), ("a.xlsx", as_excel)]
)
def test_a_table_reads_back_as_the_same_cells(name, write):
    for seed in range(25):
        rows, merges = random_table(seed)
        assert tables_of(name, write(rows, merges)) == [rows], seed


@pytest.mark.parametrize("rules", ["LINEBELOW", None])
def test_so_does_one_without_upright_rules(rules):
    """There, nothing shows that a cell is merged downwards."""
    for seed in range(40):
        rows, merges = random_table(seed, merges_down=False)
        assert tables_of("a.pdf", as_pdf(rows, merges, rules)) == [rows], seed


STATEMENT = [
    ["Date", "Details", "Debit", "Credit"],
    ["02/03/2026", "Acme", "120.00", ""],
    ["03/03/2026", "Acme", "", "120.00"],
    ["", "Bank charge", "4.50", ""],
    ["09/03/2026", "Rent", "", "1,300.00"],
]
XS = [50, 130, -380, -480]


def test_a_debit_and_a_credit_stay_under_their_headings():
    left_headings = in_columns(STATEMENT[:1], [50, 130, 300, 400]) + in_columns(STATEMENT[1:], XS, top=64)
    for page in (in_columns(STATEMENT, XS), left_headings):
        assert tables_of("a.pdf", placed(page)) == [STATEMENT]


def test_amounts_in_columns_that_are_set_close_stay_apart():
    rows = [["Lid", "3", "$1,200.00", "$3,600.00"], ["Cup", "2", "$2,100.00", "$4,200.00"]]
    assert tables_of("a.pdf", placed(in_columns(rows, [50, -200, -248, -296]))) == [rows]


def test_a_further_line_of_details_belongs_to_its_row():
    lines = [*STATEMENT[:2], ["", "Ref 7731 Oslo", "", ""], *STATEMENT[2:], ["", "For March", "", ""]]
    ((_, first, *_, last),) = tables_of("a.pdf", placed(in_columns(lines, XS)))
    assert (first[1], last[1]) == ("Acme Ref 7731 Oslo", "Rent For March")


def test_a_table_keeps_its_columns_on_a_page_without_its_header():
    credits = [STATEMENT[2], STATEMENT[4], STATEMENT[2]]
    document = read("a.pdf", placed(in_columns(STATEMENT, XS), in_columns(credits, XS)))
    assert [(document.cells(each), each.first) for each in document.tables] == [(STATEMENT, 0), (credits, 0)]


def test_rows_are_parted_where_only_the_columns_have_rules():
    look = [(kind, (0, 0), (-1, -1), 0.5, "black") for kind in ("BOX", "LINEAFTER")]
    look.append(("LINEBELOW", (0, 0), (-1, 0), 0.5, "black"))
    SimpleDocTemplate(file := io.BytesIO()).build([Table(STATEMENT, style=look)])
    assert tables_of("a.pdf", file.getvalue()) == [STATEMENT]


def test_two_tables_on_a_page_keep_their_own_columns():
    parts = [["Code", "Part", "Size", "Count", "Price"], *[["A1", "Hinge", "M4", "12", "3.10"]] * 3]
    page = in_columns(STATEMENT, XS) + in_columns(parts, [50, 90, 200, -330, -480], top=140)
    assert tables_of("a.pdf", placed(page)) == [STATEMENT, parts]


def test_a_bar_or_a_line_break_in_a_cell_moves_no_column_and_makes_no_number():
    document = read("a.html", b"<table><tr><td>a | b<td>12<br>340<td><tr><td>c<td><td>d</table>")
    assert document.text == "a | b\t12; 340\t\nc\t\td"
