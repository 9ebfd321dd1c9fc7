"""Left-padded batches in lockstep, through the model's own cache. It works for any causal model."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
import torch

from .runner import Line, private_copy

# transformers has renamed this argument over time.
_CACHE_NAMES = {"cache", "past_key_values", "cache_params"}


class PlainRunner:
    def __init__(self, module: Any) -> None:
        self._model = private_copy(module)
        self._device = next(module.parameters()).device
        self._accepted = set(inspect.signature(type(module).forward).parameters)
        self._lines: list[Line | None] = []  # a finished line keeps its place, and is fed padding
        self._cache: dict[str, Any] = {}
        self._attended = torch.zeros(0, 0)

    def has_room(self) -> bool:
        return not self._cache

    def add(self, lines: list[Line]) -> None:
        self._lines += lines

    def remove(self, line: Line) -> None:
        self._lines[self._lines.index(line)] = None
        if not any(self._lines):
            self._lines, self._cache = [], {}

    def due(self) -> list[Line]:
        return [line for line in self._lines if line and (line.pending == 1 or not self._cache)]

    def forward(self, allowed: np.ndarray | None) -> torch.Tensor:
        due = self.due()
        # After the prompts, one token a step: padding inside a line would upset sliding and recurrent layers.
        chunks = [
            (line.tokens[line.fed : line.fed + 1] if self._cache else line.tokens) if line else [0]
            for line in self._lines
        ]
        width = max(map(len, chunks))
        ids = torch.tensor([[0] * (width - len(chunk)) + chunk for chunk in chunks], device=self._device)
        real = torch.tensor(
            [[0] * (width - len(chunk)) + [1] * len(chunk) for chunk in chunks], device=self._device
        )
        starts = torch.tensor(
            [[line.fed if line and self._cache else 0] for line in self._lines], device=self._device
        )
        self._attended = torch.cat([self._attended, real], 1) if self._cache else real
        optional = {"position_ids": starts + (real.cumsum(1) - 1).clamp(min=0), "logits_to_keep": 1}
        output = self._model(
            input_ids=ids,
            attention_mask=self._attended,
            use_cache=True,
            **self._cache,
            **{name: value for name, value in optional.items() if name in self._accepted},
        )
        for line, chunk in zip(self._lines, chunks, strict=True):
            if line:
                line.fed = line.fed + 1 if self._cache else len(chunk)
        # A model that returns no cache is fed each line whole again.
        self._cache = {name: output[name] for name in output.keys() & _CACHE_NAMES}
        return output.logits[[self._lines.index(line) for line in due], -1]
