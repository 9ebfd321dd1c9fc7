"""A schema that needs no files and no resolver, for a job's file and the review page."""

from __future__ import annotations

import copy
from functools import reduce
from itertools import count
from operator import getitem
from typing import Any

from . import versions
from .places import Documents, Place

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_UNUSED = ("$defs", "definitions", "examples", "$comment")


def flattened(documents: Documents) -> list[Any]:
    """The root comes first, and each `$ref` is an index in this list."""
    places, found = [documents.root], []
    numbers = {documents.root.pointer: 0}
    for place in places:
        found.append(top := copy.deepcopy(place.schema))
        stack: list[tuple[Any, Place]] = [(top, place)] if isinstance(top, dict) else []
        while stack:
            schema, at = stack.pop()
            for name in _UNUSED:
                schema.pop(name, None)
            stack += [
                (reduce(getitem, keys, schema), documents.child(at, *keys))
                for keys in versions.subschemas(schema)
            ]
            for keyword in (name for name in _REFERENCES if name in schema):
                target = documents.follow(at, keyword)
                if target.pointer not in numbers:
                    numbers[target.pointer] = len(places)
                    places.append(target)
                del schema[keyword]
                schema["$ref"] = numbers[target.pointer]
    return found


def whole(flat: list[Any]) -> Any:
    """As one schema again."""
    parts = copy.deepcopy(flat)
    for schema, _ in (each for part in parts if isinstance(part, dict) for each in versions.walk(part)):
        for name in ("$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor"):
            schema.pop(name, None)
        # Its tags were the references' names, which are gone.
        if (
            isinstance(schema.pop("discriminator", None), dict)
            and "anyOf" not in schema
            and "oneOf" in schema
        ):
            schema["anyOf"] = schema.pop("oneOf")
        if "$ref" in schema:
            schema["$ref"] = f"#/definitions/{schema['$ref']}"
    draft = {"$schema": parts[0]["$schema"]} if isinstance(parts[0], dict) and "$schema" in parts[0] else {}
    return draft | {
        "allOf": [{"$ref": "#/definitions/0"}],
        "definitions": dict(zip(map(str, count()), parts, strict=False)),
    }


def applying(flat: list[Any], schemas: list[Any]) -> list[dict[str, Any]]:
    """These, and all that may apply to the same value."""
    found = [each for each in schemas if isinstance(each, dict)]
    for schema in found:
        more = [flat[schema["$ref"]]] if "$ref" in schema else []
        more += [schema.get(name) for name in ("then", "else")]
        more += [each for name in ("allOf", "anyOf", "oneOf") for each in schema.get(name, [])]
        for name in ("dependentSchemas", "dependencies"):
            more += schema.get(name, {}).values()
        found += [each for each in more if isinstance(each, dict) and not any(each is one for one in found)]
    return found


def inside(schemas: list[dict[str, Any]], key: str | int) -> list[Any]:
    """What those that apply to a container say of one member."""
    if isinstance(key, str):
        return [each.get("properties", {}).get(key, each.get("additionalProperties")) for each in schemas]
    slots = ((each.get("prefixItems", each.get("items")), each.get("items")) for each in schemas)
    return [first[key] if isinstance(first, list) and key < len(first) else rest for first, rest in slots]
