"""The standard string formats, from grammars/formats.yaml."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import Any

import jsonschema_rs

from ...text.regex import ANYTHING
from ..load.bundled import GRAMMARS
from .patterns import Pattern, pattern


@cache
def _table() -> dict[str, Any]:
    import yaml

    return yaml.safe_load((GRAMMARS / "formats.yaml").read_text("utf-8"))


def _expanded(source: str) -> str:
    compact = re.sub(r"\s+", "", source)
    return re.sub(r"<([a-z0-9_]+)>", lambda name: f"(?:{_expanded(_table()['parts'][name[1]])})", compact)


def part_pattern(name: str) -> str:
    return _expanded(f"<{name}>")


def format_names() -> list[str]:
    return list(_table()["formats"])


@lru_cache(256)
def string_format(name: str) -> Pattern | None:
    """None for a format that the standard does not define."""
    entry = _table()["formats"].get(name)
    if entry is None:
        return None
    narrow = pattern(f"^(?:{_expanded(entry['narrow'])})$").narrow
    wide = pattern(f"^(?:{_expanded(entry['wide'])})$").narrow if "wide" in entry else ANYTHING
    judge = jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True)
    return Pattern(narrow, wide, judge.is_valid, is_format=True)
