"""Takes a schema out of what a provider's API puts round it: a response format, or a tool's definition."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...errors import SchemaError
from . import versions

# The keys that hold a schema, or a further wrapper, with underscores and capitals taken out.
_HOLDERS = frozenset(
    [
        *("schema", "jsonschema", "json", "guidedjson", "responseschema", "responsejsonschema"),
        *("responseformat", "format", "text", "outputformat", "outputconfig", "generationconfig"),
        *("tools", "function", "functions", "functiondeclarations", "toolspec"),
        *("parameters", "parametersjsonschema", "inputschema"),
    ]
)
_KINDS = ("json_schema", "function", "custom", "tool")
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}


def unwrapped(given: Any) -> Any:
    """The schema inside, or `given` itself if it is no wrapper. `given` is not changed."""
    schema = _inside(given, False)
    return given if schema is None else schema


def _inside(given: Any, is_tool: bool) -> dict[str, Any] | None:
    if isinstance(given, list):
        return _only_tool(given)
    if not isinstance(given, dict) or constrains(given):
        return None
    if isinstance(given.get("name"), dict):  # a field, whose `properties` was forgotten
        return None
    if given.get("type") == "json_object" and "schema" not in given:
        return {"type": "object"}
    holders = [key for key in given if _plain(key) in _HOLDERS and isinstance(given[key], dict | list)]
    is_tool = is_tool or given.get("type") == "function"
    if len(holders) != 1:
        return dict(_NO_ARGUMENTS) if is_tool and not holders and "name" in given else None
    name, held = _plain(holders[0]), given[holders[0]]
    schema = _inside(held, name == "function")
    if schema is None and _is_schema(held, name, given):
        schema = held or (dict(_NO_ARGUMENTS) if name.startswith("parameters") else {})
    if schema is None:
        return None
    # The wrapper's description is what tells a model the purpose, and references may point beside the schema.
    beside = {
        key: given[key] for key in ("description", "$defs", "definitions", "components") if given.get(key)
    }
    return schema | {key: value for key, value in beside.items() if key not in schema}


def _only_tool(tools: list[Any]) -> dict[str, Any] | None:
    schemas = [_inside(tool, True) for tool in tools]
    if len(schemas) > 1 and all(schemas):
        raise SchemaError(f"this is a list of {len(tools)} tools: pass the one whose arguments you want")
    return schemas[0] if len(schemas) == 1 else None


def _is_schema(held: Any, name: str, wrapper: dict[str, Any]) -> bool:
    if not isinstance(held, dict):
        return False
    # Alone, a key such as "text" is more likely a field whose `properties` was forgotten.
    if name in ("text", "format", "json") and len(wrapper) > 1 and "name" not in wrapper:
        return False
    return name != "text" and (constrains(held) or "name" in wrapper)


def constrains(schema: Mapping[str, Any]) -> bool:
    keywords = set(versions.CONSTRAINTS.intersection(schema))
    if schema.get("type") in (*_KINDS, "json_object"):
        keywords.remove("type")
    if isinstance(schema.get("format"), dict):
        keywords.remove("format")
    return bool(keywords)


def _plain(key: str) -> str:
    return key.replace("_", "").lower()


def lower_types(schema: dict[str, Any]) -> None:
    """Gemini writes OBJECT and STRING, which no draft knows."""
    for inner, _ in versions.walk(schema):
        kind = inner.get("type")
        if isinstance(kind, str) and kind.isupper() and kind.lower() in versions.TYPES:
            inner["type"] = kind.lower()
