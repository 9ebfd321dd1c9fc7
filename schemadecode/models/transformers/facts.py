"""Facts about a transformers model that its runners need."""

from __future__ import annotations

import math
from typing import Any

import torch


def input_device(module: Any) -> torch.device:
    """Where a pass begins. Weights that accelerate has offloaded rest on the meta device between passes."""
    for part in module.modules():
        hooked = getattr(getattr(part, "_hf_hook", None), "execution_device", None)
        if hooked is not None:
            return torch.device(hooked)
    return next(module.parameters()).device


def is_dispatched(module: Any) -> bool:
    """Whether accelerate moves its parts between devices, with hooks that stay bound to the originals."""
    return any(hasattr(part, "_hf_hook") for part in module.modules())


def has_hooks(module: Any) -> bool:
    return any(
        part._forward_hooks or part._forward_pre_hooks or "forward" in vars(part) for part in module.modules()
    )


def layer_kinds(module: Any) -> set[str]:
    """Empty if its configuration does not list them."""
    return set(getattr(module.config.get_text_config(), "layer_types", None) or ())


def short_length(module: Any) -> float:
    """The longest sequence for which a LongRoPE model uses its short frequencies."""
    rope = getattr(module.config.get_text_config(), "rope_parameters", None) or {}
    by_layer = [each for each in (rope, *rope.values()) if isinstance(each, dict)]
    limits = [
        each["original_max_position_embeddings"] for each in by_layer if each.get("rope_type") == "longrope"
    ]
    return min(limits, default=math.inf)


def token_bytes(module: Any) -> int:
    """From the configuration, for a model that keeps its own cache."""
    config = module.config.get_text_config()
    layers = range(getattr(config, "num_hidden_layers", 1))
    by_layer = getattr(config, "per_layer_config", None)
    values = sum(_key_values(by_layer[index] if by_layer else config) for index in layers)
    return 2 * values * next(module.parameters()).element_size()


def _key_values(config: Any) -> int:
    heads = getattr(config, "num_attention_heads", None) or 1
    width = getattr(config, "head_dim", None) or getattr(config, "hidden_size", heads) // heads
    return (getattr(config, "num_key_value_heads", None) or heads) * width
