"""What the scheduler needs from a way of running the model."""

from __future__ import annotations

import copy
import os
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch


@dataclass(eq=False)
class Line:
    """One request's tokens, and how many of them the model has seen."""

    tokens: list[int]
    fed: int = 0

    @property
    def pending(self) -> int:
        return len(self.tokens) - self.fed


class Runner(Protocol):
    def has_room(self) -> bool:
        """Whether a line can join before the next forward pass."""

    def add(self, lines: list[Line]) -> None: ...

    def remove(self, line: Line) -> None: ...

    def due(self) -> list[Line]:
        """The lines that the next forward pass will bring up to date."""

    def forward(self, allowed: np.ndarray | None) -> torch.Tensor:
        """Logits [due lines, vocabulary]. Outside the packed masks `allowed`, they may hold anything."""


def common_prefix(sequences: list[Any]) -> Any:
    return sequences[0] if len(sequences) == 1 else os.path.commonprefix(sequences)  # noqa: RUF071


def private_copy(module: Any, config: Any = None, own_config: Any = None) -> Any:
    """A copy in evaluation mode that shares the weights, so that the user's model is never changed."""
    twin = copy.copy(module)
    twin.__dict__["training"] = False
    if config is not None and twin.__dict__.get("config") is config:
        twin.__dict__["config"] = own_config
    children = module._modules.items()
    twin.__dict__["_modules"] = {
        name: None if child is None else private_copy(child, config, own_config) for name, child in children
    }
    return twin
