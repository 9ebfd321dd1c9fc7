"""Notes the model's own log-probability for each token of an answer."""

from __future__ import annotations

from ...sampling.row import Pick, Row
from ...text.vocabulary import Vocabulary
from ..protocol import Decoder
from ..result import Snapshot, TokenLogprob


class LogprobDecoder(Decoder):
    """`settled` only grows, as `text` does. A forced token has only itself among its likeliest."""

    def __init__(self, inner: Decoder, vocabulary: Vocabulary, top: int) -> None:
        self.inner, self._pieces, self._top = inner, vocabulary.pieces, top
        self.settled: list[TokenLogprob] = []
        # By the hash of the stream that each pick would make, since a decoder may return to an old branch.
        self._picks: dict[int, Pick] = {}
        self._checked: dict[int, Pick] = {}  # by index in the stream

    @property
    def phase(self) -> Decoder:
        return self.inner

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

    def row(self) -> Row:
        row = self.inner.row()
        return row._replace(top=max(row.top, self._top))

    def offer(self, pick: Pick) -> bool:
        self._picks[hash((*self.stream, pick.token))] = pick
        is_taken = self.inner.offer(pick)
        self._settle()
        return is_taken

    def snapshot(self) -> Snapshot:
        return self.inner.snapshot()._replace(logprobs=tuple(self.settled))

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
