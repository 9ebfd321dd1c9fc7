"""The step on CUDA, in Triton. It follows the CPU kernel's plan, in two launches.

`scan` reads the logits once, with one program per block of each row. `settle` runs one program per row:
it scores the listed tokens and re-reads only the blocks that the choice needs.
"""

# Triton reads annotations as types of its own, so only compile-time constants can carry one.
# ruff: noqa: ANN001, ANN201, ANN202
# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl

from . import penalty
from . import step as layout
from .step import Choice, Step

BLOCK = 2048

_TILE = tl.constexpr(32)  # listed tokens handled at once
_NOTHING = tl.constexpr(float("-inf"))
_NO_TOKEN = tl.constexpr(layout.NO_TOKEN)
_BIAS, _FACTOR, _OFFSET = map(tl.constexpr, (penalty.BIAS, penalty.FACTOR, penalty.OFFSET))
_INVERSE_TEMPERATURE, _TOP_K, _TOP_P, _MIN_P, _DRAW, _CTRL = map(
    tl.constexpr,
    (layout.INVERSE_TEMPERATURE, layout.TOP_K, layout.TOP_P, layout.MIN_P, layout.DRAW, layout.CTRL),
)
_TOKEN, _LOGPROB, _RAW, _ALLOWED = map(
    tl.constexpr, (layout.TOKEN, layout.LOGPROB, layout.RAW, layout.ALLOWED)
)
_TOP, _TOP_RAW, _UNLISTED, _UNLISTED_RAW = map(
    tl.constexpr, (layout.TOP, layout.TOP_RAW, layout.UNLISTED, layout.UNLISTED_RAW)
)
_COLUMNS = tl.constexpr(layout.COLUMNS)
# For each block: the maximum, the sum and the tempered sum of its unlisted tokens, then the unmasked two.
_STATS = tl.constexpr(5)


@triton.jit
def _entries_below(tokens, first, last, bound):
    """The index of the first listed token that is at least `bound`."""
    index = first
    for start in range(first, last, 256):
        entry = start + tl.arange(0, 256)
        index += tl.sum((tl.load(tokens + entry, entry < last, bound) < bound).to(tl.int32))
    return index


