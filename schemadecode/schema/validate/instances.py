"""Turns valid JSON text into an instance of a type, losing nothing on the way."""

from __future__ import annotations

import dataclasses
import json
from collections import deque
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from ..pointers import scalars_in, with_scalars


class _Digits(str):
    """A number with a point or an exponent, as it was written."""


def instance(adapter: Any, text: str, readings: dict[str, set[str]]) -> Any:
    """`adapter` is a Pydantic TypeAdapter, and `readings` come from the validator."""
    value = _validated(adapter, text, readings)
    return _settled(value) if any("list" in each for each in readings.values()) else value


def _validated(adapter: Any, text: str, readings: dict[str, set[str]]) -> Any:
    """Pydantic reads a JSON number into a float first, so a Decimal's digits must reach it some other way."""
    exact = {at for at, ways in readings.items() if ways & {"digits", "object"} and "float" not in ways}
    parsed = json.loads(text, parse_float=_Digits) if exact else None
    lossy = {at for at, each in scalars_in(parsed) if at in exact and _is_lossy(each)}
    if not lossy:
        return adapter.validate_json(text)
    as_objects = any("object" in readings[pointer] for pointer in lossy)

    def read(pointer: str, each: Any) -> Any:
        if pointer in lossy:
            return Decimal(each) if as_objects else str(each)
        return float(each) if isinstance(each, _Digits) else each

    value = with_scalars(parsed, read)
    return (
        adapter.validate_python(value, strict=False)
        if as_objects
        else adapter.validate_json(json.dumps(value))
    )


def _is_lossy(scalar: Any) -> bool:
    """Whether it is a number that a float would give back with other digits."""
    if not isinstance(scalar, _Digits):
        return False
    return Decimal(scalar).as_tuple() != Decimal(repr(float(scalar))).normalize().as_tuple()


def _settled(value: Any) -> Any:
    """Pydantic checks an Iterable's items only as they are read, and just once. This lists them."""
    if type(value).__name__ == "ValidatorIterator":
        return [_settled(item) for item in value]
    if isinstance(value, tuple):
        items = [_settled(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict | list | deque):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            value[key] = _settled(value[key])
    elif isinstance(value, BaseModel):
        _settled(vars(value))
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            if hasattr(value, field.name):
                object.__setattr__(value, field.name, _settled(getattr(value, field.name)))
    return value
