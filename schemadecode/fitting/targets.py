"""The tokens that the engine would give the model for a row, if the model wrote its label."""

from __future__ import annotations

from typing import NamedTuple

from ..decoding.decoders.json_decoder import JsonDecoder
from ..errors import InputError
from ..grammar.compiled import Compiled
from ..sampling.row import Pick
from ..settings.model import Settings


class Target(NamedTuple):
    prompt: list[int]
    answer: list[int]
    is_open: list[bool]  # for each token of the answer, whether the grammar leaves it to the model

    @property
    def size(self) -> int:
        return len(self.prompt) + len(self.answer)


def target_for(prompt: list[int], answer: str, compiled: Compiled) -> Target:
    """Raises if the mask does not allow the answer."""
    vocabulary, text = compiled.vocabulary, answer.encode()
    decoder = JsonDecoder(compiled, Settings(max_tokens=len(text) + 1, on_budget="error"), [])
    usual, offset = {}, 0
    for token in vocabulary.lexer.tokenize_bytes(text):
        usual[offset] = token
        offset += len(vocabulary.pieces[token])
    while len(decoder.text) < len(text):
        at = len(decoder.text)
        # Forced text may end inside one of the tokenizer's own tokens.
        token = usual[at] if at in usual else vocabulary.lexer.tokenize_bytes(text[at:])[0]
        verdict = decoder.judge(token)
        if verdict.position is None or not text.startswith(decoder.text):
            raise InputError(f"the mask does not allow it, at {decoder.position.pointer() or 'the root'}")
        decoder.accept(Pick(token), verdict)
    is_open = [not step.is_forced for step in decoder.steps]
    if decoder.position.live and decoder.position.is_complete and not decoder.pending and not decoder.is_done:
        return Target(prompt, [*decoder.stream, vocabulary.eos[0]], [*is_open, True])  # a number may go on
    return Target(prompt, decoder.stream, is_open)
