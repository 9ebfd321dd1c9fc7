"""The portable attention: it gathers keys from the cache in tiles of a bounded size.

A prefix that several sequences share is attended to once for all, and merged with each one's own part.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch

from ...protocol import Feed
from .interface import Scoring

_MOST_SCORES = 1 << 20  # queries times keys in a tile, for each head
_MOST_KEYS = 2048  # in a tile of several rows, so that they stay in the processor's cache
_MOST_KEYS_ON_A_CARD = 48_000  # there each tile costs launches, and only memory limits it
_WIDEST = 256  # a long feed is cut up, so that its first queries skip the later keys
_NARROW = 16  # feeds up to this long are padded to one width
_LEAST_SAVING = 256  # keys that sharing a prefix must spare, to pay for the merge


class _Span(NamedTuple):
    """Some queries of one feed, or of a family of feeds, and the keys that they attend to."""

    queries: np.ndarray  # indices into the packed tokens
    slots: np.ndarray
    first: int  # the position of the first key


class _Tile(NamedTuple):
    queries: torch.Tensor  # [rows, width], padded with each row's last
    slots: torch.Tensor  # [rows, length], likewise: an unused slot may hold NaN, which no mask hides
    firsts: torch.Tensor  # [rows]


class TiledAttention:
    """Made for one pass. `arrays` are to be sent to the device, and given back through `bind`."""

    block_size, step_tokens = 16, 512  # on CPU, a small pass keeps its activations in cache

    def __init__(
        self, feeds: Sequence[Feed], starts: Sequence[int], device: torch.device, block_size: int = 16
    ) -> None:
        """`starts`: each feed's first index among the packed tokens."""
        self.block_size, reaches = block_size, _reaches(feeds)
        own: list[_Span] = []
        shared: list[_Span] = []
        members = sorted(range(len(feeds)), key=lambda index: feeds[index].blocks)
        for depth, family in self._families(feeds, members)[1]:
            queries = [starts[i] + np.arange(feeds[i].stop - feeds[i].start) for i in family]
            first = depth * self.block_size
            if depth:
                slots = self._slots(feeds[family[0]].blocks[:depth])
                shared += [
                    _Span(part, slots, 0) for part in _cut(np.concatenate(queries), first, 4 * _WIDEST)
                ]
            for index, indices in zip(family, queries, strict=True):
                feed = feeds[index]
                slots = self._slots(feed.blocks[depth : -(-feed.stop // self.block_size)])
                for part in _cut(indices, feed.stop - first, _WIDEST):
                    stop = reaches[part[-1]] + 1
                    own.append(_Span(part, slots[: stop - first], first))

        tiles = [
            _padded(spans)
            for spans in _alike(own, _MOST_KEYS if device.type == "cpu" else _MOST_KEYS_ON_A_CARD)
        ]
        self._own = len(tiles)
        # For each packed token, a place where it stands among the own tiles' queries.
        _, order = np.unique(np.concatenate([tile[0].ravel() for tile in tiles]), return_index=True)
        tiles += [_padded([span]) for span in shared]
        sharing = np.concatenate([order[:0], *(span.queries for span in shared)])
        self.arrays = [order, sharing, reaches, *(array for tile in tiles for array in tile)]
        self._masks: dict[tuple[int, int | None, int], torch.Tensor] = {}

    def bind(self, tensors: list[torch.Tensor], positions: torch.Tensor) -> None:
        self._order, self._sharing, self._reaches, *rest = tensors
        self._tiles = [_Tile(*rest[at : at + 3]) for at in range(0, len(rest), 3)]
        self._positions = positions

    def __call__(self, query: torch.Tensor, cache: torch.Tensor, scoring: Scoring) -> torch.Tensor:
        parts = [self._attend(index, query, cache, scoring) for index in range(len(self._tiles))]
        outputs, log_sums = zip(*parts, strict=True)
        output = _joined(outputs[: self._own]).index_select(0, self._order)
        if not len(self._sharing) and scoring.sinks is None:
            return output
        log_sum = _joined(log_sums[: self._own]).index_select(0, self._order)
        if len(self._sharing):
            own, shared = log_sum.index_select(0, self._sharing), _joined(log_sums[self._own :])
            weight = torch.sigmoid(shared - own).to(output.dtype)
            merged = output.index_select(0, self._sharing).lerp_(_joined(outputs[self._own :]), weight)
            output.index_copy_(0, self._sharing, merged)
            if scoring.sinks is not None:
                log_sum.index_copy_(0, self._sharing, torch.logaddexp(own, shared))
        if scoring.sinks is not None:
            output *= torch.sigmoid(log_sum - scoring.sinks[:, None]).to(output.dtype)
        return output

    def _attend(
        self, index: int, query: torch.Tensor, cache: torch.Tensor, scoring: Scoring
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The output [rows * width, heads, dim], and the log-sum of its weights [rows * width, heads, 1]."""
        tile, window = self._tiles[index], scoring.window
        (rows, width), (_, heads, dim), key_heads = tile.queries.shape, query.shape, cache.shape[1]
        # The query heads that share a key head are folded into the width, so no key is repeated.
        folded = query.index_select(0, tile.queries.view(-1)).view(rows, width, key_heads, -1, dim)
        folded = folded.transpose(1, 2).reshape(rows, key_heads, -1, dim)
        gathered = cache.index_select(0, tile.slots.view(-1)).view(rows, -1, *cache.shape[1:]).transpose(1, 2)
        sees_all = window is None and (index >= self._own or rows == width == 1)
        mask = None if sees_all else self._mask(index, window, heads // key_heads, query.dtype)
        output, log_sum = attend(
            folded, gathered[..., :dim], gathered[..., dim:], mask, scoring.scale, scoring.cap
        )

        def unfolded(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.reshape(rows, key_heads, width, -1).transpose(1, 2).reshape(rows * width, heads, -1)

        return unfolded(output), unfolded(log_sum) if len(
            self._sharing
        ) or scoring.sinks is not None else log_sum

    def _mask(self, index: int, window: int | None, fold: int, dtype: torch.dtype) -> torch.Tensor:
        if (index, window, fold) not in self._masks:
            tile = self._tiles[index]
            keys = tile.firsts[:, None] + torch.arange(tile.slots.shape[1], device=tile.slots.device)
            distance = self._positions[tile.queries][:, None, :, None] - keys[:, None, None, :]
            visible = self._reaches[tile.queries][:, None, :, None] >= keys[:, None, None, :]
            visible = visible & (distance < window) if window else visible
            # Finite, so that a query which sees none of these keys gets weight 0 and not NaN.
            mask = torch.where(visible, 0.0, -3e4).to(dtype)
            self._masks[index, window, fold] = mask.repeat_interleave(fold, 2)
        return self._masks[index, window, fold]

    def _slots(self, blocks: list[int]) -> np.ndarray:
        return (np.array(blocks)[:, None] * self.block_size + np.arange(self.block_size)).ravel()

    def _families(self, feeds: Sequence[Feed], members: list[int]) -> tuple[int, list[tuple[int, list[int]]]]:
        """The keys that sharing spares, and the groups that spare the most, each with its shared blocks.

        `members` are sorted by their blocks. A block that is being written is never shared.
        """
        if len(members) == 1:
            return 0, [(0, members)]
        depth = len(os.path.commonprefix([feeds[members[0]].blocks, feeds[members[-1]].blocks]))  # noqa: RUF071
        saving = (len(members) - 1) * depth * self.block_size
        branches = groupby(members, lambda index: feeds[index].blocks[depth])
        apart = [self._families(feeds, list(branch)) for _, branch in branches]
        saving_apart = sum(each for each, _ in apart)
        if saving >= max(saving_apart, _LEAST_SAVING):
            return saving, [(depth, members)]
        return saving_apart, [family for _, families in apart for family in families]


def _reaches(feeds: Sequence[Feed]) -> np.ndarray:
    """For each packed token, the last position that it sees: its own, or that of its image's end."""
    found: list[int] = []
    for feed in feeds:
        if not (feed.media and feed.media.sees_ahead):
            found += range(feed.start, feed.stop)
            continue
        at = feed.start
        while at < feed.stop:
            end = feed.media.whole(at + 1)
            found += [end - 1] * (end - at)
            at = end
    return np.array(found, np.int64)


def _cut(queries: np.ndarray, keys: int, widest: int) -> list[np.ndarray]:
    width = max(1, min(widest, _MOST_SCORES // keys))
    return [queries[start : start + width] for start in range(0, len(queries), width)]


def _alike(spans: list[_Span], most_keys: int) -> Iterator[list[_Span]]:
    """Groups in which padding to one width and one length wastes little."""

    def width_class(span: _Span) -> int:
        return (max(len(span.queries), _NARROW) - 1).bit_length()

    ranked = sorted(spans, key=lambda span: (width_class(span), len(span.slots)))
    for _, similar in groupby(ranked, width_class):
        group: list[_Span] = []
        for span in similar:
            if group and (len(group) + 1) * len(span.slots) > most_keys:
                yield group
                group = []
            group.append(span)
        yield group


def _padded(spans: list[_Span]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    queries, slots, firsts = zip(*spans, strict=True)
    return _stacked(queries), _stacked(slots), np.array(firsts)


def _stacked(rows: Sequence[np.ndarray]) -> np.ndarray:
    lengths = np.array([len(row) for row in rows])
    columns = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    return np.concatenate(rows)[(lengths.cumsum() - lengths)[:, None] + columns]


def _joined(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(list(tensors))


def attend(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    scale: float,
    cap: float | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The output, and the log-sum of the weights, by which two parts are merged."""
    fused = getattr(torch.ops.aten, "_scaled_dot_product_flash_attention_for_cpu", None)
    if fused is not None and not cap and query.is_cpu and key.shape[-1] == value.shape[-1]:
        return fused(query, key, value, attn_mask=mask, scale=scale)
    return attend_plainly(query, key, value, mask, scale, cap)


def attend_plainly(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    scale: float,
    cap: float | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    scores = query.float() @ key.float().mT * scale
    scores = (scores / cap).tanh() * cap if cap else scores
    scores = scores if mask is None else scores + mask
    log_sum = scores.logsumexp(-1)
    return (scores - log_sum[..., None]).exp().to(value.dtype) @ value, log_sum
