"""A picture is set upright, and its words and rules are read."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, pairwise
from math import prod
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from ...errors import InputError
from ..layout.marks import Placed, Rect
from . import ink
from .engine import Letter, find_lines, read_line

_TRIED = 6  # lines that are read both ways up
_LEAST_SURE, _LEAST_SURE_ALONE = 0.5, 0.9  # of a line that the finder gave, and of a mark that it did not
_MOST_LOST = 0.05  # a few are bar codes and signatures
_MARGIN = 0.12  # that the finder leaves above and below a line, as a share of its box


class Scan(NamedTuple):
    words: list[Placed]
    rules: list[Rect]
    turns: int  # clockwise, by which its text stood turned
    from_shown: np.ndarray  # takes a place on the page as it is shown, in fractions, to one in `words`
    lost: float  # the share of its lines that could not be read

    def require_clear(self) -> None:
        if self.lost > _MOST_LOST:
            raise InputError(f"{self.lost:.0%} of its lines are too unclear for OCR")
        if not self.words:
            raise InputError("OCR finds no text in its picture")

    def on_page(self, page: int | None) -> Scan:
        """A picture in a format without pages has no boxes, and page 0."""
        return self._replace(
            words=[replace(each, box=(page or 0, *each.box[1:])) for each in self.words if each.box]
        )

    def placed(self, word: Placed) -> Placed:
        """A PDF's own word, where it stands among these."""
        assert word.box
        middle = self.from_shown @ [fmean(word.box[1::2]), fmean(word.box[2::2]), 1]
        x, y = middle[0] - (word.left + word.right) / 2, middle[1] - (word.top + word.bottom) / 2
        return replace(
            word, left=word.left + x, top=word.top + y, right=word.right + x, bottom=word.bottom + y
        )


def scanned(image: np.ndarray, points: float) -> Scan:
    """`image` has blue, green and red. `points` is the size of a pixel."""
    shown = np.diag([image.shape[1], image.shape[0], 1.0])
    found = find_lines(image)
    if not len(found):
        return Scan([], [], 0, shown, 0)
    angle = _angle(image, found)
    image, turn = _turned(image, angle)
    turns = round(angle / 90) % 4
    found = find_lines(image) if turns else found @ turn[:2, :2].T + turn[:2, 2]
    quads = [_from_top_left(each) for each in found]
    height = float(np.median([_sides(each)[1] for each in quads])) if quads else 30.0
    dark = ink.darkness(image, height)
    rules, covered = ink.rules_in(dark, height)
    marks = (dark > max(cv2.threshold(dark, 0, 255, cv2.THRESH_OTSU)[0], 25)) & ~covered
    uprights = [each for each in rules if each.bottom - each.top > each.right - each.left]
    quads = [
        own
        for each in quads
        for own in list(map(_corners, ink.unstacked(_around(each), marks, height))) or [each]
    ]
    boxes = list(map(_around, quads))
    lines = [
        (_part(quad, box, piece), _LEAST_SURE)
        for quad, box in zip(quads, boxes, strict=True)
        for piece in ink.pieces(box, marks, uprights)
    ]
    lines += ((_corners(each), _LEAST_SURE_ALONE) for each in ink.leftovers(marks, boxes, height))
    to_shown = np.linalg.inv(turn @ shown)
    read = [list(_words(image, quad, least, to_shown, points)) for quad, least in lines]
    lost = [quad for (quad, _), words in zip(lines, read, strict=True) if not words and _is_long(quad)]
    scaled = [Rect(*(points * side for side in each)) for each in rules]
    return Scan(list(chain(*read)), scaled, turns, points * turn @ shown, len(lost) / max(len(lines), 1))


def _angle(image: np.ndarray, quads: np.ndarray) -> float:
    """By which the text is turned clockwise, in degrees. Long lines say most."""
    edges = np.stack([quads[:, 1] - quads[:, 0], quads[:, 3] - quads[:, 0]], 1)
    lengths = np.linalg.norm(edges, axis=2)
    longest = edges[np.arange(len(edges)), lengths.argmax(1)]
    weights = (lengths.max(1) - lengths.min(1)) ** 2 + 1e-6
    doubled = np.exp(2j * np.arctan2(longest[:, 1], longest[:, 0]))
    rough = np.degrees(np.angle((weights * doubled).sum())) / 2
    quarter = 90 * round(rough / 90)
    angle = _sharpest(image, quads, rough)
    straight = np.array([[np.cos(a := np.radians(angle)), -np.sin(a)], [np.sin(a), np.cos(a)]])
    sure = np.zeros(2)
    for quad in quads[np.argsort(-weights)[:_TRIED]]:
        line = _cut(image, quad[np.argsort(_order(quad @ straight))])
        sure += [
            sum(each.confidence**4 for each in read_line(way)) for way in (line, line[::-1, ::-1].copy())
        ]
    return angle + 180 * (sure[1] > (1.0 if quarter else 1.2) * sure[0])


