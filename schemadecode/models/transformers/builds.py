"""Prepares a model's weights for this machine, once, and chooses what runs them."""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch

from ...devices.facts import Path
from ...devices.memory import spare_memory
from ...errors import SettingsError
from ..protocol import Runner
from .attention.interface import UnsupportedModelError
from .copies import converted, private_copy
from .facts import input_device, is_dispatched
from .paths import (
    PACKED,
    RUNNERS,
    TRIAL_TOKENS,
    MismatchError,
    cache_bytes,
    cause_of,
    compare,
    path_for,
    trial,
)
from .products.floats import Packing, Product, float_packing, matrix_of, unpacked
from .runners.padded import PaddedRunner
from .vision.families import as_causal, language_parts

_log = logging.getLogger(__name__)

_INT8_TOLERANCE = 0.35  # of the logits' spread; a wrong layer gives about 1
_MOST_WIDENED = 1e9  # parameters outside the 8-bit layers; many processors are slow in half precision


class Build(NamedTuple):
    paths: dict[str, Path]
    new_runner: Callable[[int], Runner]  # of the cache's size in tokens
    token_bytes: int
    module: Any  # if the weights were ours, a copy without those that are no longer needed

    @property
    def is_packed(self) -> bool:
        return self.paths["Attention"].name in ("paged", *PACKED)


def build(module: Any, is_int8: bool, is_ours: bool) -> Build:
    """A caller's module is never changed."""
    # On a new thread: in a forked process, the old one would wait for OpenMP workers that it has lost.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_build, module, is_int8, is_ours).result()


@torch.inference_mode()
def _build(module: Any, is_int8: bool, is_ours: bool) -> Build:
    packing = _int8_packing(module) if is_int8 else _float_packing(module, language_parts(module))
    try:
        return _fused(module, packing, is_int8)
    except Exception as error:  # an unfamiliar model can fail in any way
        reason = f"the fused ones cannot be used: {cause_of(error)}"
        layers = Path("the model's own", reason, isinstance(error, MismatchError))
        _log.log(
            logging.INFO if layers.is_mismatch else logging.DEBUG, "Using the model's layers: %s", reason
        )
    attention, twin = path_for(module), private_copy(module)
    if packing.pack:
        _use_products(language_parts(twin), packing)
    if packing.pack and is_ours:
        twin = _lightened(twin, module, is_int8)
    paths = {"Weights": packing.path, "Layers": layers, "Attention": attention}
    return Build(paths, partial(RUNNERS[attention.name], twin), cache_bytes(twin, attention), twin)


def _matrices(layers: list[Any]) -> list[torch.Tensor]:
    return [matrix for matrix in map(matrix_of, layers) if matrix is not None]


def _float_packing(module: Any, layers: list[Any]) -> Packing:
    device, matrices = input_device(module), _matrices(layers)
    if device.type != "cpu" or is_dispatched(module) or not matrices:
        return unpacked("only plain linear layers that stay on the CPU gain by packing")
    if sum(matrix.nbytes for matrix in matrices) > spare_memory(device):
        return unpacked("there is no memory for a second copy")
    return float_packing(matrices[0].dtype)


def _int8_packing(module: Any) -> Packing:
    from .products.int8 import int8_packing  # it imports Numba, which a GPU has no use for

    rounded = sum(matrix.numel() for matrix in _matrices(language_parts(module)))
    if not rounded:
        raise SettingsError("dtype='int8' needs plain linear layers on the CPU, and this model has none")
    share = min(rounded / sum(each.numel() for each in module.parameters()), 1)
    if share < 0.5:
        _log.warning("Only %.0f%% of this model's weights are in layers that int8 applies to", 100 * share)
    return int8_packing()


def _fused(module: Any, packing: Packing, is_int8: bool) -> Build:
    if not packing.pack:
        raise UnsupportedModelError("they need packed weights on the CPU")
    from .fused.network import Network, check_fusable
    from .fused.runner import FusedRunner

    check_fusable(causal := as_causal(module))
    network = Network(causal, packing)
    runner, expected = FusedRunner(network, TRIAL_TOKENS), trial(PaddedRunner(module), 21)
    difference = compare(module, runner, expected, 21, _INT8_TOLERANCE if is_int8 else None)
    paths = {
        "Weights": packing.path,
        "Layers": Path("fused", f"their logits are the model's own to {difference:.1g} of their spread"),
        "Attention": Path("paged", "the fused layers read the cache where it lies"),
    }
    return Build(paths, partial(FusedRunner, network), network.token_bytes, _without_matrices(module))


def with_packed_tower(module: Any, is_int8: bool) -> Any:
    """A copy for working out images' features. Beside 8-bit layers, its tower runs in float32."""
    twin = private_copy(converted(module, None, torch.float32 if is_int8 else None))
    language = set(language_parts(twin))
    tower = [part for part in twin.modules() if part not in language]
    _use_products(tower, _float_packing(twin, tower))
    return twin


def _use_products(layers: list[Any], packing: Packing) -> None:
    for layer in layers:
        matrix = matrix_of(layer)
        if matrix is not None and packing.pack and packing.dtype in (None, matrix.dtype):
            bias = None if layer.bias is None else layer.bias.detach()
            vars(layer)["forward"] = partial(
                _in_rows, packing.pack(matrix, bias), packing.dtype or torch.float32
            )


def _in_rows(product: Product, dtype: torch.dtype, hidden: torch.Tensor) -> torch.Tensor:
    rows = hidden.reshape(-1, hidden.shape[-1]).to(dtype).contiguous()
    return product(rows).to(hidden.dtype).unflatten(0, hidden.shape[:-1])


def _lightened(twin: Any, module: Any, is_int8: bool) -> Any:
    """Without the originals of its packed weights, unless the model also reads them itself."""
    light = _without_matrices(module)
    for layer, packed in zip(light.modules(), twin.modules(), strict=True):
        if "forward" in vars(packed):
            vars(layer)["forward"] = packed.forward
    with suppress(Exception):
        compare(module, PaddedRunner(light), trial(PaddedRunner(twin), 5), 5)
        twin = light
    is_small = sum(each.numel() for each in twin.parameters()) < _MOST_WIDENED
    return twin.float() if is_int8 and is_small else twin


def _without_matrices(module: Any) -> Any:
    twin = private_copy(module)
    for layer in language_parts(twin):
        if matrix_of(layer) is not None:
            empty = torch.nn.Parameter(layer.weight.new_empty(0), requires_grad=False)
            vars(layer)["_parameters"] = layer._parameters | {"weight": empty}
    return twin
