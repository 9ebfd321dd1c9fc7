"""A PDF, page by page, through PDFium. What a page shows only as a picture goes through OCR."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from operator import add
from typing import Any

import pypdfium2
from pypdfium2 import raw

from ....errors import InputError
from ... import limits
from ...album import scale_for
from ...blocks import Block, Paragraph, Unread
from ...layout.marks import Placed, Rect
from ...layout.pages import Pages
from ..context import Context
from ..pictures import Scanner
from .drawing import Drawing
from .forms import flatten
from .frame import Frame, meet
from .text import SLANTED, Drawn, drawn_words
from .unexplained import legible, unexplained

_PAGES_AT_ONCE = 50  # PDFium keeps all that it has parsed until a file is closed


def read(data: bytes, context: Context) -> Iterator[Block]:
    with closing(_opened(data)) as document:
        count = len(document)
        if count > limits.PAGES:
            raise InputError(f"it has {count:,} pages, and the limit is {limits.PAGES:,}")
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            yield Unread("its form", "it is an XFA form, which only Adobe's programs show: print it to a PDF")
        pages, scanner = Pages(), Scanner(context)
        for start in range(0, count, _PAGES_AT_ONCE):
            with closing(_opened(data)) as part:
                for index in range(start, min(start + _PAGES_AT_ONCE, count)):
                    context.pages += 1
                    pages.turn()
                    if not context.draws(partial(_drawn, part, index)):
                        yield from _page(part, index, context.pages, pages, scanner)
        for each in map(document.get_attachment, range(document.count_attachments())):
            if not each.get_name().lower().endswith(".xml"):  # an electronic invoice's twin of its pages
                yield from context.attached(each.get_name(), bytes(each.get_data()))


def _opened(data: bytes) -> Any:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise InputError("it is encrypted" if is_locked else "it is broken, or is no PDF") from error
    document.init_forms()
    return document


def _drawn(document: Any, index: int) -> Any:
    with closing(document[index]) as page:
        return page.render(scale=scale_for(*page.get_size())).to_pil()


def _page(document: Any, index: int, number: int, pages: Pages, scanner: Scanner) -> Iterator[Block]:
    filled = flatten(document, index)
    with closing(document[index]) as page:
        frame, drawing = Frame(page, number), Drawing(page)
        words, garbled = legible(
            [each for each in drawn_words(page) if _is_shown(each, frame, drawing)] + filled
        )
        image = unexplained(page, frame, words, garbled, drawing)
    directions: Counter[int] = Counter()
    for word in words:
        directions[word.turns] += len(word.text)
    main = next((turns for turns, _ in directions.most_common() if turns != SLANTED), 0)
    rules, shades = (
        [frame.upright(each, main) for each in found] for found in (drawing.rules, drawing.shades)
    )
    # A heading may stand on end in its cell.
    on_end = [each for each in words if each.turns in ((main + 1) % 4, (main + 3) % 4)]
    on_end = [each for each in on_end if _is_boxed(frame.upright(each.rect, main), rules)]
    placed = [frame.placed(each, main) for each in words if each.turns == main] + _levelled(
        on_end, frame, main
    )
    try:
        if image and (scan := scanner.scan(image, number, frame.size[0] / image.width)).words:
            # Typed values belong beside the labels of a scanned form.
            own, placed = (placed, []) if (main + frame.turns) % 4 == scan.turns else ([], placed)
            yield from pages.blocks(scan.words + list(map(scan.placed, own)), scan.rules + rules * bool(own))
        if image and (garbled or not words or scan.words):
            scan.require_clear()
    except InputError as error:
        yield Unread(f"page {index + 1}", str(error))
    yield from pages.blocks(placed, rules, shades)
    for turns in sorted(directions.keys() - {main}):
        others = [frame.placed(each, turns) for each in words if each.turns == turns and each not in on_end]
        yield from [Paragraph(list(others), True)] if turns == SLANTED else Pages().blocks(others)


def _is_shown(word: Drawn, frame: Frame, drawing: Drawing) -> bool:
    """Unseen words on a picture are those that a scanner has read from it."""
    rect = word.rect
    is_seen = word.is_visible or any(meet(rect, each) for each in drawing.pictures)
    return is_seen and meet(rect, frame.rect) and rect.bottom - rect.top + rect.right - rect.left > 0.5


def _is_boxed(rect: Rect, rules: list[Rect]) -> bool:
    middle = (rect.top + rect.bottom) / 2
    beside = [each.left for each in rules if each.top < middle < each.bottom]
    return any(x <= rect.left + 2 for x in beside) and any(x >= rect.right - 2 for x in beside)


def _levelled(words: list[Drawn], frame: Frame, main: int) -> list[Placed]:
    """Each line of them becomes one word, which lies level at its middle."""
    lines: list[Drawn] = []
    for word in words:
        if lines and meet(Rect(*map(add, lines[-1].rect, (-4, -4, 4, 4))), word.rect):
            last = lines.pop()
            both = Rect(*map(min, last.rect[:2], word.rect[:2]), *map(max, last.rect[2:], word.rect[2:]))
            word = word._replace(text=f"{last.text} {word.text}", rect=both)
        lines.append(word)
    placed = [frame.placed(each, main) for each in lines]
    for each in placed:
        middle, half = (each.top + each.bottom) / 2, min(each.right - each.left, 12) / 2
        each.top, each.bottom = middle - half, middle + half
    return placed
