"""Which models see, and how those that run in packed passes take an image's features."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch


class Family(NamedTuple):
    sees_ahead: bool = False  # an image's tokens attend to one another both ways
    has_grid: bool = False  # its patches' rows and columns set their rotary positions
    lists_features: bool = True  # one tensor for each image, and not one for all


FAMILIES = {
    "idefics3": Family(),
    "gemma3": Family(sees_ahead=True, lists_features=False),
    "qwen3_vl": Family(has_grid=True),
}


def has_vision(module: Any) -> bool:
    from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING as SEEING

    return type(module.config) in SEEING


def language_parts(module: Any) -> list[Any]:
    """All modules but the vision tower's, which keeps its own weights."""
    if not has_vision(module):
        return list(module.modules())
    return list(dict.fromkeys([*module.get_decoder().modules(), module.get_output_embeddings()]))


def as_causal(module: Any) -> Any:
    """The language model of one that only puts its images among the embeddings. Others stay as they are."""
    if module.config.model_type != "idefics3" or module.config.text_config.model_type != "llama":
        return module
    from transformers import LlamaForCausalLM

    with torch.device("meta"):
        causal = LlamaForCausalLM(module.config.text_config)
    causal.model, causal.lm_head = module.get_decoder(), module.get_output_embeddings()
    return causal


def features_of(output: Any) -> torch.Tensor:
    """Of one image, as `Picture` keeps them."""
    layers = [output.pooler_output, *(getattr(output, "deepstack_features", None) or ())]
    return torch.stack([torch.cat([part.flatten(0, -2) for part in each]) for each in layers])


def as_inputs(module: Any, features: torch.Tensor) -> dict[str, Any]:
    """The reverse, for those of all images in a pass."""
    from transformers.modeling_outputs import BaseModelOutputWithPooling

    embeddings, *deeper = features
    is_listed = FAMILIES[module.config.model_type].lists_features
    output: Any = BaseModelOutputWithPooling(pooler_output=[embeddings] if is_listed else embeddings)  # type: ignore[arg-type]
    output.deepstack_features = [[each] for each in deeper]
    return {"mm_encoder_outputs": {"image": output}}
