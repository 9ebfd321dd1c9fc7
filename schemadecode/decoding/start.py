"""Puts together the decoder that a request asks for.

From the outside in: reasoning, log-probabilities, the choice between an answer and tool calls, the document.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add
from typing import Any

from ..errors import BudgetError, concerning
from ..grammar.compiled import Compiled
from ..readings.source import Readings
from ..requests.request import ChatOptions, Tools
from ..schema.grammars.load import TextGrammar
from ..settings.model import Settings
from ..text.vocabulary import Vocabulary
from .decoders.framed_calls import Callee, FramedCallsDecoder, frame_tokens
from .decoders.grammar_decoder import GrammarDecoder
from .decoders.json_decoder import JsonDecoder
from .decoders.logprobs import LogprobDecoder
from .decoders.reasoning import ReasoningDecoder, Thought, marker_tokens, whole_marker
from .decoders.text_decoder import TextDecoder
from .decoders.tool_calls import CallPatterns, ToolCallDecoder
from .evidence.lessons import Lessons
from .evidence.policy import steers_text
from .evidence.scorer import Scorer
from .evidence.values import Assessor
from .protocol import Decoder
from .rules.budget import NO_LIMIT, TokenCounter, TokenLimit
from .search.search import Search
from .steps.writing import first_cursor


@dataclass(frozen=True)
class Form:
    """What an answer may be, compiled. With no `document` or `grammar`, one that calls no tool is free."""

    vocabulary: Vocabulary
    document: Compiled | None
    adapter: Any = None  # turns the document's value into a type's
    calls: tuple[Compiled, ...] = ()  # the documents of `chat.tools`
    chat: ChatOptions | None = None
    thought_end: str | None = None  # the model's own
    lessons: Lessons = field(default_factory=Lessons)  # of the document's worked examples
    scorer: Scorer | None = None  # of the document's values, in place of the shipped one
    goes_back: bool = True  # False in another's loop, which cannot take tokens back
    abridges: bool = False  # whether the model was fitted without the document's forced punctuation
    grammar: TextGrammar | None = None

    def bound(self, readings: Readings, steers: bool) -> Form:
        with concerning("source"):
            document = self.document and self.document.bound(readings.source, readings, steers)
            calls = tuple(each.bound(readings.source, readings, steers) for each in self.calls)
        return replace(self, document=document, calls=calls)

    @property
    def uses_source(self) -> bool:
        return any(each and (each.has_quotes or each.reads) for each in (self.document, *self.calls))

    @property
    def shortest(self) -> float:
        """The tokens that are enough for any kind of answer."""
        lengths = [_shortest(self.document)] if self.document else []
        if tools := self.chat and self.chat.tools:
            first = tools.frames.first if tools.frames else ""
            frames = (len(frame_tokens(first, name, self.vocabulary)) for name in _callees(tools))
            lengths.append(min(map(add, frames, map(_shortest, self.calls))))
        return max(lengths, default=1)


def _shortest(compiled: Compiled) -> float:
    return TokenCounter(compiled.vocabulary).count(compiled.first_ending or b"")


def _callees(tools: Tools) -> Sequence[str | None]:
    """Whose each document is."""
    return tools.names if tools.frames and not tools.frames.key else [None]


def start_decoder(
    form: Form,
    settings: Settings,
    counted: list[int],
    limit: TokenLimit = NO_LIMIT,
    source: str | None = None,
) -> Decoder:
    """Raises if no answer fits. `counted` holds the prompt's tokens that the penalty counts.

    With no `source`, quotes are not yet bound, which is enough to try the settings.
    """
    readings = Readings(source or "", settings.locale, form.lessons.conventions)
    form = form if source is None else form.bound(readings, steers=form.goes_back and steers_text(settings))
    if form.chat and settings.budget <= limit.tokens:
        limit = TokenLimit(settings.budget)
    answers = _Answers(form, settings, counted, readings)
    if settings.reasoning_end is None:
        return answers.scored(limit)
    end = whole_marker(settings.reasoning_end, form.thought_end)
    marker = len(marker_tokens(end, form.vocabulary))
    needed = marker + form.shortest
    if needed > limit.tokens or needed == math.inf:
        answers.scored(limit)  # raises, if the answer is at fault by itself
        message = f"{limit} cannot hold the end marker and the shortest answer, which take {needed:.0f}"
        with concerning(_binding(limit, settings)):
            raise BudgetError(message, needed=int(needed))
    wanted = sys.maxsize if settings.reasoning_tokens is None else settings.reasoning_tokens
    # The answer's budget comes first. Where one limit covers both, the thought gets half of what is spare.
    is_shared = form.chat or settings.max_tokens is None
    spare = (limit.tokens - needed) / 2 if is_shared else limit.tokens - marker - settings.budget
    budget = int(max(0, min(wanted, spare)))
    thought = Thought(form.vocabulary, settings, counted, end, budget)
    return ReasoningDecoder(thought, answers.scored(limit.less(thought.longest)))


@dataclass(frozen=True)
class _Answers:
    form: Form
    settings: Settings
    counted: list[int]
    readings: Readings

    def scored(self, limit: TokenLimit) -> Decoder:
        answer, top = self._answer(limit), self.form.chat.top_logprobs if self.form.chat else None
        return answer if top is None else LogprobDecoder(answer, self.form.vocabulary, top)

    def _answer(self, limit: TokenLimit) -> Decoder:
        form, chat = self.form, self.form.chat or ChatOptions()
        document = self._document(form.document, "schema", limit, form.adapter) if form.document else None
        document = self._text(form.grammar, limit) if form.grammar else document
        if document and not chat.tools:
            return document
        budget = min(limit.tokens, self.settings.budget)
        free = TextDecoder(form.vocabulary, self.settings, self.counted, budget, *map(str.encode, chat.stops))
        if not chat.tools:
            return free

        def start_calls(spent: int) -> Decoder:
            assert chat.tools
            return self._calls(chat.tools, limit.less(spent))

        at_once = start_calls(0)  # raises now if no call fits
        patterns = CallPatterns.of(chat.tools.names, chat.tools.form.marker if chat.tools.form else "")
        decoder = ToolCallDecoder(patterns, free, start_calls, document, chat.tools.prose_is_answer)
        if chat.tools.is_required:
            decoder.begin_with(at_once)
        return decoder

    def _calls(self, tools: Tools, limit: TokenLimit) -> Decoder:
        form = self.form
        if not tools.frames:
            return self._document(form.calls[0], "tools", limit)
        callees = [
            Callee(name, 1, partial(self._text, tools.texts[name][1]), tools.texts[name][0])
            if name and name in tools.texts
            else Callee(name, _shortest(compiled), partial(self._document, compiled, "tools"))
            for name, compiled in zip(_callees(tools), form.calls, strict=True)
        ]
        with concerning(_binding(limit, self.settings)):
            return FramedCallsDecoder(
                tools.frames, callees, tools.most, form.vocabulary, self.settings, limit
            )

    def _text(self, grammar: TextGrammar, limit: TokenLimit) -> Decoder:
        with concerning("grammar"):
            return GrammarDecoder(
                grammar, self.form.vocabulary, self.settings, self.counted, limit, self.readings
            )

    def _document(self, compiled: Compiled, subject: str, limit: TokenLimit, adapter: Any = None) -> Decoder:
        form, settings = self.form, self.settings
        taught = (form.lessons, form.scorer) if compiled is form.document else ()
        assessor = Assessor(self.readings, compiled.passages, *taught)
        for kind in compiled.reads:  # on the caller's thread, and not on the batch's
            getattr(self.readings, kind)
        with concerning(subject), concerning(_binding(limit, settings), BudgetError):
            cursor = first_cursor(
                compiled, settings, self.counted, limit, assessor, form.goes_back, form.abridges
            )
        has_members = any(node.arrays or any(each.free for each in node.objects) for node in compiled.nodes)
        goes_back = form.goes_back and (
            cursor.task.policy.searches or (settings.guards_loops and has_members)
        )
        return (Search if goes_back else JsonDecoder)(cursor, adapter)


def _binding(limit: TokenLimit, settings: Settings) -> str:
    return "context" if limit.inside and limit.tokens < settings.budget else "max_tokens"
