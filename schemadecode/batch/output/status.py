"""What makes a valid row `flagged`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...schema.pointers import child_pointer, scalars_in


def valid_status(row: dict[str, Any], is_accepted: bool = False) -> str:
    """`is_accepted`: a person has looked at the whole record, so its items are meant."""
    has_notes = any(row.get(name) for name in ("ambiguous", "missed", "unread"))
    return "flagged" if has_notes or (not is_accepted and _has_made_up_item(row)) else "complete"


def _has_made_up_item(row: dict[str, Any]) -> bool:
    """One with more values that the text lacks than that it has. A 0 or "" stands for a blank."""
    lacking, spans = set(row.get("ungrounded") or ()), row.get("spans") or {}
    return bool(lacking) and any(
        sum((at in lacking) - (at in spans) for at, scalar in scalars_in(item, pointer) if scalar) > 0
        for pointer, item in _items(row["value"], "")
    )


def _items(value: Any, pointer: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The records in its lists, at any depth."""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            at = child_pointer(pointer, key)
            if isinstance(value, list) and isinstance(each, dict):
                yield at, each
            yield from _items(each, at)
