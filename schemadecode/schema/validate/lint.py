"""Finds keywords that look like constraints but have no effect."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from .. import quote
from ..load import openapi, versions
from ..load.places import Place

_KNOWN = versions.CONSTRAINTS | versions.ANNOTATIONS | versions.PLUMBING
_PARTNERS = {
    "then": "if",
    "else": "if",
    "minContains": "contains",
    "maxContains": "contains",
}
_FROM_OTHER_LANGUAGES = {"min": "minimum", "max": "maximum", "regex": "pattern", "divisibleby": "multipleOf"}
_FROM_OTHER_LANGUAGES |= {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
}
_FROM_OTHER_LANGUAGES |= {"choices": "enum"}


class Finding(NamedTuple):
    pointer: str
    keyword: str
    reason: str

    def __str__(self) -> str:
        if self.keyword == versions.CAVEAT:
            return f"at {self.pointer or 'the root'}, {self.reason}"
        return f"{self.keyword!r} at {self.pointer or 'the root'} has no effect: {self.reason}"


def idle_keywords(place: Place) -> Iterator[Finding]:
    schema, draft = place.schema, place.draft
    misread = _misread(schema, is_root=not place.pointer)
    if misread:
        yield Finding(place.pointer, *misread)
    for keyword in schema:
        reason = None
        if keyword == versions.CAVEAT:
            reason = str(schema[keyword])
        elif keyword not in _KNOWN:
            reason = (meant := _probably_meant(keyword)) and f"did you mean {meant!r}?"
        elif keyword == "discriminator":
            reason = openapi.why_idle(schema)
        elif keyword == "nullable" and not isinstance(schema[keyword], bool):
            reason = "it must be true or false"
        elif keyword not in versions.CONSTRAINTS:
            continue
        elif draft <= 7 and "$ref" in schema and keyword not in versions.BESIDE_REF:
            reason = f"draft {versions.NAMES[draft]} ignores what stands beside $ref; put both in an allOf"
        elif keyword not in versions.KEYWORDS[draft]:
            reason = f"draft {versions.NAMES[draft]} does not have it; set $schema to a draft that does"
        elif keyword in _PARTNERS and _PARTNERS[keyword] not in schema and schema[keyword] is not False:
            reason = f"it needs {_PARTNERS[keyword]!r} beside it"
        elif keyword == "additionalItems" and not isinstance(schema.get("items"), list):
            reason = "it applies only when 'items' is a list"
        elif keyword == quote.KEYWORD:
            reason = _why_not_quoted(place)
        if reason:
            yield Finding(place.pointer, keyword, reason)


def _misread(schema: dict[str, Any], is_root: bool) -> tuple[str, str] | None:
    """A keyword and a reason, if this looks like something other than the schema that it is read as."""
    unknown = [key for key in schema if key not in _KNOWN and not key.startswith(("x-", "_", "$"))]
    if any(map(_probably_meant, unknown)):
        return None  # which has a finding of its own
    fields = [
        key for key in unknown if isinstance(schema[key], dict) and schema[key].get("type") in versions.TYPES
    ]
    if fields and schema.keys() & versions.CONSTRAINTS <= {"type", "required", "additionalProperties"}:
        return fields[0], "it is no keyword. If it is a field, put it under 'properties'"
    if not versions.CONSTRAINTS.isdisjoint(schema):
        return None
    holders = [key for key in ("$defs", "definitions", "components") if key in schema]
    if is_root and holders:
        return holders[0], "nothing refers to it, so any JSON fits. Add a '$ref' to the schema that you want"
    if unknown:
        cause = "If it is an example or a wrapper, give the schema itself, with 'type' and 'properties'"
        return unknown[0], f"no keyword here constrains anything, so any JSON fits. {cause}"
    return None


def _why_not_quoted(place: Place) -> str | None:
    if not any(kind in place.schema.get("type", "string") for kind in ("string", "number", "integer")):
        return "it applies only to strings and numbers, so put it on each one inside"
    is_key = place.pointer.endswith("/propertyNames") and not place.pointer.endswith(
        "/properties/propertyNames"
    )
    return "it applies to values, and never to keys" if is_key and place.schema[quote.KEYWORD] else None


@lru_cache(4096)
def _probably_meant(keyword: str) -> str | None:
    plain = keyword.lower().replace("_", "").replace("-", "")
    candidates = {name.lower(): name for name in versions.CONSTRAINTS} | _FROM_OTHER_LANGUAGES
    close = difflib.get_close_matches(plain, candidates, n=1, cutoff=0.85)
    return candidates[close[0]] if close and not keyword.startswith("x-") else None
