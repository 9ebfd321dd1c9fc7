"""The tokens that the engine would give the model for a row, if the model wrote its label."""

from __future__ import annotations

from typing import NamedTuple

from ..decoding.steps.vetoes import judge
from ..decoding.steps.writing import extended, first_cursor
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


def target_for(prompt: list[int], answer: str, compiled: Compiled, abridges: bool = False) -> Target:
    """Raises if the mask does not allow the answer."""
    vocabulary, text = compiled.vocabulary, answer.encode()
    settings = Settings(max_tokens=len(text) + 1, on_budget="error", allowance=False)
    cursor, chosen = first_cursor(compiled, settings, abridges=abridges)._replace(ledger=None), set()
    usual, offset = {}, 0
    for token in vocabulary.lexer.tokenize_bytes(text):
        usual[offset] = token
        offset += len(vocabulary.pieces[token])
    while len(cursor.text) < len(text):
        at = len(cursor.text)
        # Forced text may end inside one of the tokenizer's own tokens.
        pick = Pick(usual[at] if at in usual else vocabulary.lexer.tokenize_bytes(text[at:])[0])
        verdict = judge(cursor, pick)
        if verdict.refusal or not text.startswith(cursor.text):
            raise InputError(f"the mask does not allow it, at {cursor.position.pointer() or 'the root'}")
        chosen.add(len(cursor.stream))
        cursor = extended(cursor._replace(unread=()), pick, verdict)
    shown = sorted(set(range(len(cursor.stream))) - set(cursor.unseen))
    tokens, is_open = [cursor.stream[index] for index in shown], [index in chosen for index in shown]
    if not cursor.is_over:  # a number may go on
        return Target(prompt, [*tokens, vocabulary.eos[0]], [*is_open, True])
    return Target(prompt, tokens, is_open)
