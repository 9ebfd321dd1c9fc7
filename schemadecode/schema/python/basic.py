"""The first round of tightening, which `tight` builds on.

A stored job knows its type by this generator's schema, so what it writes must never change: make any
change in `tight` or `plain`.
"""

from __future__ import annotations

import json
import math
from fractions import Fraction
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from ...text.spelling import Escapes, to_regex
from ..graph.numerals import numerals
from ..load import versions
from ..normalise.formats import part_pattern
from ..normalise.shapes import Number

Json = dict[str, Any]

BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
NUMBER_KEYWORDS = BOUNDS | {"multiple_of": "multipleOf"}
_DECIMAL = r"^-?(0|[1-9][0-9]{0,23})(\.[0-9]{1,24})?$"
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,6})?"
_HOST = r"[a-z](-?[a-z0-9]){0,40}(\.[a-z](-?[a-z0-9]){0,40}){0,6}"


def close_objects(schema: Json) -> None:
    for inner, _ in versions.walk(schema):
        if "properties" in inner and inner.get("type") == "object":
            inner.setdefault("additionalProperties", False)


def _as_number(value: Any) -> int | float:
    return int(value) if value == int(value) else float(value)


def number_keywords(schema: Json) -> Json:
    given = {keyword: schema[name] for name, keyword in NUMBER_KEYWORDS.items() if name in schema}
    return {keyword: _as_number(value) for keyword, value in given.items() if math.isfinite(value)}


def decimal_digits(schema: Json) -> Json:
    """The keywords that hold a number to `max_digits` and `decimal_places`."""
    digits, places = schema.get("max_digits"), schema.get("decimal_places")
    if digits is None:
        return {} if places is None else {"allOf": [{"multipleOf": _as_number(Fraction(1, 10**places))}]}
    ways = []
    for scale in range(digits + 1) if places is None else [places]:
        limit = 10 ** (digits - scale)
        way = {
            "multipleOf": _as_number(Fraction(1, 10**scale)),
            "exclusiveMinimum": -limit,
            "exclusiveMaximum": limit,
        }
        # Pydantic counts a lone zero as a whole digit.
        ways.append(way | {"not": {"const": 0}} if scale == digits else way)
    return {"anyOf": ways}


class BasicGenerator(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> Json:
        number = {"type": "number"} | number_keywords(schema) | decimal_digits(schema)
        # A range cannot be put on a string, so a constrained Decimal is written as a number.
        return number if len(number) > 1 else {"anyOf": [number, {"type": "string", "pattern": _DECIMAL}]}

    def dict_schema(self, schema: Any) -> Json:
        result = super().dict_schema({key: value for key, value in schema.items() if key != "keys_schema"})  # type: ignore[arg-type]
        names = self._as_key(self.generate_inner(schema["keys_schema"])) if "keys_schema" in schema else {}
        return result if names in ({}, {"type": "string"}) else result | {"propertyNames": names}

    def _as_key(self, key: Json) -> Json:
        """JSON keys are strings, so the schema of any other key becomes that of its text."""
        key = self.resolve_ref_schema(key)
        if "anyOf" in key:
            return {
                "anyOf": [self._as_key(branch) for branch in key["anyOf"] if branch.get("type") != "null"]
            }
        if "enum" in key or "const" in key or key.get("type") == "boolean":
            values = key.get("enum") or ([key["const"]] if "const" in key else [True, False])
            return {"enum": [value if isinstance(value, str) else json.dumps(value) for value in values]}
        if key.get("type") not in ("integer", "number"):
            return key
        low = max((key.get("minimum", -math.inf), 0), (key.get("exclusiveMinimum", -math.inf), 1))
        high = min((key.get("maximum", math.inf), 0), (key.get("exclusiveMaximum", math.inf), -1))
        whole = key["type"] == "integer"
        language, _ = numerals(Number(low, high, Fraction(1) if whole else None, whole=whole), 18)
        if low[0] == -math.inf and high[0] == math.inf:
            return {"pattern": r"^(0|-?[1-9][0-9]{0,17})$" if whole else _DECIMAL}
        return {"pattern": f"^(?!-0$){to_regex(language, Escapes.NONE)}$"}

    def set_schema(self, schema: Any) -> Json:
        return self._hashable(super().set_schema(schema))

    def frozenset_schema(self, schema: Any) -> Json:
        return self._hashable(super().frozenset_schema(schema))

    def _hashable(self, array: Json) -> Json:
        return array if array.get("items") else array | {"items": {"type": ["string", "number", "null"]}}

    def tagged_union_schema(self, schema: Any) -> Json:
        result = super().tagged_union_schema(schema)
        result["anyOf"] = result.pop("oneOf")
        # A tag with a default is optional in its own model, but the union cannot choose without it.
        if tag := result.pop("discriminator", {}).get("propertyName"):
            result["required"] = [tag]
        return result

    def uuid_schema(self, schema: Any) -> Json:
        version = {"pattern": f"^.{{14}}{schema['version']}.{{4}}[89ab]"} if "version" in schema else {}
        return {"type": "string", "format": "uuid", **version}

    def datetime_schema(self, schema: Any) -> Json:
        if schema.get("tz_constraint") != "naive":
            return super().datetime_schema(schema)
        return {"type": "string", "pattern": f"^{part_pattern('date')}T{_CLOCK}$"}

    def time_schema(self, schema: Any) -> Json:
        return {"type": "string", "pattern": f"^{_CLOCK}$"}

    def timedelta_schema(self, schema: Any) -> Json:
        return {"type": "string", "format": "duration", "pattern": "^([A-Z]+[0-9]{1,5})+[A-Z]$"}

    def url_schema(self, schema: Any) -> Json:
        schemes = "|".join(
            name.replace("+", r"\+") for name in schema.get("allowed_schemes") or ["https?", "ftp"]
        )
        pattern = f"^({schemes})://{_HOST}(:[1-9][0-9]{{0,3}})?([/?#][!#-;=?-Z_a-z~]*)?$"
        return {"type": "string", "pattern": pattern} | (
            {"maxLength": schema["max_length"]} if "max_length" in schema else {}
        )
