"""Keeps idle OpenMP workers from slowing another thread's."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from functools import cache

import torch

_SOFT_PAUSE = 1  # omp_pause_soft
_FIRST_PROCESS = os.getpid()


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
