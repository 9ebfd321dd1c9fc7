"""Which pages a vision model is shown with each piece of a document's text."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import InputError
from ..models.images import MOST_IMAGES
from ..models.prompts import sight_for
from ..models.protocol import Model
from .chunking.chunks import Piece
from .readers.entries import Document

# Splits a text, where so many tokens of each prompt are taken.
Split = Callable[[str, int], list[Piece]]


def with_pages(model: Model, document: Document, text: str, room: float, split: Split) -> list[Piece]:
    """All at once if they leave half of the room, or else page by page.

    What is left of a source once its lists are copied goes with the first page and the last.
    """
    pages = document.pages
    length = sight_for(model, 1).length

    def together(images: tuple[bytes, ...]) -> list[Piece] | None:
        taken = 0
        for image in images:
            if (taken := taken + length(image)) > room / (2 if len(images) > 1 else 1):
                return None
        return [each._replace(images=images) for each in split(text, taken)]

    def alone(start: int, own: str, image: bytes) -> list[Piece]:
        if (taken := length(image)) >= room:
            raise InputError(
                f"a page takes {taken:,} tokens, and the prompt leaves {room:,.0f}: use --no-images"
            )
        return [Piece(start + each.start, each.text, images=(image,)) for each in split(own, taken)]

    if text != document.source:
        ends = (pages[0].image, *(each.image for each in pages[1:][-1:]))
        return together(ends) or alone(0, text, pages[0].image)
    whole = together(tuple(each.image for each in pages)) if len(pages) <= MOST_IMAGES else None
    if whole and (len(whole) == 1 or len(pages) == 1):
        return whole
    stops = [*(each.start for each in pages[1:]), len(text)]
    return [
        piece
        for page, stop in zip(pages, stops, strict=True)
        for piece in alone(page.start, text[page.start : stop], page.image)
    ]
