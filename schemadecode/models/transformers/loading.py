"""Takes a model in any of the forms that users hold."""

from __future__ import annotations

import json
import logging
import os
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ...errors import ModelError, SettingsError
from ...settings.extras import require
from .copies import converted
from .facts import input_device, is_dispatched
from .model import TransformersModel

_log = logging.getLogger(__name__)

_DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16, "int8": torch.int8}
# On CPU, float32 keeps a row's tokens independent of its batch. Past this size, memory matters more.
_MOST_FLOAT32_PARAMETERS = 2e9


class _Hub(NamedTuple):
    revision: str | None = None
    trust_remote_code: bool = False  # said outright, or transformers would ask at the terminal


_MAIN = _Hub()


def load_model(
    model: Any,
    device: Any = None,
    dtype: Any = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
) -> TransformersModel:
    dtype = as_dtype(dtype)
    device, is_int8 = as_device(device), dtype == torch.int8
    if revision is not None and not isinstance(revision, str):
        raise SettingsError(f"revision must name a branch, a tag or a commit, not {revision!r}")
    hub = _Hub(revision, trust_remote_code)
    if isinstance(model, str | os.PathLike):
        if revision is not None and os.path.isdir(model):
            raise SettingsError(f"revision is for a model on the hub, and {os.fspath(model)} is a folder")
        # Weights that are to be rounded are read as the files hold them, which takes the least memory.
        module, tokenizer = _from_name(
            os.fspath(model), device_for(device, dtype), "auto" if is_int8 else dtype, hub
        )
        return TransformersModel(module, tokenizer, is_int8, is_ours=True, hub=hub._asdict())
    if revision is not None:
        raise SettingsError("revision is for a model given by name, and this one is already loaded")
    module, tokenizer = _from_objects(model, hub)
    if is_int8 and is_dispatched(module):
        raise SettingsError(
            "dtype='int8' needs a model that is wholly on the CPU: load it with no device_map"
        )
    if is_int8:
        _check_int8(device or input_device(module))
    return TransformersModel(converted(module, device, None if is_int8 else dtype), tokenizer, is_int8)


def load_module(name: str, device: torch.device, dtype: torch.dtype, revision: str | None) -> Any:
    """As transformers has it, for training."""
    return _from_name(name, device, dtype, _Hub(revision), is_for_text=True)[0]


def device_for(device: torch.device | None, dtype: torch.dtype | None) -> torch.device:
    if dtype != torch.int8:
        return device or best_device()
    place = device or torch.device("cpu")
    _check_int8(place)
    return place


def _check_int8(device: torch.device) -> None:
    if device.type != "cpu":
        raise SettingsError(f"dtype='int8' runs on the CPU, not on {device}: use float16 or bfloat16 there")


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def load_tokenizer(name: str, hub: _Hub = _MAIN) -> Any:
    from transformers import AutoTokenizer

    try:
        # Where it is installed, transformers would prefer Mistral's own tokenizer, which we cannot read.
        return AutoTokenizer.from_pretrained(name, mistral_format=False, **hub._asdict())
    except Exception as error:  # the hub client and the file readers each raise their own kinds
        raise ModelError(f"cannot load a tokenizer from {name!r}: {_first_line(error)}") from error


def as_device(device: Any) -> torch.device | None:
    if device is None or device == "auto":
        return None
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise SettingsError(f"device {device!r} cannot be used: {_first_line(error)}") from error
    return torch.device(device)


def as_dtype(dtype: Any) -> torch.dtype | None:
    if dtype not in (None, "auto", *_DTYPES, *_DTYPES.values()):
        raise SettingsError(f"dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}")
    return None if dtype == "auto" else _DTYPES.get(dtype, dtype)


