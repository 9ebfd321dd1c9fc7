"""Tells a model what to write as a list of fields. Shown a JSON Schema, a small model copies the schema."""

from __future__ import annotations

import json
from typing import Any

from ..pointers import steps_of

_NESTING = ("type", "properties", "required", "items", "enum", "const", "anyOf", "oneOf", "allOf", "$ref")
_UNSAID = ("title", "description", "$defs", "definitions", "$id", "id", "additionalProperties")
_MOST_GROWTH = 4  # times the schema's own length: definitions are written out wherever they are used


class _UnsuitedError(Exception):
    """An outline would leave something out, or be longer than it is worth."""


def as_json(shown: str) -> str:
    return f"Answer with JSON that fits this schema:\n{shown}"


def outline(shown: str) -> str:
    """`shown` is the schema, briefly. Any but a record's, or a list of records', stays JSON."""
    root = json.loads(shown)
    try:
        head, fields = _Outliner(root, _MOST_GROWTH * len(shown)).describe(root, ())
    except _UnsuitedError:
        return as_json(shown)
    if not fields:
        return as_json(shown)
    return "\n".join([f"Answer with JSON: {head}", *fields])


def says_more(shown: str, answers: list[str]) -> bool:
    """Whether the outline has more than types, and keys that some worked answers show too."""
    root = json.loads(shown)
    outliner = _Outliner(root, _MOST_GROWTH * len(shown))
    try:
        outliner.describe(root, ())
    except _UnsuitedError:
        return True
    is_unseen = (all(f"{_text(key)}:" not in answer for answer in answers) for key in outliner.keys)
    return outliner.has_details or not outliner.keys or any(is_unseen)


class _Outliner:
    def __init__(self, root: Any, room: int) -> None:
        self._root, self._room = root, room
        self.keys: set[str] = set()
        self.has_details = False  # a description, a constraint or a listed value

    def describe(self, schema: Any, open_refs: tuple[str, ...]) -> tuple[str, list[str]]:
        """A phrase, and the lines of the fields that go under it."""
        if not isinstance(schema, dict):
            return "anything" if schema else "nothing", []
        if "$ref" in schema or len(schema.get("allOf", ())) == 1:
            return self._describe_target(schema, open_refs)
        kind, fields = self._kind(schema, open_refs)
        others = {key: each for key, each in schema.items() if key not in (*_NESTING, *_UNSAID)}
        others |= {
            key: schema[key]
            for key in ("allOf", "additionalProperties")
            if isinstance(schema.get(key), dict | list)
        }
        notes = [f"{key} {_text(each)}" for key, each in others.items() if (key, each) != ("default", None)]
        if any('"$ref"' in note for note in notes):
            raise _UnsuitedError
        about = " ".join(str(schema.get("description", "")).split())
        phrase = kind + f" ({', '.join(notes)})" * bool(notes) + f". {about}" * bool(about)
        self.has_details |= bool(notes or about or {"const", "enum"} & schema.keys())
        self._room -= len(phrase)
        if self._room < 0:
            raise _UnsuitedError
        return phrase, fields

    def _describe_target(self, schema: dict[str, Any], open_refs: tuple[str, ...]) -> tuple[str, list[str]]:
        keyword = "$ref" if "$ref" in schema else "allOf"
        own = {key: each for key, each in schema.items() if key != keyword}
        if keyword == "$ref":
            target, open_refs = self._follow(schema["$ref"], open_refs), (*open_refs, schema["$ref"])
        else:
            target = schema["allOf"][0]
        if not isinstance(target, dict) or (own.keys() & target.keys()) - {*_UNSAID, "type"}:
            raise _UnsuitedError
        return self.describe(target | own, open_refs)

    def _follow(self, ref: Any, open_refs: tuple[str, ...]) -> Any:
        if not isinstance(ref, str) or not ref.startswith("#/") or ref in open_refs:
            raise _UnsuitedError
        target = self._root
        for step in steps_of(ref[1:]):
            target = target.get(step) if isinstance(target, dict) else None
        return target

    def _kind(self, schema: dict[str, Any], open_refs: tuple[str, ...]) -> tuple[str, list[str]]:
        if "const" in schema or "enum" in schema:
            return " or ".join(map(_text, schema.get("enum") or [schema.get("const")])), []
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            parts = [self.describe(choice, open_refs) for choice in choices]
            if sum(bool(lines) for _, lines in parts) > 1 or {"properties", "items"} & schema.keys():
                raise _UnsuitedError
            parts.sort(key=lambda part: bool(part[1]))  # the phrase with fields stands next to them
            return " or ".join(phrase for phrase, _ in parts), parts[-1][1]
        types = schema.get("type", [])
        names = [str(each) for each in (types if isinstance(types, list) else [types])]
        if schema.get("properties"):
            others = [name for name in names if name != "object"]
            return " or ".join([*others, "an object with these keys"]), self._fields(schema, open_refs)
        if "items" not in schema:
            return " or ".join(names) or "anything", []
        if isinstance(schema["items"], list):
            raise _UnsuitedError
        item, fields = self.describe(schema["items"], open_refs)
        return " or ".join([*(name for name in names if name != "array"), f"a list, each {item}"]), fields

    def _fields(self, schema: dict[str, Any], open_refs: tuple[str, ...]) -> list[str]:
        lines, required = [], schema.get("required")
        for key, member in schema["properties"].items():
            phrase, fields = self.describe(member, open_refs)
            is_optional = not (isinstance(required, list) and key in required) and "null" not in phrase
            name = key if key.isprintable() else _text(key)
            lines += [f"- {name}{' (optional)' * is_optional}: {phrase}", *(f"  {line}" for line in fields)]
            self._room -= len(key)
            self.keys.add(key)
        return lines


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
