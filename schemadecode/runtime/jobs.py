"""A request together with its prompt, as the scheduler sees it."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ..errors import GenerationError, SchemaDecodeError
from ..sampling.step import NO_TOKEN, Row


@dataclass(eq=False)
class Job:
    request: Any  # a Request or FreeRequest, or None if `error` came before one could be made
    prompt: list[int] = field(default_factory=list)
    error: SchemaDecodeError | None = None
    watch: Callable[[torch.Tensor], object] | None = None  # sees each step's logits, and may change them
    seconds: float = 0.0  # its line's share of each step's time

    @cached_property
    def _draws(self) -> np.random.Generator:
        # The prompt is part of the seed, so rows are independent of one another and of their order.
        seed, digest = self.request.settings.seed, zlib.crc32(np.array(self.prompt, np.int32).tobytes())
        return np.random.default_rng(None if seed is None else [seed, digest])

    @property
    def is_over(self) -> bool:
        return self.error is not None or self.request.is_done

    def fill_mask(self, out: np.ndarray) -> None:
        try:
            out[:] = self.request.mask().view(np.int32)[: len(out)]
        except SchemaDecodeError as error:
            self.error = error

    def row(self) -> Row:
        settings = self.request.settings
        draw = self._draws.random() if settings.sampling.temperature else 0.0
        return Row(self.request.adjustments(), settings.sampling, draw, settings.penalty.form == "ctrl")

    def offer(self, token: int, logprob: float, mask: np.ndarray) -> bool:
        """Whether the row is settled for this step. If not, `mask` has been narrowed for another try."""
        try:
            if token == NO_TOKEN:
                message = "the model's logits hold NaN or +inf, or no allowed token has a finite one"
                raise GenerationError(f"{message}; try another dtype", self.request.written)
            if self.request.offer(token, logprob):
                return True
        except SchemaDecodeError as error:
            self.error = error
            return True
        self.fill_mask(mask)
        return self.is_over
