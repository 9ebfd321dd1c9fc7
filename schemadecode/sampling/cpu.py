"""Hands torch tensors to the Numba kernel."""

from __future__ import annotations

import numpy as np
import torch

from .cpu_kernel import choose_rows
from .step import COLUMNS, Choice, Step

_STORED_AS = {torch.float32: torch.float32, torch.bfloat16: torch.int16, torch.float16: torch.uint16}


def choose(logits: torch.Tensor, step: Step) -> Choice:
    if logits.dtype not in _STORED_AS:
        logits = logits.float()
    if logits.stride(1) != 1:
        logits = logits.contiguous()
    (rows, width), stride = logits.shape, logits.stride(0)
    flat = logits.detach().as_strided(((rows - 1) * stride + width,), (1,)).view(_STORED_AS[logits.dtype])
    reads, mask, *rest = (tensor.numpy() for tensor in step)
    size = len(reads)
    values = np.empty(size * COLUMNS + 2 * len(rest[1]), np.float32)
    choose_rows(size, flat.numpy(), stride, width, reads, mask.view(np.uint16), *rest, values)
    return Choice(torch.from_numpy(values), size)
