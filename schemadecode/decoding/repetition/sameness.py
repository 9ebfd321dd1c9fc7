"""When two items of a list, or two keys of an object, say the same."""

from __future__ import annotations

import re

_SPACING = re.compile(r"\s+|\\[nt]|(?<=[^\W\d])[-_]+(?=\w)")
_FRAMING = '"{}[],.'
_NUMBERING = re.compile(r"^\d{1,3}[.):](?=[^\W\d])|\(\d{1,2}\)$")
_SEQUEL = re.compile(r"(?<=[^\W\d])#?[12]$")
_WORD = re.compile(r"[^\W\d_]")
_CODE = re.compile(r'\s*"(?=.*\d)[-0-9a-fA-F]{12,}"')  # a model has no next best for a made-up id
# What stands for a missing item may stand for several.
_BLANKS = frozenset(["n/a", "na", "none", "null", "nil", "unknown"])


def gist(member: bytes) -> str:
    """Without case, spacing or numbering. Empty for one that may repeat freely."""
    text = member.decode(errors="replace")
    if _CODE.fullmatch(text):
        return ""
    text = _SPACING.sub("", text if "/" in text else text.casefold()).strip(_FRAMING)  # case counts in a path
    text = _NUMBERING.sub("", text)
    return text if _WORD.search(text) and text.casefold() not in _BLANKS else ""


def is_blank(value: object) -> bool:
    return isinstance(value, str) and value.strip(" \t\n-.").casefold() in ("", *_BLANKS)


def without_counter(text: str) -> str:
    """`name2` after `name` only counts on. `Apollo 12` after `Apollo 11` is another thing."""
    return _SEQUEL.sub("", text)
