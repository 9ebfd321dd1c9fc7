"""A record as a row holds it: what a type's own validators made of it, with each `Decimal` as text."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Any

from ...requests.request import Request
from ...schema.load.flat import applying, inside

_HIDDEN = "*" * 10  # how Pydantic writes a secret


def row_value(text: str, value: Any, request: Request) -> Any:
    """`value` is that of the result whose text this is."""
    adapter, flat = request.schema.adapter, request.flat
    if adapter is None:
        return as_written(text, request)
    dumped = adapter.dump_python(
        value, mode="json", by_alias=False, round_trip=True, warnings=False, fallback=str
    )
    return _validated(as_written(text, request), _as_read(dumped, value), flat, flat[:1])


def as_written(text: str, request: Request) -> Any:
    if '"format": "decimal"' not in request.schema.text:
        return json.loads(text)
    return _plain(json.loads(text, parse_float=Decimal), request.flat, request.flat[:1])


def _as_read(dumped: Any, value: Any) -> Any:
    """With each field under the key that it is read from, which a dump's own alias need not be."""
    if isinstance(dumped, list) and isinstance(value, list | tuple) and len(dumped) == len(value):
        return list(map(_as_read, dumped, value))
    if isinstance(dumped, dict) and isinstance(value, dict) and len(dumped) == len(value):
        return dict(zip(dumped, map(_as_read, dumped.values(), value.values()), strict=True))
    if getattr(value, "__pydantic_root_model__", False):
        return _as_read(dumped, value.root)
    if not isinstance(dumped, dict):
        return dumped
    aliases = {
        name: each.validation_alias for name, each in getattr(value, "__pydantic_fields__", {}).items()
    }
    keys = {name: getattr(each, "choices", [each])[0] for name, each in aliases.items()}
    return {
        keys[name] if isinstance(keys.get(name), str) else name: _as_read(each, getattr(value, name, None))
        for name, each in dumped.items()
    }


def _validated(written: Any, dumped: Any, flat: list[Any], schemas: list[Any]) -> Any:
    """What a dump hides, leaves out or renames stays as it was written."""
    here = applying(flat, schemas)
    if isinstance(written, dict) and isinstance(dumped, dict):
        declared = {key for each in here for key in each.get("properties", ())}
        kept = written if declared else {}
        found = kept | {
            key: each for key, each in dumped.items() if key in declared or key in written or not declared
        }
        return {
            key: _validated(written[key], each, flat, inside(here, key))
            if key in written and key in dumped
            else each
            for key, each in found.items()
        }
    if isinstance(written, list) and isinstance(dumped, list):
        if any(each.get("uniqueItems") for each in here) and sorted(map(str, written)) == sorted(
            map(str, dumped)
        ):
            return written  # a set has no order, and the row's pointers count on this one
        if len(written) == len(dumped):
            return [
                _validated(*pair, flat, inside(here, at))
                for at, pair in enumerate(zip(written, dumped, strict=True))
            ]
    return written if dumped == _HIDDEN or _is_same_decimal(written, dumped, here) else dumped


def _is_same_decimal(written: Any, dumped: Any, here: list[dict[str, Any]]) -> bool:
    """A dump drops the zero of 12.50, and makes text even where the schema takes only a number."""
    is_numeric = any(each.get("type") == "number" for each in here)
    try:
        return is_numeric and isinstance(dumped, str) and Decimal(str(written)) == Decimal(dumped)
    except ArithmeticError:
        return False


def _plain(value: Any, flat: list[Any], schemas: list[Any]) -> Any:
    here = applying(flat, schemas)
    if isinstance(value, dict):
        return {key: _plain(each, flat, inside(here, key)) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each, flat, inside(here, at)) for at, each in enumerate(value)]
    if type(value) in (int, Decimal) and any(each.get("format") == "decimal" for each in here):
        return f"{Decimal(value):f}"
    return float(value) if isinstance(value, Decimal) else value
