"""A transformers model and its tokenizer, as a `Model`."""

from __future__ import annotations

import hashlib
import math
import threading
from collections.abc import Hashable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch

from ...devices.facts import Path
from ...text.vocabulary import Vocabulary, vocabulary_of
from ..chat import Chat
from ..protocol import Runner
from .builds import Build, build
from .facts import has_hooks, input_device
from .products.floats import matrix_of
from .runners.pictured import PicturedRunner
from .tokenizer import TransformersTokenizer
from .vision.families import has_vision
from .vision.processors import load_processor
from .vision.sight import Sight

# For a caller's model, so that a new engine on it does not pack its weights again.
_builds: WeakKeyDictionary[Any, tuple[Hashable, Build]] = WeakKeyDictionary()
_first_sight = threading.Lock()


class TransformersModel:
    def __init__(
        self,
        module: Any,
        tokenizer: Any,
        is_int8: bool = False,
        is_ours: bool = False,
        hub: dict[str, Any] | None = None,
    ) -> None:
        """`is_ours`: nobody else holds the module, so its weights never change, and go once packed.

        `tokenizer` may be a processor. If not, one is loaded for the first image, with the options in `hub`.
        """
        self._processor = tokenizer if hasattr(tokenizer, "image_processor") else None
        tokenizer = tokenizer.tokenizer if self._processor else tokenizer
        self.module, self.tokenizer, self._hub = module, tokenizer, hub or {}
        self._sight: tuple[Build, Sight] | None = None
        self._is_int8, self._is_ours = is_int8, is_ours
        self.name: str = module.name_or_path
        self.vocabulary = _vocabulary(module, tokenizer)
        config = module.config.get_text_config()
        limits = (getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
        self.context: float = next(filter(None, limits), math.inf)
        self.chat = Chat(TransformersTokenizer(tokenizer))
        self._fingerprint = _fingerprint(module, is_int8) if is_ours else None
        self._built: tuple[Hashable, Build] | None = None
        if is_ours:
            self.module = self._build().module
        elif is_int8:
            self._build()  # so that a model which it does not suit is refused now

    @property
    def token_bytes(self) -> int:
        return self._build().token_bytes

    @property
    def device(self) -> torch.device:
        return input_device(self.module)

    @property
    def precision(self) -> str:
        return "int8" if self._is_int8 else str(next(self.module.parameters()).dtype).removeprefix("torch.")

    @property
    def sight(self) -> Sight | None:
        """It keeps images' features, so new weights get a new one."""
        if not has_vision(self.module):
            return None
        with _first_sight:
            built = self._build()
            if not self._sight or self._sight[0] is not built:
                given, module = self._processor, built.module
                load = (lambda: given) if given else partial(load_processor, module, self.name, self._hub)
                self._sight = built, Sight(module, load, self.tokenizer, built.is_packed, self._is_int8)
            return self._sight[1]

    def paths(self) -> dict[str, Path]:
        return self._build().paths

    def fingerprint(self) -> str:
        return self._fingerprint or _fingerprint(self.module, self._is_int8)

    def version(self) -> Hashable:
        return None if self._is_ours else tuple(_state(part) for part in self.module.modules())

    def runner(self, cache_tokens: int) -> Runner:
        built = self._build()
        runner = built.new_runner(cache_tokens)
        return PicturedRunner(runner, built.module) if has_vision(self.module) else runner

    def _build(self) -> Build:
        version = self._is_int8, self.version()
        for known in (self._built, _builds.get(self.module)):
            if known and known[0] == version:
                self._built = known
                return known[1]
        self._built = None  # its memory is needed for the next
        _builds.pop(self.module, None)
        built = self._built = version, build(self.module, self._is_int8, self._is_ours)
        if not self._is_ours and not has_hooks(self.module):  # a hook may hold the model, and would for ever
            _builds[self.module] = built
        return built[1]


def _fingerprint(module: Any, is_int8: bool) -> str:
    hashed = hashlib.blake2b(b"int8" * is_int8, digest_size=8)
    for weights in module.parameters():
        if not weights.is_meta:
            hashed.update(weights.detach().flatten()[:256].float().cpu().numpy().tobytes())
    return hashed.hexdigest()


def _vocabulary(module: Any, tokenizer: Any) -> Vocabulary:
    config = module.config.get_text_config()
    width = getattr(module.get_output_embeddings(), "out_features", None) or config.vocab_size
    ends: list[int] = []
    for settings in (getattr(module, "generation_config", None), config):
        given = getattr(settings, "eos_token_id", None)
        ends += given if isinstance(given, list) else [] if given is None else [given]
    return vocabulary_of(tokenizer, width, [token for token in ends if token < width])


def _state(part: Any) -> Hashable:
    """What training, a move, a hook or a switch of adapters changes in one module."""
    own = vars(part)
    weights = [each for each in part._parameters.values() if each is not None and not each.is_meta]
    marks = [(id(each), each.dtype, each.device, each.is_inference() or each._version) for each in weights]
    # A CUDA graph holds addresses, which a move there and back changes.
    addresses = [each.data_ptr() for each in weights if each.is_cuda and type(each) is torch.nn.Parameter]
    adapters = str(own.get("_active_adapter")), own.get("_disable_adapters")
    # A write through `.data` leaves no mark, and would leave a packed copy behind.
    matrix = matrix_of(part)
    sample = None if matrix is None else hash(tuple(matrix.diagonal()[:64].tolist()))
    hooks = *part._forward_hooks, *part._forward_pre_hooks, id(own.get("forward"))
    return *marks, *addresses, sample, *adapters, *hooks
