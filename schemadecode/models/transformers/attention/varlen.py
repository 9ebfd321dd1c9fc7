"""The attention for CUDA: torch's variable-length Flash Attention reads the blocks where they lie."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from ...protocol import Feed
from .interface import Scoring, UnsupportedModelError


class VarlenAttention:
    """Made for one pass. `arrays` are to be sent to the device, and given back through `bind`."""

    block_size, step_tokens = 256, 4096  # Flash Attention 2 takes only multiples of 256

    def __init__(self, feeds: Sequence[Feed], starts: Sequence[int], device: torch.device) -> None:
        """`starts`: each feed's first index among the packed tokens, and then their number."""
        lengths = np.array([feed.stop for feed in feeds], np.int32)
        table = np.zeros((len(feeds), max(len(feed.blocks) for feed in feeds)), np.int32)
        for row, feed in zip(table, feeds, strict=True):
            row[: len(feed.blocks)] = feed.blocks
        key_starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
        self.arrays = [np.array(starts, np.int32), key_starts, lengths, table]
        self._longest = int(np.diff(starts).max()), int(lengths.max())

    def bind(self, tensors: list[torch.Tensor], positions: torch.Tensor) -> None:
        self._query_starts, self._key_starts, self._lengths, self._table = tensors

    def __call__(self, query: torch.Tensor, cache: torch.Tensor, scoring: Scoring) -> torch.Tensor:
        from torch.nn.attention.varlen import varlen_attn  # older versions of torch lack it

        if scoring.cap or scoring.sinks is not None:
            raise UnsupportedModelError("it has no soft cap and no sinks")
        left = scoring.window - 1 if scoring.window else -1  # a model's window counts the token itself
        # A last token sees all keys anyway, and only with no window are they split between the card's cores.
        right = -1 if left < 0 and self._longest[0] == 1 else 0
        pages, dim = cache.unflatten(0, (-1, self.block_size)), query.shape[-1]
        output = varlen_attn(
            query,
            pages[..., :dim],
            pages[..., dim:],
            self._query_starts,
            self._key_starts,
            *self._longest,
            scale=scoring.scale,
            window_size=(left, right),
            enable_gqa=True,
            seqused_k=self._lengths,
            block_table=self._table,
        )
        assert isinstance(output, torch.Tensor)
        return output
