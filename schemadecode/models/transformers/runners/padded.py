"""Left-padded batches in lockstep, through the model's own cache."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ....devices.facts import without_cudnn_attention
from ....devices.memory import upload
from ...protocol import Feed, Traits
from ..copies import private_copy
from ..facts import input_device, layer_kinds, short_length

# transformers has renamed this argument over time.
CACHE_NAMES = {"cache", "past_key_values", "cache_params"}
_MOST_PADDING = 1024  # tokens in one batch, where that is also over a third of it


@dataclass(eq=False)
class _Cohort:
    """Sequences that began in one pass. One that has ended keeps its row, and is fed padding."""

    rows: list[int]
    attended: np.ndarray  # [rows, tokens so far]
    cache: dict[str, Any] = field(default_factory=dict)


class PaddedRunner:
    def __init__(self, module: Any, pads: bool = True, caches: bool = True) -> None:
        """Without `pads`, a batch has prompts of one length. Without `caches`, each step starts over."""
        self._model = private_copy(module)
        self._pads, self._caches = pads, caches
        self._is_recurrent = layer_kinds(module) == {"linear_attention"}
        self._device = input_device(module)
        self._accepted = set(inspect.signature(type(module).forward).parameters)
        self._cohorts: dict[int, _Cohort] = {}  # by sequence
        self.traits = Traits(is_lockstep=True, short_length=short_length(module))

    @without_cudnn_attention()
    def forward(self, feeds: Sequence[Feed]) -> torch.Tensor:
        going: dict[_Cohort | None, list[Feed]] = {}
        for feed in feeds:
            going.setdefault(self._cohorts.get(feed.sequence), []).append(feed)
        logits: dict[int, torch.Tensor] = {}
        for group in self._alike(going.pop(None, [])):
            logits |= self._begin(group)
        for cohort, group in going.items():
            assert cohort is not None
            logits |= self._continue(cohort, group)
        wanted = [logits[feed.sequence] for feed in feeds if feed.logits]
        return torch.stack(wanted) if wanted else torch.empty(0, 0)

    def release(self, sequence: int, keep: int = 0) -> None:
        self._cohorts.pop(sequence, None)

    def _alike(self, feeds: list[Feed]) -> Iterator[list[Feed]]:
        group: list[Feed] = []
        for feed in sorted(feeds, key=lambda each: each.stop):
            padding = sum(feed.stop - each.stop for each in group)
            most = max(_MOST_PADDING, len(group) * feed.stop // 3) if self._pads else 0
            if padding > most or (group and group[0].stop <= self.traits.short_length < feed.stop):
                yield group
                group = []
            group.append(feed)
        if group:
            yield group

    def _begin(self, feeds: list[Feed]) -> dict[int, torch.Tensor]:
        width = max(feed.stop for feed in feeds)
        ids = np.array([[0] * (width - feed.stop) + feed.tokens[: feed.stop] for feed in feeds])
        positions = np.array([np.arange(feed.stop - width, feed.stop) for feed in feeds])
        cohort = _Cohort([feed.sequence for feed in feeds], (positions >= 0).astype(np.int64))
        logits = self._run(cohort, ids, positions.clip(min=0))
        if cohort.cache and self._caches:  # a model that returns none is fed each sequence whole again
            self._cohorts |= dict.fromkeys(cohort.rows, cohort)
        return logits

    def _continue(self, cohort: _Cohort, feeds: list[Feed]) -> dict[int, torch.Tensor]:
        ids, positions = np.zeros((2, len(cohort.rows), 1), np.int64)
        for feed in feeds:
            row = cohort.rows.index(feed.sequence)
            ids[row], positions[row] = feed.tokens[feed.start], feed.start
        cohort.attended = np.pad(cohort.attended, [(0, 0), (0, 1)], constant_values=1)
        logits = self._run(cohort, ids, positions)
        return {feed.sequence: logits[feed.sequence] for feed in feeds}

    def _run(self, cohort: _Cohort, ids: np.ndarray, positions: np.ndarray) -> dict[int, torch.Tensor]:
        sent_ids, sent_positions, attended = upload([ids, positions, cohort.attended], self._device)
        optional = {"position_ids": sent_positions, "logits_to_keep": 1}
        output = self._model(
            input_ids=sent_ids,
            # Mamba multiplies its input by the mask, which would repeat a token for each cached one.
            attention_mask=None if self._is_recurrent and cohort.cache else attended,
            use_cache=True,
            **cohort.cache,
            **{name: value for name, value in optional.items() if name in self._accepted},
        )
        cohort.cache = {name: output[name] for name in output.keys() & CACHE_NAMES}
        return dict(zip(cohort.rows, output.logits[:, -1], strict=True))
