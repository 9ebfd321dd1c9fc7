"""A schema and its settings. Keywords are parsed once, at a front door, and go no further."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..calibration.folder import Fitted
from ..errors import SchemaError, SettingsError, concerning
from ..schema.compiled import CompiledSchema, compile_cached
from ..schema.examples import quoted_in, worked
from ..schema.grammars.load import KINDS, TextGrammar, load_grammar
from ..schema.load.flat import flattened
from ..schema.load.schema_text import SchemaText
from ..schema.loading import load
from ..settings.checks import check_names
from ..settings.model import Settings
from ..settings.parts import GrammarOptions
from ..text.call_form import CallForm
from ..text.witnesses import shortest

_log = logging.getLogger(__name__)

FREE_TEXT = SchemaText("")  # stands for the schema of an answer that is not JSON
_ONLY_FOR_JSON = (
    *("grounded", "locale", "allowance", "confidence", "max_error", "on_budget"),
    *("key_order", "extra_keys", "indent", "refs", "backend", "limits"),
)


@dataclass(frozen=True)
class Tools:
    """The calls that a reply may make, in the model's own `form`, or else as one JSON list."""

    documents: tuple[
        tuple[SchemaText, GrammarOptions], ...
    ]  # one for each tool, where the form has the name apart
    names: tuple[str, ...]
    shown: tuple[Mapping[str, Any], ...]  # for the chat template
    instruction: str | None  # in its place
    is_required: bool
    most: int
    form: CallForm | None
    prose_is_answer: bool = False  # the prompt asks for words if no further call is needed
    frames: CallForm | None = None  # what is written round each call: `form`, unless a tool takes a text
    # By name, for a tool that takes a text: the tokens that ask the model for it, and its grammar.
    texts: Mapping[str, tuple[tuple[int, ...], TextGrammar]] = field(default_factory=dict)


@dataclass(frozen=True)
class ChatOptions:
    """What only a chat's reply has. Its `max_tokens` covers its reasoning too."""

    tools: Tools | None = None
    outline: str | None = None  # how the prompt words the schema
    stops: tuple[str, ...] = ()  # for free text
    top_logprobs: int | None = None  # None reports no log-probabilities


@dataclass(frozen=True)
class Request:
    schema: SchemaText
    settings: Settings = field(default_factory=Settings)
    chat: ChatOptions | None = None
    fitted: Fitted | None = None  # the model's folder, if this is the task that it was fitted to
    is_piece: bool = False  # of a long document, which may lack what the schema requires
    is_part: bool = False  # of a job's schema, for which some settings may have no use
    grammar: TextGrammar | None = None  # of an answer that is not JSON

    def but(self, **changes: Any) -> Request:
        return replace(self, settings=self.settings.but(**changes))

    def check(self) -> CompiledSchema:
        """A mistake in the schema or an example should not cost a download, and this needs no model."""
        self.worked_examples  # noqa: B018
        return compile_cached(self.schema, self.options)

    @cached_property
    def options(self) -> GrammarOptions:
        options = self.settings.grammar
        if options.grounded is None and self.settings.examples:
            with concerning("examples"):
                taught = quoted_in(self.settings.examples, compile_cached(self.schema, options))
            options = replace(options, taught=frozenset(taught.items()))
        return replace(options, partial=self.is_piece)

    @cached_property
    def flat(self) -> list[Any]:
        """The schema, as `comparable` takes it."""
        return flattened(self.check().documents)

    @cached_property
    def worked_examples(self) -> tuple[tuple[str, str], ...]:
        """Each text with its answer, as the model would have to write that."""
        if not self.settings.examples:
            return ()
        if self.schema is FREE_TEXT:
            for each in self.settings.examples:
                if not isinstance(each.value, str):
                    raise SettingsError(f"{each.place} needs an answer that is text, not {each.value!r:.100}")
            return tuple((each.text, each.value) for each in self.settings.examples)
        schema = compile_cached(self.schema, self.options)
        with concerning("examples"):
            return worked(self.settings.examples, schema, self.options.indent)


def parse_request(
    schema: Any,
    keywords: Mapping[str, Any],
    fitted: Fitted | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Request:
    """A fitted folder supplies the schema, and for its own task, the settings that come before `defaults`."""
    settings = Settings.of(keywords, defaults)
    if schema is None and not fitted:
        raise SchemaError("a schema is needed, unless the model is a folder that `fit` wrote")
    text = fitted.schema if fitted and schema is None else load(schema, settings.limits)
    if fitted and not is_its_task(fitted, text, settings.grammar):
        _log.warning("The model was fitted to a schema with other fields, so its settings are not used")
        fitted = None
    if fitted:  # an iterator of examples can be read only once
        given = {name: getattr(settings, name) for name in settings.model_fields_set}
        settings = Settings.of(given, {**(defaults or {}), **fitted.defaults})
    return Request(text, settings, fitted=fitted)


def parse_text_request(keywords: Mapping[str, Any]) -> Request:
    """For a text under `regex`, `grammar` or `choices`, or under none."""
    check_names("option", keywords, [*KINDS, *Settings.model_fields])
    settings = Settings.of({name: each for name, each in keywords.items() if name not in KINDS})
    for name in filter(settings.was_given, _ONLY_FOR_JSON):
        raise SettingsError(f"{name} is for JSON, and has no effect on a text: leave it out")
    return Request(FREE_TEXT, settings, grammar=load_grammar(keywords))


def is_its_task(fitted: Fitted, schema: SchemaText, options: GrammarOptions) -> bool:
    """Clients reword a schema before they send it, so the same fields are enough."""
    if schema.text == fitted.schema.text:
        return True
    own = compile_cached(fitted.schema, replace(options, refs=fitted.refs or None))
    return _keys(own) == _keys(compile_cached(schema, options)) != set()


def _keys(schema: CompiledSchema) -> set[str | None]:
    members = (member for machine in schema.root.objects for member in machine.named)
    return {shortest(member.key.language) for member in members if member.key}
