"""Opens a picture as a person would see it."""

from __future__ import annotations

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ..errors import InputError
from . import limits

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")  # of the others, EPS would run a program
_MOST_SIDE, _MOST_PIXELS = 8000, 6_000_000  # that OCR or a model is given


def opened(data: bytes) -> Image.Image:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            return Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise InputError(f"it is over the limit of {limits.PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise InputError(f"it is broken, or is no picture in {', '.join(_FORMATS)}") from error


def as_shown(image: Image.Image, frame: int = 0) -> Image.Image:
    """Turned as the camera noted, on white, with square pixels, and no larger than reading needs."""
    image.seek(frame)
    if image.width * image.height > limits.PIXELS:
        raise InputError(f"it is over the limit of {limits.PIXELS:,} pixels")
    across, down = image.info.get("dpi", (1, 1))
    tall = float(across / down) if across and down and 1.2 < across / down < 4 else 1  # as a fax's are
    shown = ImageOps.exif_transpose(image)
    if shown.mode.startswith(("I", "F")):  # converting would clip its 16 bits
        levels = np.asarray(shown)
        shown = Image.fromarray((levels * np.float32(255 / max(levels.max(), 1))).astype(np.uint8))
    shown = shown.convert("RGBA" if shown.has_transparency_data else "L" if shown.mode in "1L" else "RGB")
    width, height = shown.width, shown.height * tall
    scale = min(1, _MOST_SIDE / max(width, height), (_MOST_PIXELS / (width * height)) ** 0.5)
    shown = shown.resize((max(round(width * scale), 1), max(round(height * scale), 1)))
    return (
        Image.alpha_composite(Image.new("RGBA", shown.size, "white"), shown)
        if shown.mode == "RGBA"
        else shown
    )
