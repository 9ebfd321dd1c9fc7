"""CUDA graphs: work of a fixed shape is recorded once, and from then on takes one launch."""

from __future__ import annotations

import gc
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np
import torch

from ....devices.memory import upload

Work = Callable[[list[torch.Tensor]], Any]

_INPUT_BYTES = 1 << 22
_recording = threading.Lock()  # torch records one graph at a time
_stream_on = cache(torch.cuda.Stream)  # for recording alone: all work runs in order on the default one


class Graphs:
    """They share their memory, so a result lasts only until the next run."""

    def __init__(self, device: torch.device) -> None:
        self._inputs = torch.empty(_INPUT_BYTES, dtype=torch.uint8, device=device)
        self._stream, self._memory = _stream_on(device), torch.cuda.graph_pool_handle()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Any]] = {}

    def run(self, work: Work, arrays: Sequence[np.ndarray], key: Hashable) -> Any:
        """`key` names the work and the arrays' shapes. Only a kernel may read the last, which may vary."""
        device = self._inputs.device
        if sum(array.nbytes for array in arrays) > _INPUT_BYTES // 2:
            return work(upload(arrays, device))
        tensors = upload(arrays, device, self._inputs)
        with torch.cuda.device(device):
            if key not in self._graphs:
                return self._record(work, tensors, key)
            graph, result = self._graphs[key]
            graph.replay()
        return result

    def _record(self, work: Work, tensors: list[torch.Tensor], key: Hashable) -> Any:
        result = work(tensors)  # this also loads kernels and allocates the cache, which a graph must not
        graph = torch.cuda.CUDAGraph()
        with _recording, torch.cuda.stream(self._stream), ExitStack() as undo:
            torch.cuda.current_blas_handle()  # makes this stream's workspace, which outlives the graph
            if gc.isenabled():
                gc.disable()  # freeing another graph would spoil this one
                undo.callback(gc.enable)
            graph.capture_begin(self._memory, capture_error_mode="thread_local")
            undo.callback(graph.capture_end)
            recorded = work(tensors)
        self._graphs[key] = graph, recorded
        return result


def waits_for_device(work: Callable[[], object]) -> bool:
    """Such work cannot be recorded, and an attempt leaves torch's allocator and generator unusable."""
    heard: list[tuple[int, str]] = []
    with _recording, warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda text, *_, **__: heard.append((threading.get_ident(), str(text)))
        before = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode(before)
    return any(thread == threading.get_ident() and "called a synchronizing" in text for thread, text in heard)
