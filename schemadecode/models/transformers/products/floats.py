"""Matrix products with weights that are packed once, in the order that the processor reads them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch.nn.functional import linear

from ....devices.facts import Path, capabilities

Product = Callable[[torch.Tensor], torch.Tensor]  # [rows, inputs] to [rows, outputs], both contiguous
Pack = Callable[[torch.Tensor, torch.Tensor | None], Product]  # of a weight [outputs, inputs] and a bias

_USUAL_ROWS = 64  # a hint for the layout; a packed weight serves any number


class Packing(NamedTuple):
    path: Path
    pack: Pack | None = None  # None leaves the weights as they are
    dtype: torch.dtype | None = None  # of the weights and the rows; None takes any weights, and float32 rows


def matrix_of(layer: Any) -> torch.Tensor | None:
    """The weight [outputs, inputs] of a layer that is a product and no more: not quantised, not adapted."""
    from transformers.pytorch_utils import Conv1D

    if type(layer) not in (torch.nn.Linear, Conv1D) or "forward" in vars(layer):
        return None
    if type(layer.weight) is not torch.nn.Parameter or not layer.weight.is_cpu:
        return None
    return layer.weight.detach().T if type(layer) is Conv1D else layer.weight.detach()


def unpacked(reason: str, is_mismatch: bool = False) -> Packing:
    return Packing(Path("unpacked", reason, is_mismatch))


@cache
def float_packing(dtype: torch.dtype) -> Packing:
    """Not found by timing, which on a busy machine would change a run's rounding by chance."""
    is_intel = "Intel" in str(capabilities().get("cpu_name"))
    if dtype == torch.float32 and is_intel and torch.backends.mkl.is_available():
        path, pack = Path("packed for MKL", "this is float32 on an Intel processor"), _for_mkl
    else:
        path, pack = Path("packed for oneDNN", "it supports this precision here"), _for_onednn
    generator = torch.Generator().manual_seed(0)
    weight, bias, rows = (
        torch.randn(size, generator=generator).to(dtype) for size in [(96, 80), (96,), (5, 80)]
    )
    try:
        found = pack(weight, bias)(rows)
    except (AttributeError, RuntimeError):  # torch was built without it, or the processor lacks the precision
        return Packing(
            Path("unpacked", "torch has no packed product for this precision here"), _as_it_is, dtype
        )
    if not torch.allclose(found, linear(rows, weight, bias), rtol=0.02, atol=0.1):
        return unpacked(f"a weight {path.name} gave other results", True)
    return Packing(path, pack, dtype)


def _as_it_is(weight: torch.Tensor, bias: torch.Tensor | None) -> Product:
    return partial(linear, weight=weight, bias=bias)


def _for_mkl(weight: torch.Tensor, bias: torch.Tensor | None) -> Product:
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)
    # Told that it was packed for this many rows, torch reads only the original's shape.
    shape, multiply = weight.new_zeros(1).expand(weight.shape), torch.ops.mkl._mkl_linear.default
    return lambda rows: multiply(rows, packed, shape, bias, rows.shape[0])


def _for_onednn(weight: torch.Tensor, bias: torch.Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return in_few_shapes(lambda rows: multiply(rows, packed, bias, "none", [], ""))


def in_few_shapes(product: Product) -> Product:
    """Pads the rows by at most an eighth, since oneDNN compiles code for each number of them."""

    def padded(rows: torch.Tensor) -> torch.Tensor:
        count = rows.shape[0]
        missing = -count % (1 << max(count.bit_length() - 4, 0))
        return product(torch.cat([rows, rows[:missing]]))[:count] if missing else product(rows)

    return padded
