"""A layer's work on each token alone, compiled by Numba. Arrays are float32, in rows of whole vectors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....sampling import simd
from ....sampling.simd import LANES, LOG2_E, helper, share
from ....sampling.threads import Threaded, in_parts

Array = np.ndarray


@helper
def normalise(values: Array, start: int, gain: Array, epsilon: float, out: Array) -> None:
    """RMS norm of the `len(gain)` values from `start`, into the same place of `out`."""
    squares = simd.splat(0)
    for at in range(start, start + len(gain), LANES):
        squares = simd.multiply_add(simd.load(values, at), simd.load(values, at), squares)
    scale = simd.splat(1 / math.sqrt(simd.total(squares) / len(gain) + epsilon))
    for at in range(0, len(gain), LANES):
        simd.store(out, start + at, simd.load(values, start + at) * scale * simd.load(gain, at))


@helper
def _add_and_norm(
    part: int, parts: int, stream: Array, change: Array, gain: Array, epsilon: float, out: Array
) -> None:
    """Adds `change` to `stream` [tokens, width], whose norm goes to `out`."""
    width = len(gain)
    for token in share(len(stream), part, parts):
        for at in range(token * width, (token + 1) * width, LANES):
            simd.store(stream, at, simd.load(stream, at) + simd.load(change, at))
        normalise(stream, token * width, gain, epsilon, out)


@Threaded
def add_and_norm(team: int, parts: int, *arguments: Any) -> None:
    in_parts(_add_and_norm, team, parts, arguments)


@helper
def _swiglu(part: int, parts: int, both: Array, out: Array) -> None:
    """silu(gate) * up, where a row of `both` is the gate and then the up projection."""
    width = out.shape[1]
    zeros, ones, scale = simd.splat(0), simd.splat(1), simd.splat(LOG2_E)
    for token in share(len(out), part, parts):
        for at in range(0, width, LANES):
            gate = simd.load(both, 2 * token * width + at)
            up = simd.load(both, (2 * token + 1) * width + at)
            small = simd.exp2(simd.minimum(gate, zeros - gate) * scale)  # e^-|gate| cannot overflow
            sigmoid = simd.where_at_least(gate, zeros, ones, small) / (ones + small)
            simd.store(out, token * width + at, gate * sigmoid * up)


@Threaded
def swiglu(team: int, parts: int, *arguments: Any) -> None:
    in_parts(_swiglu, team, parts, arguments)
