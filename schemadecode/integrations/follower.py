"""Keeps a decoder in step with tokens that another loop has chosen."""

from __future__ import annotations

from typing import NamedTuple

from ..decoding.decoders.json_decoder import JsonDecoder
from ..decoding.decoders.reasoning import ReasoningDecoder
from ..decoding.protocol import Decoder
from ..decoding.steps.vetoes import judge
from ..sampling.row import Pick
from ..text.vocabulary import holds


def phase_of(decoder: Decoder) -> Decoder:
    return decoder.phase if isinstance(decoder, ReasoningDecoder) else decoder


class Follower(NamedTuple):
    """A decoder runs ahead over forced tokens, which the host writes one by one. It has written `taken`."""

    decoder: Decoder
    taken: int = 0

    def after(self, token: int, heard: list[Pick]) -> Follower | None:
        if ahead := self.ahead:
            return Follower(self._checked(heard, token), self.taken + 1) if token == ahead[0] else None
        if self.decoder.is_done:
            return self  # padding
        if not holds(self.decoder.mask(), token):
            return None
        decoder = self.decoder.copy()
        if not _insist(phase_of(decoder), heard, token):
            return None
        return Follower(decoder, min(self.taken + 1, len(decoder.stream)))

    @property
    def is_unchecked(self) -> bool:
        """Whether the unmasked top token is wanted where the next token is forced."""
        return self.taken in self.decoder.unchecked

    def _checked(self, heard: list[Pick], token: int) -> Decoder:
        if not self.is_unchecked:
            return self.decoder
        decoder = self.decoder.copy()
        decoder.check(self.taken, heard[0] if heard else Pick(token))
        return decoder

    @property
    def ahead(self) -> list[int]:
        """The next token, if the decoder has already taken it."""
        return self.decoder.stream[self.taken : self.taken + 1]

    @property
    def is_over(self) -> bool:
        return self.decoder.is_done and not self.ahead


def _insist(decoder: Decoder, heard: list[Pick], token: int) -> bool:
    """The token is already written, so it is too late to call it a loop."""
    if not isinstance(decoder, JsonDecoder):
        return decoder.offer(heard[0]._replace(token=token) if heard else Pick(token))
    for pick in heard:
        decoder.question.screen(pick)
    verdict = judge(decoder.cursor, Pick(token))
    if verdict.is_possible:
        decoder.accept(Pick(token), verdict)
    return verdict.is_possible
