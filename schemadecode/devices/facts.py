"""What a device is, what it can do, and whether it still works."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import NamedTuple

import torch

_stream_on = cache(torch.cuda.Stream)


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


def ahead_of_later_work(device: torch.device) -> AbstractContextManager[object]:
    """What is done in this context waits for all that the device has been given so far, and for no more."""
    if device.type != "cuda":
        return nullcontext()
    stream = _stream_on(device, priority=-1)
    stream.wait_stream(torch.cuda.current_stream(device))
    return torch.cuda.stream(stream)