@triton.jit
def _read_block(logits, mask, tokens, first, last, width, block, BLOCK: tl.constexpr):
    """A block with -inf for masked or listed tokens, the same untouched, and its range of entries."""
    low = _entries_below(tokens, first, last, block * BLOCK)
    high = _entries_below(tokens, low, last, (block + 1) * BLOCK)
    word = block * (BLOCK // 32) + tl.arange(0, BLOCK // 32)
    bits = tl.load(mask + word, word * 32 < width, 0)
    for start in range(low, high, _TILE):
        entry = start + tl.arange(0, _TILE)
        token = tl.load(tokens + entry, entry < high, -1)[None, :]
        bits &= ~tl.sum(tl.where(token >> 5 == word[:, None], 1 << (token & 31), 0), 1)
    lane = tl.arange(0, 32)[None, :]
    ids = word[:, None] * 32 + lane
    raw = tl.load(logits + ids, ids < width, _NOTHING).to(tl.float32)
    values = tl.where((bits[:, None] >> lane) & 1 != 0, raw, _NOTHING)
    return tl.reshape(values, [BLOCK]), tl.reshape(raw, [BLOCK]), low, high


@triton.jit
def scan(logits, width, reads, mask, starts, tokens, settings, stats, BLOCK: tl.constexpr):
    block, row = tl.program_id(0), tl.program_id(1).to(tl.int64)
    first, last = tl.load(starts + row), tl.load(starts + row + 1)
    row_mask = mask + row * tl.cdiv(width, 32)
    logits += tl.load(reads + row).to(tl.int64) * width
    values, raw, _, _ = _read_block(logits, row_mask, tokens, first, last, width, block, BLOCK)
    top = tl.max(values)
    values -= tl.where(top > _NOTHING, top, 0.0)
    total = tl.sum(tl.exp(values))
    mass = total
    scale = tl.load(settings + row * 6 + _INVERSE_TEMPERATURE)
    if (scale != 0) & (scale != 1):
        mass = tl.sum(tl.exp(values * scale))
    out = stats + (row * tl.num_programs(0) + block) * _STATS
    tl.store(out, top)
    tl.store(out + 1, total)
    tl.store(out + 2, mass)
    raw_top = tl.max(raw)
    tl.store(out + 3, raw_top)
    tl.store(out + 4, tl.sum(tl.exp(raw - tl.where(raw_top > _NOTHING, raw_top, 0.0))))


@triton.jit
def _biased(logits, mask, tokens, terms, entry, last):
    """The listed tokens at `entry`, and their logits with the bias, or -inf if they are masked."""
    token = tl.load(tokens + entry, entry < last, 0)
    allowed = (entry < last) & ((tl.load(mask + (token >> 5)) >> (token & 31)) & 1 != 0)
    logit = tl.load(logits + token).to(tl.float32) + tl.load(terms + entry * 3 + _BIAS, entry < last, 0.0)
    return token, tl.where(allowed, logit, _NOTHING)


@triton.jit
def _block_scores(row, block, BLOCK: tl.constexpr):
    logits, mask, tokens, scores, first, last, width = row
    values, _, low, high = _read_block(logits, mask, tokens, first, last, width, block, BLOCK)
    ids = block * BLOCK + tl.arange(0, BLOCK)
    for entry in range(low, high):
        values = tl.where(ids == tl.load(tokens + entry), tl.load(scores + entry), values)
    return values


@triton.jit
def _first_at(row, tops, UNMASKED: tl.constexpr, BLOCK: tl.constexpr):
    """The first token that has the greatest of the blocks' maxima."""
    logits, mask, tokens, _, first, last, width = row
    block = tl.argmax(tops, 0)
    values, raw, _, _ = _read_block(logits, mask, tokens, first, last, width, block, BLOCK)
    return block * BLOCK + tl.argmax(raw if UNMASKED else values, 0)


@triton.jit
def _tail(row, peaks, best, scale, bound, BLOCK: tl.constexpr):
    """Of the weights from `bound` up: each block's mass, the count, the least, and the next one down."""
    blocks = tl.arange(0, peaks.shape[0])
    wanted = (peaks >= bound) & (peaks > 0)
    masses = tl.zeros_like(peaks)
    count, least, greatest = 0.0, 1.0, tl.max(tl.where(wanted, 0.0, peaks))
    block = tl.min(tl.where(wanted, blocks, peaks.shape[0]))
    while block < peaks.shape[0]:
        weights = tl.exp((_block_scores(row, block, BLOCK) - best) * scale)
        kept = weights >= bound
        masses = tl.where(blocks == block, tl.sum(tl.where(kept, weights, 0.0)), masses)
        count += tl.sum(kept.to(tl.float32))
        least = tl.minimum(least, tl.min(tl.where(kept, weights, 1.0)))
        greatest = tl.maximum(greatest, tl.max(tl.where(kept, 0.0, weights)))
        block = tl.min(tl.where(wanted & (blocks > block), blocks, peaks.shape[0]))
    return masses, count, least, greatest


@triton.jit
def _cut(row, peaks, best, scale, low, target, BY_COUNT: tl.constexpr, BLOCK: tl.constexpr):
    """The highest weight whose tail reaches `target`, or `low` if none above it does."""
    # A cut among the blocks' peaks alone is never above the true one, so the search can start from it.
    floor, step = tl.full([], 0, tl.int32), 1 << 29
    while step > 0:
        reached = peaks >= (floor + step).to(tl.float32, bitcast=True)
        floor += tl.where(tl.sum(tl.where(reached, 1.0 if BY_COUNT else peaks, 0.0)) >= target, step, 0)
        step >>= 1
    low = tl.maximum(low, floor.to(tl.float32, bitcast=True))
    high = tl.max(peaks)
    while low < high:
        middle = (low.to(tl.int32, bitcast=True) + high.to(tl.int32, bitcast=True) + 1) >> 1
        masses, count, least, greatest = _tail(
            row, peaks, best, scale, middle.to(tl.float32, bitcast=True), BLOCK
        )
        enough = (count if BY_COUNT else tl.sum(masses)) >= target
        low, high = tl.where(enough, least, low), tl.where(enough, high, greatest)
    return low


@triton.jit
def _pick(weights, point):
    """The index at which the running sum passes `point`, and how far into that weight the point lies."""
    index = tl.arange(0, weights.shape[0])
    final = tl.max(tl.where(weights > 0, index, 0))
    chosen = tl.min(tl.where((tl.cumsum(weights, 0) > point) & (weights > 0), index, final))
    return chosen, point - tl.sum(tl.where(index < chosen, weights, 0.0))


@triton.jit
def _draw(row, settings, peaks, masses, best, scale, BLOCK: tl.constexpr):
    top_k, top_p, min_p = tl.load(settings + _TOP_K), tl.load(settings + _TOP_P), tl.load(settings + _MIN_P)
    peaks = tl.exp((peaks - best) * scale)
    cut = tl.zeros_like(min_p)
    if top_k > 0:
        cut = _cut(row, peaks, best, scale, cut, top_k, True, BLOCK)
        if top_p < 1:
            masses = _tail(row, peaks, best, scale, cut, BLOCK)[0]
    cut = tl.maximum(cut, min_p)
    if top_p < 1:
        cut = _cut(row, peaks, best, scale, cut, top_p * tl.sum(masses), False, BLOCK)
    if cut > 0:
        masses = _tail(row, peaks, best, scale, cut, BLOCK)[0]
    block, point = _pick(masses, tl.load(settings + _DRAW) * tl.sum(masses))
    weights = tl.exp((_block_scores(row, block, BLOCK) - best) * scale)
    return block * BLOCK + _pick(tl.where(weights >= cut, weights, 0.0), point)[0]


@triton.jit
def settle(
    logits, width, reads, mask, starts, tokens, terms, settings, stats, scores, values,
    BLOCK: tl.constexpr, BLOCKS: tl.constexpr,
):  # fmt: skip
    index = tl.program_id(0).to(tl.int64)
    logits += tl.load(reads + index).to(tl.int64) * width
    out, listed = values + index * _COLUMNS, values + tl.num_programs(0) * _COLUMNS
    mask += index * tl.cdiv(width, 32)
    settings += index * 6
    first, last = tl.load(starts + index), tl.load(starts + index + 1)
    blocks = tl.arange(0, BLOCKS)
    exists = blocks * BLOCK < width
    stats += index * tl.cdiv(width, BLOCK) * _STATS
    tops = tl.load(stats + blocks * _STATS, exists, _NOTHING)

    top = tl.max(tops)
    for start in range(first, last, 256):
        top = tl.maximum(
            top, tl.max(_biased(logits, mask, tokens, terms, start + tl.arange(0, 256), last)[1])
        )
    total = tl.sum(tl.load(stats + blocks * _STATS + 1, exists, 0.0) * tl.exp(tops - top))
    for start in range(first, last, 256):
        total += tl.sum(
            tl.exp(_biased(logits, mask, tokens, terms, start + tl.arange(0, 256), last)[1] - top)
        )
    log_total = tl.log(total)
    raw_tops = tl.load(stats + blocks * _STATS + 3, exists, _NOTHING)
    raw_top = tl.max(raw_tops)
    raw_total = tl.sum(tl.load(stats + blocks * _STATS + 4, exists, 0.0) * tl.exp(raw_tops - raw_top))
    zero = tl.where(raw_total > 0, raw_top + tl.log(raw_total), top + log_total)  # of log-probabilities

    peaks = tops
    ctrl = tl.load(settings + _CTRL) != 0
    for start in range(first, last, _TILE):
        entry = start + tl.arange(0, _TILE)
        token, logit = _biased(logits, mask, tokens, terms, entry, last)
        factor = tl.load(terms + entry * 3 + _FACTOR, entry < last, 1.0)
        raw = tl.where(logit > 0, logit / factor, logit * factor)
        score = tl.where(ctrl, raw, logit + (factor - 1) * (logit - top - log_total))
        score -= tl.load(terms + entry * 3 + _OFFSET, entry < last, 0.0)
        score = tl.where(logit > _NOTHING, score, _NOTHING)
        tl.store(scores + entry, score, entry < last)
        tl.store(listed + 2 * entry, tl.where(score > _NOTHING, score - zero, _NOTHING), entry < last)
        tl.store(listed + 2 * entry + 1, tl.load(logits + token).to(tl.float32) - zero, entry < last)
        inside = token[None, :] // BLOCK == blocks[:, None]
        peaks = tl.maximum(peaks, tl.max(tl.where(inside, score[None, :], _NOTHING), 1))
    tl.debug_barrier()  # other threads of this program read those scores

    row = logits, mask, tokens, scores, first, last, width
    best, scale = tl.max(peaks), tl.load(settings + _INVERSE_TEMPERATURE)
    choice, logprob, logit_of_choice = tl.full([], _NO_TOKEN, tl.int32), total, total
    if total > 0:
        if scale == 0:
            block = tl.argmax(peaks, 0)
            choice = block * BLOCK + tl.argmax(_block_scores(row, block, BLOCK), 0)
        else:
            masses = tl.load(stats + blocks * _STATS + 2, exists, 0.0) * tl.exp((tops - best) * scale)
            for start in range(first, last, _TILE):
                entry = start + tl.arange(0, _TILE)
                inside = tl.load(tokens + entry, entry < last, 0)[None, :] // BLOCK == blocks[:, None]
                weight = tl.exp((tl.load(scores + entry, entry < last, _NOTHING) - best) * scale)
                masses += tl.sum(tl.where(inside, weight[None, :], 0.0), 1)
            choice = _draw(row, settings, peaks, masses, best, scale, BLOCK)
        own = _entries_below(tokens, first, last, choice)
        bias = tl.load(terms + own * 3 + _BIAS, tl.load(tokens + own, own < last, -1) == choice, 0.0)
        logit_of_choice = tl.load(logits + choice).to(tl.float32)
        logprob = logit_of_choice + bias - top - log_total
    favourite, unlisted = choice, tl.full([], _NO_TOKEN, tl.int32)
    if raw_total > 0:
        favourite = _first_at(row, raw_tops, 1, BLOCK)
    if tl.max(tops) > _NOTHING:
        unlisted = _first_at(row, tops, 0, BLOCK)
    tl.store(out + _TOKEN, choice.to(tl.float32))
    tl.store(out + _LOGPROB, logprob)
    tl.store(out + _RAW, logit_of_choice - zero)
    tl.store(out + _ALLOWED, top + log_total - zero)
    tl.store(out + _TOP, favourite.to(tl.float32))
    tl.store(out + _TOP_RAW, tl.where(raw_total > 0, raw_top, logit_of_choice) - zero)
    tl.store(out + _UNLISTED, unlisted.to(tl.float32))
    tl.store(out + _UNLISTED_RAW, tl.max(tops) - zero)


def choose(logits: torch.Tensor, step: Step, block: int = BLOCK) -> Choice:
    logits = logits.contiguous()  # so that the width and the dtype alone decide what is compiled
    rows, width, device = len(step.rows), logits.shape[1], logits.device
    blocks = triton.cdiv(width, block)
    stats = torch.empty(rows, blocks, _STATS.value, dtype=torch.float32, device=device)
    scores = torch.empty(len(step.tokens), dtype=torch.float32, device=device)
    values = torch.empty(rows * layout.COLUMNS + 2 * len(scores), dtype=torch.float32, device=device)
    shared = logits, width, step.rows, step.mask, step.starts, step.tokens
    with torch.cuda.device_of(logits):
        scan[blocks, rows](*shared, step.settings, stats, block)
        settle[rows,](
            *shared, step.terms, step.settings, stats, scores, values, block, triton.next_power_of_2(blocks)
        )
    return Choice(values, rows)
