"""Products in 8 bits, with one scale for each row of the weights and of the activations.

A few channels of a language model's activations are far larger than the rest, and would leave those no
levels. So both sides are first mixed by one orthogonal transform, which spreads them and keeps the product.
"""

from __future__ import annotations

from functools import cache, partial

import numpy as np
import torch
from torch.nn.functional import pad

from ....devices.facts import Path
from ....sampling.threads import parts_for
from . import int8_kernels
from .floats import Packing
from .int8_kernels import GROUP
from .integers import KERNELS, IntegerPack, exact_kernels, largest_weight

_PIECE = 4096  # rows of a weight that are float32 at a time


@cache
def int8_packing() -> Packing:
    largest = largest_weight()
    seconds = exact_kernels(largest)
    name = min(seconds, key=seconds.__getitem__)
    reason = f"it was the fastest of the exact kernels ({', '.join(seconds)})"
    if largest < 127:
        reason += "; weights keep 7 bits, as this processor lacks VNNI and would overflow"
    return Packing(Path(f"int8 on {name}", reason), partial(Int8Product, KERNELS[name], largest))


class Int8Product:
    def __init__(
        self, pack: IntegerPack, largest: int, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> None:
        self._padding = -weight.shape[1] % GROUP
        # Random signs, or the transform would gather a group's mean into one channel.
        signs = np.random.default_rng(0).choice(
            np.array([-1, 1], np.float32), weight.shape[1] + self._padding
        )
        self._factors = signs / np.float32(GROUP**0.5)
        pieces = [self._rounded(piece, largest) for piece in weight.split(_PIECE)]
        levels, steps = (torch.cat(each) for each in zip(*pieces, strict=True))
        biases = torch.zeros_like(steps) if bias is None else bias.float()
        columns = torch.stack([steps, levels.sum(1, dtype=torch.int32).float(), biases])
        self._multiply = pack(levels, columns.numpy())

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        values = (pad(rows, (0, self._padding)) if self._padding else rows).numpy()
        levels, ranges = np.empty(values.shape, np.uint8), np.empty((len(values), 2), np.float32)
        int8_kernels.quantise(parts_for(values), values, self._factors, levels, ranges)
        return self._multiply(levels, ranges)

    def _rounded(self, weight: torch.Tensor, largest: int) -> tuple[torch.Tensor, torch.Tensor]:
        values = pad(weight.float(), (0, self._padding)).contiguous()
        mixed = torch.empty_like(values)
        int8_kernels.mix(len(values), values.numpy(), self._factors, mixed.numpy())
        steps = mixed.abs().amax(1).clamp(min=1e-30) / largest
        return mixed.div_(steps[:, None]).round_().to(torch.int8), steps
