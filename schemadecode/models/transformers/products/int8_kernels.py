"""Rounds activations to 8 bits, multiplies them, and scales the products back. Compiled by Numba."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....sampling import simd
from ....sampling.simd import LANES, allocating, helper, share
from ....sampling.threads import Threaded, in_parts
from .outer import PANEL, ROWS, add_outer, load_row, store_tile, zeros

Array = np.ndarray

GROUP = 4 * LANES  # values that are mixed together
LEVELS = 255
_no_sums = zeros(ROWS)


@helper
def _mix(values: Array, factors: Array, out: Array) -> None:
    """The Walsh-Hadamard transform of each group of a row, times `factors` first."""
    for at in range(0, len(factors), GROUP):
        first, second = _mixed(values, factors, at), _mixed(values, factors, at + LANES)
        third, fourth = _mixed(values, factors, at + 2 * LANES), _mixed(values, factors, at + 3 * LANES)
        simd.store(out, at, (first + second) + (third + fourth))
        simd.store(out, at + LANES, (first - second) + (third - fourth))
        simd.store(out, at + 2 * LANES, (first + second) - (third + fourth))
        simd.store(out, at + 3 * LANES, (first - second) - (third - fourth))


@helper
def _mixed(values: Array, factors: Array, at: int) -> Any:
    return simd.hadamard(simd.load(values, at) * simd.load(factors, at))


@helper
def _mix_rows(part: int, parts: int, values: Array, factors: Array, out: Array) -> None:
    for row in share(len(values), part, parts):
        _mix(values[row], factors, out[row])


@Threaded
def mix(team: int, parts: int, *arguments: Any) -> None:
    in_parts(_mix_rows, team, parts, arguments)


@allocating
def _quantise(part: int, parts: int, values: Array, factors: Array, levels: Array, ranges: Array) -> None:
    """Mixes each row, and rounds it to `levels` from 0 to LEVELS. `ranges` gets its step and its least."""
    width, mixed = len(factors), simd.aligned(1, len(factors))[0]
    for row in share(len(values), part, parts):
        _mix(values[row], factors, mixed)
        lows, highs, total = simd.splat(np.inf), simd.splat(-np.inf), simd.splat(0)
        for at in range(0, width, LANES):
            each = simd.load(mixed, at)
            lows, highs, total = simd.minimum(lows, each), simd.maximum(highs, each), total + each
        low = simd.smallest(lows)
        step = max((simd.largest(highs) - low) / LEVELS, 1e-30)
        lows, scales = simd.splat(low), simd.splat(1 / step)
        for at in range(0, width, LANES):
            level = simd.rounded((simd.load(mixed, at) - lows) * scales)
            simd.store(levels, row * width + at, simd.maximum(simd.splat(0), level))
        # A row with NaN or infinity gets levels of 0, which spares the others, and a result of NaN.
        ranges[row, 0], ranges[row, 1] = step + 0 * simd.total(total), low


@Threaded
def quantise(team: int, parts: int, *arguments: Any) -> None:
    in_parts(_quantise, team, parts, arguments)


@helper
def _rescale(part: int, parts: int, products: Array, ranges: Array, columns: Array) -> None:
    """In place. `columns` [3, outputs] holds each one's step, the sum of its levels, and its bias."""
    steps, sums, biases = columns[0], columns[1], columns[2]
    for row in share(len(products), part, parts):
        step, low, own = ranges[row, 0], ranges[row, 1], products[row]
        for at in range(len(own)):
            own[at] = (own[at] * step + sums[at] * low) * steps[at] + biases[at]


@Threaded
def rescale(team: int, parts: int, *arguments: Any) -> None:
    in_parts(_rescale, team, parts, arguments)


@allocating
def _multiply(
    part: int, parts: int, levels: Array, panels: Array, ranges: Array, columns: Array, out: Array
) -> None:
    """With the rescaling. `panels` is [outputs / PANEL, inputs / 4, PANEL], four weights to an element.

    Threads share the tiles evenly, a panel after another.
    """
    (rows, inputs), width, tiles = levels.shape, out.shape[1], -(-len(levels) // ROWS)
    size, found = inputs // 4 * PANEL, simd.aligned(ROWS, PANEL)
    stride = PANEL * 256 // tiles
    for item in share(len(panels) * tiles, part, parts):
        panel, tile = divmod(item, tiles)
        sums, at, first = _no_sums(), panel * size, tile * ROWS
        later = at + size + size * tile // tiles  # each tile asks for its share of the next panel
        for row in range(first, first + ROWS):
            for lane in range(0, PANEL, LANES):
                simd.prefetch(out, row * width + panel * PANEL + lane)
        for k in range(inputs // 4):
            simd.prefetch(panels, later + (k * stride >> 8))
            weights = load_row(panels, at, k * PANEL)
            sums = add_outer(sums, levels, first * inputs + 4 * k, inputs, min(rows - first, ROWS), weights)
        store_tile(found, 0, PANEL, sums)
        for lane in range(0, PANEL, LANES):
            column = panel * PANEL + lane
            steps, totals = simd.load(columns, column), simd.load(columns, width + column)
            biases = simd.load(columns, 2 * width + column)
            for row in range(first, min(first + ROWS, rows)):
                step, low = simd.splat(ranges[row, 0]), simd.splat(ranges[row, 1])
                products = simd.from_integers(simd.load(found, (row - first) * PANEL + lane))
                simd.store(out, row * width + column, (products * step + totals * low) * steps + biases)


@Threaded
def multiply(team: int, parts: int, *arguments: Any) -> None:
    in_parts(_multiply, team, parts, arguments)
