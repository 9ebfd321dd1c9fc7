"""Rounds activations to 8 bits, and scales integer products back. Compiled by Numba."""

from __future__ import annotations

import numpy as np
from numba import prange

from ....sampling import simd
from ....sampling.simd import LANES, helper, kernel, parallel_kernel, share
from ....sampling.threads import Threaded

Array = np.ndarray

GROUP = 4 * LANES  # values that are mixed together
LEVELS = 255


@helper
def _mix(values: Array, factors: Array, row: int, out: Array) -> None:
    """The Walsh-Hadamard transform of each group of a row, times `factors` first."""
    for at in range(0, len(factors), GROUP):
        for lane in range(at, at + GROUP, LANES):
            scaled = simd.load(values, row * len(factors) + lane) * simd.load(factors, lane)
            simd.store(out, row * len(factors) + lane, simd.hadamard(scaled))
        start = row * len(factors) + at
        first, second = simd.load(out, start), simd.load(out, start + LANES)
        third, fourth = simd.load(out, start + 2 * LANES), simd.load(out, start + 3 * LANES)
        simd.store(out, start, (first + second) + (third + fourth))
        simd.store(out, start + LANES, (first - second) + (third - fourth))
        simd.store(out, start + 2 * LANES, (first + second) - (third + fourth))
        simd.store(out, start + 3 * LANES, (first - second) - (third - fourth))


@kernel
def mix(values: Array, factors: Array, out: Array) -> None:
    for row in range(len(values)):
        _mix(values, factors, row, out)


@kernel
def _quantise(part: int, parts: int, values: Array, factors: Array, levels: Array, ranges: Array) -> None:
    """Mixes each row, and rounds it to `levels` from 0 to LEVELS. `ranges` gets its step and its least."""
    width = len(factors)
    for row in share(len(values), part, parts):
        _mix(values, factors, row, levels)
        lows, highs, total = simd.splat(np.inf), simd.splat(-np.inf), simd.splat(0)
        for at in range(row * width, (row + 1) * width, LANES):
            mixed = simd.load(levels, at)
            lows, highs, total = simd.minimum(lows, mixed), simd.maximum(highs, mixed), total + mixed
        low = simd.smallest(lows)
        step = max((simd.largest(highs) - low) / LEVELS, 1e-30)
        lows, scales = simd.splat(low), simd.splat(1 / step)
        for at in range(row * width, (row + 1) * width, LANES):
            level = simd.rounded((simd.load(levels, at) - lows) * scales)
            simd.store(levels, at, simd.maximum(simd.splat(0), level))
        # A row with NaN or infinity gets levels of 0, which spares the others, and a result of NaN.
        ranges[row, 0], ranges[row, 1] = step + 0 * simd.total(total), low


@parallel_kernel
def _quantise_all(parts: int, values: Array, factors: Array, levels: Array, ranges: Array) -> None:
    for part in prange(parts):
        _quantise(np.intp(part), parts, values, factors, levels, ranges)


@kernel
def _rescale(part: int, parts: int, products: Array, ranges: Array, columns: Array) -> None:
    """In place. `columns` [3, outputs] holds each one's step, the sum of its levels, and its bias."""
    steps, sums, biases = columns[0], columns[1], columns[2]
    for row in share(len(products), part, parts):
        step, low, own = ranges[row, 0], ranges[row, 1], products[row]
        for at in range(len(own)):
            own[at] = (own[at] * step + sums[at] * low) * steps[at] + biases[at]


@parallel_kernel
def _rescale_all(parts: int, products: Array, ranges: Array, columns: Array) -> None:
    for part in prange(parts):
        _rescale(np.intp(part), parts, products, ranges, columns)


quantise = Threaded(_quantise, _quantise_all)
rescale = Threaded(_rescale, _rescale_all)
