"""Mask, guards, penalty and closing inside transformers' `generate`, and Outlines."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from transformers import LogitsProcessor

from ..decoding.decoders.json_decoder import JsonDecoder
from ..decoding.decoders.reasoning import ReasoningDecoder
from ..decoding.result import Result
from ..decoding.rules.budget import TokenLimit
from ..decoding.rules.overruling import Reason
from ..decoding.start import Form, start_decoder
from ..errors import BudgetError, BudgetWarning, GenerationError, InputError, SettingsError
from ..settings.checks import Natural, check
from ..settings.model import Settings
from ..settings.penalty import check_token_ids
from ..text.vocabulary import Vocabulary, vocabulary_of
from .candidate_filter import Candidates, filtered_scores
from .follower import Follower, phase_of
from .host import NO_STOCK_PENALTY, Host, current_host
from .penalty_processor import counted_tokens, prompt_text
from .prefixes import Calls, Prefix, State

_HOSTS_OWN = (
    "temperature",
    "top_k",
    "top_p",
    "min_p",
    "seed",
    "show_schema",
    "confidence",
    "max_error",
    "chat_template_kwargs",
    "timeout",
    "instruction",
    "examples",
)


def check_options(options: Mapping[str, Any]) -> None:
    if misplaced := [name for name in _HOSTS_OWN if name in options]:
        raise SettingsError(
            f"a processor takes no {misplaced[0]}: the prompt and the sampling are the host's"
        )


class MaskingProcessor(LogitsProcessor):
    """Keeps every row of a `generate` call valid. It may be reused, by one call at a time."""

    def __init__(self, tokenizer: Any, settings: Settings, eos_token_id: int | Sequence[int] | None) -> None:
        ends = eos_token_id if isinstance(eos_token_id, Sequence) else [eos_token_id]
        self._ends = [token for token in ends if token is not None]
        for token in self._ends:
            check("eos_token_id", token, Natural)
        self._tokenizer, self._settings = tokenizer, settings
        self._calls = Calls(self._start)
        self._vocabulary = vocabulary_of(tokenizer, None, self._ends)
        forms = self._forms(self._vocabulary)
        if settings.source is None and any(each.document and each.document.has_quotes for each in forms):
            raise InputError("the schema has a quote, and a processor cannot tell the source: give `source`")
        self._first = [
            start_decoder(each, settings, [], source=settings.source) for each in forms
        ]  # raises now

    @property
    def generate_kwargs(self) -> dict[str, Any]:
        """Arguments for `generate` that turn the model's own penalty off, and leave room for the ending."""
        first = self._first[0]
        arguments = NO_STOCK_PENALTY | {"eos_token_id": list(self._vocabulary.eos)}
        if self._settings.max_tokens is not None:
            reasoning = first.thought.longest if isinstance(first, ReasoningDecoder) else 0
            arguments["max_new_tokens"] = reasoning + self._settings.max_tokens + 1
        return arguments

    def reset(self) -> None:
        """Marks the start of a call, for a host other than transformers' `generate`."""
        self._calls.recent.clear()

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        host = current_host()
        scores = host.unpenalised(input_ids, scores)
        prefixes = self._calls.prefixes(input_ids.tolist(), scores.shape[1], host)
        rows = [self._candidates(prefix) for prefix in prefixes]
        result = filtered_scores(rows, scores)
        for prefix, row in zip(prefixes, rows, strict=True):
            prefix.note(row.heard)
        return result

    def results(self, sequences: Any) -> list[Result]:
        """For each sequence that the last `generate` call returned, with its prompt, the checked result."""
        rows = torch.as_tensor(getattr(sequences, "sequences", sequences)).tolist()
        return [self._result(index, len(rows), tokens) for index, tokens in enumerate(rows)]

    def _candidates(self, prefix: Prefix) -> Candidates:
        ends = Candidates(certain=list(self._vocabulary.eos))
        if prefix.is_dead:  # a beam that was kept for want of others, at a score of -inf
            return ends
        follower: Follower = prefix.state
        phase = phase_of(follower.decoder)
        if not follower.is_over:
            return (
                Candidates(None, follower.ahead, follower.is_unchecked)
                if follower.ahead
                else Candidates(phase)
            )
        if isinstance(phase, JsonDecoder) and phase.cursor.noted(Reason.BUDGET):
            warnings.warn("a document was closed early to fit its budget", BudgetWarning, stacklevel=1)
        return ends

    def _result(self, index: int, count: int, tokens: list[int]) -> Result:
        for call in self._calls.recent:
            row = index * len(call.prompts) // count
            if not (path := call.path(row, tokens, unseen=math.inf)):
                continue
            state: Follower | None = path[-1].state
            if state is None:
                raise GenerationError(f"sequence {index} holds a token that the processor had banned")
            if not state.is_over:
                cut = b"".join(
                    self._vocabulary.pieces[token] for token in state.decoder.stream[: state.taken]
                )
                message = f"generate stopped before document {index} ended: use max_tokens"
                raise BudgetError(message, cut.decode(errors="replace"))
            return replace(state.decoder.result(), prompt_tokens=len(call.prompts[row]))
        raise InputError(f"sequence {index} does not start with a prompt of the last generate call")

    def _forms(self, vocabulary: Vocabulary) -> list[Form]:
        """One for all prompts, or one for each."""
        raise NotImplementedError

    def _start(self, prompts: list[list[int]], width: int, host: Host) -> list[State]:
        check_token_ids(self._settings.penalty, width)
        ends = [*self._ends, *(token for token in host.ends if token < width)]
        forms = self._forms(vocabulary := vocabulary_of(self._tokenizer, width, ends))
        if len(prompts) % len(forms):
            raise InputError(f"there are {len(forms)} schemas for a batch of {len(prompts)} rows")
        # A limit that was given to `generate` is a budget too. Its end token takes one place.
        limit = TokenLimit(host.max_length - len(prompts[0]) - 1, name="generate's max_new_tokens, a limit")
        is_budget = host.is_limit_given and limit.tokens < math.inf and not self._settings.on_budget
        settings = self._settings.but(on_budget="close") if is_budget else self._settings
        if not host.is_limit_given:  # nobody asked for a document to be closed within transformers' 20 tokens
            settings = settings.but(on_budget="error")

        @cache
        def first(index: int, prompt: tuple[int, ...]) -> State:
            counted = counted_tokens(prompt, settings.penalty, self._tokenizer, vocabulary)
            source = prompt_text(prompt, vocabulary) if settings.source is None else settings.source
            return Follower(start_decoder(forms[index], settings, counted, limit, source))

        return [first(row * len(forms) // len(prompts), tuple(each)) for row, each in enumerate(prompts)]
