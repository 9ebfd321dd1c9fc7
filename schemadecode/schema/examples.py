"""Checks a worked example, and writes its answer as the model would have to."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

from ..errors import InputError
from ..settings import Example
from .compiled import CompiledSchema
from .graph.ordering import in_order, with_nulls
from .pointers import child_pointer
from .validate.quoting import unquoted


def plain_value(example: Example) -> Any:
    """An example may hold an instance of the schema's type."""
    from pydantic_core import to_jsonable_python

    try:
        return to_jsonable_python(example.value, by_alias=True)
    except ValueError as error:
        raise InputError(f"{example.place}: its value is not JSON: {error}") from error


def valid_value(example: Example, schema: CompiledSchema) -> Any:
    value = plain_value(example)
    for pointer in _not_finite(value):
        raise InputError(
            f"{example.place}: {pointer or 'the value'} is NaN or infinite, which JSON lacks: use null"
        )
    if schema.validator.fault(value):
        value = with_nulls(value, [schema.root])
    if unfit := schema.validator.fault(value):
        raise InputError(f"{example.place}: 'expected' does not fit the schema: {unfit}")
    return value


def answer_text(example: Example, schema: CompiledSchema, indent: int | None) -> str:
    value = valid_value(example, schema)
    for pointer in unquoted(value, schema.root, example.text):
        raise InputError(f"{example.place}: {pointer or 'the value'} must be a quote, and is not in the text")
    return as_written(value, schema, indent)


def as_written(value: Any, schema: CompiledSchema, indent: int | None) -> str:
    # A model that followed another order of keys would skip some.
    return json.dumps(in_order(value, [schema.root]), ensure_ascii=False, indent=indent)


def _not_finite(value: Any, pointer: str = "") -> Iterator[str]:
    if isinstance(value, float) and not math.isfinite(value):
        yield pointer
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _not_finite(item, child_pointer(pointer, key))
