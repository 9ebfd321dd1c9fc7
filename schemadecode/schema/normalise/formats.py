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


def format_patterns(name: str) -> dict[str, str]:
    """Its `narrow` one, and its `wide` one if it has that."""
    return {width: f"^(?:{_expanded(each)})$" for width, each in _table()["formats"][name].items()}


@lru_cache(256)
def string_format(name: str) -> Pattern | None:
    """None for a format that the standard does not define."""
    if name not in _table()["formats"]:
        return None
    found = {width: pattern(each).narrow for width, each in format_patterns(name).items()}
    judge = jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True)
    return Pattern(found["narrow"], found.get("wide", ANYTHING), judge.is_valid, is_format=True)
