"""A row as the page's script takes it. Values go as JSON text, since a browser would round a long number."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from ...documents.document import unpacked_words
from ...schema.pointers import child_pointer
from ..output.corrections import row_key
from .labels import Label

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
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def in_units(text: str) -> Callable[[int], int]:
    """From a place in a text to the script's, which counts an emoji as two."""
    wide = [match.start() for match in _ASTRAL.finditer(text)]
    return lambda at: at + bisect_left(wide, at)


def row_view(
    row: dict[str, Any], text: str | None, label: Label | None = None, fields: dict[str, Any] | None = None
) -> View:
    """`fields` are the input's that a saved row needs, beside its text."""
    has_failed, unit = row["status"] == "error", in_units(text or "")
    flags = [flag for note, flag in _FLAGS.items() if row.get(note)]
    flags += [name for name in ("truncated", "unread") if row.get(name)]
    flags += [flag for name, flag in (("draft", "draft"), ("duplicate_of", "repeated id")) if name in row]
    is_file = "text" in row  # a whole document, which no line holds
    place = [row.get("file"), f"line {row['line']}" if "line" in row and not is_file else None]
    spans = {
        pointer: list(map(unit, span))
        for pointer, span in (row.get("spans") or {}).items()
        if 0 <= span[0] < span[1] <= len(text or "")
    }
    # With the words, the page works out a value's boxes, a corrected one's too.
    notes = row | {"spans": spans, "boxes": None if "words" in row else row.get("boxes")}
    has_record = not has_failed or "draft" in row
    return _present(
        id=str(row.get("id")),
        key=row_key({"row": 0} | row),
        fields=[[name, _shown(each)] for name, each in (fields or {}).items()] or None,
        numbered=isinstance(row.get("id"), int) or None,
        status=row["status"],
        place=", ".join(filter(None, place)),
        text=text,
        record=_node(row.get("draft", row.get("value")), "", notes, label) if has_record else None,
        flags=flags,
        passages=[
            [pointer, *map(unit, span)]
            for pointer, found in (row.get("missed") or {}).items()
            for span in found
        ]
        or None,
        unread=row.get("unread"),
        right=label and not (has_failed or label.missed) and all(label.verdicts.values()),
        missed=label and ([[field, _shown(each)] for field, each in label.missed] or None),
        lacking=label and (label.lacking or None),
        error=row.get("error"),
        written=row.get("written"),
        reasoning=row.get("reasoning"),
        kept=[[name, _shown(each)] for name, each in row.get("kept", {}).items()] or None,
    )


def word_views(row: dict[str, Any]) -> list[list[int]]:
    """Each word's span, its page, and its box in ten-thousandths of that."""
    unit = in_units(row.get("text", ""))
    return [[unit(start), unit(end), *box] for start, end, *box in unpacked_words(row.get("words", ""))]


def _node(value: Any, pointer: str, row: dict[str, Any], label: Label | None) -> View:
    """An object has `members`, a list `items`, and anything else its JSON as `value`."""

    def inner(key: str | int, item: Any) -> View:
        return _node(item, child_pointer(pointer, key), row, label)

    def note(name: str) -> Any:
        return (row.get(name) or {}).get(pointer)

    return _present(
        members=[[key, inner(key, item)] for key, item in value.items()] if isinstance(value, dict) else None,
        items=[inner(at, item) for at, item in enumerate(value)] if isinstance(value, list) else None,
        value=None if isinstance(value, dict | list) else _shown(value),
        span=note("spans"),
        page=note("pages"),
        boxes=note("boxes"),
        flags=[flag for name, flag in _FLAGS.items() if pointer in (row.get(name) or ())] or None,
        others=[_shown(each) for each in note("disagreements") or note("ambiguous") or ()] or None,
        alternatives=[[_shown(each), chance] for each, chance in note("alternatives") or ()] or None,
        confidence=note("confidence"),
        right=label and label.verdicts.get(pointer),
        inner=label and label.inner.get(pointer),
    )


def _present(**members: Any) -> View:
    return {name: each for name, each in members.items() if each is not None}


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
