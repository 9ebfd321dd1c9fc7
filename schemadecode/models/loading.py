"""Chooses the library that runs a model."""

from __future__ import annotations

import os
from typing import Any

from ..checks import check_choice
from ..errors import ModelError
from ..fitted.folder import ADAPTER_FILES, read_fitted
from .llama_cpp.loading import is_gguf, load_gguf
from .protocol import Model
from .transformers import loading


def load_model(
    model: Any,
    device: Any = None,
    dtype: Any = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
) -> Model:
    if (fitted := read_fitted(model)) and not fitted.has_adapter:
        model = fitted.base
    for name in ADAPTER_FILES if fitted and fitted.has_adapter else ():
        if not os.path.exists(os.path.join(model, name)):
            raise ModelError(f"the fitted folder {os.fspath(model)} has lost its {name}")
    if not is_gguf(model):
        return loading.load_model(model, device, dtype, revision, trust_remote_code)
    check_choice("trust_remote_code", trust_remote_code, True, False)
    return load_gguf(os.fspath(model), device, dtype, revision)
