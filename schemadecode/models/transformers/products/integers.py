"""The kernels for 8-bit products. Each that is exact gives the same result, so timing may choose."""

from __future__ import annotations

import timeit
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import torch
from torch.nn.functional import pad

from ....devices.facts import capabilities
from ....devices.memory import aligned
from ....sampling.threads import parts_for
from . import int8_kernels
from .floats import Product, in_few_shapes
from .int8_kernels import LEVELS
from .outer import HAS_BYTE_PRODUCTS, PANEL

# Of the rows' uint8 levels and their ranges, as `int8_kernels.quantise` gives them. It gives float32.
IntegerProduct = Callable[[np.ndarray, np.ndarray], torch.Tensor]
# Of int8 weights, and the columns that `int8_kernels.rescale` takes.
IntegerPack = Callable[[torch.Tensor, np.ndarray], IntegerProduct]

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
    rows = torch.randint(LEVELS + 1, (128, _TRIAL_SIZE[1]), generator=generator, dtype=torch.uint8)
    weight[0, :256], weight[1, :256], rows[0, :256], rows[0, -1] = largest, -largest, LEVELS, 0
    columns, ranges = (
        np.tile(np.array(each, np.float32), (_TRIAL_SIZE[0], 1)) for each in ([1, 0, 0], [1, 0])
    )
    trials = [(rows[:count].numpy(), np.resize(ranges, (count, 2))) for count in (1, 4, len(rows))]
    expected = rows.float() @ weight.float().T
    seconds = {}
    for name, pack in KERNELS.items():
        # Which kernels exist depends on torch's version and build. One that is deprecated warns once.
        with suppress(AttributeError, RuntimeError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            runs = [partial(pack(weight, columns.T.copy()), *each) for each in trials]
            if all(torch.equal(found := run(), expected[: len(found)]) for run in runs):
                seconds[name] = sum(min(timeit.repeat(run, number=1)) for run in runs)
    return seconds


def _for_tiles(weight: torch.Tensor, columns: np.ndarray) -> IntegerProduct:
    """Our own, which rescales each tile before it leaves the processor's cache."""
    if not HAS_BYTE_PRODUCTS:
        raise RuntimeError("it needs AVX-512 with VNNI")
    outputs, missing = len(weight), -len(weight) % PANEL
    words = pad(weight, (0, 0, 0, missing)).view(torch.float32).unflatten(0, (-1, PANEL)).transpose(1, 2)
    panels, columns = aligned(*words.shape), np.pad(columns, [(0, 0), (0, missing)])
    torch.from_numpy(panels).view(torch.int32).copy_(words.view(torch.int32))

    def product(levels: np.ndarray, ranges: np.ndarray) -> torch.Tensor:
        out = aligned(len(levels), outputs + missing)
        int8_kernels.multiply(len(panels), levels, panels, ranges, columns, out)
        return torch.from_numpy(out[:, :outputs].copy() if missing else out)

    return product


def _rescaled(
    pack: Callable[[torch.Tensor], Product], weight: torch.Tensor, columns: np.ndarray
) -> IntegerProduct:
    multiply = pack(weight)

    def product(levels: np.ndarray, ranges: np.ndarray) -> torch.Tensor:
        result = multiply(torch.from_numpy(levels))
        products = result.numpy()
        int8_kernels.rescale(parts_for(products), products, ranges, columns)
        return result

    return product


def _for_fbgemm(weight: torch.Tensor) -> Product:
    """It finds the range of all rows itself. That is 0 to LEVELS, so it rounds nothing."""
    packed = torch.fbgemm_pack_quantized_matrix(weight)
    sums, no_bias = weight.sum(1, dtype=torch.int32), torch.zeros(len(weight))
    shape = weight.new_zeros(1).expand(weight.shape)
    multiply = torch.fbgemm_linear_int8_weight_fp32_activation
    return lambda rows: multiply(rows.float(), shape, packed, sums, 1.0, 0, no_bias)


def _for_onednn(weight: torch.Tensor) -> Product:
    packed = torch.ops.onednn.qlinear_prepack(weight, None)
    scale, zero = torch.ones(1), torch.zeros(1, dtype=torch.int64)
    multiply = torch.ops.onednn.qlinear_pointwise.default
    rest: tuple[object, ...] = 1.0, 0, packed, scale, zero, None, 1.0, 0, torch.float32, "none", [], ""
    return in_few_shapes(lambda rows: multiply(rows, *rest))


def _for_int_mm(weight: torch.Tensor) -> Product:
    offsets, columns = 128 * weight.sum(1, dtype=torch.int32), weight.T
    return in_few_shapes(
        lambda rows: torch._int_mm((rows ^ 128).view(torch.int8), columns).add_(offsets).float()
    )


def _for_float32(weight: torch.Tensor) -> Product:
    """It runs anywhere, and saves memory but no time."""
    return lambda rows: torch.cat([rows.float() @ piece.float().T for piece in weight.split(512)], 1)


KERNELS: dict[str, IntegerPack] = {
    "VNNI tiles": _for_tiles,
    "FBGEMM": partial(_rescaled, _for_fbgemm),
    "oneDNN": partial(_rescaled, _for_onednn),
    "torch._int_mm": partial(_rescaled, _for_int_mm),
    "float32 arithmetic": partial(_rescaled, _for_float32),
}
