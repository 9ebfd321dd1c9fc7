"""OpenAPI's `nullable` and `discriminator`, as their authors mean them."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...errors import SchemaError
from ..pointers import child_pointer
from . import versions
from .places import Documents, Place

# The keywords, other than `type`, that can refuse null.
_AGAINST_NULL = ("enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else")


class Tags(NamedTuple):
    """What a discriminator demands of the branches beside it."""

    keyword: str  # oneOf or anyOf
    key: str
    values: list[list[str] | None]  # for each branch; None if the branch lists them itself, or has no name


def is_nullable(schema: dict[str, Any]) -> bool:
    """Whether `nullable` has more to overrule than `type`."""
    return schema.get("nullable") is True and any(keyword in schema for keyword in _AGAINST_NULL)


def add_null_to_type(schema: dict[str, Any]) -> None:
    if schema.get("nullable") is True and "type" in schema:
        types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        schema["type"] = list(dict.fromkeys([*types, "null"]))


def why_idle(schema: dict[str, Any]) -> str | None:
    """Why a schema's discriminator picks no branch, or None if it does."""
    discriminator = schema["discriminator"]
    if not (isinstance(discriminator, dict) and isinstance(discriminator.get("propertyName"), str)):
        return "it must be an object with a 'propertyName', beside a 'oneOf' of the kinds"
    if "oneOf" not in schema and "anyOf" not in schema:
        return "it needs a 'oneOf' or 'anyOf' of the kinds beside it"
    return None


def tags_of(place: Place, documents: Documents) -> Tags | None:
    if "discriminator" not in place.schema or why_idle(place.schema):
        return None
    keyword = "oneOf" if "oneOf" in place.schema else "anyOf"
    key, mapping = (place.schema["discriminator"].get(name) for name in ("propertyName", "mapping"))
    at = child_pointer(place.pointer, "discriminator") + "/mapping"
    if not isinstance(mapping or {}, dict):
        raise SchemaError("a discriminator's mapping must be an object of references", at)
    # Pydantic maps a nested union to its whole schema. Those branches list their own tags.
    targets = {tag: target for tag, target in (mapping or {}).items() if isinstance(target, str)}
    values: list[list[str] | None] = []
    unused = dict(targets)
    for index, branch in enumerate(place.schema[keyword]):
        reference = branch.get("$ref") if isinstance(branch, dict) else None
        name = _name(reference) if isinstance(reference, str) else None
        mapped = [tag for tag, target in targets.items() if name and target in (reference, name)]
        mapped = mapped or [tag for tag, target in targets.items() if _name(target) == name]
        unused = {tag: target for tag, target in unused.items() if tag not in mapped}
        listed = _listed(documents.child(place, keyword, index), key, documents, set())
        if listed is not None and (not mapped or set(mapped).isdisjoint(listed)):
            values.append(None)
        else:
            values.append(mapped or ([name] if name else None))
    if unused and all(values):
        tag, target = next(iter(unused.items()))
        raise SchemaError(
            f"{target!r} is none of the branches of {keyword}: add it there", child_pointer(at, tag)
        )
    return Tags(keyword, key, values)


def _name(reference: str) -> str:
    last = unquote(reference).rpartition("/")[2]
    return last if "#" in reference else last.removesuffix(".json").removesuffix(".yaml").removesuffix(".yml")


def _listed(place: Place, key: str | None, documents: Documents, passed: set[Place]) -> list[Any] | None:
    """The strings that a schema lists for its member `key`, or if that is None, for itself."""
    schema = place.schema
    if not isinstance(schema, dict) or place in passed:
        return None
    if key is None and schema.keys() & {"enum", "const"}:
        return [each for each in schema.get("enum", [schema.get("const")]) if isinstance(each, str)]
    inner = [(documents.follow(place, "$ref"), key)] if "$ref" in schema else []
    for keyword in ("allOf", "oneOf", "anyOf"):
        inner += [(documents.child(place, keyword, at), key) for at in range(len(schema.get(keyword, ())))]
    if key in schema.get("properties", ()):
        inner.append((documents.child(place, "properties", str(key)), None))
    passed.add(place)
    found = [_listed(each, name, documents, passed) for each, name in inner]
    lists = [each for each in found if each is not None]
    return [value for each in lists for value in each] if lists else None


def in_standard_keywords(documents: Documents, places: Iterable[Place]) -> dict[str, Any]:
    """Each document by its URI, rewritten at these places for a validator that knows no OpenAPI."""
    schemas = {uri: place.schema for uri, place in documents.loaded.items()}
    places = list(places)
    marked = [place for place in places if is_nullable(place.schema) or "discriminator" in place.schema]
    if not marked:
        return schemas
    copies: dict[int, Any] = {}
    schemas = copy.deepcopy(schemas, copies)
    nullable = {place.pointer for place in marked if is_nullable(place.schema)}
    for place in places:
        if str(place.schema.get("$ref")).startswith("#/") and "#" not in place.pointer:
            copies[id(place.schema)]["$ref"] = _past_the_moves(place.schema["$ref"], nullable)
    for place in marked:
        schema = copies[id(place.schema)]
        if tags := tags_of(place, documents):
            pairs = zip(schema[tags.keyword], tags.values, strict=True)
            schema[tags.keyword] = [_tagged(branch, tags.key, values) for branch, values in pairs]
        if is_nullable(schema):
            # Up to draft 7, what stands beside $ref is ignored, and must stay so.
            movable = versions.CONSTRAINTS if place.draft <= 7 and "$ref" in schema else _AGAINST_NULL
            moved = {keyword: schema.pop(keyword) for keyword in list(schema) if keyword in movable}
            schema["anyOf"] = [{"type": "null"}, moved]
    return schemas


def _past_the_moves(reference: str, nullable: set[str]) -> str:
    """A reference into a nullable schema's combinators, which now stand in its `anyOf`."""
    pointer, moved = "", "#"
    for step in reference.split("/")[1:]:
        moved += "/anyOf/1" if pointer in nullable and step in _AGAINST_NULL else ""
        pointer, moved = f"{pointer}/{unquote(step)}", f"{moved}/{step}"
    return moved


def _tagged(branch: Any, key: str, values: list[str] | None) -> Any:
    if values is None:
        return branch
    return {"allOf": [branch], "type": "object", "required": [key], "properties": {key: {"enum": values}}}
