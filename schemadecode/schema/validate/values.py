"""Turns output text into the value that the user gets, after the last check."""

from __future__ import annotations

import json
import math
from typing import Any

from pydantic import ValidationError

from ...errors import GenerationError, RefusalError
from ..load.files import without_repeats
from .instances import instance
from .validator import Validator


def checked_value(text: str, validator: Validator, adapter: Any = None) -> Any:
    """`adapter` is the Pydantic TypeAdapter, if the schema came from a type."""
    try:
        value = json.loads(
            text, object_pairs_hook=without_repeats, parse_float=_finite, parse_constant=_finite
        )
        json.dumps(value, ensure_ascii=False).encode()  # half of a surrogate pair raises
        fault = validator.fault(value)
    except (ValueError, RecursionError) as error:
        raise GenerationError(f"the output is not valid JSON: {error}", text) from error
    if fault:
        raise GenerationError(f"the output does not fit the schema: {fault}", text)
    return value if adapter is None else instance_of(text, validator, adapter)


def instance_of(text: str, validator: Validator, adapter: Any) -> Any:
    """For a text that fits the schema."""
    draft = json.loads(text)
    try:
        return instance(adapter, text, validator.readings(draft))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"/{step}" for step in first["loc"]) or "the root"
        message = f"the output fits the schema, but the type's own validation refuses {place}: {first['msg']}"
        refusal = RefusalError(message, text)
        refusal.draft = draft
        raise refusal from error


def _finite(digits: str) -> float:
    if not math.isfinite(number := float(digits)):
        raise ValueError(f"{digits:.40} is not a finite number")
    return number
