"""Attention that reads the cache's blocks where they lie, compiled by Numba.

A layer of the cache is [blocks, key heads, 2, dim * LANES]. A block's keys are stored [dim, LANES], so that
one vector serves all of its tokens, and its values [LANES, dim]. In bfloat16, a lane holds two numbers that
are next to each other along the first axis. `projected` is [tokens, heads + 2 * key heads, dim]: queries,
keys and values. A query's result does not depend on what else is in the pass.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ....sampling import simd
from ....sampling.simd import LANES, LOG2_E, allocating, helper, share
from ....sampling.threads import Threaded, in_parts
from ..products.outer import PANEL, ROWS, VECTORS, add_outer, load_row, store_tile, zeros
from .layer_kernels import normalise

Array = np.ndarray

HEAD_STEP = 2 * LANES  # a head's size must be a multiple of this
_NOTHING = np.float32(-np.inf)


@helper
def _depth(cache: Array) -> int:
    """The numbers in a lane."""
    return 4 // cache.itemsize


@helper
def _rotate(projected: Array, start: int, dim: int, cosines: Array, sines: Array, token: int) -> None:
    half = dim // 2
    for at in range(0, half, LANES):
        cosine, sine = simd.load(cosines, token * dim + at), simd.load(sines, token * dim + at)
        first, second = simd.load(projected, start + at), simd.load(projected, start + half + at)
        simd.store(projected, start + at, first * cosine - second * sine)
        simd.store(projected, start + half + at, second * cosine + first * sine)


@helper
def _rotate_and_store(
    part: int,
    parts: int,
    projected: Array,
    gains: Array,
    epsilon: float,
    cosines: Array,
    sines: Array,
    slots: Array,
    cache: Array,
) -> None:
    """`gains` [2, dim] norm each query and key first, unless there are none."""
    tokens, all_heads, dim = projected.shape
    key_heads, depth = cache.shape[1], _depth(cache)
    heads = all_heads - 2 * key_heads
    for token in share(tokens, part, parts):
        for head in range(heads + key_heads):
            start = (token * all_heads + head) * dim
            if len(gains):
                normalise(projected, start, gains[int(head >= heads)], epsilon, projected)
            _rotate(projected, start, dim, cosines, sines, token)
        block, lane = slots[token] // LANES, slots[token] % LANES
        is_unpaired = (lane + 1) % depth and (token == tokens - 1 or slots[token + 1] != slots[token] + 1)
        for head in range(key_heads):
            keys, key = _keys_at(cache, block, head), (token * all_heads + heads + head) * dim
            values = keys + (LANES + lane - lane % depth) * dim + lane % depth
            for at in range(0, dim, LANES):
                simd.scatter(
                    cache, keys + at * LANES + lane * depth, LANES * depth, simd.load(projected, key + at)
                )
                simd.store_spaced(
                    cache, values + at * depth, simd.load(projected, key + key_heads * dim + at)
                )
                if is_unpaired:  # its partner is multiplied too, by 0, and so must not be NaN
                    simd.store_spaced(cache, values + at * depth + 1, simd.splat(0))


@Threaded
def rotate_and_store(team: int, parts: int, *arguments: Any) -> None:
    in_parts(_rotate_and_store, team, parts, arguments)


@helper
def _keys_at(cache: Array, block: int, head: int) -> int:
    return (block * cache.shape[1] + head) * 2 * cache.shape[3]


@helper
def _score(
    no_sums: Any, queries: Array, cache: Array, head: int, blocks: Array, first: int, out: Array
) -> None:
    """Each query's products with the keys of `blocks[first:]`."""
    last, dim = len(blocks) - 1, queries.shape[1]
    for index in range(first, last + 1, VECTORS):
        sums, one = no_sums, _keys_at(cache, blocks[index], head)
        two = _keys_at(cache, blocks[min(index + 1, last)], head)
        three = _keys_at(cache, blocks[min(index + 2, last)], head)
        four = _keys_at(cache, blocks[min(index + 3, last)], head)
        # A sequence's own blocks come last, and from memory. They are fetched while the shared ones are read.
        later = _keys_at(cache, blocks[last - (index - first) // VECTORS], head)
        for step in range(dim // _depth(cache)):
            at = step * _depth(cache)
            simd.prefetch(cache, later + at * LANES)
            simd.prefetch(cache, later + (dim + at) * LANES)
            sums = add_outer(
                sums, queries, at, dim, ROWS, load_row(cache, (one, two, three, four), at * LANES)
            )
        store_tile(out, index * LANES, out.shape[1], sums)


@helper
def _to_weights(scores: Array, first: int, stop: int, seen_first: int, seen_stop: int, out: Array) -> Any:
    """Softmax of the seen scores, short of the division by the sum, which it returns. The others get 0."""
    for at in range(first, seen_first):
        scores[np.uintp(at)] = _NOTHING
    for at in range(seen_stop & -LANES, stop, LANES):
        simd.store(scores, at, simd.masked(simd.load(scores, at), (1 << max(seen_stop - at, 0)) - 1))
    tops, total = simd.splat(_NOTHING), simd.splat(0)
    for at in range(first, stop, LANES):
        tops = simd.maximum(tops, simd.load(scores, at))
    tops = simd.splat(simd.largest(tops))
    for at in range(first, stop, LANES):
        weights = simd.exp2(simd.load(scores, at) - tops)
        simd.store(out, at, weights)
        total = total + weights
    return simd.total(total)


@helper
def _mix(
    no_sums: Any, weights: Array, cache: Array, head: int, blocks: Array, first: int, length: int, out: Array
) -> None:
    """The weighted sums of the values from block `first` to token `length`. Later slots may hold NaN."""
    dim, depth = cache.shape[3] // LANES, _depth(cache)
    for column in range(0, dim, PANEL):
        sums = no_sums
        for index in range(first, len(blocks)):
            values = _keys_at(cache, blocks[index], head) + (1 - index) * LANES * dim + column * depth
            token = index * LANES
            while token < min((index + 1) * LANES, length):
                sums = add_outer(
                    sums, weights, token, weights.shape[1], ROWS, load_row(cache, values, token * dim)
                )
                token += depth
        store_tile(out, column, out.shape[1], sums)


_whole_tile, _half_tile = zeros(ROWS), zeros(ROWS // 2)


@allocating
def _attend(
    part: int,
    parts: int,
    projected: Array,
    cache: Array,
    tiles: Array,
    tables: Array,
    positions: Array,
    scale: float,
    window: int,
    out: Array,
) -> None:
    """A tile is a row of `tables`, and the start and stop of its queries among those of one key head."""
    (_, heads, dim), key_heads = out.shape, cache.shape[1]
    group, scales = heads // key_heads, simd.splat(scale * LOG2_E)
    length = tables.shape[1] * LANES + PANEL
    scores, mixed, totals = (
        simd.aligned(ROWS, length),
        simd.aligned(ROWS, dim + PANEL),
        simd.aligned(1, ROWS)[0],
    )
    queries, weights = np.zeros((ROWS, dim), cache.dtype), np.zeros((ROWS, length), cache.dtype)
    # One head at a time, so that a prefix which the sequences share stays in the processor's cache.
    for item in share(key_heads * len(tiles), part, parts):
        head, tile = divmod(item, len(tiles))
        start, stop = tiles[tile, 1], tiles[tile, 2]
        length = positions[(stop - 1) // group] + 1
        first, last = max(positions[start // group] + 1 - window, 0) // LANES, -(-length // LANES)
        blocks, is_half = tables[tiles[tile, 0], :last], stop - start <= ROWS // 2
        for row in range(stop - start):
            token, member = divmod(start + row, group)
            query = (token * projected.shape[1] + head * group + member) * dim
            for at in range(0, dim, LANES):
                simd.store(queries, row * dim + at, simd.load(projected, query + at) * scales)
        if is_half:
            _score(_half_tile(), queries, cache, head, blocks, first, scores)
        else:
            _score(_whole_tile(), queries, cache, head, blocks, first, scores)
        for row in range(stop - start):
            seen = positions[(start + row) // group] + 1
            totals[row] = _to_weights(
                scores[row], first * LANES, last * LANES, seen - window, seen, weights[row]
            )
        if is_half:
            _mix(_half_tile(), weights, cache, head, blocks, first, length, mixed)
        else:
            _mix(_whole_tile(), weights, cache, head, blocks, first, length, mixed)
        for row in range(stop - start):
            token, member = divmod(start + row, group)
            result, factor = (token * heads + head * group + member) * dim, simd.splat(1 / totals[row])
            for at in range(0, dim, LANES):
                simd.store(out, result + at, simd.load(mixed, row * mixed.shape[1] + at) * factor)


@Threaded
def attend(team: int, parts: int, *arguments: Any) -> None:
    in_parts(_attend, team, parts, arguments)
