"""The last check of every result: jsonschema-rs, on the schema as the user wrote it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import jsonschema_rs

from ...errors import SchemaError
from ..load import versions
from ..load.openapi import in_standard_keywords
from ..load.places import Documents, Place
from ..normalise.formats import format_names, string_format
from ..pointers import pointer_of

# Ours: in a Python type's schema, how a value must reach the type if nothing is to be lost.
READ_AS = "x-read-as"


class Validator:
    def __init__(self, documents: Documents, places: Iterable[Place]) -> None:
        """`places` are those that the root leads to."""
        self.has_readings = any(READ_AS in each.text for each in documents.texts.values())
        schemas = in_standard_keywords(documents, places)
        others = {uri: _with_draft(schemas[uri], place.draft) for uri, place in documents.loaded.items()}
        # Older drafts know fewer formats, but we enforce them all in every draft.
        formats = (
            {name: _format_check(name) for name in format_names()} if documents.root.draft < 2019 else None
        )
        try:
            self._validator = versions.VALIDATORS[documents.root.draft](
                others.pop(documents.uri),
                base_uri=documents.uri,
                validate_formats=True,
                formats=formats,
                # A reference in an unused definition is never followed, so anything can stand in for it.
                retriever=lambda uri: others.get(uri, {}),
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            path = getattr(error, "instance_path", ())
            message = getattr(error, "message", str(error))
            raise SchemaError(f"the schema is malformed: {message[:300]}", pointer_of(path)) from error

    def fault(self, value: Any) -> str | None:
        """Why the value does not fit, or None if it does."""
        if self._validator.is_valid(value):
            return None
        error = next(self._validator.iter_errors(value))
        return f"{error.message[:300]} (at {pointer_of(error.instance_path) or 'the root'})"

    def readings(self, value: Any) -> dict[str, set[str]]:
        """For each pointer into a valid value, what READ_AS says in the schemas that fit there."""
        found: dict[str, set[str]] = {}
        for entry in self._validator.evaluate(value).annotations() if self.has_readings else ():
            notes = entry["annotations"]
            if isinstance(notes, dict) and READ_AS in notes:
                found.setdefault(entry["instanceLocation"], set()).add(str(notes[READ_AS]))
        return found


def _with_draft(schema: Any, draft: int) -> Any:
    if isinstance(schema, bool):
        return {} if schema else {"not": {}}
    return {**schema, "$schema": versions.URIS[draft]}


def _format_check(name: str) -> Any:
    return lambda text: (known := string_format(name)) is None or known.matches(text)
