"""What a loop needs from one answer that is being written."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np
from typing_extensions import Self

from ..sampling.row import Pick, Row
from .result import Result, Snapshot


class Decoder:
    """At each step a loop reads `mask` and `row`, and offers picks until one is taken.

    An answer may have phases, such as a thought and a document. By default, all is left to the present one.
    """

    @property
    def phase(self) -> Decoder:
        raise NotImplementedError

    @property
    def lead(self) -> list[int]:
        """The tokens of the phases before it."""
        return []

    @property
    def stream(self) -> list[int]:
        """All that the model is to see after the prompt. It may grow by several tokens, or be taken back."""
        return self.lead + self.phase.stream

    @property
    def text(self) -> bytes:
        """The part of the answer that is settled. It only grows."""
        return self.phase.text

    @property
    def is_done(self) -> bool:
        return self.phase.is_done

    @property
    def unchecked(self) -> list[int]:
        """Ascending indices of forced tokens in `stream`, whose unmasked top token is still unknown."""
        return [len(self.lead) + index for index in self.phase.unchecked]

    @property
    def unseen(self) -> Sequence[int]:
        """Ascending indices of forced tokens in `stream` that a fitted model is not to be shown."""
        return [len(self.lead) + index for index in self.phase.unseen]

    def check(self, index: int, pick: Pick) -> None:
        """`pick` has the forced token, and what the model thinks of it."""
        self.phase.check(index - len(self.lead), pick)

    def mask(self) -> np.ndarray:
        """The tokens that may still be offered at this step, as packed bits."""
        return self.phase.mask()

    def row(self) -> Row:
        return self.phase.row()

    def offer(self, pick: Pick) -> bool:
        """False asks for another pick, under a new `mask` and `row`."""
        return self.phase.offer(pick)

    def copy(self) -> Self:
        """A decoder in the same state that goes its own way."""
        twin, changing = copy.copy(self), (Decoder, list, dict)
        vars(twin).update(
            (name, each.copy()) for name, each in vars(self).items() if isinstance(each, changing)
        )
        return twin

    def snapshot(self) -> Snapshot:
        return Snapshot(self.text)

    def result(self) -> Result:
        """Runs the last check, which may call a user's validators."""
        return self.phase.result()
