"""What a loop needs from one answer that is being written."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ..sampling.row import Pick, Row
from .result import Result
from .snapshot import Snapshot


class Decoder(Protocol):
    """At each step a loop reads `mask` and `row`, and offers picks until one is taken."""

    @property
    def stream(self) -> list[int]:
        """All that the model is to see after the prompt. It may grow by several tokens, or be taken back."""

    @property
    def text(self) -> bytes | bytearray:
        """The part of the answer that is settled. It only grows."""

    @property
    def is_done(self) -> bool: ...

    @property
    def unchecked(self) -> list[int]:
        """Ascending indices of forced tokens in `stream`, whose unmasked top token is still unknown."""

    def check(self, index: int, pick: Pick) -> None:
        """`pick` has the forced token, and what the model thinks of it."""

    def mask(self) -> np.ndarray:
        """The tokens that may still be offered at this step, as packed bits."""

    def row(self) -> Row: ...

    def offer(self, pick: Pick) -> bool:
        """False asks for another pick, under a new `mask` and `row`."""

    def copy(self) -> Decoder:
        """A decoder in the same state that goes its own way."""

    def snapshot(self) -> Snapshot: ...

    def result(self) -> Result:
        """Runs the last check, which may call a user's validators."""
