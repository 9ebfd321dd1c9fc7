"""A Llama-like model's weights, joined and packed, and its forward pass."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch

from ....sampling.simd import LANES
from ....sampling.threads import parts_for
from ..attention.interface import UnsupportedModelError
from ..copies import private_copy
from ..facts import has_hooks
from ..products.floats import Packing, Product, matrix_of
from ..products.outer import HAS_HALF_PRODUCTS
from . import attention_kernels, layer_kernels

# The families whose layers are those of `Network`, by the start of their classes' names.
_FAMILIES = {"llama": "Llama", "mistral": "Mistral", "qwen2": "Qwen2", "qwen3": "Qwen3"}
_PARTS = "ForCausalLM", "Model", "DecoderLayer", "Attention", "MLP", "RMSNorm", "RotaryEmbedding"
_COMMON_PARTS = "Linear", "Embedding", "ModuleList", "SiLU", "SiLUActivation"
_FIXED_ROPES = "default", "linear", "llama3", "yarn"
_NO_WINDOW = 2**40


class Batch(NamedTuple):
    """One pass, as the kernels take it."""

    ids: np.ndarray
    positions: np.ndarray
    slots: np.ndarray
    wanted: np.ndarray  # the tokens whose logits are needed
    tiles: np.ndarray
    tables: np.ndarray  # [feeds, blocks]
    seen: np.ndarray  # the tokens of images
    features: torch.Tensor | None  # of those


class _Layer(NamedTuple):
    attention_gain: np.ndarray
    query_key_value: Product
    head_gains: np.ndarray  # [2, dim] for queries and keys, or [0, dim]
    window: int
    output: Product
    mlp_gain: np.ndarray
    gate_up: Product
    down: Product


def check_fusable(module: Any) -> None:
    """Raises unless the model is exactly what `Network` computes."""
    config = module.config
    family = _FAMILIES.get(config.model_type)
    if family is None:
        raise UnsupportedModelError(f"they are for {', '.join(_FAMILIES)}, not {config.model_type}")
    if has_hooks(module):
        raise UnsupportedModelError("the model has hooks")
    known = {*(family + part for part in _PARTS), *_COMMON_PARTS}
    for part in module.modules():
        kind = type(part)
        is_stock = kind.__name__ in known and kind.__module__.startswith(("transformers.", "torch.nn."))
        if not is_stock or (kind.__name__ == "Linear" and matrix_of(part) is None):
            raise UnsupportedModelError(f"the model holds a {kind.__name__} that they lack")
    if module.model.rotary_emb.rope_type not in _FIXED_ROPES:
        raise UnsupportedModelError("the model's rotary frequencies change with the length")
    head = module.model.layers[0].self_attn.head_dim
    if head % attention_kernels.HEAD_STEP or config.hidden_size % LANES or config.intermediate_size % LANES:
        raise UnsupportedModelError("the model's sizes are not whole vectors")


class Network:
    """It holds no reference to the weights that it has packed. Any number of threads may run it."""

    def __init__(self, module: Any, packing: Packing) -> None:
        config, body = module.config, module.model
        attention = body.layers[0].self_attn
        self.heads, self.key_heads = config.num_attention_heads, config.num_key_value_heads
        self.dim = attention.head_dim
        self._scale, self._epsilon = float(attention.scaling), float(config.rms_norm_eps)
        self._inner, self._packing = config.intermediate_size, packing
        self._embeddings, self._rotary = body.embed_tokens.weight.detach(), private_copy(body.rotary_emb)
        self.layers = [self._layer(layer) for layer in body.layers[: config.num_hidden_layers]]
        self._last_gain, self._head = _gain(body.norm), self._joined(module.lm_head)
        self._width = module.lm_head.out_features
        self.cached_as = (
            torch.int16 if HAS_HALF_PRODUCTS and not packing.dtype else torch.float32
        )  # bfloat16, beside int8
        self.token_bytes = 2 * len(self.layers) * self.key_heads * self.dim * self.cached_as.itemsize

    def __call__(self, batch: Batch, caches: list[np.ndarray]) -> torch.Tensor:
        stream = self._embeddings.index_select(0, torch.from_numpy(batch.ids)).float()
        if batch.features is not None:
            stream[torch.from_numpy(batch.seen)] = batch.features[0].float()
        cosines, sines = (
            each[0].numpy() for each in self._rotary(stream, torch.from_numpy(batch.positions)[None])
        )
        change, normed = torch.zeros_like(stream), torch.empty_like(stream)
        attended, gated = (
            stream.new_empty(len(stream), size) for size in (self.heads * self.dim, self._inner)
        )
        for layer, cache in zip(self.layers, caches, strict=True):
            self._add_and_norm(stream, change, layer.attention_gain, normed)
            projected = layer.query_key_value(normed).numpy().reshape(len(batch.ids), -1, self.dim)
            attention_kernels.rotate_and_store(
                parts_for(projected),
                projected,
                layer.head_gains,
                self._epsilon,
                cosines,
                sines,
                batch.slots,
                cache,
            )
            if layer is self.layers[-1] and not len(batch.wanted):
                return stream.new_empty(0, self._width)
            self._attend(batch, projected, cache, layer.window, attended)
            if layer is self.layers[-1]:  # the other tokens are needed for their keys and values alone
                wanted = torch.from_numpy(batch.wanted)
                stream, attended = stream.index_select(0, wanted), attended.index_select(0, wanted)
                normed, gated = normed[: len(wanted)], gated[: len(wanted)]
            self._add_and_norm(stream, layer.output(attended), layer.mlp_gain, normed)
            both = layer.gate_up(normed).numpy()
            layer_kernels.swiglu(parts_for(both), both, gated.numpy())
            change = layer.down(gated)
        self._add_and_norm(stream, change, self._last_gain, normed)
        return self._head(normed)

    def _add_and_norm(
        self, stream: torch.Tensor, change: torch.Tensor, gain: np.ndarray, out: torch.Tensor
    ) -> None:
        values = stream.numpy()
        layer_kernels.add_and_norm(
            parts_for(values), values, change.numpy(), gain, self._epsilon, out.numpy()
        )

    def _attend(
        self, batch: Batch, projected: np.ndarray, cache: np.ndarray, window: int, out: torch.Tensor
    ) -> None:
        places = batch.tiles, batch.tables, batch.positions
        by_head = out.numpy().reshape(-1, self.heads, self.dim)
        attention_kernels.attend(
            len(batch.tiles) * self.key_heads, projected, cache, *places, self._scale, window, by_head
        )

    def _layer(self, layer: Any) -> _Layer:
        attention, mlp = layer.self_attn, layer.mlp
        norms = [attention.q_norm, attention.k_norm] if hasattr(attention, "q_norm") else []
        # Qwen has a window for each layer, Mistral one for all, and Llama none.
        is_mistral = attention.config.model_type == "mistral"
        window = getattr(attention.config if is_mistral else attention, "sliding_window", None)
        return _Layer(
            attention_gain=_gain(layer.input_layernorm),
            query_key_value=self._joined(attention.q_proj, attention.k_proj, attention.v_proj),
            head_gains=np.array([_gain(norm) for norm in norms], np.float32).reshape(-1, self.dim),
            window=window or _NO_WINDOW,
            output=self._joined(attention.o_proj),
            mlp_gain=_gain(layer.post_attention_layernorm),
            gate_up=self._joined(mlp.gate_proj, mlp.up_proj),
            down=self._joined(mlp.down_proj),
        )

    def _joined(self, *layers: Any) -> Product:
        """One float32 product that gives the outputs of all, side by side."""
        weights = [layer.weight.detach() for layer in layers]
        weight = torch.cat(weights) if len(layers) > 1 else weights[0]
        bias = None if layers[0].bias is None else torch.cat([layer.bias.detach() for layer in layers])
        assert self._packing.pack
        product, dtype = self._packing.pack(weight, bias), self._packing.dtype or torch.float32
        return product if dtype == torch.float32 else lambda rows: product(rows.to(dtype)).float()


def _gain(norm: Any) -> np.ndarray:
    return norm.weight.detach().float().numpy()
