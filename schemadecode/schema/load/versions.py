"""Which keywords each draft has, and which draft a schema is written in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, reduce
from operator import getitem
from typing import Any

import jsonschema_rs

from ...errors import SchemaError
from ..pointers import pointer_of

VALIDATORS = {
    2020: jsonschema_rs.Draft202012Validator,
    2019: jsonschema_rs.Draft201909Validator,
    7: jsonschema_rs.Draft7Validator,
    6: jsonschema_rs.Draft6Validator,
    4: jsonschema_rs.Draft4Validator,
}
URIS = {
    2020: "https://json-schema.org/draft/2020-12/schema",
    2019: "https://json-schema.org/draft/2019-09/schema",
    **{draft: f"http://json-schema.org/draft-0{draft}/schema#" for draft in (7, 6, 4)},
}
NAMES = {2020: "2020-12", 2019: "2019-09", 7: "7", 6: "6", 4: "4"}

TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")

_SINCE = {
    4: "type enum $ref allOf anyOf oneOf not multipleOf minimum maximum exclusiveMinimum exclusiveMaximum "
    "minLength maxLength pattern format items additionalItems minItems maxItems uniqueItems properties "
    "patternProperties additionalProperties required minProperties maxProperties dependencies nullable "
    "x-quote",
    6: "const contains propertyNames",
    7: "if then else",
    2019: "dependentRequired dependentSchemas minContains maxContains unevaluatedItems "
    "unevaluatedProperties $recursiveRef",
    2020: "prefixItems $dynamicRef",
}
KEYWORDS = {
    draft: frozenset(word for since, words in _SINCE.items() if since <= draft for word in words.split())
    - ({"additionalItems", "$recursiveRef"} if draft == 2020 else set())
    for draft in URIS
}
CONSTRAINTS = frozenset().union(*KEYWORDS.values())
# Up to draft 7, the standard's own keywords count for nothing beside a reference.
BESIDE_REF = frozenset(["$ref", "nullable", "x-quote"])
# Ours: in a Python type's schema, how the mask departs from the type at this place.
CAVEAT = "x-caveat"
# Ours: the heading of the column that a field is copied from.
COLUMN = "x-column"
ANNOTATIONS = frozenset(
    [
        "title",
        "description",
        "default",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        "$comment",
        "contentEncoding",
        "contentMediaType",
        "contentSchema",
        "discriminator",
    ]
)
PLUMBING = frozenset(
    [
        "$schema",
        "$id",
        "id",
        "$anchor",
        "$dynamicAnchor",
        "$recursiveAnchor",
        "$vocabulary",
        "$defs",
        "definitions",
    ]
)

_HOLD_SCHEMAS = frozenset(
    [
        "allOf",
        "anyOf",
        "oneOf",
        "not",
        "if",
        "then",
        "else",
        "items",
        "prefixItems",
        "additionalItems",
        "unevaluatedItems",
        "contains",
        "additionalProperties",
        "unevaluatedProperties",
        "propertyNames",
    ]
)
_MAP_TO_SCHEMAS = frozenset(
    ["properties", "patternProperties", "dependencies", "dependentSchemas", "$defs", "definitions"]
)


def subschemas(schema: dict[str, Any]) -> Iterator[tuple[str | int, ...]]:
    """The paths to the schemas directly inside this one."""
    for keyword, value in schema.items():
        if keyword in _MAP_TO_SCHEMAS and isinstance(value, dict):
            yield from ((keyword, name) for name, item in value.items() if isinstance(item, dict))
        elif keyword in _HOLD_SCHEMAS and isinstance(value, list):
            yield from ((keyword, index) for index, item in enumerate(value) if isinstance(item, dict))
        elif keyword in _HOLD_SCHEMAS and isinstance(value, dict):
            yield (keyword,)


def walk(schema: dict[str, Any]) -> Iterator[tuple[dict[str, Any], tuple[str | int, ...]]]:
    """This schema and every one inside it, each with its path. The caller may change the one in hand."""
    stack: list[tuple[dict[str, Any], tuple[str | int, ...]]] = [(schema, ())]
    while stack:
        current, path = stack.pop()
        yield current, path
        for keys in subschemas(current):
            stack.append((reduce(getitem, keys, current), (*path, *keys)))  # type: ignore[arg-type]


def declared_draft(schema: Any) -> int | None:
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    match = isinstance(uri, str) and re.search(r"json-schema\.org/draft[-/](\d+)", uri)
    return int(match[1]) if match else None


def checked_draft(schema: Any, pointer: str, default: int | None = None) -> int:
    """The declared draft, or else the default or the newest one under which the schema is well formed."""
    declared = declared_draft(schema)
    if declared is not None and declared not in URIS:
        raise SchemaError(f"draft {declared} is not supported: use draft 4 or later", f"{pointer}/$schema")
    if isinstance(schema, bool):
        return default or 2020
    candidates = [declared] if declared else [default] if default else list(URIS)
    for draft in candidates:
        if _metaschema(draft).is_valid(schema):
            return draft
    error = next(_metaschema(candidates[0]).iter_errors(schema))
    # Under anyOf, the branch that got deepest names the real fault.
    while inner := [each for branch in getattr(error.kind, "context", ()) for each in branch]:
        error = max(inner, key=lambda each: len(each.instance_path))
    place = pointer + pointer_of(error.instance_path)
    raise SchemaError(
        f"the schema is malformed under draft {NAMES[candidates[0]]}: {error.message[:300]}", place
    )


@cache
def _metaschema(draft: int) -> Any:
    return VALIDATORS[draft]({"$ref": URIS[draft]}, validate_formats=False, offline=True)
