"""From a chat with images to its tokens and their features. It runs on callers' threads, not the batch's."""

from __future__ import annotations

import copy
import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ....errors import InputError, ModelError
from ...chat import Chat
from ...images import Source
from ...media import Media, Picture
from ..builds import with_packed_tower
from ..facts import input_device
from ..tokenizer import TransformersTokenizer
from .families import FAMILIES, features_of

_MOST_BYTES = 256 << 20  # of the pictures that are kept for later requests
_ABOUT_TEXT = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")


class Sight:
    def __init__(
        self, module: Any, processor: Callable[[], Any], tokenizer: Any, is_packed: bool, is_int8: bool
    ) -> None:
        """`is_packed`: whether the model's runner takes pieces of prompts."""
        self._module, self._load, self._tokenizer = module, processor, tokenizer
        self._is_int8 = is_int8
        self._family = FAMILIES.get(module.config.model_type) if is_packed else None
        self._pictures: OrderedDict[int, Picture] = OrderedDict()
        # One image at a time bounds the memory, and lets requests with the same one share the work.
        self._processing, self._looking = threading.Lock(), threading.Lock()

    @cached_property
    def chat(self) -> Chat:
        """A processor may have a template of its own."""
        template = self._processor.chat_template or self._tokenizer.chat_template
        if not template:
            raise ModelError("the model has no chat template, so nothing says where an image goes")
        return Chat(TransformersTokenizer(self._tokenizer, template))

    def length(self, image: Any) -> int:
        """The tokens that it takes in a prompt."""
        return self._picture(Source(image, 0)).length

    def media(self, text: str, images: Sequence[Any]) -> Media:
        """`text` is what `chat` has rendered. No feature is worked out yet."""
        sources = [Source(each, index) for index, each in enumerate(images)]
        if not self._family:
            return self._as_its_own(text, sources)
        first, *others = text.split(self._processor.image_token)
        if len(others) != len(sources):
            raise InputError("the model's chat template leaves out an image: put it in a user's message")
        pictures = list(map(self._picture, sources))
        whole = first + "".join(each.text + after for each, after in zip(pictures, others, strict=True))
        tokens = self.chat.ids_of(whole)
        is_place = np.array(tokens) == self._module.config.image_token_id
        counts = [each.count for each in pictures]
        places = np.split(np.flatnonzero(is_place), np.cumsum(counts)[:-1])
        if list(map(len, places)) != counts:
            raise InputError("the prompt has a placeholder that stands for no image")
        keys = tokens.copy()
        for picture, own in zip(pictures, places, strict=True):
            for at in own.tolist():
                keys[at] = picture.key
        media = Media(tokens, keys, pictures, places, sees_ahead=self._family.sees_ahead)
        if self._family.has_grid:
            grids = torch.cat([each.grid for each in pictures if each.grid is not None])
            kinds = torch.from_numpy(is_place[None]).int()
            positions, _ = self._module.model.get_rope_index(torch.tensor([tokens]), kinds, grids)
            media.positions = positions[:, 0].numpy()
        return media

    @torch.inference_mode()
    def look(self, media: Media) -> None:
        """Runs the vision tower on each picture that it has not seen."""
        for picture in (each for each in media.pictures if each.features is None):
            with self._looking:
                if picture.features is None:
                    inputs = on_device(picture.inputs, self._tower)
                    picture.features = features_of(self._tower.model.get_image_features(**inputs))
                    picture.inputs = {}

    @cached_property
    def _tower(self) -> Any:
        return with_packed_tower(self._module, self._is_int8)

    @cached_property
    def _processor(self) -> Any:
        """A copy, whose tokenizer keeps a user's text apart from control tokens as ours does."""
        processor = copy.copy(self._load())
        processor.tokenizer = TransformersTokenizer(processor.tokenizer).without_seams()
        return processor

    def _processed(self, text: str, images: list[Any]) -> dict[str, Any]:
        return dict(
            self._processor(text=[text], images=[images], add_special_tokens=False, return_tensors="pt")
        )

    def _picture(self, source: Source) -> Picture:
        processor = self._processor
        with self._processing:
            if not (picture := self._pictures.pop(source.key, None)):
                image = source.decoded()
                with source.blamed():
                    found = self._processed(processor.image_token, [image])
                tokens = found["input_ids"][0].tolist()
                text = processor.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
                inputs = {name: each for name, each in found.items() if name not in _ABOUT_TEXT}
                count = tokens.count(getattr(self._module.config, "image_token_id", -1))
                picture = Picture(source.key, text, len(tokens), count, inputs, inputs.get("image_grid_thw"))
            self._pictures[source.key] = picture
            while len(self._pictures) > 1 and sum(map(_bytes, self._pictures.values())) > _MOST_BYTES:
                self._pictures.popitem(last=False)
        return picture

    def _as_its_own(self, text: str, sources: list[Source]) -> Media:
        """Its blocks of the cache hold nothing, so its first key keeps every text from sharing them."""
        images = [each.decoded() for each in sources]
        self._processor  # noqa: B018  (a failure to load it is not the images' fault)
        with self._processing:
            try:
                inputs = self._processed(text, images)
            except Exception as error:
                raise InputError(f"the model's processor refuses these images: {error!s:.300}") from error
        tokens = inputs["input_ids"][0].tolist()
        digest = hashlib.sha256(repr([each.key for each in sources]).encode()).digest()
        return Media(tokens, [-1 - int.from_bytes(digest, "big"), *tokens[1:]], inputs=inputs)


def on_device(inputs: dict[str, Any], module: Any) -> dict[str, Any]:
    from transformers import BatchFeature

    dtype = module.get_input_embeddings().weight.dtype
    return dict(BatchFeature(inputs).to(input_device(module), dtype=dtype))


def _bytes(picture: Picture) -> int:
    return sum(getattr(each, "nbytes", 0) for each in (picture.features, *picture.inputs.values()))
