"""Packed passes, padded to a few shapes so that each is a CUDA graph. Launches would take most of a step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ...protocol import Feed
from ..attention.interface import Pass
from ..attention.paged import TILE, PagedAttention
from .graphs import Graphs
from .layout import lay_out
from .packed import PackedRunner

_LEAST_TOKENS, _LEAST_ROWS = 16, 128  # fewer would take as long


class CapturedRunner(PackedRunner):
    """For models that do the same in every pass: no hooks, no states and no waits for the device."""

    def __init__(self, module: Any, cache_tokens: int) -> None:
        super().__init__(module, cache_tokens, PagedAttention)
        self.traits = self.traits._replace(is_queued=True)

    def _run(self, feeds: Sequence[Feed], copies: np.ndarray) -> torch.Tensor:
        pool = self.pool
        starts, ids, positions, slots, wanted, rotary, seen, _ = lay_out(feeds, pool.block_size)
        if pool.hold(max(max(feed.blocks) for feed in feeds) + 1):
            self._graphs = Graphs(self._device)  # the old ones have the old addresses
        if len(seen):  # an image is fed once, so a graph would not pay
            return super()._run(feeds, copies)
        if len(copies):
            count = 4 * _rounded(-(-len(copies) // 4))
            self._graphs.run(lambda sent: pool.copy(*sent), [_padded(copies, count, pool.spare)], count)

        tokens = _rounded(max(len(ids), _LEAST_TOKENS))
        rows = min(_rounded(max(len(feeds), len(wanted), _LEAST_ROWS)), tokens)
        # The padding stands at position 0 of the first feed, and writes to the spare block.
        attend = PagedAttention([*feeds, feeds[0]], [*starts, tokens], self._device)
        tiles, blocks = attend.arrays
        arrays = [
            *(_padded(ids, tokens), _padded(positions, tokens)),
            *(_padded(slots, tokens, pool.spare * pool.block_size), _padded(wanted, rows)),
            _padded(rotary, tokens),
            *(_padded(tiles, rows + 1 + tokens // TILE), blocks),
        ]

        def work(sent: list[torch.Tensor]) -> torch.Tensor:
            attend.bind(sent[5:], sent[1])
            return self._logits(sent[0], sent[4], sent[3], Pass(pool, sent[2], attend))

        return self._graphs.run(work, arrays, (tokens, rows))[: len(wanted)].clone()


def _rounded(count: int) -> int:
    """Up to a power of two, or past 256 to half way between two."""
    step = 1 << (count - 1).bit_length() - 2 * (count > 256)
    return count + -count % step


def _padded(array: np.ndarray, length: int, filler: int = 0) -> np.ndarray:
    padded = np.full((length, *array.shape[1:]), filler, array.dtype)
    padded[: len(array)] = array
    return padded
