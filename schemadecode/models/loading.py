"""Chooses the library that runs a model."""

from __future__ import annotations

import os
from typing import Any

from ..calibration.folder import ADAPTER_FILES, Fitted, read_fitted
from ..errors import ModelError, SettingsError
from ..settings.checks import check
from .files import pin_of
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
    check("trust_remote_code", trust_remote_code, bool)
    if fitted := read_fitted(model):
        if revision is not None:
            raise SettingsError("a fitted folder has its own revision of its base model, so leave that out")
        _check_folder(os.fspath(model), fitted)
        if not fitted.has_adapter:
            model, revision = fitted.base, None if os.path.exists(fitted.base) else fitted.pin
    if is_gguf(model):
        loaded: Model = load_gguf(os.fspath(model), device, dtype, revision)
    else:
        loaded = loading.load_model(model, device, dtype, revision, trust_remote_code)
    if fitted:
        loaded.chat.today = fitted.date
    return loaded


def _check_folder(folder: str, fitted: Fitted) -> None:
    for name in ADAPTER_FILES if fitted.has_adapter else ():
        if not os.path.exists(os.path.join(folder, name)):
            raise ModelError(f"the fitted folder {folder} has lost its {name}")
    if fitted.pin and os.path.exists(fitted.base) and pin_of(fitted.base) != fitted.pin:
        raise ModelError(
            f"{folder} was fitted on other weights than {fitted.base} has now: put those back, or fit again"
        )
