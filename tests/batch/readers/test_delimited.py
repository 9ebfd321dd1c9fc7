import csv
import random

import pytest

from schemadecode import InputError
from schemadecode.batch.readers.documents import Reading
from tests.batch.inputs import read

BROKEN = None


@pytest.fixture
def texts(tmp_path):
    def of(content, **settings):
        (tmp_path / "in.csv").write_text(content, "utf-8")
        return [
            None if each.fault else each.text for each in Reading(**settings).documents(tmp_path / "in.csv")
        ]

    return of


@pytest.mark.parametrize("ids", ["1234", "abcd"])
@pytest.mark.parametrize(
    "cells",
    [
        ['"It broke at once', "Fine.", 'The screen is 27"', "Good."],
        ['"Never closed', "Fine.", "Good.", "Bad."],
        ['"Great" he said', '"Hi" and "bye"', 'A 27" screen', '"'],
        ['"Open', 'closed"', '"Open again', 'closed again"'],
    ],
)
@pytest.mark.parametrize("layout", ["{id}\t{text}\n", "{text}\t{id}\n", "{id}\t{text}\tnote\n"])
def test_tsv_with_no_quoting(texts, ids, cells, layout):
    rows = [("id", "text"), *zip(ids, cells, strict=True)]
    assert texts("".join(layout.format(id=name, text=text) for name, text in rows)) == cells


@pytest.mark.parametrize("ids", ["123", "abc"])
@pytest.mark.parametrize(
    "cell",
    [
        '"He said "hi" to me\nsecond line, with a comma\nthird line, the end"',
        '"The first line\nhe said "hi", and left\nThanks, Kim"',
        '"The screen is 27"\nsecond line, with a comma\nthird line, the end"',
        '"A 27" screen\n\nYours, Kim\nBest, Sam"',
        '"He said "hi"\nand she said, "bye"\nthe last, line"',
        '"Never closed\nand it goes, on',
    ],
)
def test_a_stray_quote_in_a_cell_of_several_lines_gives_one_error_row(texts, ids, cell):
    content = f'id,text\n{ids[0]},before\n{ids[1]},{cell}\n{ids[2]},"after, quoted"\n'
    assert texts(content) == ["before", BROKEN, "after, quoted"]


def test_the_error_row_says_how_far_it_reaches(tmp_path):
    (tmp_path / "in.csv").write_text('text,stars\n"a "b" c\nmore, text\nthe end",5\nfine,4\n')
    (_, fault), (_, text) = read(tmp_path / "in.csv")
    assert (fault[:44], text) == ("broken quoting in a row that runs to line 4:", "fine")


def test_a_broken_row_leaves_the_next_rows_whatever_they_start_with(texts):
    content = 'name,text\nBob,"27" screen\nMary Ann,Fine\n"King, Ada",Good\nR2,Bad\n'
    assert texts(content) == [BROKEN, "Fine", "Good", "Bad"]


def test_two_stray_quotes_do_not_merge_numbered_rows(texts):
    assert texts('id,text\n1,"It broke\n2,Fine.\n3,It is 27"\n4,Good.\n') == [
        BROKEN,
        "Fine.",
        'It is 27"',
        "Good.",
    ]
    assert texts('id,text\n1,"Buy\n2,5 kg"\n2,Good.\n') == ["Buy\n2,5 kg", "Good."]


@pytest.mark.parametrize(
    "cells",
    [
        ['He said "hi", twice', "in C:\\temp, or not", 'two\n"lines"'],
        ['It is 27"', 'a", b', 'ends at 27"\nand goes on, here'],
    ],
)
def test_quotes_escaped_with_a_backslash(texts, cells):
    escaped = [cell.replace("\\", "\\\\").replace('"', '\\"') for cell in cells]
    assert texts("id,text\n" + "".join(f'{row},"{cell}"\n' for row, cell in enumerate(escaped))) == cells


@pytest.mark.slow
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("names", [["id", "text"], ["text", "id"], ["id", "text", "note"], ["text"]])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path, delimiter, names, quoting):
    rng = random.Random(0)
    parts = ['"', '"', "\n", "\n", ",", ";", " ", "\\", "word", "Kim", "7", "\t"]
    cells = ["x" + "".join(rng.choices(parts, k=rng.randrange(9))) for _ in range(1500)]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, names, extrasaction="ignore", delimiter=delimiter, quoting=quoting)
        writer.writeheader()
        writer.writerows({"id": 100 + row, "text": cell, "note": "n"} for row, cell in enumerate(cells))
    settings = {"format": "tsv"} if delimiter == "\t" else {}
    if names == ["text"] and delimiter == ";":
        cells = [cell for cell in cells if "," not in cell]  # one column does not show its separator
        (tmp_path / "in.csv").write_text(
            "text\n" + "".join('"' + c.replace('"', '""') + '"\n' for c in cells)
        )
    assert [text for _, text in read(tmp_path / "in.csv", **settings)] == [cell.strip() for cell in cells]


@pytest.mark.parametrize(
    "content",
    [
        "id,type,body\n1,image,a cat\n2,text,hello there\n3,text,bye\n",
        "key;type;body\na;text;hello\nb;text;bye\n",
        "key,type\n\na,image\n\n2,text\n",
        ",type,body\n0,text,hello\n",
        "My export\n\nname\ttype\tbody\nKim\ttext\thello\n",
        "type\nimage\ntext\naudio\n",
        'id,full body\n1,"a word:\ntext\nand more"\n',
        "1,image,a cat\n2,text,hello\n",
    ],
)
def test_a_row_is_not_taken_for_the_header(texts, content):
    with pytest.raises(InputError, match="has no column 'text'"):
        texts(content)


@pytest.mark.parametrize(
    "above",
    ["", "Reviews\n", "Reviews, March\n\n", "Author,Kim\nDate,2024-03-01\n,\n", '"Open title\n', "By:,Kim\n"],
)
@pytest.mark.parametrize("header", ["text,stars", '"Text\n",stars', 'text,"Stars\n(of five)"'])
def test_titles_and_line_breaks_in_the_header(texts, above, header):
    assert texts(f"{above}{header}\nGood,5\nBad,1\n") == ["Good", "Bad"]


def test_a_field_whose_name_has_a_line_break(tmp_path):
    (tmp_path / "in.csv").write_text('id,"Review\ntext"\na,Good\n')
    (document,) = Reading("review text").documents(tmp_path / "in.csv")
    assert (document.text, document.line) == ("Good", 3)
