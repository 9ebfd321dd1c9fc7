"""A model with its running batch. `Engine`, jobs and evaluations all build on this."""

from __future__ import annotations

import copy
import logging
import time
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TypeVar

from ..calibration.folder import Fitted
from ..decoding.decoders.text_decoder import TextDecoder
from ..decoding.evidence.lessons import Lessons
from ..decoding.evidence.scorer import Scorer
from ..decoding.rules.budget import TokenLimit
from ..decoding.start import Form, start_decoder
from ..devices.memory import spare_memory
from ..errors import InputError, SchemaDecodeError, SettingsError, concerning
from ..grammar.compiled import Compiled, compile_for_writing
from ..grammar.text_guide import TextGuide
from ..models.prompts import Encoded, Prompt, as_messages, encode, source_of, with_source
from ..models.protocol import Model, Runner
from ..requests.max_error import thresholds_for
from ..requests.request import FREE_TEXT, Request
from ..sampling.dispatch import choose_kernel, load_kernel
from ..schema.grammars.load import TextGrammar
from ..schema.prompt.outline import says_more
from ..settings.checks import Count, check
from ..settings.model import Example, Settings
from ..settings.penalty import check_token_ids
from ..text.spelling import SURROGATE
from . import calls
from .loop import Loop
from .scheduler import Scheduler
from .sequence import Sequence, refused
from .speculation import Drafter

_log = logging.getLogger(__name__)

Tag = TypeVar("Tag")

# With no `cache_tokens`, a request this long always fits, and this many blocks outlive their requests.
_LEAST_CACHE_TOKENS, _IDLE_BLOCKS = 32_768, 256
_CARD_CACHE_TOKENS = 2**17  # a batch of 64 with 2,048 each
_MOST_FOR_EXAMPLES = 0.8  # of the context
_USUAL_TOKEN_LENGTH = 6  # characters, at most
_TURN_TOKENS = 16  # more than a template puts round a message

Examples = tuple[tuple[str, str], ...]  # each text with its answer


@dataclass(frozen=True)
class Prepared:
    """A request, compiled for a model."""

    request: Request
    form: Form
    examples: Examples  # those that fit
    preface: str | None  # what the prompt says of the schema and the tools

    @property
    def compiled(self) -> Compiled:
        assert self.form.document
        return self.form.document


