"""Attention over the cache's blocks, in Triton. A query's result does not depend on the others in its pass.

The query heads that share a key head are folded into a tile's rows, so that they read each key once.
"""

# Triton reads annotations as types of its own, so only compile-time constants can carry one.
# ruff: noqa: ANN001, ANN201
# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl

from .interface import Scoring

_LOWEST = tl.constexpr(-1e30)  # finite, so that a row which has seen no key yet holds no NaN
_KEY_BYTES = 8192  # read at a time, so that wide heads fit a small card's shared memory


@triton.jit
def paged(
    queries, cache, tiles, blocks, positions, sinks, output, scale,
    WINDOW: tl.constexpr, CAP: tl.constexpr, GROUP: tl.constexpr, KEY_HEADS: tl.constexpr,
    DIM: tl.constexpr, VALUE_DIM: tl.constexpr, WIDTH: tl.constexpr,
    BLOCK: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    tile, key_head, part = tiles + 3 * tl.program_id(0), tl.program_id(1), tl.program_id(2)
    count = tl.load(tile + 1)
    if part * ROWS >= count * GROUP:
        return
    row, column = part * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)[None, :]
    token = tl.load(tile) + tl.minimum(row // GROUP, count - 1)
    head = key_head * GROUP + row % GROUP
    place = (token.to(tl.int64) * KEY_HEADS * GROUP + head)[:, None]
    query = tl.load(queries + place * DIM + column, column < DIM, 0.0)
    position = tl.load(positions + token).to(tl.int32)
    blocks += tl.load(tile + 2)

    first, stop = 0, tl.max(position) + 1
    if WINDOW:
        first = tl.maximum(tl.min(position) - WINDOW + 1, 0) // KEYS * KEYS
    top, total = tl.full([ROWS], _LOWEST, tl.float32), tl.zeros([ROWS], tl.float32)
    if sinks is not None:
        top, total = tl.load(sinks + head).to(tl.float32), total + 1
    sums = tl.zeros([ROWS, WIDTH], tl.float32)
    for start in range(first, stop, KEYS):
        at = start + tl.arange(0, KEYS)
        slot = tl.load(blocks + start // BLOCK).to(tl.int64) * BLOCK + at % BLOCK
        entry = cache + (slot[:, None] * KEY_HEADS + key_head) * (DIM + VALUE_DIM) + column
        is_written = at[:, None] < stop  # any other slot may hold NaN
        key = tl.load(entry, is_written & (column < DIM), 0.0)
        value = tl.load(entry + DIM, is_written & (column < VALUE_DIM), 0.0)
        scores = tl.dot(query, tl.trans(key), input_precision="tf32x3") * scale
        if CAP is not None:
            scores = CAP * (2 * tl.sigmoid(2 * scores / CAP) - 1)  # tanh
        distance = position[:, None] - at[None, :]
        is_seen = distance >= 0
        if WINDOW:
            is_seen &= distance < WINDOW
        scores = tl.where(is_seen, scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fading = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        top, total = new_top, total * fading + tl.sum(weights, 1)
        sums = tl.dot(weights.to(value.dtype), value, sums * fading[:, None], input_precision="tf32x3")
    is_real = (row < count * GROUP)[:, None] & (column < VALUE_DIM)
    tl.store(output + place * VALUE_DIM + column, sums / total[:, None], is_real)


def attend(
    query: torch.Tensor,  # [tokens, heads, dim]
    cache: torch.Tensor,  # [slots, key heads, dim + value dim]
    places: tuple[torch.Tensor, ...],  # the tiles, the blocks and the positions
    scoring: Scoring,
    block_size: int,
    tile: int,
) -> torch.Tensor:
    (tokens, heads, dim), (_, key_heads, both) = query.shape, cache.shape
    output = query.new_empty(tokens, heads, both - dim, dtype=cache.dtype)
    group, width = heads // key_heads, max(triton.next_power_of_2(max(dim, both - dim)), 16)
    keys = max(min(_KEY_BYTES // (width * cache.element_size()), block_size), 16)
    rows = min(2 * keys, tile)
    with torch.cuda.device_of(query):
        paged[len(places[0]), key_heads, group * tile // rows](
            query.to(cache.dtype).contiguous(), cache, *places, scoring.sinks, output, scoring.scale,
            scoring.window, scoring.cap or None, group, key_heads,
            dim, both - dim, width, block_size, rows, keys,
        )  # fmt: skip
    return output
