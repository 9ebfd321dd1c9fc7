"""A file's pages as a person sees them, numbered as its words' boxes are."""

from __future__ import annotations

import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from ..errors import InputError

PIXELS = 2_000_000  # of a page: A4 at 145 dpi
_MOST_SIDE = 8000


class Album(Struct):
    """A reader that is given one draws the wanted pages, and reads nothing."""

    wanted: set[int]
    room: int  # bytes
    quality: int
    images: dict[int, bytes] = {}  # as WebP, by page
    count: int = 0  # of the file's pages
    is_full: bool = False

    def add(self, draw: Callable[[], Any]) -> None:
        """The next page. One that cannot be drawn is left out."""
        self.count += 1
        if self.count not in self.wanted or self.is_full:
            return
        with suppress(InputError, OSError):
            image = draw().convert("RGB")
            scale = scale_for(*image.size)
            image.thumbnail((max(image.width * scale, 1), max(image.height * scale, 1)))
            image.save(file := io.BytesIO(), "WEBP", quality=self.quality, method=2)
            self.room -= file.tell()
            self.is_full = self.room < 0
            self.images |= {} if self.is_full else {self.count: file.getvalue()}


def scale_for(width: float, height: float) -> float:
    return float(min((PIXELS / (width * height)) ** 0.5, _MOST_SIDE / max(width, height)))
