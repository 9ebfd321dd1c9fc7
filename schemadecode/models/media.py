"""What a prompt with images has beside its tokens."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import torch


@dataclass(eq=False)
class Picture:
    """One image, as a model takes it. Requests share it."""

    key: int  # from its digest, and below every token
    text: str  # that stands for it in a prompt
    length: int  # of that, in tokens
    count: int  # of the placeholders among those
    inputs: dict[str, Any]  # the vision tower's, until they have given the features
    grid: torch.Tensor | None = None  # its patches' rows and columns, where those set positions
    # [layers, placeholders, width]: the embeddings, and then what the first layers' outputs gain.
    features: torch.Tensor | None = None


@dataclass(eq=False)
class Media:
    """Placeholders are the same for all images, so the cache is given `keys` in place of the tokens."""

    tokens: list[int]
    keys: list[int]
    pictures: list[Picture] = field(default_factory=list)
    places: list[np.ndarray] = field(default_factory=list)  # of each picture's placeholders in the prompt
    positions: np.ndarray | None = None  # [3, tokens], where rotary positions are not the tokens' indices
    sees_ahead: bool = False  # whether an image's tokens attend to its later ones
    inputs: dict[str, Any] | None = None  # for a model that must be given the whole prompt in its own way

    def whole(self, stop: int) -> int:
        """Where a pass may end, at the earliest, if it is to reach `stop`."""
        while self.sees_ahead and 0 < stop < len(self.keys) and self.keys[stop] == self.keys[stop - 1] < 0:
            stop += 1
        return stop
