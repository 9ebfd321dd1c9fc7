"""Runs a Numba kernel on as many threads as torch uses."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import njit, prange, types
from numba.core import cgutils, event
from numba.extending import intrinsic

_log = logging.getLogger(__name__)

_LEAST_VALUES = 16_384
_WORD = ir.IntType(8 * np.dtype(np.intp).itemsize)
_SHARE = ir.FunctionType(ir.VoidType(), [_WORD] * 3)  # of its arguments' address, the part, and the parts


class _Pool:
    """Numba's threads."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # its fallback pool aborts the process if two threads enter at once
        self.is_lost = False

    def after_fork(self) -> None:
        """Numba ends a child that would use GNU OpenMP's threads, since they stay with the parent."""
        self.lock = threading.Lock()
        with suppress(ValueError):  # no pool has started yet
            self.is_lost = numba.threading_layer() == "omp"


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.after_fork)


class _CompileNotice(event.Listener):
    """Numba reports a compile only when its cache on disk misses."""

    def __init__(self) -> None:
        self._is_given = False

    def on_start(self, started: Any) -> None:
        if not self._is_given and started.data["dispatcher"].__module__.startswith("schemadecode."):
            self._is_given = True
            _log.info("Compiling kernels for this processor; later runs reuse them")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@intrinsic
def _call(typing: Any, address: Any, first: Any, second: Any, third: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.call(builder.inttoptr(args[0], _SHARE.as_pointer()), args[1:])

    return types.void(*[types.intp] * 4), build


def _on_all(share: int, arguments: int, parts: int) -> None:
    for part in prange(parts):
        _call(share, arguments, part, parts)


@cache
def _team() -> Any:
    """The only parallel loop. One in each kernel would double the time that they take to compile."""
    return numba.cfunc(types.void(*[types.intp] * 3), parallel=True, cache=True)(_on_all)


@intrinsic
def in_parts(typing: Any, work: Any, team: Any, parts: Any, arguments: Any) -> Any:
    """Calls `work(part, parts, *arguments)` for each part, through `team`. With no team there is one part."""
    called = work.get_call_type(typing, (types.intp, types.intp, *arguments), {})

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _, team, parts, values = args
        compiled = work.dispatcher.overloads[called.args]
        context.add_linking_libs([compiled.library])
        both = cgutils.make_anonymous_struct(builder, [values, cgutils.false_byte])  # and whether one failed
        stored = cgutils.alloca_once_value(builder, both)
        share = ir.Function(builder.module, _SHARE, builder.module.get_unique_name("share"))
        share.linkage, inner = "internal", ir.IRBuilder(share.append_basic_block())
        found = inner.inttoptr(share.args[0], stored.type)
        given = [*share.args[1:], *cgutils.unpack_tuple(inner, inner.extract_value(inner.load(found), 0))]
        status, _ = context.call_internal_no_propagate(inner, compiled.fndesc, called, given)
        with inner.if_then(status.is_error):
            inner.store(cgutils.true_byte, cgutils.gep_inbounds(inner, found, 0, 1))
        inner.ret_void()
        address = builder.ptrtoint(stored, _WORD)
        with builder.if_else(cgutils.is_not_null(builder, team)) as (together, alone):
            with together:
                launch = builder.inttoptr(team, _SHARE.as_pointer())
                builder.call(launch, [builder.ptrtoint(share, _WORD), address, parts])
            with alone:
                builder.call(share, [address, _WORD(0), _WORD(1)])
        with builder.if_then(cgutils.is_not_null(builder, builder.extract_value(builder.load(stored), 1))):
            context.call_conv.return_user_exc(builder, MemoryError, ("a kernel ran out of memory",))

    return types.void(work, types.intp, types.intp, arguments), build


class Threaded:
    """Decorates a kernel that passes its arguments to `in_parts`. A call names the most parts."""

    def __init__(self, kernel: Callable[..., None]) -> None:
        self.kernel = njit(nogil=True, cache=True, no_cfunc_wrapper=True)(kernel)

    def __call__(self, most_parts: int, *arguments: object) -> None:
        threads = torch.get_num_threads() if most_parts > 1 else 1
        if threads == 1 or _pool.is_lost:
            self.kernel(0, 1, *arguments)
            return
        size = min(threads, numba.config.NUMBA_NUM_THREADS)
        with _pool.lock:
            users_threads = numba.get_num_threads()
            # The whole team even for a few parts: OpenMP ends the threads that a smaller one leaves out.
            if size != users_threads:
                numba.set_num_threads(size)
            try:
                self.kernel(_team().address, min(most_parts, size), *arguments)
            finally:
                if size != users_threads:
                    numba.set_num_threads(users_threads)
        # Starting Numba's pool resets OpenMP's count, which is torch's.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)


def parts_for(rows: np.ndarray) -> int:
    """How many threads are worth waking for a little work on each value."""
    return min(len(rows), rows.size // _LEAST_VALUES)
