"""What differs between devices."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import psutil
import torch

_ALIGNMENT = 16  # bytes; Triton compiles a kernel again for a pointer that lacks it
_SOFT_PAUSE = 1  # omp_pause_soft
_FIRST_PROCESS = os.getpid()


class Path(NamedTuple):
    """One of several ways to do the same work, and why it was chosen."""

    name: str
    reason: str
    is_mismatch: bool = False  # whether a faster one was dropped for its results


def capabilities() -> Mapping[str, object]:
    """The processor's name and instructions. Older versions of torch do not tell."""
    return getattr(torch.cpu, "get_capabilities", dict)()


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        return (
            f"{card.name}, compute capability {card.major}.{card.minor}, {card.total_memory / 2**30:.0f} GiB"
        )
    if device.type == "cpu":
        return f"CPU with {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads"
    return str(device)


def dismiss_idle_threads() -> None:
    """Ends the calling thread's OpenMP workers, which its next parallel operation starts again.

    GNU OpenMP counts them against the cores, and then puts another thread's workers to sleep between any
    two operations. A step has hundreds of short ones.
    """
    # After a fork it would wait for ever, for workers that stayed with the parent.
    is_useful = os.getpid() == _FIRST_PROCESS and torch.get_num_threads() > 1
    if is_useful and (pause := _gnu_openmp_pause()):
        pause(_SOFT_PAUSE)


@cache
def _gnu_openmp_pause() -> Callable[[int], int] | None:
    try:
        return ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD).omp_pause_resource_all
    except (OSError, AttributeError):  # torch uses another OpenMP here, or an old one
        return None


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


def fault_of(device: torch.device) -> str | None:
    """After a kernel has failed, CUDA refuses all work until the process ends. Asking does not wait."""
    try:
        if device.type == "cuda":
            torch.cuda.default_stream(device).query()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """Torch prefers it on recent cards, where it plans anew for each shape. Ours keep changing."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        if was_enabled:  # of two threads in here, the first puts it back
            torch.backends.cuda.enable_cudnn_sdp(True)


def free_cached_memory() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
