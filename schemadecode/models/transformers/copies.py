"""A copy of a user's model that we may change."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import torch


def private_copy(module: Any, configs: Mapping[int, Any] | None = None) -> Any:
    """In evaluation mode, and sharing the weights. `configs` replaces configurations, by their ids."""
    twin = copy.copy(module)
    own = vars(twin)
    own["training"] = False
    own["_forward_hooks"] = module._forward_hooks.copy()  # transformers adds some, to give hidden states
    if configs and id(own.get("config")) in configs and "config" in own:
        own["config"] = configs[id(own["config"])]
    # Some rotary embeddings rewrite their frequencies in every pass.
    frequencies = {name: each.clone() for name, each in module._buffers.items() if name.endswith("inv_freq")}
    if frequencies:
        own["_buffers"] = module._buffers | frequencies
    own["_modules"] = {
        name: None if child is None else private_copy(child, configs)
        for name, child in module._modules.items()
    }
    return twin


def converted(module: Any, device: torch.device | None, dtype: torch.dtype | None) -> Any:
    """The module itself if it is already so, or else a copy: `Module.to` would change the original."""
    place = None if device is None else torch.empty(0, device=device).device  # "cuda" becomes "cuda:0"
    is_placed = all(place in (None, each.device) for each in module.parameters())
    if is_placed and all(
        dtype in (None, each.dtype) for each in module.parameters() if each.is_floating_point()
    ):
        return module
    # New parameters on the old memory, so that nothing is copied twice.
    plain = [each for each in module.parameters() if type(each) is torch.nn.Parameter]
    aliases = {id(each): torch.nn.Parameter(each.detach(), requires_grad=False) for each in plain}
    twin = copy.deepcopy(module, aliases).to(device=device)
    # As in `from_pretrained`, what is worked out and not stored keeps its precision: rotary frequencies, say.
    exact = [
        (part, {name: part._buffers.get(name) for name in part._non_persistent_buffers_set})
        for part in twin.modules()
    ]
    twin.to(dtype=dtype)
    for part, buffers in exact:
        part._buffers.update(buffers)
    return twin
