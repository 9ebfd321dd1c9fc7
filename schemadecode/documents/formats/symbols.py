"""Fonts such as Symbol and Wingdings, in which a letter's code stands for a sign."""

from __future__ import annotations

from mammoth.docx.dingbats import dingbats

FONTS = frozenset(font for font, _ in dingbats)
TICKS = {True: "\u2612", False: "\u2610"}
_PRIVATE = 0xF000  # where Windows puts such a font's codes


def in_font(letter: str, font: str) -> str:
    code = dingbats.get((font, ord(letter))) or dingbats.get((font, ord(letter) - _PRIVATE))
    return chr(code) if code else letter