class Runtime:
    def __init__(
        self,
        model: Model,
        kernel: str = "auto",
        cache_tokens: int | None = None,
        fitted: Fitted | None = None,
    ) -> None:
        self.fitted = fitted
        self.model, self.vocabulary = model, model.vocabulary
        self.kernel = choose_kernel(model.device, kernel, self.vocabulary.size, model.precision)
        self._choose = load_kernel(self.kernel.name, may_fall_back=kernel == "auto")
        self._most_idle = _IDLE_BLOCKS if cache_tokens is None else None
        if cache_tokens is None:
            affordable = spare_memory(model.device) // model.token_bytes
            if model.device.type == "cuda":  # it is allocated whole there, so it must leave room for others
                affordable = int(min(affordable // 2, max(_CARD_CACHE_TOKENS, model.context)))
            cache_tokens = max(affordable, int(min(model.context, _LEAST_CACHE_TOKENS)))
        check("cache_tokens", cache_tokens, Count)
        self.cache_tokens = cache_tokens
        self.loop = self._new_loop(partial(model.runner, cache_tokens))

    def wrapped(self, wrap: Callable[[Runner], Runner]) -> Runtime:
        """The same model in a batch of its own, whose runner an evaluation can watch."""
        twin = copy.copy(self)
        twin.loop = self._new_loop(lambda: wrap(self.model.runner(self.cache_tokens)))
        return twin

    def prepare(self, request: Request) -> Prepared:
        """Raises for whatever would fail with every prompt."""
        with concerning("penalty"):
            check_token_ids(request.settings.penalty, self.vocabulary.size)
        form = self._form(request)
        reads = any(each and each.reads for each in (form.document, *form.calls))
        if request.settings.was_given("locale") and not reads and not request.is_part:
            with concerning("locale"):
                raise SettingsError(
                    "locale has no effect: it needs a number or a date, and grounded=True or x-quote"
                )
        start_decoder(form, request.settings, [])
        with concerning("examples"):
            examples = self._fitting(request.worked_examples, request.settings)
            if request.grammar:
                self._check_answers(request.grammar, request.settings.examples)
        thresholds, fitted = thresholds_for(request, self.model.precision), request.fitted
        scorer = Scorer(fitted.weights, fitted.scale, thresholds) if fitted and fitted.weights else None
        abridges = bool(fitted and fitted.is_abridged and not form.calls)
        form = replace(
            form, lessons=_lessons(examples if form.document else ()), scorer=scorer, abridges=abridges
        )
        return Prepared(request, form, examples, _preface(request, form, examples))

    def sequence(self, prepared: Prepared, prompt: Prompt, settings: Settings | None = None) -> Sequence:
        """A prompt that cannot be used gives a sequence that holds the error."""
        settings, started = settings or prepared.request.settings, time.monotonic()
        try:
            tokens, counted, media = self._encode(prepared, prompt, settings)
            limit, source = self.limit_after(tokens), _source(prompt, settings)
            decoder = start_decoder(prepared.form, settings, counted, limit, source)
            if media and (sight := self.model.sight):
                sight.look(media)
        except SchemaDecodeError as error:
            return refused(error)
        abridges = prepared.form.abridges
        return Sequence(
            tokens, decoder, settings.seed, settings.timeout, created=started, abridges=abridges, media=media
        )

    def single(self, request: Request, prompt: Prompt) -> Sequence:
        """`prepare` and `sequence`, within the request's timeout."""
        timeout, started = request.settings.timeout, time.monotonic()
        if timeout is None:
            return self.sequence(self.prepare(request), prompt)
        sequence = calls.within(timeout, lambda: self.sequence(self.prepare(request), prompt))
        sequence.created = started
        return sequence

    def room(self, prepared: Prepared, prompt: Prompt, settings: Settings) -> float:
        """The tokens that a prompt leaves. Raises if no document fits them, whatever the source."""
        limit = self.limit_after(self._encode(prepared, prompt, settings).tokens)
        start_decoder(prepared.form, settings, [], limit)
        return limit.tokens

    def prompt_tokens(self, prepared: Prepared, prompt: Prompt) -> list[int]:
        return self._encode(prepared, prompt, prepared.request.settings).tokens

    def text_sequence(
        self, prompt: Encoded, settings: Settings, kind: type[TextDecoder] = TextDecoder
    ) -> Sequence:
        budget = min(settings.budget, self.limit_after(prompt.tokens).tokens)
        decoder = kind(self.vocabulary, settings, prompt.counted, budget)
        return Sequence(prompt.tokens, decoder, settings.seed, settings.timeout)

    def run(
        self, work: Iterable[tuple[Tag, Sequence] | None], batch_size: int, in_order: bool = True
    ) -> Generator[tuple[Tag, Sequence]]:
        return calls.run(self.loop, work, batch_size, in_order)

    def _form(self, request: Request) -> Form:
        vocabulary, tools = self.vocabulary, request.chat and request.chat.tools
        document, documents = None, tools.documents if tools else ()
        with concerning("tools"):
            calls = tuple(compile_for_writing(schema, vocabulary, options) for schema, options in documents)
        if request.schema is not FREE_TEXT:
            with concerning("schema"):
                document = compile_for_writing(request.schema, vocabulary, request.options)
        settings = request.settings
        thought_end = (
            self.model.chat.thought_end(settings.chat_template_kwargs) if settings.reasoning_end else None
        )
        adapter, grammar = request.schema.adapter, request.grammar
        return Form(vocabulary, document, adapter, calls, request.chat, thought_end, grammar=grammar)

    def _check_answers(self, grammar: TextGrammar, examples: Iterable[Example]) -> None:
        for each in examples:
            tokens = self.vocabulary.lexer.tokenize_str(each.value)
            if not TextGuide.start(grammar, self.vocabulary).ends_with(tokens):
                raise SettingsError(
                    f"the answer of {each.place} does not fit the grammar: {each.value!r:.100}"
                )

    def _encode(self, prepared: Prepared, prompt: Prompt, settings: Settings) -> Encoded:
        if prepared.request.chat:  # its preface has already heeded the setting, and may hold tools
            settings = settings.but(show_schema=True)
        with concerning("prompt"):
            self._check_length(prompt)
            if prepared.request.fitted:  # the text of a job's row and of a call are to look the same
                prompt = as_messages(settings.source if prompt is None else prompt, None)
                settings = settings.but(show_schema=settings.show_schema is not False)
                if settings.max_error and len(prompt) > 1:
                    raise InputError("max_error was calibrated on documents alone: send one message")
            if prepared.form.uses_source and settings.source and prompt is not None:
                prompt = with_source(prompt, settings.source)
            tools = prepared.request.chat.tools if prepared.request.chat else None
            is_json = bool(prepared.form.document or tools)
            return encode(self.model, prompt, prepared.preface, settings, prepared.examples, tools, is_json)

    def _check_length(self, prompt: Prompt) -> None:
        """A text far past the limit is judged by its start: tokenising takes 100 bytes a character."""
        limit, messages = (
            min(self.model.context, self.cache_tokens),
            [] if prompt is None else as_messages(prompt, None),
        )
        text, length = "".join(message["content"] for message in messages), int(_USUAL_TOKEN_LENGTH * limit)
        while 2 * length < len(text):
            self.limit_after(self.model.chat.tokenize(text[:length])[:-_TURN_TOKENS], is_part=True)
            length *= 2

    def _fitting(self, examples: Examples, settings: Settings) -> Examples:
        """Examples that would leave a document next to no room are cut down to half of the context."""
        context = min(self.model.context, self.cache_tokens)

        def length(count: int) -> int:
            return len(encode(self.model, "Text", "", settings, examples[:count]).tokens)

        most = _MOST_FOR_EXAMPLES * context
        # No token is shorter than a byte, so most examples need not be tokenised to know that they fit.
        bound = sum(len(text.encode(errors="replace")) + _TURN_TOKENS for pair in examples for text in pair)
        if len(examples) < 2 or bound <= most / 2 or length(len(examples)) <= most:
            return examples
        count = max(bisect_right(range(1, len(examples)), context / 2, key=length), 1)
        _log.warning("Only the first %d of %d examples fit the context", count, len(examples))
        return examples[:count]

    def limit_after(self, prompt: list[int], is_part: bool = False) -> TokenLimit:
        context = self.model.context
        if len(prompt) >= min(context, self.cache_tokens):
            limit = f"the model takes {context:,} with its output"
            if len(prompt) < context:
                limit = f"the cache holds {self.cache_tokens:,} with its output: raise cache_tokens"
            with concerning("context"):
                raise InputError(
                    f"the prompt is too long: it has {'over ' * is_part}{len(prompt):,} tokens, and {limit}"
                )
        if self.cache_tokens < context:
            return TokenLimit(self.cache_tokens - len(prompt), f"cache_tokens={self.cache_tokens}")
        return TokenLimit(context - len(prompt), "the model's context window")

    def _new_loop(self, new_runner: Callable[[], Runner]) -> Loop:
        # The loop holds no reference to this object, so dropping an engine frees its model at once.
        sizes = self.vocabulary.size, self.cache_tokens, self._most_idle
        drafter = Drafter(self.vocabulary, self.model.context)
        return Loop(partial(Scheduler, new_runner, self._choose, *sizes, drafter), self.model.version)


_lessons = lru_cache(16)(Lessons)


def _preface(request: Request, form: Form, examples: Examples) -> str | None:
    chat = request.chat
    if grammar := request.grammar:  # a small model answers worse beside a grammar's text
        is_shown = (
            bool(grammar.choices) if request.settings.show_schema is None else request.settings.show_schema
        )
        outline = grammar.outline if is_shown else None
    elif form.document is None or _examples_say_all(request, form.document, examples):
        outline = None
    elif chat:
        outline = None if request.settings.show_schema is False else chat.outline
    else:
        outline = request.schema.outline
    tools = chat.tools.instruction if chat and chat.tools else None
    return "\n\n".join(filter(None, [tools, outline])) or None


def _examples_say_all(request: Request, compiled: Compiled, examples: Examples) -> bool:
    """A model quotes better from examples alone than beside a list of the keys that they already show."""
    may_leave_out = request.settings.show_schema is None and compiled.has_quotes and len(examples) > 1
    return may_leave_out and not says_more(request.schema.shown, [answer for _, answer in examples])


def _source(prompt: Prompt, settings: Settings) -> str:
    if settings.source is None:
        return source_of(prompt)
    if SURROGATE.search(settings.source):
        raise InputError("the source holds half of a surrogate pair, which is not a character")
    return settings.source
