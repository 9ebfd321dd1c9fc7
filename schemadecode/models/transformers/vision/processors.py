"""Finds a model's processor."""

from __future__ import annotations

from typing import Any

from ....errors import ModelError


def load_processor(module: Any, name: str, options: dict[str, Any]) -> Any:
    """Without its part for video, which needs torchvision and which we never use."""
    from transformers import PROCESSOR_MAPPING, AutoProcessor

    if not name:
        raise ModelError("the model has no name to find its processor by: pass (model, processor)")
    try:
        kind: Any = PROCESSOR_MAPPING.get(type(module.config), None)
        loader: Any = (
            without_video(kind) if kind and "video_processor" in kind.get_attributes() else AutoProcessor
        )
        processor = loader.from_pretrained(name, **options)
        processor.image_processor  # noqa: B018  (with none saved, a tokenizer is given in its place)
    except Exception as error:  # the hub client and the file readers each raise their own kinds
        cause = " ".join(str(error).split())[:300]
        raise ModelError(f"cannot load the processor for images from {name!r}: {cause}") from error
    return processor


def without_video(kind: Any) -> Any:
    names = [name for name in kind.get_attributes() if name != "video_processor"]

    own = {"get_attributes": classmethod(lambda _: names), "__module__": kind.__module__}
    return type(kind.__name__, (kind,), own)
