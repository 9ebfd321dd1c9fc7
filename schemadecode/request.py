"""A schema and its settings. Keywords are parsed once, at a front door, and go no further."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .errors import concerning
from .schema.compiled import CompiledSchema, compile_cached
from .schema.examples import answer_text
from .schema.load.schema_text import SchemaText
from .schema.loading import load
from .settings import Generation, Options, as_settings

FREE_TEXT = SchemaText("")  # stands for the schema of a chat's reply that has none


@dataclass(frozen=True)
class Tools:
    """The calls that a reply may make, as one schema."""

    schema: SchemaText
    options: Options
    names: tuple[str, ...]
    instruction: str
    is_required: bool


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
    settings: Generation = field(default_factory=Generation)
    options: Options = field(default_factory=Options)
    chat: ChatOptions | None = None

    def check(self) -> CompiledSchema:
        """A mistake in the schema or an example should not cost a download, and this needs no model."""
        self.worked_examples  # noqa: B018
        return compile_cached(self.schema, self.options)

    @cached_property
    def worked_examples(self) -> tuple[tuple[str, str], ...]:
        """Each text with its answer, as the model would have to write that."""
        if not self.settings.examples:
            return ()
        schema, indent = compile_cached(self.schema, self.options), self.options.indent
        with concerning("examples"):
            return tuple((each.text, answer_text(each, schema, indent)) for each in self.settings.examples)


def parse_request(schema: Any, keywords: Mapping[str, Any]) -> Request:
    settings, options = as_settings(keywords)
    return Request(load(schema, options.limits), settings, options)
