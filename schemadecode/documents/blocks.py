"""What every reader gives: blocks, in the order in which a person reads them."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

Box = tuple[int, float, float, float, float]  # the page from 1; left, top, right and bottom in its fractions

_RAISED = str.maketrans("0123456789+-\u2212=()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SIGNS = re.compile(r"[\W\d]*")
_ENDINGS = re.compile(r"st|nd|rd|th|e|er|re|ème|me|lle|TM")


class Word(Struct):
    """In a format without boxes, it may be a whole run of text."""

    text: str
    then: str = " "  # what stands between it and the next
    box: Box | None = None
    confidence: float = 1.0  # that OCR has read it right


class Paragraph(Struct):
    words: list[Word]
    is_apart: bool = False  # whether the page leaves room above it


class Cell(Struct):
    words: list[Word] = []
    joins: Literal["", "left", "above"] = ""  # the merged cell that it is a further part of


class Table(Struct):
    rows: list[list[Cell]]  # all of one length
    whole: object = None  # the parts of a table that goes over several pages have the same one


class Unread(Struct):
    """Something that the file has, and that the model will not see."""

    part: str
    why: str


Block = Paragraph | Table | Unread


def paragraph(text: str, is_apart: bool = False) -> Paragraph:
    return Paragraph([Word(text)], is_apart)


def raised(text: str) -> str:
    """A power, cents or a note's mark, written so that it does not run into the number before it."""
    if _SIGNS.fullmatch(text):
        return text.translate(_RAISED)
    return text if _ENDINGS.fullmatch(text.strip()) else f"^{text}"


def lowered(text: str, before: str) -> str:
    return text.translate(_LOWERED) if before[-1:].isdigit() else text
