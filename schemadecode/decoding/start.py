"""Puts together the decoder that some settings ask for."""

from __future__ import annotations

import math
from typing import Any

from ..errors import BudgetError
from ..grammar.compiled import Compiled
from ..settings import Generation
from .decoders.json_decoder import JsonDecoder
from .decoders.reasoning import DEFAULT_TOKENS, ReasoningDecoder, Thought, marker_tokens
from .guards.budget import NO_LIMIT, TokenCounter, TokenLimit
from .protocol import Decoder
from .search.key_weighing import KeyWeighingDecoder, has_choice_of_keys
from .search.weighing import WeighingDecoder

DEFAULT_ALLOWANCE = 2.0


def start_decoder(
    compiled: Compiled,
    settings: Generation,
    counted: list[int],
    limit: TokenLimit = NO_LIMIT,
    adapter: Any = None,
    source: str | None = None,
) -> Decoder:
    """Raises if no document fits. `counted` holds the prompt's tokens that the penalty counts.

    With no `source`, quotes are not yet bound, which is enough to try the settings.
    """
    if source is not None:
        compiled = compiled.bound(source)

    def answer(limit: TokenLimit) -> Decoder:
        decoder = JsonDecoder(compiled, settings, counted, limit, adapter, source)
        return _weighed(decoder, source or "")

    if settings.reasoning_end is None:
        return answer(limit)
    vocabulary = compiled.vocabulary
    marker = len(marker_tokens(settings.reasoning_end, vocabulary))
    shortest = TokenCounter(vocabulary).count(compiled.first_ending or b"")
    if shortest <= limit.tokens < marker + shortest < math.inf:
        raise BudgetError(f"{limit} cannot hold the end marker and a document", needed=int(marker + shortest))
    wanted = DEFAULT_TOKENS if settings.reasoning_tokens is None else settings.reasoning_tokens
    # Where room is short, the document's budget comes first.
    budget = int(max(0, min(wanted, limit.tokens - marker - settings.max_tokens)))
    thought = Thought(vocabulary, settings, counted, settings.reasoning_end, budget)
    rest = limit._replace(tokens=limit.tokens - thought.longest)
    return ReasoningDecoder(thought, answer(rest))


def _weighed(decoder: JsonDecoder, source: str) -> Decoder:
    compiled, allowance = decoder.compiled, decoder.settings.allowance
    if allowance is False:
        return decoder
    if allowance is not None or compiled.options.grounded or compiled.has_quotes:
        return WeighingDecoder(decoder, DEFAULT_ALLOWANCE if allowance is None else allowance)
    # Sampling keeps its distribution, unless weighing is asked for.
    if not decoder.settings.sampling.temperature and has_choice_of_keys(compiled.nodes):
        return KeyWeighingDecoder(decoder, DEFAULT_ALLOWANCE, source)
    return decoder
