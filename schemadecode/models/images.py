"""Images in a prompt. A mark stands for each in its message's text, so that it keeps its place there."""

from __future__ import annotations

import base64
import hashlib
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..documents import limits
from ..errors import InputError
from ..settings.extras import require

if TYPE_CHECKING:
    from PIL.Image import Image

Images = Any  # a PIL image, a path or a file's bytes, or a list of them

MOST_IMAGES = 16
# Private characters that nobody can guess, so that no text poses as an image.
MARK = "".join(chr(0x100000 + secrets.randbelow(0xFF00)) for _ in range(6))
_KINDS = ("image", "image_url", "input_image")


def is_image(part: Any) -> bool:
    return part.get("type") in _KINDS if isinstance(part, Mapping) else hasattr(part, "getbands")


def image_of(part: Any) -> Any:
    """From a part in the form of transformers or OpenAI. None if it only keeps a place."""
    if not isinstance(part, Mapping):
        return part
    if (encoded := part.get("base64")) is not None:
        return encoded if str(encoded).startswith("data:") else f"data:;base64,{encoded}"
    given = next((part[name] for name in ("image", "path", "url", "image_url") if name in part), None)
    return given.get("url") if isinstance(given, Mapping) else given


def as_list(images: Any) -> list[Any]:
    is_many = isinstance(images, Sequence) and not isinstance(images, str | bytes | bytearray)
    return list(images) if is_many else [] if images is None else [images]


def in_parts(text: str) -> list[dict[str, str]]:
    """As chat templates take them."""
    first, *others = ([{"type": "text", "text": each}] * bool(each) for each in text.split(MARK))
    return first + [part for after in others for part in ({"type": "image"}, *after)]


def inline_data(address: str) -> bytes:
    head, _, encoded = address.partition(",")
    if not (head.startswith("data:") and head.endswith(";base64")):
        raise InputError("nothing is fetched, so give the image itself, as in data:image/png;base64,...")
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError as error:
        raise InputError(f"its data is not base64: {error}") from error


class Source:
    """An image that has been read, but need not be decoded if a model has seen it before."""

    def __init__(self, given: Any, index: int) -> None:
        require("images", "an image")
        if given is None:
            raise InputError(f"image {index + 1} is missing: put it in its part, or give `images`")
        is_path = isinstance(given, os.PathLike) or (isinstance(given, str) and not _is_address(given))
        self._name = f"image {index + 1}" + (f" ({os.fspath(given)[:200]})" if is_path else "")
        with self.blamed():
            if hasattr(given, "getbands"):
                self._data: Any = _shown(given)
                data = b"%a" % (self._data.size,) + self._data.tobytes()
            else:
                data = self._data = _read(given) if is_path else _bytes_of(given)
        digest = hashlib.sha256(b"file" if data is self._data else b"bits")
        digest.update(data)
        self.key = -1 - int.from_bytes(digest.digest(), "big")

    def decoded(self) -> Image:
        from ..documents.pixels import opened

        if not isinstance(self._data, bytes):
            return self._data
        with self.blamed():
            image = opened(self._data)
            if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
                raise InputError("it has several pages: give each as an image, or the file to `extract`")
            return _shown(image)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # decoders and processors each raise their own kinds
            raise InputError(f"{self._name} cannot be used: {error!s:.300}") from error


def _is_address(text: str) -> bool:
    return text.startswith("data:") or "://" in text[:20]


def _read(path: Any) -> bytes:
    with open(path, "rb") as file:
        return _bytes_of(file.read(limits.BYTES + 1))


def _bytes_of(given: Any) -> bytes:
    if not isinstance(given, str | bytes | bytearray):
        raise InputError(f"it must be a PIL image, a path or a file's bytes, not {type(given).__name__}")
    if len(given) > limits.BYTES:
        raise InputError(f"it is over the limit of {limits.BYTES >> 20} MiB")
    return inline_data(given) if isinstance(given, str) else bytes(given)


def _shown(image: Image) -> Image:
    from ..documents.pixels import as_shown

    return as_shown(image, image.tell()).convert("RGB")
