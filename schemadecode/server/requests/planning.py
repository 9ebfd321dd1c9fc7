"""From a checked request to the sequences that will answer it. All that can be refused is refused here."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...decoding.decoders.logprobs import LogprobDecoder
from ...decoding.decoders.reasoning import ReasoningDecoder, Thought, marker_tokens
from ...decoding.decoders.stops import StoppingDecoder
from ...decoding.decoders.tool_calls import ToolCallDecoder, call_opening
from ...decoding.guards.budget import TokenCounter, TokenLimit
from ...decoding.protocol import Decoder
from ...decoding.start import start_decoder
from ...errors import BudgetError
from ...grammar.compiled import Compiled
from ...models.prompts import encode
from ...runtime import Runtime
from ...scheduling.sequence import Sequence
from ...settings import Generation, check_token_ids
from ..config import Config
from ..errors import blaming, unknown_model
from .grammars import SCHEMA_PARAM, Grammars, grammars_for
from .history import as_turns
from .settings import seed_for, settings_for
from .shapes import ChatRequest


@dataclass(frozen=True)
class Plan:
    request: ChatRequest
    grammars: Grammars
    sequences: list[Sequence]  # one for each choice
    closed_finish_reason: str


def plan_for(request: ChatRequest, runtime: Runtime, config: Config) -> Plan:
    if request.model != config.served_name:
        raise unknown_model(request.model, config.served_name)
    settings = settings_for(request, config)
    with blaming("logit_bias"):
        check_token_ids(settings.penalty, runtime.vocabulary.size)
    grammars = grammars_for(request, runtime.vocabulary)
    with blaming("messages"):
        prompt = encode(runtime.model, as_turns(request.messages, grammars.instructions), "", settings).tokens
    with blaming("messages", "context_length_exceeded"):
        room = runtime.limit_after(prompt)

    if room.tokens < settings.max_tokens:
        tightness = blaming("messages", "context_length_exceeded")
    else:
        room = TokenLimit(settings.max_tokens)
        tightness = blaming("max_completion_tokens" if request.max_completion_tokens else "max_tokens")
    with tightness:
        decoder = _Builder(request, grammars, runtime, settings).reply(room)
    sequences = [Sequence(prompt, decoder.copy(), seed_for(request, index)) for index in range(request.n)]
    return Plan(request, grammars, sequences, request.closed_finish_reason or config.closed_finish_reason)


class _Builder:
    """Nests the decoders of one reply: reasoning, around log-probabilities, around an answer or calls."""

    def __init__(
        self, request: ChatRequest, grammars: Grammars, runtime: Runtime, settings: Generation
    ) -> None:
        self._request, self._grammars, self._vocabulary = request, grammars, runtime.vocabulary
        self._settings = settings
        self._answer_settings = replace(settings, reasoning_end=None, reasoning_tokens=None)

    def reply(self, room: TokenLimit) -> Decoder:
        marker = self._settings.reasoning_end
        if marker is None:
            return self._scored(room)
        # The token limit covers both phases. The thought may take half of what the shortest answer leaves.
        needed = len(marker_tokens(marker, self._vocabulary)) + self._shortest_answer()
        if needed > room.tokens:
            self._answer(room)  # raises, if the answer is at fault by itself
            raise BudgetError(f"the end of the reasoning and the shortest answer take {needed:.0f} tokens")
        budget = min(self._settings.reasoning_tokens or 0, int(room.tokens - needed) // 2)
        thought = Thought(self._vocabulary, self._settings, [], marker, budget)
        return ReasoningDecoder(thought, self._scored(room._replace(tokens=room.tokens - thought.longest)))

    def _shortest_answer(self) -> float:
        documents = filter(None, [self._grammars.answer, self._grammars.calls])
        counts = (TokenCounter(self._vocabulary).count(each.first_ending or b"") for each in documents)
        return max(counts, default=1)

    def _scored(self, room: TokenLimit) -> Decoder:
        answer, request = self._answer(room), self._request
        return LogprobDecoder(answer, self._vocabulary, request.top_logprobs) if request.logprobs else answer

    def _answer(self, room: TokenLimit) -> Decoder:
        grammars, calls = self._grammars, self._grammars.calls
        at_once = self._document(calls, "tools", room) if calls else None  # raises now if no call fits
        if at_once and grammars.must_call:
            return at_once
        answer = self._document(grammars.answer, SCHEMA_PARAM, room) if grammars.answer else None
        stops = [stop.encode() for stop in self._request.stop]
        free = StoppingDecoder(self._vocabulary, self._answer_settings, room.tokens, stops)
        if not calls:
            return answer or free

        def start_calls(spent: int) -> Decoder:
            return self._document(calls, "tools", room._replace(tokens=room.tokens - spent))

        return ToolCallDecoder(call_opening(grammars.tool_names), free, start_calls, answer)

    def _document(self, compiled: Compiled, param: str, room: TokenLimit) -> Decoder:
        with blaming(param, "invalid_schema", but=BudgetError):
            return start_decoder(compiled, self._answer_settings, [], room, source=self._grammars.source)
