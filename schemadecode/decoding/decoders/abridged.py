"""An answer as a model sees it that was fitted without the punctuation which the grammar forces."""

from __future__ import annotations

from bisect import bisect_left

from ...sampling.row import Pick
from ..protocol import Decoder


class Abridged(Decoder):
    """It drives a decoder, whose own stream keeps every token."""

    def __init__(self, inner: Decoder) -> None:
        self.inner = inner
        self._catch_up()

    @property
    def phase(self) -> Decoder:
        return self.inner

    @property
    def stream(self) -> list[int]:
        return self._shown

    @property
    def unchecked(self) -> list[int]:
        return [bisect_left(self._places, index) for index in self.inner.unchecked]

    def check(self, index: int, pick: Pick) -> None:
        self.inner.check(self._places[index], pick)
        self._catch_up()

    def offer(self, pick: Pick) -> bool:
        is_taken = self.inner.offer(pick)
        self._catch_up()
        return is_taken

    def _catch_up(self) -> None:
        """The model has no opinion of a token that it is not shown."""
        inner = self.inner
        while unseen := [index for index in inner.unchecked if index in inner.unseen]:
            inner.check(unseen[0], Pick(inner.stream[unseen[0]]))
        stream, hidden = inner.stream, set(inner.unseen)
        self._places = [index for index in range(len(stream)) if index not in hidden]
        self._shown = [stream[index] for index in self._places]
