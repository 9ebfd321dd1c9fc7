"""The attention for CUDA: one Triton launch reads the blocks where they lie, for feeds of any lengths."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from ...protocol import Feed
from .interface import Scoring

TILE = 64  # tokens of one feed


class PagedAttention:
    """Made for one pass. `arrays` are to be sent to the device, and given back through `bind`."""

    block_size, step_tokens = 64, 2048

    def __init__(self, feeds: Sequence[Feed], starts: Sequence[int], device: torch.device) -> None:
        """`starts`: each feed's first index among the packed tokens, and then their number."""
        tiles: list[tuple[int, int, int]] = []  # the first token, the count, and where its blocks begin
        blocks: list[int] = []
        for feed, start, stop in zip(feeds, starts, starts[1:], strict=False):
            tiles += [(first, min(TILE, stop - first), len(blocks)) for first in range(start, stop, TILE)]
            blocks += feed.blocks
        self.arrays = [np.array(tiles, np.int32), np.array(blocks, np.int32)]

    def bind(self, tensors: list[torch.Tensor], positions: torch.Tensor) -> None:
        self._places = *tensors, positions

    def __call__(self, query: torch.Tensor, cache: torch.Tensor, scoring: Scoring) -> torch.Tensor:
        from .paged_kernel import attend  # it imports Triton

        return attend(query, cache, self._places, scoring, self.block_size, TILE)
