"""A schema and its settings. Keywords are parsed once, at a front door, and go no further."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .schema.compiled import CompiledSchema, compile_cached
from .schema.examples import answer_text
from .schema.load.schema_text import SchemaText
from .schema.loading import load
from .settings import Generation, Options, as_settings


@dataclass(frozen=True)
class Request:
    schema: SchemaText
    settings: Generation = field(default_factory=Generation)
    options: Options = field(default_factory=Options)

    def check(self) -> CompiledSchema:
        """A mistake in the schema or an example should not cost a download, and this needs no model."""
        schema = compile_cached(self.schema, self.options)
        self.worked_examples(schema)
        return schema

    def worked_examples(self, schema: CompiledSchema) -> list[tuple[str, str]]:
        """Each text with its answer, as the model would have to write that."""
        return [
            (example.text, answer_text(example, schema, self.options.indent))
            for example in self.settings.examples
        ]


def parse_request(schema: Any, keywords: Mapping[str, Any]) -> Request:
    settings, options = as_settings(keywords)
    return Request(load(schema, options.limits), settings, options)
