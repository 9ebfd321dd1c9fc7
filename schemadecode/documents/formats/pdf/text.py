"""The words that a PDF's page draws, from PDFium's characters."""

from __future__ import annotations

import ctypes
import math
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from pypdfium2 import raw

from ...layout.marks import Rect
from ..symbols import in_font

SLANTED = 4  # in place of a number of quarter turns
_HYPHENS = (2, 0xFFFE)  # PDFium's marks for a hyphen at a line's end
_SYMBOL_FONTS = ("Symbol", "Wingdings")


class Drawn(NamedTuple):
    """In the file's coordinates, where y grows upwards: `rect.top` is the lesser."""

    text: str
    rect: Rect
    turns: int  # of its direction, clockwise
    has_space: bool = False
    is_visible: bool = True

    @property
    def is_garbled(self) -> bool:
        if self.text.isprintable() and "\ufffd" not in self.text:
            return False
        return 2 * sum(each == "\ufffd" or not each.isprintable() for each in self.text) > len(self.text)


def drawn_words(page: Any) -> Iterator[Drawn]:
    """The boxes are those of the font's full height, so the letters of one line have the same."""
    text_page = page.get_textpage()
    handle, box = text_page.raw, raw.FS_RECTF()
    letters: list[str] = []
    left = low = right = high = 0.0
    first = turns = 0
    for index in range(raw.FPDFText_CountChars(handle)):
        code = raw.FPDFText_GetUnicode(handle, index)
        letter = "-" if code in _HYPHENS else chr(code) if 0 < code < 0x110000 else "\ufffd"
        if letter.isspace():
            if letters:
                has_space = letter != "\r" and not raw.FPDFText_IsGenerated(handle, index)
                yield _word(handle, first, letters, Rect(left, low, right, high), turns, has_space)
                letters = []
            continue
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        x0, y0, x1, y1 = box.left, box.bottom, box.right, box.top
        if letters:
            if turns % 2:
                size, shift, gap = right - left, abs(x0 - left) + abs(x1 - right), max(y0 - high, low - y1)
            else:
                size, shift, gap = high - low, abs(y0 - low) + abs(y1 - high), max(x0 - right, left - x1)
            if turns == SLANTED or (shift < 0.3 * size and gap < 0.5 * size):
                letters.append(letter)
                left, low, right, high = min(left, x0), min(low, y0), max(right, x1), max(high, y1)
                continue
            yield _word(handle, first, letters, Rect(left, low, right, high), turns, False)
        letters, first, left, low, right, high = [letter], index, x0, y0, x1, y1
        turns = _turns(handle, index)
    if letters:
        yield _word(handle, first, letters, Rect(left, low, right, high), turns, False)
    text_page.close()


def _turns(handle: Any, index: int) -> int:
    """From the baseline's direction. PDFium's own angle takes a slanted font for a turn."""
    raw.FPDFText_GetMatrix(handle, index, matrix := raw.FS_MATRIX())
    quarters = math.atan2(-matrix.b, matrix.a) / (math.pi / 2)
    return round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else SLANTED


def _word(handle: Any, index: int, letters: list[str], rect: Rect, turns: int, has_space: bool) -> Drawn:
    text = "".join(letters)
    if not text.isascii():
        text = _plain(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), handle, index)
    mode = raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(handle, index))
    return Drawn(text, rect, turns, has_space, mode != raw.FPDF_TEXTRENDERMODE_INVISIBLE)


def _plain(text: str, handle: Any, index: int) -> str:
    """Ligatures become their letters, and a symbol font's signs those of Unicode."""
    if any("\uf020" <= each <= "\uf0ff" for each in text):
        raw.FPDFText_GetFontInfo(handle, index, name := ctypes.create_string_buffer(200), 200, None)
        font = next((each for each in _SYMBOL_FONTS if each.encode() in name.value), "")
        text = "".join(in_font(each, font) if each >= "\uf020" else each for each in text)
    forms = (unicodedata.normalize("NFKC", each) if "\ufb00" <= each <= "\ufefc" else each for each in text)
    return unicodedata.normalize("NFC", "".join(forms))
