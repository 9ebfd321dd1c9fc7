import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from reportlab.lib.utils import ImageReader

from schemadecode.documents import limits
from schemadecode.documents.formats.reading import read
from schemadecode.settings import extras
from tests.documents.made import drawn, mail, rendered, saved, tables_of, text_of, word

ROWS = [
    ["Item", "Count", "Debit", "Credit"],
    ["Oak crate", "2", "120.00", ""],
    ["Steel lid", "7", "", "45.50"],
]
ROWS.append(["Brass hinge", "14", "8.25", ""])
SIZE = (300, 130)


def page(rows=ROWS, title="Invoice 17 from Acme", has_rules=False):
    def draw(canvas):
        canvas.setFont("Helvetica", 10)
        canvas.drawString(20, 112, title)
        for at, row in enumerate(rows):
            for x, cell in zip((20, 110, 170, 230), row, strict=True):
                canvas.drawString(x, 75 - 17 * at, cell)
        if has_rules:
            canvas.grid([16, 106, 166, 226, 286], [87 - 17 * at for at in range(len(rows) + 1)])

    return rendered(drawn(draw, pagesize=SIZE), 200)


def with_picture(image, *texts, mode=0):
    def draw(canvas):
        canvas.drawImage(ImageReader(image), 0, 0, *SIZE)
        canvas.setFont("Helvetica", 10)
        for x, y, text in texts:
            canvas.drawString(x, y, text, mode=mode)

    return drawn(draw, pagesize=SIZE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("angle", "has_rules"), [(0, True), (2, False), (-3, True), (90, False), (181, False), (268, True)]
)
def test_a_turned_picture_gives_its_cells_and_a_box_holds_its_words(angle, has_rules):
    def turned(image):
        return image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")

    document = read("a.png", saved(turned(page(has_rules=has_rules))))
    assert document.text.startswith("Invoice 17 from Acme\n") and list(
        map(document.cells, document.tables)
    ) == [ROWS]
    ((number, *box),) = document.boxes(start := document.text.index("45.50"), start + 5)
    alone = turned(page([[cell * (cell == "45.50") for cell in row] for row in ROWS], ""))
    ink = ImageOps.invert(alone).point(lambda level: level * (level > 100)).getbbox()
    box = [side * size for side, size in zip(box, alone.size * 2, strict=True)]
    assert number == 1 and box == pytest.approx(ink, abs=18)
    assert max(box[0] - ink[0], box[1] - ink[1], ink[2] - box[2], ink[3] - box[3]) < 3


@pytest.mark.slow
def test_pictures_as_people_save_them_read_alike():
    image, turn = page(), Image.Exif()
    turn[0x0112] = 6
    clear = Image.new("RGBA", image.size)
    clear.putalpha(ImageOps.invert(image.convert("L")))
    files = {
        "photo.jpg": saved(image.rotate(90, expand=True), "JPEG", exif=turn),
        "cmyk.jpeg": saved(image.convert("CMYK"), "JPEG"),
        "web.webp": saved(image, "WEBP"),
        "clear.png": saved(clear),
        "deep.png": saved(Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257)),
        "named wrongly.pdf": saved(image),
    }
    assert {name: tables_of(name, data) for name, data in files.items()} == dict.fromkeys(files, [ROWS])  # noqa: RUF024
    upright = read("photo.jpg", files["photo.jpg"]).boxes(0, 7)[0]
    assert upright[1] < 0.1 and upright[2] < 0.15


@pytest.mark.slow
def test_each_page_of_a_tiff_is_read_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "PICTURES", 2)
    first, *rest = (page([], f"This is page {at}").convert("1") for at in (1, 2, 3))
    document = read("a.tif", saved(first, "TIFF", save_all=True, append_images=rest, compression="group4"))
    assert (document.text, document.boxes(20, 24)[0][0]) == ("This is page 1\n\nThis is page 2", 2)
    assert [(each.part, "limit of 2 pictures" in each.why) for each in document.unread] == [("page 3", True)]


@pytest.mark.slow
def test_a_pdfs_own_words_join_those_of_its_scan_and_none_is_read_twice():
    assert (
        text_of("a.pdf", with_picture(page([], "Customer:"), (90, 112, "Mei Tanaka")))
        == "Customer:\tMei Tanaka"
    )
    layered = with_picture(page([], "Total 12.50"), (20, 112, "Total 12.50"), mode=3)
    assert text_of("a.pdf", layered) == "Total 12.50"


@pytest.mark.slow
def test_a_picture_in_any_format_is_read_and_a_logo_is_not():
    scan, logo = saved(page([], "Total 99.00")), saved(page([], "Acme").resize((200, 87)))

    def pasted(document):
        for each in (scan, logo):
            document.add_picture(io.BytesIO(each))

    html = b"".join(b'<img src="data:image/png;base64,%s">' % base64.b64encode(each) for each in (scan, logo))
    message = mail(scan_png=scan)
    message.add_attachment(logo, maintype="image", subtype="png", disposition="inline")
    assert text_of("a.docx", word(change=pasted)) == text_of("a.html", html) == "Total 99.00"
    assert text_of("a.eml", bytes(message)).endswith("Attached: scan.png\n\nTotal 99.00")


@pytest.mark.slow
def test_a_doubtful_word_is_less_sure_and_a_smear_is_unread():
    image = page([], "Total 4817.36")
    both = read("a.png", saved(Image.blend(image, page([], "Total 4017.36"), 0.5)))
    assert 1 - both.confidence(6, 13) > 10 * (1 - both.confidence(0, 5))
    smear = read("a.png", saved(image.filter(ImageFilter.BoxBlur((14, 0)))))
    assert [each.part for each in smear.unread] == ["page 1"]


def test_without_the_extra_a_scan_is_unread_and_a_tint_is_no_scan(monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "ocr", ("no_such_package",))
    for name, data in (("a.pdf", with_picture(page(), (200, 5, "Stamp"))), ("a.png", saved(page()))):
        assert [(each.part, "pip install '.[ocr]'" in each.why) for each in read(name, data).unread] == [
            ("page 1", True)
        ]
    assert (
        text_of("a.pdf", with_picture(Image.new("RGB", (60, 26), "beige"), (20, 100, "Total 12")))
        == "Total 12"
    )
    assert text_of("a.pdf", with_picture(page([], "Total 12"), (20, 112, "Total 12"), mode=3)) == "Total 12"


def test_too_many_pixels_are_refused_before_they_are_unpacked():
    (unread,) = read("a.png", saved(Image.new("1", (9000, 8000)))).unread
    assert "64,000,000 pixels" in unread.why
