"""One prompt and its decoder, on their way through the scheduler."""

from __future__ import annotations

import itertools
import math
import time
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

from ..decoding.decoders.abridged import Abridged
from ..decoding.protocol import Decoder
from ..decoding.result import Result
from ..errors import GenerationError
from ..models.media import Media
from ..sampling.row import Pick, Row

_ids = itertools.count()


@dataclass(eq=False)
class Sequence:
    """From when it is added until it has ended, only the scheduler's thread may touch it."""

    prompt: list[int]
    decoder: Decoder
    seed: int | None = None
    timeout: float | None = None
    error: BaseException | None = None
    caller: object = None  # callers take turns
    is_abandoned: bool = False  # any thread may set this
    id: int = field(default_factory=_ids.__next__)
    created: float = field(default_factory=time.monotonic)
    abridges: bool = False
    media: Media | None = None
    shown: Decoder = field(init=False)  # the decoder as the model sees it, which is what a scheduler drives
    _draw: float | None = field(default=None, init=False)
    _is_drawn: bool = field(default=False, init=False)  # whether the latest row is sampled

    def __post_init__(self) -> None:
        self.shown = Abridged(self.decoder) if self.abridges else self.decoder

    @property
    def is_over(self) -> bool:
        return self.error is not None or self.decoder.is_done

    @property
    def deadline(self) -> float:
        return math.inf if self.timeout is None else self.created + self.timeout

    @property
    def written(self) -> str:
        return self.decoder.text.decode(errors="replace")

    def twin(self, seed: int | None) -> Sequence:
        """Another answer to the same prompt."""
        return replace(self, decoder=self.decoder.copy(), seed=seed, id=next(_ids))

    def row(self) -> Row:
        row = self.decoder.row()
        self._is_drawn = bool(row.sampling.temperature)
        if not self._is_drawn:
            return row
        if self._draw is None:
            self._draw = self._draws.random()
        return row._replace(draw=self._draw)

    def offer(self, pick: Pick) -> None:
        """Only this uses up a draw, so a seed's output does not depend on how passes are cut."""
        self._draw = None if self._is_drawn else self._draw
        self.shown.offer(pick)

    def fail(self, message: str) -> None:
        self.error = GenerationError(message, self.written)

    def result(self) -> Result:
        if self.error:
            raise self.error
        return replace(self.decoder.result(), prompt_tokens=len(self.prompt))

    @cached_property
    def _draws(self) -> np.random.Generator:
        # The prompt is part of the seed, so rows are independent of one another and of their order.
        digest = zlib.crc32(np.array(self.prompt, np.int32).tobytes())
        return np.random.default_rng(None if self.seed is None else [self.seed, digest])


class _NoDecoder:
    stream: list[int] = []  # noqa: RUF012
    text, is_done = b"", True


def refused(error: Exception) -> Sequence:
    """A sequence that failed before it could begin."""
    return Sequence([], cast(Decoder, _NoDecoder()), error=error)
