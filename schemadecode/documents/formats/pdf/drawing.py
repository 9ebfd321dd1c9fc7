"""What a PDF's page draws beside text: rules, shaded areas and pictures."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pypdfium2 import PdfMatrix, raw

from ...layout.marks import Rect

_THICKEST = 3.0  # rule, in points
_MOST_CORNERS = 4000  # of a path that may be a table's rules
_MOST_DEPTH = 15


class Drawing:
    """In the file's coordinates."""

    def __init__(self, page: Any) -> None:
        self.rules: list[Rect] = []
        self.shades: list[Rect] = []
        self.pictures: list[Rect] = []
        self.outlines = 0  # small filled shapes with many corners, as letters are
        self._sides = [ctypes.c_float() for _ in range(4)]
        objects = (raw.FPDFPage_GetObject(page.raw, at) for at in range(raw.FPDFPage_CountObjects(page.raw)))
        self._add(objects, PdfMatrix(), 0)

    def _add(self, objects: Iterator[Any], outer: Any, depth: int) -> None:
        for each in objects:
            kind = raw.FPDFPageObj_GetType(each)
            if kind == raw.FPDF_PAGEOBJ_PATH:
                self._path(each, outer, depth)
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                self.pictures.append(self._bounds(each, outer, depth))
            elif kind == raw.FPDF_PAGEOBJ_FORM and depth < _MOST_DEPTH:
                inner = (
                    raw.FPDFFormObj_GetObject(each, at) for at in range(raw.FPDFFormObj_CountObjects(each))
                )
                self._add(inner, _matrix(each).multiply(outer), depth + 1)

    def _bounds(self, shape: Any, outer: Any, depth: int) -> Rect:
        raw.FPDFPageObj_GetBounds(shape, *self._sides)
        sides = [each.value for each in self._sides]
        return Rect(*(outer.on_rect(*sides) if depth else sides))

    def _path(self, path: Any, outer: Any, depth: int) -> None:
        rect = self._bounds(path, outer, depth)
        short, long = sorted((rect.right - rect.left, rect.bottom - rect.top))
        corners = raw.FPDFPath_CountSegments(path)
        if short <= _THICKEST and corners <= 5:
            self.rules += [rect] * (long > _THICKEST)
            return
        raw.FPDFPath_GetDrawMode(path, fill := ctypes.c_int(), stroke := ctypes.c_int())
        if corners > _MOST_CORNERS:
            return
        pieces = _pieces(path, _matrix(path).multiply(outer), corners)
        if stroke.value:
            sides = (_around(pair) for piece in pieces for pair in pairwise(piece))
            self.rules += filter(_is_rule, sides)
        elif fill.value and not _is_white(path):
            areas = [_around(piece) for piece in pieces if 4 <= len(piece) <= 6]
            self.rules += filter(_is_rule, areas)
            self.shades += (each for each in areas if not _is_rule(each))
            self.outlines += sum(len(piece) > 8 for piece in pieces) * (short < 30)


def _matrix(shape: Any) -> Any:
    raw.FPDFPageObj_GetMatrix(shape, matrix := raw.FS_MATRIX())
    return PdfMatrix.from_raw(matrix)


def _is_white(path: Any) -> bool:
    raw.FPDFPageObj_GetFillColor(path, *(colour := [ctypes.c_uint() for _ in range(4)]))
    return min(each.value for each in colour[:3]) > 252 or not colour[3].value


def _pieces(path: Any, matrix: Any, corners: int) -> list[list[tuple[float, float]]]:
    """The points of each line that is drawn without lifting the pen."""
    pieces: list[list[tuple[float, float]]] = []
    x, y = ctypes.c_float(), ctypes.c_float()
    for at in range(corners):
        segment = raw.FPDFPath_GetPathSegment(path, at)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if not pieces or raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO:
            pieces.append([])
        pieces[-1].append(matrix.on_point(x.value, y.value))
        pieces[-1] += pieces[-1][:1] * bool(raw.FPDFPathSegment_GetClose(segment))
    return pieces


def _around(points: Any) -> Rect:
    xs, ys = zip(*points, strict=True)
    return Rect(min(xs), min(ys), max(xs), max(ys))


def _is_rule(rect: Rect) -> bool:
    short, long = sorted((rect.right - rect.left, rect.bottom - rect.top))
    return short <= _THICKEST < long and 3 * short < long
