"""Any number of tokens from each sequence go through the model as one sequence, unpadded."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ....devices.memory import spare_memory, upload
from ...protocol import Feed, Traits
from ..attention import interface
from ..attention.interface import Pass, Pool, UnsupportedModelError
from ..attention.paged import PagedAttention
from ..attention.tiles import TiledAttention
from ..copies import private_copy
from ..facts import input_device, short_length, token_bytes
from ..vision.families import as_inputs
from .layout import lay_out
from .mixers import Mixers, mixers_of

Attention = type[TiledAttention] | type[PagedAttention]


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
        if self._device.type == "cuda":  # the whole of it at once, if that fits
            self.pool.least_blocks = spare_memory(self._device) // token_bytes(module) // kind.block_size + 1
        self.traits = Traits(kind.block_size, kind.step_tokens, short_length=short_length(module))
        if self._mixers:  # they cannot take back part of a pass
            self.traits = self.traits._replace(draft_tokens=0)

    def forward(self, feeds: Sequence[Feed]) -> torch.Tensor:
        size, borrowers = self.traits.block_size, [feed for feed in feeds if feed.borrowed is not None]
        copies = np.array([(feed.borrowed, feed.blocks[feed.start // size]) for feed in borrowers], np.int64)
        is_long = np.array([len(feed.tokens) > self.traits.short_length for feed in feeds])
        if is_long.all() or not is_long.any():
            return self._run(feeds, copies)
        short, long = (
            [feeds[index] for index in np.flatnonzero(each).tolist()] for each in (~is_long, is_long)
        )
        logits = torch.cat([self._run(short, copies), self._run(long, copies[:0])])
        rows = np.repeat(is_long, [len(feed.logits) for feed in feeds])
        return logits[rows.argsort(kind="stable").argsort().tolist()]

    def release(self, sequence: int, keep: int = 0) -> None:
        """Each feed names its blocks, so nothing is kept for a sequence."""

    def _run(self, feeds: Sequence[Feed], copies: np.ndarray) -> torch.Tensor:
        size = self.traits.block_size
        starts, ids, positions, slots, wanted, rotary, _, features = lay_out(feeds, size)
        if len(feeds[0].tokens) > self.traits.short_length:
            # The model chooses its frequencies by the last position in the pass, which a first piece lacks.
            ids, rotary = np.append(ids, ids[-1]), np.append(rotary, len(feeds[0].tokens) - 1)

        attend: TiledAttention | PagedAttention
        if features is not None and any(feed.media and feed.media.sees_ahead for feed in feeds):
            attend = TiledAttention(feeds, starts, self._device, size)  # the kernel is only causal
        else:
            attend = self._kind(feeds, starts, self._device)
        planned = self._mixers.plan(feeds, starts) if self._mixers else []
        sent = upload([ids, rotary, positions, slots, wanted, copies, *attend.arrays, *planned], self._device)
        sent_ids, sent_rotary, sent_positions, sent_slots, sent_wanted, sent_copies, *rest = sent
        attend.bind(rest[: len(attend.arrays)], sent_positions)
        self.pool.hold(int(max(slots.max() // size, copies.max(initial=0))) + 1)
        if len(copies):
            self.pool.copy(sent_copies)
        packed = Pass(self.pool, sent_slots, attend)
        if self._mixers:
            self._mixers.bind(rest[len(attend.arrays) :], packed)
        images = {} if features is None else as_inputs(self._model, features)
        return self._logits(sent_ids, sent_rotary, sent_wanted, packed, **images)

    def _logits(
        self, ids: torch.Tensor, positions: torch.Tensor, wanted: torch.Tensor, packed: Pass, **images: Any
    ) -> torch.Tensor:
        inputs = {"input_ids": ids[None], "position_ids": positions.unsqueeze(-2), "logits_to_keep": wanted}
        output = self._model(**inputs, **images, use_cache=False, packed=packed)
        if not self.pool.windows:
            raise UnsupportedModelError("it has an attention of its own")
        return output.logits[0]
