"""Runs a `Network` over a cache of blocks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from ....sampling.simd import LANES
from ...protocol import Feed, Traits
from ..runners.layout import lay_out
from .attention_kernels import TILE
from .network import Batch, Network

_FIRST_BLOCKS, _GROWTH = 256, 4  # memory that is never written costs nothing, and a copy does


class FusedRunner:
    traits = Traits(LANES, 512)

    def __init__(self, network: Network, cache_tokens: int) -> None:
        self._network, self._most_blocks = network, -(-cache_tokens // LANES)
        self._caches = [self._new_cache(min(_FIRST_BLOCKS, self._most_blocks)) for _ in network.layers]

    def forward(self, feeds: Sequence[Feed]) -> torch.Tensor:
        layout = lay_out(feeds, LANES)
        tables = np.zeros((len(feeds), max(len(feed.blocks) for feed in feeds)), np.int64)
        for row, feed in zip(tables, feeds, strict=True):
            row[: len(feed.blocks)] = feed.blocks
        self._hold(int(tables.max()) + 1)
        self._copy_borrowed(feeds)
        group = self._network.heads // self._network.key_heads
        tiles = [
            (row, start, min(start + TILE, layout.starts[row + 1] * group))
            for row in range(len(feeds))
            for start in range(layout.starts[row] * group, layout.starts[row + 1] * group, TILE)
        ]
        batch = Batch(
            layout.ids, layout.positions, layout.slots, layout.wanted, np.array(tiles, np.int64), tables
        )
        return self._network(batch, self._caches)

    def release(self, sequence: int, keep: int = 0) -> None:
        """Each feed names its blocks, so nothing is kept for a sequence."""

    def _new_cache(self, blocks: int) -> np.ndarray:
        """From torch, which aligns it to a cache line."""
        size = blocks, self._network.key_heads, 2, self._network.dim * LANES
        return torch.empty(size, dtype=torch.float32, device="cpu").numpy()

    def _hold(self, blocks: int) -> None:
        if blocks <= len(self._caches[0]):
            return
        for index, old in enumerate(self._caches):
            self._caches[index] = self._new_cache(max(blocks, min(_GROWTH * len(old), self._most_blocks)))
            self._caches[index][: len(old)] = old

    def _copy_borrowed(self, feeds: Sequence[Feed]) -> None:
        pairs = [
            (feed.borrowed, feed.blocks[feed.start // LANES]) for feed in feeds if feed.borrowed is not None
        ]
        if pairs:
            sources, targets = np.array(pairs).T
            for cache in self._caches:
                cache[targets] = cache[sources]
