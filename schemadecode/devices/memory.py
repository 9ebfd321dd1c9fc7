"""A device's memory: sending arrays there, what is spare, and running out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import psutil
import torch

_ALIGNMENT = 16  # bytes; Triton compiles a kernel again for a pointer that lacks it


def upload(
    arrays: Sequence[np.ndarray], device: torch.device, into: torch.Tensor | None = None
) -> list[torch.Tensor]:
    """The arrays as tensors on a device, in one transfer. They lie in the bytes of `into`, if it is given."""
    tensors = [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]
    if device.type == "cpu":
        return tensors
    starts = [0, *accumulate(array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays)]
    # Only CUDA documents a transfer from a temporary as safe without waiting for it.
    is_cuda = device.type == "cuda"
    staged = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=is_cuda)
    for array, start in zip(arrays, starts, strict=False):
        staged.numpy()[start : start + array.nbytes] = array.ravel().view(np.uint8)
    sent = (
        staged.to(device, non_blocking=is_cuda)
        if into is None
        else into[: len(staged)].copy_(staged, is_cuda)
    )
    return [
        sent[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape)
        for tensor, start in zip(tensors, starts, strict=False)
    ]


def spare_memory(device: torch.device) -> int:
    """The bytes that a cache may take."""
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(0.8 * (torch.cuda.mem_get_info(device)[0] + unused))
    return psutil.virtual_memory().available // 2


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    # The allocators of the CPU and of MPS raise a plain RuntimeError.
    signs = ("out of memory", "allocate memory", "not enough memory", "invalid buffer size")
    return isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in signs)


def free_cached_memory() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def aligned(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Uninitialised, from the start of a cache line. NumPy asks for huge pages, which fault less often."""
    room = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, room, -room.__array_interface__["data"][0] % 64)
