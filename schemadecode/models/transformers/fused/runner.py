"""Runs a `Network` over a cache of blocks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from ....sampling.simd import LANES
from ...protocol import Feed, Traits
from ..products.outer import ROWS
from ..runners.layout import lay_out
from .network import Batch, Network


class FusedRunner:
    traits = Traits(LANES, 512)

    def __init__(self, network: Network, cache_tokens: int) -> None:
        # Memory that is never written costs nothing. There is a spare block, as a tile may read past a head.
        size = -(-cache_tokens // LANES) + 1, network.key_heads, 2, network.dim * LANES
        self._network = network
        self._caches = [_new_cache(size, network.cached_as) for _ in network.layers]

    def forward(self, feeds: Sequence[Feed]) -> torch.Tensor:
        layout = lay_out(feeds, LANES)
        tables = np.zeros((len(feeds), max(len(feed.blocks) for feed in feeds)), np.int64)
        for row, feed in zip(tables, feeds, strict=True):
            row[: len(feed.blocks)] = feed.blocks
        self._copy_borrowed(feeds)
        group = self._network.heads // self._network.key_heads
        tiles = [
            (row, start, min(start + ROWS, layout.starts[row + 1] * group))
            for row in range(len(feeds))
            for start in range(layout.starts[row] * group, layout.starts[row + 1] * group, ROWS)
        ]
        batch = Batch(
            layout.ids,
            layout.positions,
            layout.slots,
            layout.wanted,
            np.array(tiles, np.int64),
            tables,
            layout.seen,
            layout.features,
        )
        return self._network(batch, self._caches)

    def release(self, sequence: int, keep: int = 0) -> None:
        """Each feed names its blocks, so nothing is kept for a sequence."""

    def _copy_borrowed(self, feeds: Sequence[Feed]) -> None:
        pairs = [
            (feed.borrowed, feed.blocks[feed.start // LANES]) for feed in feeds if feed.borrowed is not None
        ]
        if pairs:
            sources, targets = np.array(pairs).T
            for cache in self._caches:
                cache[targets] = cache[sources]


def _new_cache(size: tuple[int, ...], dtype: torch.dtype) -> np.ndarray:
    """From torch, which aligns it to a cache line, and takes small pages as they are first written."""
    return torch.empty(size, dtype=dtype, device="cpu").numpy()
