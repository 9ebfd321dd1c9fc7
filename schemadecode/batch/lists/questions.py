"""Questions to the model about a part of a job's schema."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import cached_property, partial

from ...decoding.result import Result
from ...requests.request import Request
from ...scheduling.runtime import Prepared, Runtime
from ...schema.load.schema_text import SchemaText
from ...settings.model import Example
from ..asking import Asker, Steps
from ..chunking.chunks import NOWHERE
from ..chunking.excerpts import Excerpt
from ..chunking.merging import Found
from ..output.values import as_written
from .shapes import Schema


def derived(request: Request, schema: Schema, examples: tuple[Example, ...] = ()) -> Request:
    """It keeps the job's locale, though that part may have no number."""
    schema = {name: each for name, each in request.flat[0].items() if name == "$schema"} | schema
    settings = request.settings.but(examples=examples, confidence=True)
    return replace(
        request, schema=SchemaText(json.dumps(schema, ensure_ascii=False)), settings=settings, is_part=True
    )


class Questions:
    def __init__(
        self, runtime: Runtime, request: Request, schema: Schema, examples: tuple[Example, ...] = ()
    ) -> None:
        self._runtime, self._request = runtime, derived(request, schema, examples)

    @cached_property
    def _prepared(self) -> Prepared:
        return self._runtime.prepare(self._request)

    def answers(self, asker: Asker, texts: list[Excerpt]) -> Steps[list[Found | None]]:
        """The model's reading of each text by itself. None where it fails."""
        # The budget is ample, and ends a model that loops on a row.
        outcomes = yield (
            asker.sequence(self._prepared, each.text, len(self._request.schema.text) + len(each.text))
            for each in texts
        )
        loads = partial(as_written, request=self._request)
        return [
            Found.of(outcome, NOWHERE, loads).moved(text.locate)
            if isinstance(outcome, Result) and not outcome.closed
            else None
            for text, outcome in zip(texts, outcomes, strict=True)
        ]
