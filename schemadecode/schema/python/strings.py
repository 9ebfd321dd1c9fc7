"""Patterns for the types that are written as strings."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from ...errors import SchemaError
from ...text.regex import Regex
from ...text.spelling import Escapes, to_regex
from .. import quote
from ..load import versions
from .basic import Json
from .encodings import base64_of_bytes, base64_of_text

BASE64 = {"base64": "+/", "base64url": "-_"}  # the last two digits of each
_LETTER = r"\p{L}\p{Nd}_"
_WORD_CLASS = re.compile(r"\[\^(?:\\.|[^\]\\])*\]|\[(?:\\.|[^\]\\])*\]|\\.", re.DOTALL)
# The last code point that takes one, two, three and four bytes of UTF-8.
_WIDEST = (r"\x7f", r"\u07ff", r"\uffff", None)


def matching(expression: str, *, quotable: bool = True) -> Json:
    """A string that is not `quotable` is worked out from a text, so grounding leaves it free."""
    return {"type": "string", "pattern": f"^(?:{expression})$"} | ({} if quotable else {quote.KEYWORD: False})


def spelled(language: Regex) -> str:
    """A plain language over characters that JSON does not escape, as a pattern."""
    return re.sub(r"\\x\{(..)\}", r"\\x\1", to_regex(language, Escapes.NONE))


def caseless(text: str) -> str:
    return "".join(f"[{each.lower()}{each.upper()}]" if each.isalpha() else re.escape(each) for each in text)


def pattern(given: str | re.Pattern[str]) -> Json:
    """A field's pattern, with the meaning that it has for Pydantic."""
    source, flags = (given, 0) if isinstance(given, str) else (given.pattern, given.flags)
    if flags & re.VERBOSE:
        raise SchemaError(f"the pattern {source[:200]!r} cannot be used: write it without re.VERBOSE")
    # Our \b is ASCII, and must agree with the \w beside it.
    if not flags & re.ASCII and not re.search(r"\\[bB]", source):
        source = _WORD_CLASS.sub(_with_every_letter, source)
    if flags & re.IGNORECASE and not source.startswith("(?i)"):
        source = f"(?i){source}"
    if flags & (re.DOTALL | re.MULTILINE):
        return {
            "pattern": source,
            versions.CAVEAT: "the mask reads the pattern without re.DOTALL or re.MULTILINE",
        }
    return {"pattern": source}


def _with_every_letter(match: re.Match[str]) -> str:
    r"""For Pydantic \w holds the letters of every script, and for JSON Schema only those of ASCII."""
    if match[0].startswith("[^"):
        return match[0]
    letters = _LETTER if match[0].startswith("[") else f"[{_LETTER}]"
    return re.sub(r"\\.", lambda escape: letters if escape[0] == r"\w" else escape[0], match[0])


def long_enough_when_stripped(length: int) -> Json:
    return {"not": {"type": "string", "pattern": rf"^\s*[\s\S]{{0,{length - 1}}}\s*$"}}


def uuid(version: int | None) -> Json:
    digit = "[0-9a-fA-F]"
    first, variant = (digit, digit) if version is None else (str(version), "[89abAB]")
    groups = [
        f"{digit}{{8}}",
        f"{digit}{{4}}",
        f"{first}{digit}{{3}}",
        f"{variant}{digit}{{3}}",
        f"{digit}{{12}}",
    ]
    return matching(f"{'-'.join(groups)}|{''.join(groups)}")


def encoded(name: str, is_text: bool) -> Json:
    if name not in BASE64:
        return {}
    return matching((base64_of_text if is_text else base64_of_bytes)(BASE64[name]), quotable=False)


def decoded_length(name: str, constraints: Json) -> Json:
    low, high = constraints.get("min_length", 0), constraints.get("max_length")
    return matching(base64_of_bytes(BASE64[name], low, high))


def byte_string(encoding: str, low: int, high: int | None) -> Json:
    """Its lengths count bytes, once they are decoded."""
    if encoding == "hex":
        return matching(f"(?:[0-9a-fA-F]{{2}}){{{low},{'' if high is None else high}}}", quotable=False)
    if encoding == "base64":
        either_alphabet = "|".join(base64_of_bytes(last_two, low, high) for last_two in BASE64.values())
        return matching(either_alphabet, quotable=False)
    result: Json = {"type": "string"} | ({"minLength": low} if low else {})
    if high is not None:
        result["anyOf"] = [
            {"maxLength": high // width} | ({"not": {"pattern": rf"[^\x00-{last}]"}} if last else {})
            for width, last in enumerate(_WIDEST, 1)
        ]
    return result


def by_format(name: Any) -> Json:
    return {"enum": list(_time_zones())} if name == "zoneinfo" else {}


@cache
def _time_zones() -> tuple[str, ...]:
    import zoneinfo

    names = zoneinfo.available_timezones() - {"localtime"}
    if not names:
        raise SchemaError("ZoneInfo needs a database of time zones, and this system has none: install tzdata")
    return tuple(sorted(names))
