"""Any number of tokens from each sequence go through the model as one sequence, unpadded."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ....devices import upload
from ...protocol import Feed, Traits
from ..attention import interface
from ..attention.interface import Pass, Pool, UnsupportedModelError
from ..attention.tiles import TiledAttention
from ..attention.varlen import VarlenAttention
from ..copies import private_copy
from ..facts import input_device, short_length
from .layout import lay_out
from .mixers import Mixers, mixers_of

Attention = type[TiledAttention] | type[VarlenAttention]


class PackedRunner:
    def __init__(self, module: Any, cache_tokens: int, kind: Attention = TiledAttention) -> None:
        from transformers import AttentionInterface

        AttentionInterface.register(interface.NAME, interface.packed_attention)
        # A multimodal model reads its text model's settings from its outer configuration.
        twins: dict[int, Any] = {}
        copy.deepcopy(module.config, twins).get_text_config()._attn_implementation = interface.NAME
        self._model = private_copy(module, twins)
        self._mixers = Mixers(self._model, kind.block_size) if mixers_of(module) else None
        self._device, self._kind = input_device(module), kind
        self.pool = Pool(kind.block_size, -(-cache_tokens // kind.block_size))
        self.traits = Traits(kind.block_size, kind.step_tokens, short_length=short_length(module))
        if self._mixers:  # they cannot take back part of a pass
            self.traits = self.traits._replace(draft_tokens=0)

    def forward(self, feeds: Sequence[Feed]) -> torch.Tensor:
        copies = self._copies(feeds)
        is_long = np.array([len(feed.tokens) > self.traits.short_length for feed in feeds])
        if is_long.all() or not is_long.any():
            return self._run(feeds, copies)
        short, long = (
            [feeds[index] for index in np.flatnonzero(each).tolist()] for each in (~is_long, is_long)
        )
        logits = torch.cat([self._run(short, copies), self._run(long, copies[:, :0])])
        rows = np.repeat(is_long, [len(feed.logits) for feed in feeds])
        return logits[rows.argsort(kind="stable").argsort().tolist()]

    def release(self, sequence: int, keep: int = 0) -> None:
        """Each feed names its blocks, so nothing is kept for a sequence."""

    def _run(self, feeds: Sequence[Feed], copies: np.ndarray) -> torch.Tensor:
        size = self.traits.block_size
        starts, ids, positions, slots, wanted = lay_out(feeds, size)
        if len(feeds[0].tokens) > self.traits.short_length:
            # The model chooses its frequencies by the last position in the pass, which a first piece lacks.
            ids, positions = np.append(ids, ids[-1]), np.append(positions, len(feeds[0].tokens) - 1)

        attend = self._kind(feeds, starts, self._device)
        planned = self._mixers.plan(feeds, starts) if self._mixers else []
        sent = upload([ids, positions, slots, wanted, copies, *attend.arrays, *planned], self._device)
        sent_ids, sent_positions, sent_slots, sent_wanted, sent_copies, *rest = sent
        attend.bind(rest[: len(attend.arrays)], sent_positions)
        blocks = 1 + max(slots.max(), copies.max(initial=0)) // size
        packed = Pass(self.pool, int(blocks), sent_slots, sent_copies, attend)
        if self._mixers:
            self._mixers.bind(rest[len(attend.arrays) :], packed)
        output = self._model(
            input_ids=sent_ids[None],
            position_ids=sent_positions[None],
            use_cache=False,
            logits_to_keep=sent_wanted,
            packed=packed,
        )
        if not self.pool.windows:
            raise UnsupportedModelError("it has an attention of its own")
        return output.logits[0]

    def _copies(self, feeds: Sequence[Feed]) -> np.ndarray:
        """Slots [2, count]: from, and to."""
        size = self.traits.block_size
        pairs = [
            (feed.borrowed * size + offset, feed.blocks[feed.start // size] * size + offset)
            for feed in feeds
            if feed.borrowed is not None
            for offset in range(feed.start % size)
        ]
        return np.array(pairs, np.int64).reshape(-1, 2).T
