"""A row as the page's script takes it. Values go as JSON text, since a browser would round a long number."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...schema.pointers import child_pointer

View = dict[str, Any]
_ABSENT = object()
# The notes of a row that name values by their pointers, and the page's word for each.
_FLAGS = {
    "closed": "forced ending",
    "overruled": "overruled",
    "disagreements": "disagreement",
    "loops": "loop",
    "ungrounded": "ungrounded",
}


class Label(NamedTuple):
    expected: Any
    verdicts: dict[str, bool]  # by pointer


class _Node(NamedTuple):
    pointer: str
    field: str  # the pointer, with * for each index
    name: str
    depth: int
    value: Any
    expected: Any


def row_view(row: dict[str, Any], text: str | None, label: Label | None = None) -> View:
    has_failed = row["status"] == "error"
    verdicts = {
        pointer: right and not has_failed for pointer, right in (label.verdicts if label else {}).items()
    }
    value = _ABSENT if has_failed else row.get("value")
    root = _Node("", "", "value", 0, value, label.expected if label else _ABSENT)
    nodes = [_node_view(node, row, verdicts, text) for node in _walk(root)]
    # The root needs a line only if there is something to say of it.
    if nodes[0].keys() == {"pointer", "field", "name", "depth"} or (has_failed and "" not in verdicts):
        nodes = [node | {"depth": node["depth"] - 1} for node in nodes[1:]]
    flags = [flag for note, flag in _FLAGS.items() if row.get(note)]
    flags += ["truncated"] if row.get("truncated") else []
    flags += ["repeated id"] if "duplicate_of" in row else []
    place = [row.get("file"), f"line {row['line']}" if "line" in row else None]
    view = {
        "id": str(row.get("id")),
        "status": row["status"],
        "place": ", ".join(filter(None, place)),
        "text": text,
        "nodes": nodes,
        "flags": flags,
        "right": all(verdicts.values()) if label else None,
        "error": row.get("error"),
        "reasoning": row.get("reasoning"),
        "kept": [[name, _shown(each)] for name, each in row.get("kept", {}).items()] or None,
    }
    return {name: each for name, each in view.items() if each is not None}


def _walk(node: _Node) -> Iterator[_Node]:
    """The record's values from the top, and the expected keys that it lacks."""
    yield node
    if isinstance(node.value, list):
        for index, item in enumerate(node.value):
            pointer = child_pointer(node.pointer, index)
            yield from _walk(_Node(pointer, f"{node.field}/*", str(index + 1), node.depth + 1, item, _ABSENT))
        return
    members = node.value if isinstance(node.value, dict) else {}
    wanted = node.expected if isinstance(node.expected, dict) else {}
    for key in members | wanted:
        place = child_pointer(node.pointer, key), child_pointer(node.field, key)
        yield from _walk(
            _Node(*place, key, node.depth + 1, members.get(key, _ABSENT), wanted.get(key, _ABSENT))
        )


def _node_view(node: _Node, row: dict[str, Any], verdicts: dict[str, bool], text: str | None) -> View:
    view: View = {"pointer": node.pointer, "field": node.field, "name": node.name, "depth": node.depth}
    if node.value is _ABSENT:
        view["absent"] = True
    elif not (isinstance(node.value, dict | list) and node.value):
        view["value"] = _shown(node.value)
    span = (row.get("spans") or {}).get(node.pointer)
    if span and text is not None and 0 <= span[0] < span[1] <= len(text):
        view["span"] = span
    if flags := [flag for note, flag in _FLAGS.items() if node.pointer in (row.get(note) or ())]:
        view["flags"] = flags
    if others := (row.get("disagreements") or {}).get(node.pointer):
        view["others"] = [_shown(each) for each in others]
    if node.pointer in (row.get("confidence") or {}):
        view["confidence"] = row["confidence"][node.pointer]
    if node.pointer in verdicts:
        view["right"] = verdicts[node.pointer]
    if view.get("right") is False and node.expected is not _ABSENT:
        view["expected"] = _shown(node.expected)
    return view


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
