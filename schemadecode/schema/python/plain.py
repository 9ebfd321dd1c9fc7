"""Pydantic's own schema, mended where it gives the wrong keys or leaves values out. It adds no pattern."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from ..load import versions
from .basic import NUMBER_KEYWORDS, Json

_MOST_FLAGS = 12


class PlainGenerator(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> Json:
        result = super().generate_inner(schema)
        # A bound that Pydantic checks in a second step is exported under its Python name.
        for name, keyword in NUMBER_KEYWORDS.items():
            if isinstance(result.get(name), int | float):
                bound = result.pop(name)
                result |= {keyword: bound} if math.isfinite(bound) else {}
        return result

    def field_is_present(self, field: Any) -> bool:
        return field.get("init", True) and super().field_is_present(field)

    def model_fields_schema(self, schema: Any) -> Json:
        return self._with_paths(super().model_fields_schema(schema), schema["fields"].items())

    def typed_dict_schema(self, schema: Any) -> Json:
        return self._with_paths(super().typed_dict_schema(schema), schema["fields"].items())

    def dataclass_args_schema(self, schema: Any) -> Json:
        fields = ((field["name"], field) for field in schema["fields"])
        return self._with_paths(super().dataclass_args_schema(schema), fields)

    def _with_paths(self, result: Json, fields: Iterable[tuple[str, Any]]) -> Json:
        """Pydantic lists a field that has an AliasPath under its own name, where it does not look for it."""
        paths = {name: path for name, field in fields if (path := _alias_path(field))}
        if not paths or self._config.config_dict.get("validate_by_alias") is False:
            return result
        properties, required = result.pop("properties"), result.pop("required", ())
        result["properties"] = {}
        for name, value in properties.items():
            _put(result, paths.get(name, [name]), value, name in required)
        return result

    def enum_schema(self, schema: Any) -> Json:
        result, kind = super().enum_schema(schema), schema["cls"]
        if not issubclass(kind, enum.Flag):
            return result
        members = ", ".join(f"{name}={member.value}" for name, member in kind.__members__.items())
        description = f"{result.get('description', '')} A sum of any of: {members}.".strip()
        return {"title": result["title"], "description": description, "type": "integer", **_sums(kind)}


def _sums(kind: type[enum.Flag]) -> Json:
    values = [member.value for member in kind.__members__.values() if member.value > 0]
    every = reduce(or_, values, 0)
    bits = [1 << index for index in range(every.bit_length()) if every >> index & 1]
    if len(bits) == every.bit_length() or (len(bits) > _MOST_FLAGS and issubclass(kind, int)):
        return {"minimum": 0, "maximum": every}
    if len(bits) > _MOST_FLAGS:
        reason = (
            f"of so many flags with gaps between their bits, only single ones are written: {kind.__name__}"
        )
        return {"enum": [0, *values], versions.CAVEAT: reason}
    sums = [0]
    for bit in bits:
        sums += [total + bit for total in sums]
    return {"enum": sums}


def _alias_path(field: Any) -> list[str | int] | None:
    """The first path, if every alias of the field is a path of several steps."""
    alias = field.get("validation_alias")
    if not isinstance(alias, list):
        return None
    choices = alias if isinstance(alias[0], list) else [alias]
    return None if any(len(path) == 1 for path in choices) else choices[0]


def _put(holder: Json, path: list[str | int], value: Json, is_required: bool) -> None:
    step, *rest = path
    if isinstance(step, str):
        slots = holder["properties"]
        slots.setdefault(step, {})
        if is_required and step not in holder.get("required", ()):
            holder.setdefault("required", []).append(step)
    else:
        slots = holder["prefixItems"]
        length = step + 1 if step >= 0 else -step
        slots += [{} for _ in range(length - len(slots))]
        holder["maxItems"] = len(slots)
        if is_required or step < 0:
            holder["minItems"] = max(holder.get("minItems", 0), len(slots) if step < 0 else length)
    if rest:
        _put(_holder(slots, step, rest[0]), rest, value, is_required)
    else:
        slots[step] = {"allOf": [_opened(slots[step]), value]} if slots[step] else value


def _holder(slots: Any, step: str | int, inner_step: str | int) -> Json:
    """The object or array at this step of a path. Another field may read the same place whole."""
    members = "properties" if isinstance(inner_step, str) else "prefixItems"
    present = slots[step]
    if members in present and "title" not in present:  # an earlier path made it
        return present
    made: Json = (
        {"type": "object", members: {}} if isinstance(inner_step, str) else {"type": "array", members: []}
    )
    slots[step] = {"allOf": [_opened(made), present]} if present else made
    return made


def _opened(holder: Json) -> Json:
    if "properties" in holder:
        holder.setdefault("additionalProperties", True)
    return holder
