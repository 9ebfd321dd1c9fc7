"""A schema's lists of records, each as the flat fields that one row of a table has to give."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import jsonschema_rs

from ...errors import SchemaError
from ...schema.load.versions import COLUMN
from ...schema.pointers import pointer_of

Schema = dict[str, Any]
Path = tuple[str, ...]

_MOST_PLACES = 5000
_UNPLAIN = {"anyOf", "oneOf", "allOf", "if", "prefixItems", "dependentSchemas", "dependencies"}
_OF_A_FILE = ("$id", "id", "$schema", "$anchor", "$dynamicAnchor", "$recursiveAnchor")
_MOMENTS = ("date", "time", "date-time")


class Field(NamedTuple):
    key: str  # among all of the row's
    level: int  # of its list, from the outermost
    path: Path  # in that list's item
    owner: str  # that list's name
    schema: Schema
    is_required: bool
    validator: Any

    @property
    def takes_null(self) -> bool:
        return self.validator.is_valid(None)

    @property
    def is_needed(self) -> bool:
        return self.is_required and not self.takes_null

    @property
    def own(self) -> Schema:
        return _without_null(self.schema)

    @property
    def kind(self) -> str:
        """One that is `other` cannot be copied from a cell."""
        forms = [self.own, *self.own.get("anyOf", ())]
        if "enum" in self.own or "const" in self.own:
            return "listed"
        if any(each.get("format") == "decimal" or _types(each) & {"number", "integer"} for each in forms):
            return "number"
        if moment := next((each["format"] for each in forms if each.get("format") in _MOMENTS), None):
            return moment
        return next(
            (each for each in ("string", "boolean") if any(each in _types(one) for one in forms)), "other"
        )

    @property
    def is_verbatim(self) -> bool:
        """Whether its value stands in the text, as a name or a number does and a yes or no need not."""
        return self.kind not in ("listed", "boolean", "other")

    @property
    def column(self) -> str | bool | None:
        """Its heading if the schema names it, or False if the model is to write it."""
        return self.schema.get(COLUMN, self.own.get(COLUMN))


class Listing(NamedTuple):
    """A list, and the lists in its items down to one whose items are rows."""

    paths: tuple[Path, ...]  # to each, from the root or from an item of the one before
    fields: tuple[Field, ...]
    about: str  # its names and descriptions

    @property
    def pointer(self) -> str:
        return "/*".join(map(pointer_of, self.paths))

    @property
    def outermost(self) -> str:
        return pointer_of(self.paths[0])

    @property
    def row_schema(self) -> Schema:
        members = {each.key: each.schema for each in self.fields}
        own = {"type": "object", "properties": members, "additionalProperties": False}
        return _object(own, [each.key for each in self.fields if each.is_required])


class _RecursiveError(Exception):
    pass


def inlined(flat: list[Any]) -> Schema:
    """With no reference left. Empty if it holds itself, or grows too large."""
    places = 0

    def copied(value: Any, open_: tuple[int, ...]) -> Any:
        nonlocal places
        if (places := places + 1) > _MOST_PLACES:
            raise _RecursiveError
        if isinstance(value, list):
            return [copied(each, open_) for each in value]
        if not isinstance(value, dict):
            return value
        own = {key: copied(each, open_) for key, each in value.items()}
        own = {key: each for key, each in own.items() if not (key in _OF_A_FILE and isinstance(each, str))}
        if type(target := own.get("$ref")) is int and 0 <= target < len(flat):
            if target in open_:
                raise _RecursiveError
            own["allOf"] = [copied(flat[own.pop("$ref")], (*open_, target)), *own.get("allOf", ())]
        parts = own.get("allOf")
        is_alone = isinstance(parts, list) and len(parts) == 1 and isinstance(parts[0], dict)
        return own.pop("allOf")[0] | own if is_alone and "properties" not in own else own

    with suppress(_RecursiveError):
        if isinstance(root := copied(flat[0], (0,)), dict):
            return root
    return {}


def listings_in(schema: Schema) -> list[Listing]:
    found: list[Listing] = []
    for path, inner, _ in _members(schema, ()):
        with suppress(
            jsonschema_rs.ValidationError
        ):  # a keyword of an old draft, which the model's own mask knows
            found += filter(None, [_listing(path, inner)])
    return found


def without(schema: Schema, path: Path) -> Schema:
    """Less the member at a path."""
    own, (key, *rest) = _without_null(schema), path
    members = own["properties"] | ({key: without(own["properties"][key], tuple(rest))} if rest else {})
    if not rest or not members[key]["properties"]:
        del members[key]
    return _object(
        own | {"properties": members}, [each for each in own.get("required", ()) if each in members]
    )


def _object(schema: Schema, required: list[str]) -> Schema:
    """Draft 4 refuses an empty list."""
    return {
        key: each
        for key, each in (schema | {"required": required}).items()
        if each != [] or key != "required"
    }


def _listing(path: Path, schema: Schema) -> Listing | None:
    paths, fields, about = [], list[Field](), []
    while item := _item(schema):
        members = list(_members(item, ()))
        inner = [each for each in members if _item(each[1])][:1]
        paths.append(path)
        about += [
            *path,
            *(str(each.get(key, "")) for each in (schema, item) for key in ("title", "description")),
        ]
        for own, member, is_required in (each for each in members if each not in inner):
            key = "_".join(own)
            key = (
                f"{path[-1].removesuffix('s')}_{key}"
                if path
                and ((inner and not key.startswith(path[-1][:-1])) or any(each.key == key for each in fields))
                else key
            )
            validator = jsonschema_rs.Draft202012Validator(member, validate_formats=True)
            fields.append(Field(key, len(paths) - 1, own, "".join(path[-1:]), member, is_required, validator))
            if not isinstance(fields[-1].column, str | None) and fields[-1].column is not False:
                raise SchemaError(f"{COLUMN} of {key!r} must be a column's heading, or false")
        path, schema = inner[0][:2] if inner else ((), {})
    return Listing(tuple(paths), tuple(fields), " ".join(about)) if fields else None


def _item(schema: Schema) -> Schema | None:
    """Of a list of records."""
    own = _without_null(schema)
    item = own.get("items")
    is_wanted = False not in (schema.get(COLUMN), own.get(COLUMN)) and not _UNPLAIN & own.keys()
    return item if is_wanted and isinstance(item, dict) and _is_record(item) else None


def _members(schema: Schema, path: Path, is_required: bool = True) -> Iterator[tuple[Path, Schema, bool]]:
    """Those of the objects in it too."""
    if not _is_record(own := _without_null(schema)):
        yield path, schema, is_required
        return
    for key, member in own["properties"].items():
        if member is not False:
            is_needed = is_required and own is schema and key in own.get("required", ())
            yield from _members({} if member is True else member, (*path, key), is_needed)


def _is_record(schema: Schema) -> bool:
    return bool(schema.get("properties")) and not _UNPLAIN & schema.keys()


def _without_null(schema: Schema) -> Schema:
    for name in ("anyOf", "oneOf"):
        others = [each for each in schema.get(name, ()) if each != {"type": "null"}]
        if len(others) == 1 and isinstance(others[0], dict):
            return others[0] | {key: each for key, each in schema.items() if key != name}
    return schema


def _types(schema: Any) -> set[str]:
    kinds = schema.get("type", ()) if isinstance(schema, dict) else ()
    return {kinds} if isinstance(kinds, str) else set(kinds)
