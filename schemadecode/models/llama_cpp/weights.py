"""A GGUF file, as llama.cpp holds it."""

from __future__ import annotations

import ctypes
import logging
import os
import weakref
from collections.abc import Callable
from functools import cache, partial

import llama_cpp as llama

from ...errors import ModelError, SettingsError


class Weights:
    """`handle` is valid for as long as this object lives."""

    def __init__(self, path: str, settings: llama.llama_model_params) -> None:
        _start()
        handle = llama.llama_model_load_from_file(os.fsencode(path), settings)
        if not handle:
            raise ModelError(f"llama.cpp cannot load {path}: is there enough memory?")
        self.handle = handle
        weakref.finalize(self, llama.llama_model_free, handle).atexit = False

    def setting(self, key: str) -> str:
        """A value of the file's metadata, or nothing."""
        return _read(partial(llama.llama_model_meta_val_str, self.handle, key.encode()))

    def architecture_setting(self, key: str) -> str:
        return self.setting(f"{self.setting('general.architecture')}.{key}")

    def number(self, key: str) -> int:
        """A setting of the file's architecture, or 0."""
        text = self.architecture_setting(key)
        return int(text) if text.isdigit() else 0


def open_weights(path: str, uses_gpu: bool, repacks: bool) -> Weights:
    """`repacks`: whether llama.cpp may lay the weights out for this processor's own kernels."""
    settings = llama.llama_model_default_params()
    settings.n_gpu_layers = -1 if uses_gpu else 0
    settings.use_extra_bufts = repacks
    return Weights(path, settings)


def open_vocabulary(path: str) -> Weights:
    """The tokenizer alone, which then puts no space before a text: forced text must keep its exact bytes."""
    overrides = (llama.llama_model_kv_override * 2)()  # an empty one ends the list
    overrides[0].tag, overrides[0].key = llama.LLAMA_KV_OVERRIDE_TYPE_BOOL, b"tokenizer.ggml.add_space_prefix"
    overrides[0].value.val_bool = False
    settings = llama.llama_model_default_params()
    settings.vocab_only, settings.kv_overrides = True, overrides
    return Weights(path, settings)


def wants_gpu(device: object) -> bool:
    _start()
    name = "auto" if device is None else str(device)
    if name not in ("auto", "cpu", "cuda", "mps"):
        raise SettingsError(f"with a GGUF file, device must be auto, cpu, cuda or mps, not {name!r}")
    if name in ("cuda", "mps") and not llama.llama_supports_gpu_offload():
        raise SettingsError(f"device {name!r} cannot be used: this build of llama-cpp-python finds no GPU")
    return name != "cpu" and llama.llama_supports_gpu_offload()


@cache
def _start() -> None:
    # Unless its logger has a level, the library prints hundreds of lines for each model.
    logger = logging.getLogger("llama-cpp-python")
    logger.setLevel(logger.level or logging.CRITICAL)
    llama.llama_backend_init()


def _read(write: Callable[[ctypes.Array[ctypes.c_char], int], int]) -> str:
    """From a function that works as `snprintf` does."""
    length = write(ctypes.create_string_buffer(1), 1)
    buffer = ctypes.create_string_buffer(max(length, 0) + 1)
    write(buffer, len(buffer))
    return buffer.value.decode(errors="replace")