def _sharpest(image: np.ndarray, quads: np.ndarray, rough: float) -> float:
    """The angle near a rough one at which the ink falls into the narrowest rows."""
    height = float(np.median([min(_sides(each)) for each in quads]))
    dark = ink.darkness(image, height)
    inside = cv2.fillPoly(np.zeros_like(dark), list(quads.astype(np.int32)), 1)
    ys, xs = np.nonzero((dark > 40) & (inside > 0))
    ys, xs = ys[:: len(ys) // 50_000 + 1], xs[:: len(ys) // 50_000 + 1]

    def sharpness(angle: float) -> float:
        rows = ys * np.cos(np.radians(angle)) - xs * np.sin(np.radians(angle))
        return float((np.bincount((rows - rows.min(initial=0)).astype(int) // 2) ** 2).sum())

    best = rough
    for step in (0.2, 0.03):
        best = max(sorted(best + step * np.arange(-8, 9), key=lambda each: abs(each - best)), key=sharpness)
    return float(90 * round(best / 90) if abs(best - 90 * round(best / 90)) < 0.05 else best)


def _turned(image: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    height, width = image.shape[:2]
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), angle, 1), [0, 0, 1]])
    corners = _corners(Rect(0, 0, width - 1, height - 1)) @ turn[:2, :2].T
    turn[:2, 2] = -corners.min(0)
    size = (np.ptp(corners, axis=0).round() + 1).astype(int).tolist()
    return cv2.warpAffine(image, turn[:2], size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), turn


def _around(quad: np.ndarray) -> Rect:
    return Rect(*np.maximum(quad.min(0), 0), *quad.max(0))


def _corners(box: Rect) -> np.ndarray:
    return np.array([box[:2], (box.right, box.top), box[2:], (box.left, box.bottom)], float)


def _order(quad: np.ndarray) -> np.ndarray:
    """Each corner's place, clockwise from the top left."""
    return (np.arange(4) - quad.sum(1).argmin()) % 4


def _from_top_left(quad: np.ndarray) -> np.ndarray:
    """A short line's own slant is noise."""
    quad = quad[np.argsort(_order(quad))]
    if _is_long(quad):
        return quad
    (x, y), (width, height) = quad.mean(0), _sides(quad)
    return _corners(Rect(x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def _is_long(quad: np.ndarray) -> bool:
    width, height = _sides(quad)
    return width > 4 * height


def _sides(quad: np.ndarray) -> tuple[float, float]:
    return float(np.linalg.norm(quad[1] - quad[0])), float(np.linalg.norm(quad[3] - quad[0]))


def _along(quad: np.ndarray, start: float, end: float) -> np.ndarray:
    top, bottom = quad[1] - quad[0], quad[2] - quad[3]
    return np.array(
        [quad[0] + start * top, quad[0] + end * top, quad[3] + end * bottom, quad[3] + start * bottom]
    )


def _part(quad: np.ndarray, box: Rect, piece: Rect) -> np.ndarray:
    return _along(quad, *((x - box.left) / max(box.right - box.left, 1) for x in (piece.left, piece.right)))


def _cut(image: np.ndarray, quad: np.ndarray) -> np.ndarray:
    width, height = (max(round(each), 2) for each in _sides(quad))
    onto = cv2.getPerspectiveTransform(
        quad.astype(np.float32), _corners(Rect(0, 0, width, height)).astype(np.float32)
    )
    return cv2.warpPerspective(
        image, onto, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def _words(
    image: np.ndarray, quad: np.ndarray, least: float, to_shown: np.ndarray, points: float
) -> Iterator[Placed]:
    """The words of a line share it out among them, so they stay one phrase."""
    letters = read_line(_cut(image, quad))
    if not letters or fmean(each.confidence for each in letters) < least:
        return
    words: list[list[Letter]] = []
    for letter in letters:
        words += [[]] * (letter.begins_word or not words)
        words[-1].append(letter)
    cuts = [0, *((first[-1].place + second[0].place) / 2 for first, second in pairwise(words)), 1]
    (width, height), middle = _sides(quad), quad[:, 1].mean()
    left, margin = quad[[0, 3], 0].mean(), min(0.2 * height, 0.3 * width)
    for word, (start, end) in zip(words, pairwise(cuts), strict=True):
        shown = (_along(quad, start, end) @ to_shown[:2, :2].T + to_shown[:2, 2]).clip(0, 1)
        half = min(0.08 * height, (end - start) * width / 4)  # of a space
        yield Placed(
            "".join(each.text for each in word),
            box=(0, *shown.min(0).tolist(), *shown.max(0).tolist()),  # type: ignore[arg-type]
            confidence=prod(each.confidence for each in word),
            left=float(points * (left + max(start * width + half, margin))),
            top=float(points * (middle - (0.5 - _MARGIN) * height)),
            right=float(points * (left + min(end * width - half, width - margin))),
            bottom=float(points * (middle + (0.5 - _MARGIN) * height)),
            has_space=end < 1,
            is_exact=False,
        )
