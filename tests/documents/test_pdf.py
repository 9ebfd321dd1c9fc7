import io
import textwrap

import pypdfium2
import pytest
from PIL import ImageOps

from schemadecode import InputError
from schemadecode.documents.formats.reading import read
from tests.documents.made import drawn, in_columns, placed, rendered, text_of

FIRST = "The first column tells how the crates were packed and then sent by sea to a port in the north of it"
SECOND = "The second column goes on to say what the buyer found when she opened them some weeks later on"


def words(data):
    return " ".join(text_of("a.pdf", data).split())


def column(text, x, top=80, pitch=12):
    return [(x, top + pitch * at, line) for at, line in enumerate(textwrap.wrap(text, 28))]


def test_a_value_stays_by_its_label_in_any_order_of_drawing():
    page = in_columns(
        [["Invoice no.", "40318"], ["Customer no.", "55902"], ["Order no.", "77120"]], [72, 160]
    )
    assert words(placed(page[::2] + page[::-2])) == "Invoice no. 40318 Customer no. 55902 Order no. 77120"


@pytest.mark.parametrize("count", [2, 3])
def test_columns_of_prose_are_read_one_after_the_other(count):
    texts = [FIRST, SECOND, FIRST][:count]
    body = [each for at, text in enumerate(texts) for each in column(text, 50 + 160 * at)]
    page = [(120, 50, "A title that goes across the columns"), *sorted(body, key=lambda each: each[1])]
    assert words(placed([*page, (50, 700, "Page 1")])) == f"{page[0][2]} {' '.join(texts)} Page 1"


def test_so_are_a_sidebar_and_two_addresses():
    skills = ["Skills", "Welding", "Driving", "French", "Chess", "Rowing"]
    side = [(50, 84 + 17 * at, each) for at, each in enumerate(skills)]
    assert words(placed(side + column(f"{FIRST} {SECOND}", 200))) == " ".join([*skills, FIRST, SECOND])
    lines = [["Bill to:", "Ship to:"], ["Acme Ltd", "Ines Okafor"], ["Oslo", "Lagos"]]
    assert words(placed(in_columns(lines, [50, 300]))) == "Bill to: Acme Ltd Oslo Ship to: Ines Okafor Lagos"


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("slant", [0, 90, 180, 270])
def test_a_turned_page_reads_the_same_and_a_box_holds_its_words(turn, slant):
    def page(*texts):
        def draw(canvas):
            canvas.setPageRotation(turn)
            canvas.translate(280, 330)
            canvas.rotate(slant)
            for x, y, text in texts:
                canvas.drawString(x, y, text)

        return drawn(draw, cropBox=(20, 30, 560, 580))

    value = (150, 20, "12.50 euros")
    document = read("a.pdf", page((0, 40, "Invoice 17 from Acme"), (0, 20, "Total"), value))
    assert document.text == "Invoice 17 from Acme\nTotal\t12.50 euros"
    ((number, *box),) = document.boxes(document.text.index("12.50"), len(document.text))
    alone = rendered(page(value))
    ink = [side / size for side, size in zip(ImageOps.invert(alone).getbbox(), alone.size * 2, strict=True)]
    assert number == 1 and box == pytest.approx(ink, abs=0.012)
    assert max(box[0] - ink[0], box[1] - ink[1], ink[2] - box[2], ink[3] - box[3]) < 0.002


@pytest.mark.parametrize(
    ("first", "second", "whole"),
    [
        ("amoxi-", "cillin", "amoxicillin"),
        ("there-", "fore", "therefore"),
        ("Ver-", "sicherung", "Versicherung"),
        ("long-", "term", "long-term"),
        ("self-", "employed", "self-employed"),
        ("Baden-", "Baden", "Baden-Baden"),
        ("HX-", "20417", "HX-20417"),
        ("state-of-", "the-art", "state-of-the-art"),
    ],
)
def test_a_word_that_a_line_breaks_is_whole(first, second, whole):
    assert (
        words(placed([(50, 50, f"We gave {first}"), (50, 62, f"{second} here")])) == f"We gave {whole} here"
    )


@pytest.mark.parametrize(
    ("size", "rise", "shown"), [(7, 4, "10⁶"), (12, 5, "10⁶"), (7, -2, "10₆"), (12, 0, "106")]
)
def test_a_raised_digit_stands_apart(size, rise, shown):
    def draw(canvas):
        text = canvas.beginText(50, 700)
        text.textOut("Count 10")
        text.setFont("Helvetica", size)
        text.setRise(rise)
        text.textOut("6")
        canvas.drawText(text)

    assert words(drawn(draw)) == f"Count {shown}"


def form(canvas):
    fields = canvas.acroForm
    for at, label in enumerate(["Name:", "Amount:", "Number:", "Plan:", "Smoker", "Driver", "Note:"]):
        canvas.drawString(50, 705 - 40 * at, label)
    fields.textfield(name="a", value="Mei Tanaka", x=120, y=700, height=20)
    fields.textfield(name="b", value="412.50", x=120, y=650)
    fields.textfield(name="c", value="4711", x=120, y=620, height=20, maxlen=4, fieldFlags="comb")
    fields.textfield(name="h", value="900", x=320, y=620, height=20, annotationFlags="hidden")
    fields.choice(name="d", value="Family", options=["Single", "Family"], x=120, y=580, height=20)
    fields.checkbox(name="e", checked=True, x=120, y=540)
    fields.checkbox(name="f", checked=False, x=120, y=500)
    canvas.freeTextAnnotation("by hand", "/Helv 12 Tf 0 g", Rect=(120, 460, 300, 480))


def test_a_form_reads_as_it_was_filled_in():
    filled = "Name: Mei Tanaka Amount: 412.50 Number: 4711 Plan: Family Smoker ☒ Driver ☐ Note: by hand"
    assert words(drawn(form)) == filled
    copy = pypdfium2.PdfDocument.new()
    copy.import_pages(pypdfium2.PdfDocument(drawn(form)))
    copy.save(file := io.BytesIO())
    assert all(each in words(file.getvalue()) for each in ("Mei Tanaka", "412.50", "Smoker ☒", "Driver ☐"))


def test_text_that_the_page_does_not_show_is_left_out_and_a_watermark_stands_apart():
    def draw(canvas):
        canvas.drawString(50, 400, "Price")
        canvas.drawString(300, 400, "750")
        canvas.drawString(-300, 400, "800")
        canvas.drawString(150, 400, "900", mode=3)
        canvas.rotate(40)
        canvas.drawString(400, 180, "A COPY", mode=0)

    assert words(drawn(draw)) == "Price 750 A COPY"


def test_a_file_in_the_file_is_read_under_its_name():
    document = pypdfium2.PdfDocument(placed([(50, 50, "Cover")]))
    document.new_attachment("inner.pdf").set_data(placed([(50, 50, "Total 12")]))
    document.save(file := io.BytesIO())
    found = read("a.pdf", file.getvalue())
    assert found.text == "Cover\n\nAttached: inner.pdf\n\nTotal 12"
    assert found.boxes(len(found.text) - 2, len(found.text))[0][0] == 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [(drawn(lambda canvas: canvas.showPage(), encrypt="x"), "encrypted"), (b"%PDF-1.4", "broken")],
)
def test_one_that_cannot_be_opened_says_why(data, cause):
    with pytest.raises(InputError, match=cause):
        read("a.pdf", data)
