"""Reads the keywords that constrain one type of value."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal

from ...errors import SchemaError
from .. import quote
from ..pointers import child_pointer, pointer_of
from .alternatives import meet
from .ecma import PatternError
from .formats import string_format
from .patterns import Pattern, pattern
from .shapes import (
    ANY,
    ANY_ARRAY,
    ANY_NUMBER,
    ANY_OBJECT,
    ANY_STRING,
    NONE,
    Array,
    Contains,
    Exactly,
    Formula,
    Number,
    Object,
    Rule,
    Shape,
    String,
    Word,
    all_of,
    exact,
    scalar,
)

_TYPES = ("null", "boolean", "number", "string", "array", "object")
_WORDS = {Word.NULL: "null", Word.TRUE: "boolean", Word.FALSE: "boolean"}
_NUMBER = frozenset(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"])
_STRING = frozenset(["minLength", "maxLength", "pattern", "format", "contentEncoding", quote.KEYWORD])
# Values of these formats are worked out from a text, and seldom stand in it letter for letter.
_READS: dict[str, Literal["numbers", "dates"]] = {"decimal": "numbers"}
_READS |= dict.fromkeys(["date", "time", "date-time", "time-local", "date-time-local"], "dates")
_REWRITTEN = frozenset([*_READS, "duration", "time-delta", "regex", "base64", "base64url", "byte"])
_ARRAY = frozenset(["items", "prefixItems", "minItems", "maxItems", "contains", "uniqueItems"])
_OBJECT = frozenset(
    ["properties", "patternProperties", "additionalProperties", "required", "minProperties", "maxProperties"]
)
OWN_KEYWORDS = _NUMBER | _STRING | _ARRAY | _OBJECT | {"type"}


def shape_of_values(values: list[Any]) -> Shape:
    def only(value: Any) -> Formula:
        return (Exactly(json.dumps(value)),)

    arrays = (Array(tuple(map(only, v)), ANY, len(v), len(v)) for v in values if isinstance(v, list))
    objects = (
        Object(
            {name: only(item) for name, item in v.items()}, (Rule(ANY_STRING, NONE),), required=frozenset(v)
        )
        for v in values
        if isinstance(v, dict)
    )
    scalars = dict.fromkeys(scalar(value) for value in values if not isinstance(value, list | dict))
    return Shape(tuple(scalars), arrays=tuple(arrays), objects=tuple(objects))


class Keywords:
    """`schema` holds only the keywords of its draft. `child` gives the formula at a path inside it."""

    def __init__(
        self,
        schema: dict[str, Any],
        pointer: str,
        child: Callable[..., Formula],
        annotate: bool,
        portable: bool,
    ) -> None:
        self._portable = portable
        self._schema, self._pointer, self._child, self._annotate = schema, pointer, child, annotate

    def shape(self) -> Shape:
        if not isinstance(self._schema.get(quote.KEYWORD, False), bool):
            message = f"{quote.KEYWORD} must be true or false, not {self._schema[quote.KEYWORD]!r:.100}"
            raise SchemaError(message, child_pointer(self._pointer, quote.KEYWORD))
        types = self._schema.get("type", _TYPES)
        types = (types,) if isinstance(types, str) else types
        return Shape(
            tuple([word for word, name in _WORDS.items() if name in types]),
            (self._number("number" not in types),) if "number" in types or "integer" in types else (),
            (self._string(),) if "string" in types else (),
            (self._array(),) if "array" in types else (),
            (self._object(),) if "object" in types else (),
        )

    def _origins(self, *keywords: str) -> tuple[tuple[str, str], ...]:
        return tuple(
            (self._pointer, keyword) for keyword in keywords if self._schema.get(keyword, False) is not False
        )

    def _counts(self, noun: str) -> tuple[int, float]:
        high = self._schema.get(f"max{noun}")
        return int(self._schema.get(f"min{noun}", 0)), math.inf if high is None else int(high)

    def _pattern(self, source: str, *path: str) -> Pattern:
        try:
            return pattern(source, self._portable)
        except (PatternError, RecursionError) as error:
            pointer = self._pointer + pointer_of(path)
            reason = error if isinstance(error, PatternError) else "it is nested too deeply"
            raise SchemaError(f"the pattern {source[:200]!r} cannot be used: {reason}", pointer) from error

    def _bound(self, name: str, unbounded: float, inward: int) -> list[tuple[float, int]]:
        inclusive, exclusive = self._schema.get(name.lower()), self._schema.get(f"exclusive{name}")
        bounds = [(unbounded, 0)]
        if inclusive is not None:
            bounds.append((inclusive, inward if exclusive is True else 0))
        if exclusive is not None and not isinstance(exclusive, bool):
            bounds.append((exclusive, inward))
        return bounds

    def _number(self, whole: bool) -> Number:
        number = (
            Number(step=Fraction(1), whole=True, origins=((self._pointer, "type"),)) if whole else ANY_NUMBER
        )
        if quote.KEYWORD in self._schema:
            number = replace(number, quoted=self._schema[quote.KEYWORD])
        if _NUMBER.isdisjoint(self._schema):
            return number
        step = exact(self._schema["multipleOf"]) if "multipleOf" in self._schema else None
        low, high = max(self._bound("Minimum", -math.inf, 1)), min(self._bound("Maximum", math.inf, -1))
        return meet(Number(low, high, step, origins=self._origins("multipleOf")), number)

    def _string(self) -> String:
        schema = self._schema
        if _STRING.isdisjoint(schema):
            return ANY_STRING
        patterns = [self._pattern(schema["pattern"], "pattern")] if "pattern" in schema else []
        if "format" in schema and (known := string_format(schema["format"])):
            patterns.append(known)
        return String(
            *self._counts("Length"),
            tuple(patterns),
            quoted=schema.get(quote.KEYWORD),
            rewritten=schema.get("format") in _REWRITTEN or "contentEncoding" in schema,
            reads=_READS.get(schema.get("format", "")),
        )

    def _array(self) -> Array:
        schema = self._schema
        if _ARRAY.isdisjoint(schema):
            return ANY_ARRAY
        head, tail = (
            ("items", "additionalItems")
            if isinstance(schema.get("items"), list)
            else ("prefixItems", "items")
        )
        prefix = tuple(self._child(head, index) for index in range(len(schema.get(head, ()))))
        contains: tuple[Contains, ...] = ()
        if "contains" in schema:
            low, high = self._counts("Contains")
            contains = (Contains(self._child("contains"), 0, low if "minContains" in schema else 1, high),)
        return Array(
            prefix,
            self._child(tail) if tail in schema else ANY,
            *self._counts("Items"),
            tuple(each for each in contains if each.low or each.high < math.inf),
            schema.get("uniqueItems", False),
            evaluated=(math.inf if tail in schema else len(prefix)) if self._annotate else 0,
            evaluated_if=tuple(each.formula for each in contains if self._annotate),
            origins=self._origins("uniqueItems", "contains", "minContains", "maxContains", tail),
        )

    def _object(self) -> Object:
        schema = self._schema
        if _OBJECT.isdisjoint(schema):
            return ANY_OBJECT
        rules = [
            Rule(
                String(patterns=(self._pattern(source, "patternProperties", source),)),
                self._child("patternProperties", source),
            )
            for source in schema.get("patternProperties", ())
        ]
        by_pattern = Object(rules=tuple(rules))
        named = {
            name: all_of(self._child("properties", name), by_pattern.value(name))
            for name in schema.get("properties", ())
        }
        declared = tuple(named)
        invited = [rule.keys for rule in rules if rule.value != NONE]
        if isinstance(schema.get("additionalProperties"), dict):  # `true` lets keys in, but asks for none
            invited = [ANY_STRING]
        if "additionalProperties" in schema:
            others = String(off_patterns=tuple(rule.keys.patterns[0] for rule in rules))
            rules.append(Rule(others, self._child("additionalProperties")))
        unnamed = Object(rules=tuple(rules))
        required = schema.get("required", ())
        named |= {name: unnamed.value(name) for name in required if name not in named}
        return Object(
            named,
            tuple(rule for rule in rules if rule.value),
            declared,
            frozenset(required),
            *self._counts("Properties"),
            evaluated=frozenset(declared if self._annotate else ()),
            evaluated_if=tuple(rule.keys for rule in rules if self._annotate),
            origins=self._origins("required", "minProperties", "maxProperties", "patternProperties")
            + (((self._pointer, "additionalProperties"),) if "additionalProperties" in schema else ()),
            invited=tuple(invited),
        )
