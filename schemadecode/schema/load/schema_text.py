"""A schema as checked JSON text."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from ...errors import SchemaError
from ...settings.parts import Limits
from ...text.spelling import SURROGATE
from ..pointers import pointer_of
from ..prompt.outline import outline
from ..prompt.shown import brief
from .files import over_limit, read_file

_LISTS, _CONTAINERS = (list, tuple), (dict, list, tuple, Mapping)


@dataclass(frozen=True)
class SchemaText:
    text: str
    uri: str = ""  # of the file, if the schema came from one
    adapter: Any = field(default=None, compare=False)  # a Pydantic TypeAdapter, if it came from a type
    plain: str | None = None  # a type's schema before we tightened it
    identity: str | None = None  # the schema by which stored jobs know a type

    @cached_property
    def shown(self) -> str:
        """The schema as a prompt should show it."""
        return brief(self.plain or self.text)

    @cached_property
    def outline(self) -> str:
        """The opening of a prompt, which says what to write."""
        return outline(self.shown)


def read_schema(path: Path, limits: Limits) -> SchemaText:
    return SchemaText(to_text(read_file(path, limits), limits), path.resolve().as_uri())


def to_text(schema: Any, limits: Limits) -> str:
    if not isinstance(schema, Mapping | bool):
        raise SchemaError(f"a schema is an object or a boolean, not {type(schema).__name__}")
    _check(schema, limits)
    text = json.dumps(schema, ensure_ascii=False, default=_plain)
    if len(text) > limits.schema_bytes:
        raise over_limit("the schema has too many bytes", "schema_bytes", limits)
    if SURROGATE.search(text):
        raise SchemaError("the schema holds half of a surrogate pair, which is not a character")
    return text


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else dict(value)


def _check(schema: Any, limits: Limits) -> None:
    """Walks before anything is written out, since shared parts (YAML aliases) can multiply."""
    stack: list[tuple[Any, tuple[Any, ...]]] = [(schema, ())]
    size = 0
    while stack:
        value, path = stack.pop()
        if isinstance(value, _CONTAINERS):
            is_list = isinstance(value, _LISTS)
            if len(path) >= limits.depth:
                raise over_limit("the schema is nested too deeply", "depth", limits, pointer_of(path))
            members: Any = enumerate(value) if is_list else value.items()  # type: ignore[union-attr]
            for key, item in members:
                if not is_list and not isinstance(key, str):
                    raise SchemaError(f"the key {key!r} is not a string", pointer_of(path))
                size += 6 if is_list else 6 + len(key)
                if isinstance(item, str):
                    size += len(item)
                elif item is not True and item is not False:
                    stack.append((item, (*path, key)))
            if size > 2 * limits.schema_bytes:
                raise over_limit("the schema has too many bytes", "schema_bytes", limits)
        elif not _is_scalar(value):
            shown = "a number this large" if isinstance(value, int) else repr(value)
            raise SchemaError(f"{shown} is not a JSON value", pointer_of(path))


def _is_scalar(value: Any) -> bool:
    if isinstance(value, int):
        return value.bit_length() <= 1024
    return math.isfinite(value) if isinstance(value, float | Decimal) else value is None
