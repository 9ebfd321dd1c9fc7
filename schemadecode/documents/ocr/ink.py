"""What the pixels themselves say: where the rules are, and where a line of text has gaps."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from ..layout.marks import Rect

# In heights of a line.
_SHORTEST_LEVEL, _SHORTEST_UPRIGHT, _THICKEST = 3.0, 1.15, 0.3
_GAP = 0.55  # that is more than a space


def darkness(image: np.ndarray, height: float) -> np.ndarray:
    """Of each pixel, against the paper around it. So shadows and shaded rows are not dark."""
    side = round(0.6 * height) | 1
    return cv2.morphologyEx(
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.MORPH_BLACKHAT, np.ones((side, side))
    )


def rules_in(dark: np.ndarray, height: float) -> tuple[list[Rect], np.ndarray]:
    """With the pixels that they cover."""
    faint, rules = (dark > 14).astype(np.uint8), list[Rect]()
    covered = np.zeros_like(faint)
    for is_level, shortest in ((True, _SHORTEST_LEVEL), (False, _SHORTEST_UPRIGHT)):
        along, across = (1, round(shortest * height) | 1), (3, 1)
        shapes = [np.ones(each if is_level else each[::-1], np.uint8) for each in (along, across)]
        lines = cv2.dilate(cv2.morphologyEx(faint, cv2.MORPH_OPEN, shapes[0]), shapes[1])
        _, labels, stats, _ = cv2.connectedComponentsWithStats(lines)
        is_rule = stats[:, 4] < (_THICKEST * height + 2) * stats[:, 2:4].max(1)
        is_rule[0] = False
        covered |= is_rule[labels]
        rules += (Rect(x, y, x + width, y + tall) for x, y, width, tall, _ in stats[is_rule].tolist())
    return rules, covered.astype(bool)


def unstacked(box: Rect, ink: np.ndarray, height: float) -> list[Rect]:
    """The finder takes lone digits, one above the other, for a line on end. Empty for any other box."""
    left, top, right, bottom = map(round, box)
    if bottom - top < 1.5 * max(height, right - left):
        return []
    used = np.flatnonzero(ink[top:bottom, left:right].any(1)) + top
    parts = np.split(used, np.flatnonzero(np.diff(used) > 0.1 * height) + 1)
    middles = [(each[0] + each[-1]) / 2 for each in parts if 0.3 * height < len(each) < 1.1 * height]
    return [Rect(left, middle - height / 2, right, middle + height / 2) for middle in middles]


def pieces(box: Rect, ink: np.ndarray, uprights: list[Rect]) -> Iterator[Rect]:
    """A line that the finder took for one, cut at rules and at wide gaps. The reader would drop those."""
    left, top, right, bottom = map(round, box)
    height, middle = bottom - top, (top + bottom) / 2
    used = np.flatnonzero(ink[top + height // 5 : bottom - height // 5, left:right].any(0)) + left
    tall = (
        each for each in uprights if each.top < middle < each.bottom and each.bottom - each.top > 1.1 * height
    )
    walls = sorted((each.left + each.right) / 2 for each in tall)
    is_cut = (np.diff(used) > _GAP * height) | (np.diff(np.searchsorted(walls, used)) > 0)
    if not is_cut.any():
        yield box
        return
    for part in np.split(used, np.flatnonzero(is_cut) + 1):
        yield Rect(max(part[0] - 0.2 * height, left), top, min(part[-1] + 0.2 * height, right), bottom)


def leftovers(ink: np.ndarray, boxes: list[Rect], height: float) -> list[Rect]:
    """Marks of a letter's size on a line of text, outside the boxes: the finder misses lone letters."""
    rest = ink.astype(np.uint8)
    for left, top, right, bottom in boxes:
        rest[max(round(top), 0) : round(bottom) + 1, max(round(left), 0) : round(right) + 1] = 0
    reach = round(0.3 * height)
    stats = cv2.connectedComponentsWithStats(cv2.dilate(rest, np.ones((1, 2 * reach + 1), np.uint8)))[2]
    found = []
    for x, y, width, tall, _ in stats[1:].tolist():
        beside = (each for each in boxes if each.top <= y and y + tall <= each.bottom)
        if (
            0.35 * height < tall < height
            and width < 4 * height
            and (line := min(beside, key=lambda each: abs(each.left - x), default=None))
        ):
            found.append(Rect(x, line.top, x + width, line.bottom))
    return found