def _from_name(
    name: str, device: torch.device, dtype: torch.dtype | str | None, hub: _Hub, is_for_text: bool = False
) -> tuple[Any, Any]:
    from transformers import AutoConfig

    _log.info("Loading %s%s", name, "" if os.path.isdir(name) else " (the first run downloads it)")
    try:
        _check_name(name, "it")
        adapter = _adapter_settings(name, hub)
        if base := adapter.get("base_model_name_or_path"):
            _check_name(base, f"its base model {base!r}")
        base_hub = hub._replace(revision=adapter.get("revision")) if base else hub
        config = AutoConfig.from_pretrained(base or name, **base_hub._asdict())
        _check_decoder(config)
        # A quantised checkpoint is prepared for the device that it is loaded on, and cannot be moved after.
        place = {"device_map": {"": device}} if getattr(config, "quantization_config", None) else {}
        module = _loader_for(config, is_for_text or bool(base)).from_pretrained(
            base or name,
            dtype=dtype or best_dtype(config.get_text_config(), device),
            **place,
            **base_hub._asdict(),
        )
        module = module if place else module.to(device)
        if base and place:  # rounded weights cannot take an adapter in
            module.load_adapter(name, adapter_kwargs={"revision": hub.revision})
        elif base:
            module = _merged(module, name, hub)
    except Exception as error:
        hint = " If you trust it, pass trust_remote_code=True." * ("trust_remote_code" in str(error))
        raise ModelError(f"cannot load the model {name!r}: {_first_line(error)}{hint}") from error
    if base and not _file(name, "tokenizer_config.json", hub):
        return module, load_tokenizer(base, base_hub)
    return module, load_tokenizer(name, hub)


def _check_name(name: str, subject: str) -> None:
    from huggingface_hub.utils import validate_repo_id

    if not os.path.isdir(name):
        try:
            validate_repo_id(name)
        except ValueError:
            raise ModelError(f"{subject} is neither a folder here nor a name on the hub") from None


def _merged(module: Any, adapter: str, hub: _Hub) -> Any:
    """Plain layers run on our faster paths."""
    require("fit", "an adapter", "peft")
    from peft import PeftModel

    adapted: Any = PeftModel.from_pretrained(module, adapter, revision=hub.revision)
    module = adapted.merge_and_unload()
    module.name_or_path = adapter
    return module


def _loader_for(config: Any, is_for_text: bool) -> Any:
    """An adapter names the layers of a model's text half, where that can be loaded alone."""
    import transformers

    kind = type(config)
    is_multimodal = kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if is_multimodal and not (is_for_text and kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _adapter_settings(name: str, hub: _Hub) -> dict[str, Any]:
    """Empty unless `name` is an adapter that holds no model of its own."""
    settings = None if _file(name, "config.json", hub) else _file(name, "adapter_config.json", hub)
    if settings and os.path.isdir(name) and not any(Path(name).glob("adapter_model.*")):
        # peft would look for the folder's name on the hub.
        raise ModelError("the adapter's weights, adapter_model.safetensors, are missing")
    return json.loads(Path(settings).read_bytes()) if settings else {}


def _file(name: str, file: str, hub: _Hub) -> str | None:
    from transformers.utils import cached_file

    try:
        return cached_file(name, file, revision=hub.revision)
    except OSError:
        return None


def best_dtype(config: Any, device: torch.device) -> torch.dtype | str:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    parameters = 12 * getattr(config, "num_hidden_layers", 0) * getattr(config, "hidden_size", 0) ** 2
    return torch.float32 if parameters < _MOST_FLOAT32_PARAMETERS else "auto"


def _from_objects(model: Any, hub: _Hub) -> tuple[Any, Any]:
    if hasattr(model, "hf_tokenizer"):  # an Outlines model
        model = model.model, getattr(model, "processor", model.hf_tokenizer)
    module, tokenizer = model if isinstance(model, tuple | list) and len(model) == 2 else (model, None)
    if not isinstance(module, torch.nn.Module) or not hasattr(module, "get_output_embeddings"):
        raise ModelError(
            "model must be a hub name, a folder, a transformers model, a (model, tokenizer) pair "
            f"or an Outlines transformers model, not {type(module).__name__}"
        )
    loaded: Any = module
    _check_decoder(loaded.config)
    if loaded.get_output_embeddings() is None:
        raise ModelError(f"{type(module).__name__} has no output layer: load it with AutoModelForCausalLM")
    if tokenizer is None:
        if not loaded.name_or_path:
            raise ModelError("the model has no name to find its tokenizer by: pass (model, tokenizer)")
        tokenizer = load_tokenizer(loaded.name_or_path, hub)
    return module, tokenizer


def _check_decoder(config: Any) -> None:
    if getattr(config, "is_encoder_decoder", False):
        raise ModelError(f"{config.model_type} is an encoder-decoder model; only causal language models work")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
