"""The independent judge: jsonschema, which shares no code with the masks or with the last check."""

from __future__ import annotations

import json
from decimal import Decimal, localcontext
from functools import cache
from typing import Any

import jsonschema
from referencing import Registry, Resource
from referencing.jsonschema import specification_with

from ...schema.load.places import Documents

_NEWEST_FIRST = [getattr(jsonschema, f"Draft{name}Validator") for name in ("202012", "201909", "7", "6", "4")]


class Judge:
    """Numbers are read as decimals, or 19.99 would be no multiple of 0.01. Formats are not checked."""

    def __init__(self, schema: Any, documents: Documents | None = None) -> None:
        """`documents` holds the other schemas that it refers to."""
        undeclared: Any = None
        kind = jsonschema.validators.validator_for(schema, undeclared) or next(
            (kind for kind in _NEWEST_FIRST if kind(kind.META_SCHEMA).is_valid(schema)), _NEWEST_FIRST[0]
        )
        # A registry of our own, or jsonschema would fetch references from the network.
        registry: Any = Registry()
        if documents and len(documents.loaded) > 1:
            draft = specification_with(kind.META_SCHEMA["$schema"])
            for uri, place in documents.loaded.items():
                registry = registry.with_resource(
                    uri, Resource.from_contents(_parse(json.dumps(place.schema)), draft)
                )
            schema = {"$ref": documents.uri}
        self._validator = _with_decimals(kind)(_parse(json.dumps(schema)), registry=registry)

    def fault(self, text: str) -> str | None:
        """Why the text is not a valid document, or None."""
        try:
            value = _parse(text)
        except (ValueError, RecursionError) as error:
            return f"not JSON: {error}"
        try:
            with localcontext() as context:
                context.prec = 700
                fault = next(self._validator.iter_errors(value), None)
        except Exception as error:  # a dangling reference, or a pattern that Python cannot read
            return f"{CANNOT_TELL}: {error!r:.200}"
        return fault and f"{fault.message[:200]} (at {fault.json_path})"


CANNOT_TELL = "jsonschema cannot judge it"


def _parse(text: str) -> Any:
    def refuse(name: str) -> None:
        raise ValueError(f"{name} is not a JSON value")

    return json.loads(text, parse_float=lambda digits: Decimal(repr(float(digits))), parse_constant=refuse)


@cache
def _with_decimals(kind: Any) -> Any:
    def is_integer(_: Any, value: Any) -> bool:
        return kind.TYPE_CHECKER.is_type(float(value) if isinstance(value, Decimal) else value, "integer")

    return jsonschema.validators.extend(kind, type_checker=kind.TYPE_CHECKER.redefine("integer", is_integer))
