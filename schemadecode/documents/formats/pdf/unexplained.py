"""What a page shows that its own words do not account for. That, and only that, goes to OCR."""

from __future__ import annotations

from typing import Any

from PIL import Image, ImageDraw

from ...layout.marks import Rect
from ..pictures import LEAST_AREA, has_marks
from .drawing import Drawing
from .frame import Frame, meet
from .text import SLANTED, Drawn

_DPI, _MOST_SIDE = 200, 3500  # pixels
_LEAST_OUTLINES = 30  # shapes on a page whose letters are drawn as such
_MOST_GARBLED = 0.2  # of a page's words. A few are bullets and other signs


def legible(words: list[Drawn]) -> tuple[list[Drawn], list[Drawn]]:
    """And those whose font does not say what its shapes mean."""
    garbled = [each for each in words if each.is_garbled]
    if sum(len(each.text) > 1 for each in garbled) <= _MOST_GARBLED * len(words):
        return words, []
    return [each for each in words if not each.is_garbled], garbled


def unexplained(
    page: Any, frame: Frame, words: list[Drawn], garbled: list[Drawn], drawing: Drawing
) -> Image.Image | None:
    pictures = [each for each in drawing.pictures if meet(each, frame.rect)]
    area = sum((each.right - each.left) * (each.bottom - each.top) for each in pictures)
    areas = pictures * (area >= LEAST_AREA or not words) + [each.rect for each in garbled]
    if drawing.outlines >= max(_LEAST_OUTLINES if words else 1, len(words)):
        areas = [frame.rect]
    if not areas:
        return None
    scale = min(_DPI / 72, _MOST_SIDE / max(frame.size))
    image = page.render(scale=scale).to_pil()

    def in_pixels(rect: Rect, margin: float) -> list[float]:
        sides = zip(frame.shown(rect), (-margin, -margin, margin, margin), strict=True)
        return [(side + more) * scale for side, more in sides]

    pen = ImageDraw.Draw(cover := Image.new("L", image.size, 255))
    for rect in areas:
        pen.rectangle(in_pixels(rect, 3), 0)
    for word in (each for each in words if each.turns != SLANTED):
        pen.rectangle(in_pixels(word.rect, 1 if word.is_visible else 3), 255)
    if not has_marks(image, cover):
        return None
    image.paste("white", mask=cover)
    return image
