"""Notes the model's own log-probability for each token of an answer."""

from __future__ import annotations

import copy

import numpy as np

from ...sampling.row import Pick, Row
from ...text.vocabulary import Vocabulary
from ..protocol import Decoder
from ..result import Result
from ..snapshot import Snapshot, TokenLogprob


class LogprobDecoder:
    """`settled` only grows, as `text` does. A forced token has only itself among its likeliest."""

    def __init__(self, inner: Decoder, vocabulary: Vocabulary, top: int) -> None:
        self.inner, self._pieces, self._top = inner, vocabulary.pieces, top
        self.settled: list[TokenLogprob] = []
        # By the hash of the stream that each pick would make, since a decoder may return to an old branch.
        self._picks: dict[int, Pick] = {}
        self._checked: dict[int, Pick] = {}  # by index in the stream

    @property
    def stream(self) -> list[int]:
        return self.inner.stream

    @property
    def text(self) -> bytes | bytearray:
        return self.inner.text

    @property
    def is_done(self) -> bool:
        return self.inner.is_done and not self.unchecked

    @property
    def unchecked(self) -> list[int]:
        unsettled = range(len(self.settled), len(self.stream))
        unknown = [index for index in unsettled if self._key(index) not in self._picks]
        return sorted({*unknown, *self.inner.unchecked} - self._checked.keys())

    def check(self, index: int, pick: Pick) -> None:
        self._picks.setdefault(self._key(index), pick._replace(top=((pick.token, pick.raw),)))
        self._checked[index] = pick
        if self.unchecked:
            return  # the inner decoder hears last, since its last check may turn the stream back
        checked, self._checked = self._checked, {}
        for each in self.inner.unchecked:
            self.inner.check(each, checked[each])
        self._settle()

    def mask(self) -> np.ndarray:
        return self.inner.mask()

    def row(self) -> Row:
        row = self.inner.row()
        return row._replace(top=max(row.top, self._top))

    def offer(self, pick: Pick) -> bool:
        self._picks[hash((*self.stream, pick.token))] = pick
        is_taken = self.inner.offer(pick)
        self._settle()
        return is_taken

    def copy(self) -> LogprobDecoder:
        twin = copy.copy(self)
        twin.inner, twin.settled = self.inner.copy(), self.settled.copy()
        twin._picks, twin._checked = self._picks.copy(), self._checked.copy()
        return twin

    def snapshot(self) -> Snapshot:
        return self.inner.snapshot()._replace(logprobs=tuple(self.settled))

    def result(self) -> Result:
        return self.inner.result()

    def _key(self, index: int) -> int:
        return hash(tuple(self.stream[: index + 1]))

    def _settle(self) -> None:
        stream, length = self.stream, len(self.text)
        for index in range(len(self.settled), len(stream)):
            token = stream[index]
            start = self.settled[-1].end if self.settled else 0
            end = start + len(self._pieces[token])
            pick = self._picks.get(self._key(index))
            if pick is None or (end > length and not self.inner.is_done):
                return
            self.settled.append(TokenLogprob(token, pick.raw, pick.top[: self._top], start, end))
