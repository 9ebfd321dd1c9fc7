import io
from datetime import date

import openpyxl
import pytest

from schemadecode.documents.formats.shown_cells import as_shown, shown
from tests.documents.made import text_of


@pytest.mark.parametrize(
    ("number", "number_format", "text"),
    [
        (0.475, "0.0%", "47.5%"),
        (0.1275, "0%", "12.75%"),
        (0.1 + 0.2, "0%", "30%"),
        (42, "00000", "00042"),
        (5551234, "000-0000", "555-1234"),
        (-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "-$1,234.50"),
        (3, "#,##0.00\\ [$€-407]", "3.00 €"),
        (2.5, '0" kg"', "2.5 kg"),
        (2.5, '0.## "kg"', "2.5 kg"),
        (2.5, 'General "kg"', "2.5 kg"),
        (1500500, '"$"#,##0,"K"', "$1,500.5K"),
        (1500000, '[>=1000000]0.0,,"M";[>=1000]0,"K";0', "1.5M"),
        (2000, '[>=1000000]0.0,,"M";[>=1000]0,"K";0', "2K"),
        (120, '0.00 "CR";0.00 "DR"', "120.00 CR"),
        (-120, '0.00 "CR";0.00 "DR"', "120.00 DR"),
        (1.234, "0.00", None),
        (1500, "General", None),
        (1500, "#,##0,", None),
        (1500, "0.00E+00", None),
        (1500, "@", None),
        (0.5, "# ?/?", None),
    ],
)
def test_a_number_is_read_as_it_is_shown_with_all_its_digits(number, number_format, text):
    assert as_shown(number, number_format) == text


@pytest.mark.parametrize("is_streamed", [True, False])
@pytest.mark.parametrize("format_id", [14, 27, 31, 55])
def test_a_date_in_a_languages_own_format_is_a_date(format_id, is_streamed):
    cell = (book := openpyxl.Workbook()).active.cell(1, 1, 45720)
    cell.number_format = "0"
    cell._style.numFmtId = format_id
    book.save(file := io.BytesIO())
    assert shown(openpyxl.load_workbook(file, read_only=is_streamed).active["A1"]) == date(2025, 3, 4)


def test_what_a_workbook_hides_is_left_out():
    sheet = (book := openpyxl.Workbook()).active
    for row in (["a", "cost", 1], ["old", "", 9], ["b", "cost", 2]):
        sheet.append(row)
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[2].hidden = True
    book.create_sheet().sheet_state = "hidden"
    book.worksheets[1].append(["secret"])
    book.save(file := io.BytesIO())
    assert text_of("a.xlsx", file.getvalue()) == "a\t1\nb\t2"
