"""Photos and scans."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from hashlib import blake2b
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ...errors import InputError, SettingsError
from ...settings.extras import require
from .. import limits
from ..blocks import Block, Unread
from ..layout.pages import Pages
from ..pixels import as_shown, opened
from .context import Context, cause_of

if TYPE_CHECKING:
    from ..ocr.scans import Scan

LEAST_AREA = 20_000  # in square points: 5 cm by 5. A smaller picture among text is a logo or an icon
_POINTS = 0.36  # in a pixel, at the 200 dpi of a usual scan
_EDGE, _LEAST_CONTRAST = 5, 28  # the pixels and the levels of grey across a blurred stroke's edge
_LEAST_EDGES = 150  # pixels, which a short word has


class Scanner:
    """It keeps its last scan, since a letterhead is the same on every page."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._last: tuple[bytes, Scan] | None = None

    def scan(self, image: Image.Image, page: int | None, points: float = _POINTS) -> Scan:
        try:
            require("ocr", "it has a picture, and OCR")
        except SettingsError as error:
            raise InputError(str(error)) from error
        from ..ocr.scans import scanned

        key = blake2b(image.tobytes()).digest()
        if not self._last or self._last[0] != key:
            self._context.begin_picture()
            self._last = key, scanned(np.asarray(image.convert("RGB"))[..., ::-1], points)
        return self._last[1].on_page(page)


def has_marks(image: Image.Image, cover: Image.Image | None = None) -> bool:
    """Outside a cover. A blank page, or a tint behind text, needs no OCR."""
    grey = np.asarray(image.convert("L"), np.int16)
    edges = np.abs(grey[:, _EDGE:] - grey[:, :-_EDGE]) > _LEAST_CONTRAST
    if cover:
        is_open = np.asarray(cover) == 0
        edges &= is_open[:, _EDGE:] & is_open[:, :-_EDGE]
    return int(edges.sum()) > _LEAST_EDGES


def read(data: bytes, context: Context, has_pages: bool = True) -> Iterator[Block]:
    image, pages, scanner = opened(data), Pages(), Scanner(context)
    count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    if count > limits.PAGES:
        raise InputError(f"it has {count:,} pages, and the limit is {limits.PAGES:,}")
    for index in range(count):
        context.pages += has_pages
        pages.turn()
        if context.draws(partial(as_shown, image, index)) if has_pages else context.album:
            continue
        try:
            if has_marks(page := as_shown(image, index)):
                scan = scanner.scan(page, context.pages if has_pages else None)
                yield from pages.blocks(scan.words, scan.rules)
                if has_pages or scan.words:  # among text, a picture with none is an illustration
                    scan.require_clear()
        except (InputError, OSError) as error:
            yield Unread(f"page {index + 1}", cause_of(error))


def in_text(name: str, data: bytes, context: Context, area: float | None = None) -> Iterator[Block]:
    """A picture that is shown among text, at an `area` in square points if the file says so."""
    try:
        area = own_area(data) if area is None else area
        for block in read(data, context, has_pages=False) if area >= LEAST_AREA else ():
            yield Unread(name, block.why) if isinstance(block, Unread) else block
    except InputError as error:
        yield Unread(name, str(error))


def own_area(data: bytes) -> float:
    """On a screen, in square points."""
    width, height = opened(data).size
    return width * height * 0.75**2
