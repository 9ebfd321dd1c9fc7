"""The step on CPU, compiled by Numba.

One read of a row gives each block's maximum and sums: of all its tokens, and of the allowed ones that are
not listed. The listed are settled one by one once the log-sum is known. The choice then re-reads only the
blocks that it needs.
Scores stay on the scale of the logits, so an unlisted token's score is its logit, bit for bit.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import simd
from .penalty import BIAS, FACTOR, OFFSET
from .simd import LANES, LOG2_E, allocating, helper
from .step import (
    ALLOWED,
    COLUMNS,
    CTRL,
    DRAW,
    INVERSE_TEMPERATURE,
    LOGPROB,
    MIN_P,
    NO_TOKEN,
    RAW,
    TOKEN,
    TOP,
    TOP_K,
    TOP_P,
    TOP_RAW,
    UNLISTED,
    UNLISTED_RAW,
)
from .threads import Threaded, in_parts

Array = np.ndarray

BLOCK = 512  # tokens: small enough to stay in the first-level cache between the maximum and the sums
_GROUPS = BLOCK // LANES
_NOTHING = np.float32(-np.inf)
_LEAST_WEIGHT = 2.0**-126
_FAR = np.float32(40)  # nats: past this, a weight relative to a masked token's would lose its digits
_BOLDNESS = np.float32(64)  # top-p first tries a cut this far above the safe one; a miss costs one more read


@helper
def _read_block(logits: Array, bits: Array, block: int, out: Array) -> Any:
    """Copy a block's logits to `out`, with -inf where the bit is clear, and return their maximum."""
    start = block * BLOCK
    if start + BLOCK > len(logits):
        best = _NOTHING
        for offset in range(BLOCK):
            token = start + offset
            wanted = token < len(logits) and bits[token // LANES] >> token % LANES & 1
            out[offset] = simd.load_one(logits, token) if wanted else _NOTHING
            best = out[offset] if out[offset] > best else best
        return best
    even = odd = simd.splat(_NOTHING)
    for pair in range(_GROUPS // 2):
        group, offset = block * _GROUPS + 2 * pair, 2 * pair * LANES
        first = simd.masked(simd.load(logits, start + offset), bits[group])
        second = simd.masked(simd.load(logits, start + offset + LANES), bits[group + 1])
        simd.store(out, offset, first)
        simd.store(out, offset + LANES, second)
        even, odd = simd.maximum(even, first), simd.maximum(odd, second)
    return simd.largest(simd.maximum(even, odd))


@helper
def _widen_block(logits: Array, bits: Array, block: int, out: Array) -> tuple[Any, Any]:
    """Copy a block's logits to `out`. Returns their maximum, and that of those whose bit is set."""
    start, nothing = block * BLOCK, simd.splat(_NOTHING)
    every = allowed = nothing
    if start + BLOCK > len(logits):
        for offset in range(BLOCK):
            out[offset] = simd.load_one(logits, start + offset) if start + offset < len(logits) else _NOTHING
        for group in range(_GROUPS):
            values = simd.load(out, group * LANES)
            every = simd.maximum(every, values)
            allowed = simd.maximum(allowed, simd.masked(values, bits[block * _GROUPS + group]))
        return simd.largest(every), simd.largest(allowed)
    for pair in range(_GROUPS // 2):
        group, offset = block * _GROUPS + 2 * pair, 2 * pair * LANES
        first, second = simd.load(logits, start + offset), simd.load(logits, start + offset + LANES)
        simd.store(out, offset, first)
        simd.store(out, offset + LANES, second)
        every = simd.maximum(every, simd.maximum(first, second))
        both = simd.maximum(simd.masked(first, bits[group]), simd.masked(second, bits[group + 1]))
        allowed = simd.maximum(allowed, both)
    return simd.largest(every), simd.largest(allowed)


@helper
def _sums_of_weights(values: Array, bits: Array, block: int, top: Any, logits: Array) -> tuple[Any, Any]:
    """Of all, and of those whose bit is set. It asks for later logits, so that memory works meanwhile."""
    tops, scales = simd.splat(top), simd.splat(LOG2_E)
    every = allowed = simd.splat(0)
    for group in range(_GROUPS):
        simd.prefetch(logits, (block + 2) * BLOCK + group * LANES)
        weights = simd.rough_exp2((simd.load(values, group * LANES) - tops) * scales)
        every = every + weights
        allowed = simd.add_where(allowed, weights, bits[block * _GROUPS + group])
    return simd.total(every), simd.total(allowed)


@helper
def _allowed_sum(values: Array, bits: Array, block: int, top: Any, scale: Any) -> Any:
    tops, scales, total = simd.splat(top), simd.splat(scale), simd.splat(0)
    for group in range(_GROUPS):
        allowed = simd.masked(simd.load(values, group * LANES), bits[block * _GROUPS + group])
        total = simd.add_exp2(total, (allowed - tops) * scales)
    return simd.total(total)


@helper
def _to_weights(values: Array, top: Any, scale: Any) -> None:
    tops, scales = simd.splat(top), simd.splat(scale)
    for at in range(0, len(values), LANES):
        simd.store(values, at, simd.exp2((simd.load(values, at) - tops) * scales))


@helper
def _scan(logits: Array, bits: Array, scale: Any, buffer: Array, stats: Any) -> None:
    """Fill each block's maximum, and its sums relative to that: unmasked, masked, and tempered by `scale`."""
    raw_tops, raw_sums, tops, sums, masses = stats
    for block in range(len(bits) // _GROUPS):
        raw_top, top = _widen_block(logits, bits, block, buffer)
        base = raw_top if raw_top > _NOTHING else np.float32(0)
        raw_sum, total = _sums_of_weights(buffer, bits, block, base, logits)
        if raw_sum != raw_sum:  # NaN, or +inf: the maxima above may have passed over a neighbour
            top = _read_block(logits, bits, block, buffer)
        if raw_sum != raw_sum or (top > _NOTHING and raw_top - top > _FAR):
            total = _allowed_sum(buffer, bits, block, top if top > _NOTHING else np.float32(0), LOG2_E)
        elif top > _NOTHING and top < raw_top:
            total *= math.exp(raw_top - top)
        is_tempered = scale != 0 and scale != LOG2_E and top > _NOTHING
        masses[block] = _allowed_sum(buffer, bits, block, top, scale) if is_tempered else total
        raw_tops[block], raw_sums[block], tops[block], sums[block] = raw_top, raw_sum, top, total


@allocating
def _weighted_sum(values: Array, sums: Array, top: Any, scale: Any) -> float:
    """The sum of sums * 2^((values - top) * scale), for a length that is a multiple of LANES."""
    weights = values.copy()
    _to_weights(weights, top, scale)
    total = 0.0
    for index in range(len(sums)):
        total += weights[index] * sums[index]
    return total


@helper
def _top(values: Array) -> Any:
    best = simd.splat(_NOTHING)
    for at in range(0, len(values), LANES):
        best = simd.maximum(best, simd.load(values, at))
    return simd.largest(best)


@helper
def _index_of(values: Array, wanted: Any) -> int:
    for index in range(len(values)):
        if values[index] == wanted:
            return index
    return 0


@helper
def _tail(weights: Array, bound: Any, by_count: bool) -> tuple[float, Any, Any]:
    """The count or mass of the weights from `bound` up, the least of them, and the greatest of the rest."""
    bounds, zeros, ones = simd.splat(bound), simd.splat(0), simd.splat(1)
    measure, least, greatest = zeros, ones, zeros
    for at in range(0, len(weights), LANES):
        weight = simd.load(weights, at)
        measure = measure + simd.where_at_least(weight, bounds, ones if by_count else weight, zeros)
        least = simd.minimum(least, simd.where_at_least(weight, bounds, weight, ones))
        greatest = simd.maximum(greatest, simd.where_at_least(weight, bounds, zeros, weight))
    return simd.total(measure), simd.smallest(least), simd.largest(greatest)


@helper
def _cut(weights: Array, low: Any, target: float, by_count: bool) -> Any:
    """The highest weight whose tail reaches `target`, or `low` if none above it does. Bisects: no sort."""
    high = np.float32(1)
    while low < high:
        middle = np.int32((np.float32(low).view(np.int32) + np.float32(high).view(np.int32) + 1) >> 1)
        measure, least, greatest = _tail(weights, middle.view(np.float32), by_count)
        if measure >= target:
            low = least
        else:
            high = greatest
    return low


@helper
def _pick(weights: Array, point: float) -> tuple[int, float]:
    """The index at which the running sum passes `point`, and how far into that weight the point lies."""
    chosen, rest = 0, point
    for index in range(len(weights)):
        if weights[index] > 0:
            chosen, rest = index, point
            point -= weights[index]
            if point < 0:
                break
    return chosen, rest


@helper
def _block_scores(
    logits: Array, bits: Array, tokens: Array, scores: Array, block: int, entry: int, out: Array
) -> int:
    """A block's final scores. It looks for its listed tokens from `entry` on, and returns where they end."""
    _read_block(logits, bits, block, out)
    while entry < len(tokens) and tokens[entry] // BLOCK <= block:
        if tokens[entry] // BLOCK == block:
            out[tokens[entry] % BLOCK] = scores[entry]
        entry += 1
    return entry


@allocating
def _candidates(
    logits: Array, bits: Array, tokens: Array, scores: Array, peaks: Array, scale: Any, least: float
) -> tuple[Array, Array]:
    """The tokens, in order, that weigh about `least` or more, and their weights, padded with zeros."""
    best = _top(peaks)
    bound = np.float32(best + math.log2(max(0.999 * least, _LEAST_WEIGHT)) / scale)
    bounds, buffer = simd.splat(bound), simd.aligned(1, BLOCK)[0]
    found, weights = np.empty(len(logits), np.int32), np.empty(len(logits) + LANES, np.float32)
    count = entry = 0
    for block in range(-(-len(logits) // BLOCK)):
        if peaks[block] < bound:
            continue
        entry = _block_scores(logits, bits, tokens, scores, block, entry, buffer)
        for start in range(0, BLOCK, 64):
            chosen = np.uint64(0)
            for at in range(0, 64, LANES):
                chosen |= simd.bits_at_least(simd.load(buffer, start + at), bounds) << np.uint64(at)
            while chosen and count < len(found):
                at = start + simd.lowest_bit(chosen)
                found[count], weights[count] = block * BLOCK + at, buffer[at]
                count += 1
                chosen &= chosen - np.uint64(1)
    simd.store(weights, count, simd.splat(_NOTHING))
    weights = weights[: -(-count // LANES) * LANES]
    _to_weights(weights, best, scale)
    return found, weights


@allocating
def _filtered_draw(
    logits: Array, bits: Array, tokens: Array, scores: Array, settings: Array, peaks: Array, mass: float
) -> int:
    scale = settings[INVERSE_TEMPERATURE] * LOG2_E
    top_k, top_p, min_p = settings[TOP_K], settings[TOP_P], settings[MIN_P]
    heights = peaks.copy()
    _to_weights(heights, _top(peaks), scale)
    # A cut found among the blocks' peaks alone is never above the true one, so it rules out most tokens.
    if top_k > 0:
        cut = guess = _cut(heights, np.float32(0), top_k, True)
    elif top_p < 1:
        # Nor is this one: all tokens below it together weigh less than what top-p drops.
        light = np.float32(0.5 * (1 - top_p) * mass / len(logits))
        cut = _cut(heights, max(min_p, min(light, np.float32(1))), top_p * mass, False)
        guess = max(cut, _BOLDNESS * light)
    else:
        cut = guess = min_p
    found, weights = _candidates(logits, bits, tokens, scores, peaks, scale, guess)
    if guess > cut:
        if _tail(weights, guess, False)[0] >= top_p * mass:
            cut = guess
        else:
            found, weights = _candidates(logits, bits, tokens, scores, peaks, scale, cut)
    if top_k > 0:
        cut = _cut(weights, cut, top_k, True)
        mass = _tail(weights, cut, False)[0]
    cut = max(cut, min_p)
    if top_p < 1:
        cut = _cut(weights, cut, top_p * mass, False)
    kept = 0.0
    for index in range(len(weights)):
        weights[index] *= weights[index] >= cut
        kept += weights[index]
    return found[_pick(weights, settings[DRAW] * kept)[0]]


@allocating
def _padded(length: int, value: float) -> Array:
    return np.full(-(-length // LANES) * LANES, value, np.float32)


@helper
def _first_at(logits: Array, bits: Array, tops: Array, buffer: Array, is_masked: bool) -> int:
    """The first token that has the greatest of the blocks' maxima."""
    best = _top(tops)
    block = _index_of(tops, best)
    if is_masked:
        _read_block(logits, bits, block, buffer)
    else:
        _widen_block(logits, bits, block, buffer)
    return block * BLOCK + _index_of(buffer, best)


@allocating
def _choose_row(
    logits: Array, mask: Array, tokens: Array, terms: Array, settings: Array, out: Array, listed: Array
) -> None:
    blocks = -(-len(logits) // BLOCK)
    bits = np.zeros(blocks * _GROUPS, np.uint16)
    for group in range(len(mask)):
        bits[group] = mask[group]
    scores = _padded(len(tokens), -np.inf)
    for entry, token in enumerate(tokens):
        if bits[token // LANES] >> token % LANES & 1:
            bits[token // LANES] ^= 1 << token % LANES
            scores[entry] = simd.load_one(logits, token) + terms[entry, BIAS]

    scale = settings[INVERSE_TEMPERATURE] * LOG2_E
    tops, sums, masses = _padded(blocks, -np.inf), _padded(blocks, 0), _padded(blocks, 0)
    buffer = simd.aligned(1, BLOCK)[0]
    raw_tops, raw_sums = _padded(blocks, -np.inf), _padded(blocks, 0)
    _scan(logits, bits, scale, buffer, (raw_tops, raw_sums, tops, sums, masses))
    top, raw_top = max(_top(tops), _top(scores)), _top(raw_tops)
    total = _weighted_sum(tops, sums, top, LOG2_E) + _weighted_sum(
        scores, _padded(len(tokens), 1), top, LOG2_E
    )
    log_total = math.log(total) if total > 0 else np.nan
    raw_total = _weighted_sum(raw_tops, raw_sums, raw_top, LOG2_E)
    zero = raw_top + math.log(raw_total) if raw_total > 0 else top + log_total  # of log-probabilities
    out[:] = np.nan
    out[TOKEN] = out[TOP] = out[UNLISTED] = NO_TOKEN
    out[ALLOWED], out[UNLISTED_RAW] = top + log_total - zero, _top(tops) - zero
    if raw_total > 0:
        out[TOP], out[TOP_RAW] = _first_at(logits, bits, raw_tops, buffer, False), raw_top - zero
    for entry, token in enumerate(tokens):
        listed[2 * entry], listed[2 * entry + 1] = _NOTHING, simd.load_one(logits, token) - zero
    if not total > 0:
        return
    if _top(tops) > _NOTHING:
        out[UNLISTED] = _first_at(logits, bits, tops, buffer, True)

    peaks = tops.copy()
    for entry, token in enumerate(tokens):
        score, factor = scores[entry], terms[entry, FACTOR]
        if score > _NOTHING:
            if settings[CTRL]:
                score = score / factor if score > 0 else score * factor
            else:
                score += (factor - 1) * (score - top - log_total)
            scores[entry] = score - terms[entry, OFFSET]
            peaks[token // BLOCK] = max(peaks[token // BLOCK], scores[entry])
            listed[2 * entry] = scores[entry] - zero

    best = _top(peaks)
    if scale == 0:
        block = _index_of(peaks, best)
        _block_scores(logits, bits, tokens, scores, block, np.intp(0), buffer)
        chosen = block * BLOCK + _index_of(buffer, best)
    else:
        weights = scores.copy()
        _to_weights(weights, best, scale)
        _to_weights(tops, best, scale)
        for block in range(blocks):
            masses[block] *= tops[block]
        for entry, token in enumerate(tokens):
            masses[token // BLOCK] += weights[entry]
        mass = 0.0
        for each in masses:
            mass += each
        if settings[TOP_K] > 0 or settings[TOP_P] < 1 or settings[MIN_P] > 0:
            chosen = _filtered_draw(logits, bits, tokens, scores, settings, peaks, mass)
        else:
            block, point = _pick(masses, settings[DRAW] * mass)
            _block_scores(logits, bits, tokens, scores, block, np.intp(0), buffer)
            _to_weights(buffer, best, scale)
            chosen = block * BLOCK + _pick(buffer, point)[0]

    logit = simd.load_one(logits, chosen)
    out[TOKEN], out[RAW] = chosen, logit - zero
    if not raw_total > 0:
        out[TOP], out[TOP_RAW] = chosen, out[RAW]
    for entry, token in enumerate(tokens):
        if token == chosen:
            logit += terms[entry, BIAS]
    out[LOGPROB] = logit - top - log_total


@allocating
def _choose_rows(
    part: int,
    parts: int,
    logits: Array,
    stride: int,
    width: int,
    reads: Array,
    mask: Array,
    starts: Array,
    tokens: Array,
    terms: Array,
    settings: Array,
    values: Array,
) -> None:
    """`logits` is flat, with `stride` between rows, so that a slice of a larger tensor needs no copy."""
    listed = values[len(reads) * COLUMNS :]
    for row in range(part, len(reads), parts):
        first, last, start = starts[row], starts[row + 1], reads[row] * stride
        _choose_row(
            logits[start : start + width],
            mask[row],
            tokens[first:last],
            terms[first:last],
            settings[row],
            values[row * COLUMNS : (row + 1) * COLUMNS],
            listed[2 * first : 2 * last],
        )


@Threaded
def choose_rows(team: int, parts: int, *arguments: Any) -> None:
    in_parts(_choose_rows, team, parts, arguments)
