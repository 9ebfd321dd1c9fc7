"""Torch's kernels for 8-bit products. Each that is exact gives the same result, so timing may choose."""

from __future__ import annotations

import timeit
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch

from ....devices.facts import capabilities
from .floats import Product, in_few_shapes
from .int8_kernels import LEVELS

# Takes int8 weights. Its product takes rows of whole numbers from 0 to LEVELS as float32, and gives float32.
IntegerPack = Callable[[torch.Tensor], Product]

_TRIAL_SIZE = 512, 1024


def largest_weight() -> int:
    """Without VNNI, an x86 processor adds two products in 16 bits, where 2 * 255 * 127 would saturate."""
    has = capabilities()
    is_narrow = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return 64 if is_narrow and not (has.get("avx512_vnni") or has.get("avx_vnni")) else 127


def exact_kernels(largest: int) -> dict[str, float]:
    """The seconds that a short trial takes on each kernel that runs here, and is exact on extreme values."""
    generator = torch.Generator().manual_seed(0)
    weight = torch.randint(-largest, largest + 1, _TRIAL_SIZE, generator=generator, dtype=torch.int8)
    rows = torch.randint(LEVELS + 1, (32, _TRIAL_SIZE[1]), generator=generator).float()
    weight[0, :256], weight[1, :256], rows[0, :256], rows[0, -1] = largest, -largest, LEVELS, 0
    trials = [rows[:1], rows[:4], rows]
    expected = [each @ weight.float().T for each in trials]
    seconds = {}
    for name, pack in KERNELS.items():
        # Which kernels exist depends on torch's version and build. One that is deprecated warns once.
        with suppress(AttributeError, RuntimeError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            product = pack(weight)
            if all(map(torch.equal, map(product, trials), expected)):
                seconds[name] = sum(min(timeit.repeat(partial(product, each), number=1)) for each in trials)
    return seconds


def _for_fbgemm(weight: torch.Tensor) -> Product:
    """It finds the range of all rows itself. That is 0 to LEVELS, so it rounds nothing."""
    packed = torch.fbgemm_pack_quantized_matrix(weight)
    sums, no_bias = weight.sum(1, dtype=torch.int32), torch.zeros(len(weight))
    shape = weight.new_zeros(1).expand(weight.shape)
    multiply = torch.fbgemm_linear_int8_weight_fp32_activation
    return lambda rows: multiply(rows, shape, packed, sums, 1.0, 0, no_bias)


def _for_onednn(weight: torch.Tensor) -> Product:
    packed = torch.ops.onednn.qlinear_prepack(weight, None)
    scale, zero = torch.ones(1), torch.zeros(1, dtype=torch.int64)
    multiply = torch.ops.onednn.qlinear_pointwise.default
    rest: tuple[object, ...] = 1.0, 0, packed, scale, zero, None, 1.0, 0, torch.float32, "none", [], ""
    return in_few_shapes(lambda rows: multiply(rows.to(torch.uint8), *rest))


def _for_int_mm(weight: torch.Tensor) -> Product:
    offsets, columns = 128 * weight.sum(1, dtype=torch.int32), weight.T
    return in_few_shapes(
        lambda rows: torch._int_mm((rows - 128).to(torch.int8), columns).add_(offsets).float()
    )


def _for_float32(weight: torch.Tensor) -> Product:
    """It runs anywhere, and saves memory but no time."""
    return lambda rows: torch.cat([rows @ piece.float().T for piece in weight.split(512)], 1)


KERNELS: dict[str, IntegerPack] = {
    "FBGEMM": _for_fbgemm,
    "oneDNN": _for_onednn,
    "torch._int_mm": _for_int_mm,
    "float32 arithmetic": _for_float32,
}
