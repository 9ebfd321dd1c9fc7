"""Small documents in each format, and their text."""

import io
from email.message import EmailMessage

import docx
import pypdfium2
from reportlab.pdfgen.canvas import Canvas

from schemadecode.documents.formats.reading import read


def text_of(name, data):
    document = read(name, data)
    assert document.unread == []
    return document.text


def tables_of(name, data):
    document = read(name, data)
    return [document.cells(table) for table in document.tables]


def drawn(draw, **settings):
    draw(canvas := Canvas(file := io.BytesIO(), **settings))
    canvas.save()
    return file.getvalue()


def placed(*pages, size=10, font="Helvetica"):
    """Each page has (x, y from the top, text). A negative x is a right edge."""

    def draw(canvas):
        for page in pages:
            canvas.setFont(font, size)
            for x, y, text in page:
                (canvas.drawRightString if x < 0 else canvas.drawString)(abs(x), 800 - y, text)
            canvas.showPage()

    return drawn(draw)


def in_columns(rows, xs, top=50, pitch=14):
    return [
        (x, top + pitch * at, cell)
        for at, row in enumerate(rows)
        for x, cell in zip(xs, row, strict=True)
        if cell
    ]


def rendered(pdf, dpi=150):
    return pypdfium2.PdfDocument(pdf)[0].render(scale=dpi / 72).to_pil().convert("RGB")


def saved(image, format="PNG", **settings):
    image.save(file := io.BytesIO(), format, **settings)
    return file.getvalue()


def word(*paragraphs, change=lambda document: None):
    """Each is the XML inside one paragraph."""
    document = docx.Document()
    for each in paragraphs:
        element = docx.oxml.parse_xml(f"<w:p {docx.oxml.ns.nsdecls('w', 'm')}>{each}</w:p>")
        document.element.body.insert(len(document.element.body) - 1, element)
    change(document)
    document.save(file := io.BytesIO())
    return file.getvalue()


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def mail(body="See below.", subject="Order", **files):
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(body)
    for name, data in files.items():
        name = name.replace("_", ".")
        message.add_attachment(data, maintype="application", subtype="octet-stream", filename=name)
    return message
