"""A row as the page's script takes it. Values go as JSON text, since a browser would round a long number."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from ...schema.comparison import comparable, missed, only, verdicts
from ...schema.pointers import child_pointer
from ..output.corrections import row_key

View = dict[str, Any]
# The notes of a row that name values by their pointers, and the page's word for each.
_FLAGS = {
    "closed": "forced ending",
    "overruled": "overruled",
    "disagreements": "disagreement",
    "loops": "loop",
    "ungrounded": "ungrounded",
    "needs_review": "needs review",
    "ambiguous": "ambiguous",
    "missed": "items missed",
}


class Label(NamedTuple):
    """How a record compares with the expected one, just as `score` counts it."""

    verdicts: dict[str, bool]  # by the pointer of each value or item that is present
    missed: list[tuple[str, Any]]  # by field

    @staticmethod
    def of(expected: Any, value: Any, flat: list[Any], is_chosen: Callable[[str], bool]) -> Label:
        expected, value = (only(comparable(each, flat), is_chosen) for each in (expected, value))
        return Label(verdicts(expected, value), list(missed(expected, value)))


def row_view(
    row: dict[str, Any], text: str | None, label: Label | None = None, fields: dict[str, Any] | None = None
) -> View:
    """`fields` are the input's that a saved row needs, beside its text."""
    has_failed = row["status"] == "error"
    flags = [flag for note, flag in _FLAGS.items() if row.get(note)]
    flags += [name for name in ("truncated", "unread") if row.get(name)]
    flags += ["repeated id"] if "duplicate_of" in row else []
    place = [row.get("file"), f"line {row['line']}" if "line" in row else None]
    view = {
        "id": str(row.get("id")),
        "key": row_key({"row": 0} | row),
        "fields": [[name, _shown(each)] for name, each in (fields or {}).items()] or None,
        "numbered": isinstance(row.get("id"), int) or None,
        "status": row["status"],
        "place": ", ".join(filter(None, place)),
        "text": text,
        "record": None
        if has_failed and "draft" not in row
        else _node(row.get("draft", row.get("value")), "", row, text, label),
        "flags": flags,
        "right": label and not (has_failed or label.missed) and all(label.verdicts.values()),
        "missed": [[field, _shown(each)] for field, each in label.missed] or None if label else None,
        "error": row.get("error"),
        "reasoning": row.get("reasoning"),
        "kept": [[name, _shown(each)] for name, each in row.get("kept", {}).items()] or None,
    }
    return {name: each for name, each in view.items() if each is not None}


def _node(value: Any, pointer: str, row: dict[str, Any], text: str | None, label: Label | None) -> View:
    """An object has `members`, a list `items`, and anything else its JSON as `value`."""

    def inner(key: str | int, item: Any) -> View:
        return _node(item, child_pointer(pointer, key), row, text, label)

    def note(name: str) -> Any:
        return (row.get(name) or {}).get(pointer)

    span = note("spans")
    view = {
        "members": [[key, inner(key, item)] for key, item in value.items()]
        if isinstance(value, dict)
        else None,
        "items": [inner(at, item) for at, item in enumerate(value)] if isinstance(value, list) else None,
        "value": None if isinstance(value, dict | list) else _shown(value),
        "span": span if span and text is not None and 0 <= span[0] < span[1] <= len(text) else None,
        "page": note("pages"),
        "flags": [flag for name, flag in _FLAGS.items() if pointer in (row.get(name) or ())] or None,
        "others": [_shown(each) for each in note("disagreements") or note("ambiguous") or ()] or None,
        "alternatives": [[_shown(each), chance] for each, chance in note("alternatives") or ()] or None,
        "confidence": note("confidence"),
        "right": label and label.verdicts.get(pointer),
    }
    return {name: each for name, each in view.items() if each is not None}


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
