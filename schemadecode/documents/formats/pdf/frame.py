"""From a PDF's own coordinates to those of its page, as it is shown or as its text stands."""

from __future__ import annotations

from typing import Any

from ...layout.marks import Placed, Rect
from .text import Drawn


class Frame:
    def __init__(self, page: Any, number: int) -> None:
        self.number, self.rect, self.turns = number, Rect(*page.get_bbox()), page.get_rotation() // 90
        self.size = page.get_size()  # as it is shown

    def upright(self, rect: Rect, turns: int) -> Rect:
        """On the page as it lies when text that is turned so far reads from left to right."""
        left, low, right, high = self.rect
        width, height = right - left, high - low
        rect = Rect(rect.left - left, high - rect.bottom, rect.right - left, high - rect.top)
        for _ in range(turns % 4):
            rect = Rect(rect.top, width - rect.right, rect.bottom, width - rect.left)
            width, height = height, width
        return rect

    def shown(self, rect: Rect) -> Rect:
        return self.upright(rect, -self.turns)

    def placed(self, word: Drawn, turns: int) -> Placed:
        shares = zip(self.shown(word.rect), self.size * 2, strict=True)
        a, b, c, d = (min(max(side / size, 0), 1) for side, size in shares)
        left, top, right, bottom = self.upright(word.rect, turns)
        return Placed(
            word.text,
            box=(self.number, a, b, c, d),
            left=left,
            top=top,
            right=max(right, left + 0.01),
            bottom=max(bottom, top + 0.01),
            has_space=word.has_space,
        )


def meet(first: Rect, second: Rect) -> bool:
    return (
        first.left <= second.right
        and second.left <= first.right
        and first.top <= second.bottom
        and second.top <= first.bottom
    )
