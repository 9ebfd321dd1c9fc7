"""`PenaltyLogitsProcessor`: the normalised penalty alone, for free text."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import dropwhile
from typing import Any

import numpy as np
from transformers import LogitsProcessor

from ..decoding.copies import SourceCopy, SpelledSource
from ..sampling.penalty import History
from ..sampling.reference import score
from ..sampling.row import Row
from ..sampling.step import pack, pack_mask
from ..settings.checks import check
from ..settings.penalty import Penalty, as_penalty, check_token_ids
from ..text.vocabulary import Vocabulary, vocabulary_of
from .external_mask import ExternalMask
from .host import NO_STOCK_PENALTY, Host, current_host
from .prefixes import Calls, State


def counted_tokens(
    prompt: Sequence[int], penalty: Penalty, tokenizer: Any, vocabulary: Vocabulary
) -> list[int]:
    if not penalty.count_prompt:
        return []
    unpadded = dropwhile(lambda token: token == tokenizer.pad_token_id, prompt)
    counts_all = penalty.exempt == "none"
    return [
        token for token in unpadded if token < vocabulary.size and (counts_all or vocabulary.pieces[token])
    ]


def prompt_text(prompt: Sequence[int], vocabulary: Vocabulary) -> str:
    pieces = (vocabulary.pieces[token] or b"\n" for token in prompt if token < vocabulary.size)
    return b"".join(pieces).decode(errors="replace")


class PenaltyLogitsProcessor(LogitsProcessor):
    """Stands in for `repetition_penalty`. Nothing is masked.

    Special tokens and digits are exempt, and so is a token that goes on with a copy of `source`.

    processor = PenaltyLogitsProcessor(Penalty(1.3, frequency=0.3), tokenizer)
    model.generate(**inputs, logits_processor=[processor])
    """

    def __init__(self, penalty: Penalty | float, tokenizer: Any, *, source: str | None = None) -> None:
        check("source", source, str | None)
        self._copy = SourceCopy(SpelledSource(source, in_json=False)) if source else None
        self._penalty, self._tokenizer = as_penalty(penalty), tokenizer
        vocabulary_of(tokenizer)  # raises now
        self._calls = Calls(self._start)

    @property
    def generate_kwargs(self) -> dict[str, Any]:
        """Arguments for `generate` that turn the model's own penalty off."""
        return dict(NO_STOCK_PENALTY)

    def reset(self) -> None:
        """Marks the start of a call, for a host other than transformers' `generate`."""
        self._calls.recent.clear()

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        host = current_host()
        scores = host.unpenalised(input_ids, scores)
        states = [prefix.state for prefix in self._calls.prefixes(input_ids.tolist(), scores.shape[1], host)]
        rows = [Row(state.adjustments(), ctrl=self._penalty.form == "ctrl") for state in states]
        return score(scores, pack(pack_mask(np.ones(scores.shape, bool)), rows, scores.device))[1]

    def _start(self, prompts: list[list[int]], width: int, host: Host) -> list[State]:
        vocabulary, penalty = vocabulary_of(self._tokenizer, width), self._penalty
        check_token_ids(penalty, width)

        @cache
        def first(prompt: tuple[int, ...]) -> State:
            counted = counted_tokens(prompt, penalty, self._tokenizer, vocabulary)
            return ExternalMask(
                vocabulary, penalty, History(penalty, counted, vocabulary.pieces), None, self._copy
            )

        return [first(tuple(prompt)) for prompt in prompts]
