"""Each format's text, through a library. Nothing that a document refers to is fetched, and nothing is run."""

from __future__ import annotations

import email
import email.policy
import io
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from ...errors import InputError

MOST_PAGES = 2000
_MOST_UNPACKED = 256 << 20
_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_OLE = b"\xd0\xcf\x11\xe0"


def pdf_pages(data: bytes) -> list[str]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise InputError("it is encrypted" if is_locked else "it is broken, or is no PDF") from error
    if len(document) > MOST_PAGES:
        raise InputError(f"it has {len(document):,} pages, and the limit is {MOST_PAGES:,}")
    pages = []
    for page in document:
        # PDFium marks a hyphen at a line's end with this character, and drops the line break.
        pages.append(page.get_textpage().get_text_range().replace("\ufffe", "-"))
        page.close()
    if not any(map(str.strip, pages)):
        raise InputError("it has no text layer, as a scan has none: run OCR on it first")
    return pages


def word_pages(data: bytes) -> list[str]:
    import docx

    if data.startswith(_OLE):
        raise InputError("it is encrypted, or in Word's old format: save it as a plain .docx")
    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > _MOST_UNPACKED:
        raise InputError(f"it unpacks to over the limit of {_MOST_UNPACKED >> 20} MiB")
    document = docx.Document(io.BytesIO(data))
    sections = list(document.sections)
    heads = [part for each in sections for part in (each.first_page_header, each.header)]
    feet = [part for each in sections for part in (each.first_page_footer, each.footer)]
    before, after = (
        [each._element for each in parts if not each.is_linked_to_previous] for parts in (heads, feet)
    )
    return ["\n".join(line for part in [*before, document.element, *after] for line in _word_lines(part))]


def _word_lines(element: Any) -> Iterator[str]:
    """python-docx's own `text` leaves out content controls, text boxes and tracked insertions."""
    for child in element:
        kind = child.tag.rpartition("}")[2] if isinstance(child.tag, str) else ""
        if kind == "p":
            yield "".join(_word_runs(child))
        elif kind == "tr":
            cells = (each for each in child.iter("{*}tc") if next(each.iterancestors("{*}tr")) is child)
            yield "\t".join(" ".join(filter(None, _word_lines(each))) for each in cells)
        else:
            yield from _word_lines(child)


def _word_runs(element: Any) -> Iterator[str]:
    for child in element:
        kind = child.tag.rpartition("}")[2] if isinstance(child.tag, str) else ""
        if kind == "txbxContent":
            yield "\n".join(["", *_word_lines(child), ""])
        elif kind not in ("del", "moveFrom", "Fallback", "pPr"):  # a fallback repeats what stands beside it
            yield (
                (child.text or "")
                if kind == "t"
                else {"tab": "\t", "br": "\n", "noBreakHyphen": "-"}.get(kind, "")
            )
            yield from _word_runs(child)


def html_pages(data: bytes) -> list[str]:
    from bs4.dammit import UnicodeDammit

    return [_html_text(UnicodeDammit(data, user_encodings=["utf-8"], is_html=True).unicode_markup or "")]


def _html_text(markup: str) -> str:
    from inscriptis import get_text

    return "\n".join(line.strip() for line in get_text(markup).splitlines())


def mail_pages(data: bytes) -> list[str]:
    mail = email.message_from_bytes(data, policy=email.policy.default)
    body = mail.get_body(("plain", "html"))
    if "encrypted" in mail.get_content_type() or "pkcs7-mime" in mail.get_content_type():
        raise InputError("it is encrypted")
    text = body.get_content() if body else ""
    if body and not text.strip() and (richer := mail.get_body(("html",))):
        body, text = richer, richer.get_content()
    text = _html_text(text) if body and body.get_content_subtype() == "html" else text
    head = [f"{name}: {mail[name]}" for name in _HEADERS if mail[name]]
    head += [f"Attached: {name}" for each in mail.iter_attachments() if (name := each.get_filename())]
    return ["\n".join([*head, "", text])]


READERS: dict[str, Callable[[bytes], list[str]]] = {
    "pdf": pdf_pages,
    "docx": word_pages,
    "html": html_pages,
    "eml": mail_pages,
}
