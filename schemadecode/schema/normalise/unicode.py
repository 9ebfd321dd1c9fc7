r"""The characters of a class such as \p{L}, which depend on an engine's version of Unicode."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

import jsonschema_rs

from ...text import charsets
from ...text.charsets import Ranges


@cache
def _every_character() -> str:
    return "".join(map(chr, range(0x110000)))


@cache
def python_class(letter: str) -> Ranges:
    runs = re.finditer(rf"\{letter}+", _every_character())
    return charsets.merged((run.start(), run.end() - 1) for run in runs)


@cache
def unicode_property(name: str) -> Ranges | None:
    """As the last check has it, so that a mask allows nothing that the check refuses. None if unknown."""
    try:
        has_member, has_other = (
            jsonschema_rs.Draft202012Validator({"pattern": rf"\{letter}{{{name}}}"}).is_valid
            for letter in "pP"
        )
    except ValueError:
        return _by_another_name(name)

    def members(low: int, high: int) -> Iterator[tuple[int, int]]:
        text = _every_character()[low : high + 1]
        if not has_other(text):
            yield low, high
        elif has_member(text):
            middle = (low + high) // 2
            yield from members(low, middle)
            yield from members(middle + 1, high)

    return charsets.merged(piece for low, high in charsets.EVERY for piece in members(low, high))


def _by_another_name(name: str) -> Ranges | None:
    """A property that the last check lacks. `compile_schema` needs no such check, and still takes it."""
    import regex

    try:
        runs = regex.finditer(rf"\p{{{name}}}+", _every_character())
    except regex.error:
        return None
    return charsets.merged((run.start(), run.end() - 1) for run in runs)
