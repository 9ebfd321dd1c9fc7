"""A job's rows with a line for each item of one list, beside its record's other fields."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...errors import SettingsError
from ...schema.load.flat import applying
from ...schema.pointers import child_pointer
from .job_file import column_type, declared

Row = dict[str, Any]
_OF_THE_ROW = ("id", "status", "error", "kept", "line", "file", "reviewed")
_BY_POINTER = ("spans", "pages", "confidence", "ambiguous")


class Explosion:
    def __init__(self, name: str, flat: list[Any]) -> None:
        """A point parts the keys that lead to the list, which may be in another. The root's name is empty."""
        self._steps = [name] if name in declared(flat) else list(filter(None, str(name).split(".")))
        self.keys: list[str] = []
        self.types: dict[str, str] = {}
        schemas, prefix = flat[:1], ""
        for step in [*self._steps, None]:
            items = [each["items"] for each in applying(flat, schemas) if isinstance(each.get("items"), dict)]
            members = declared(flat, items or schemas)
            if flat and (step not in members if step else not items):
                lists = ", ".join(
                    key
                    for key, each in members.items()
                    if any("items" in own for own in applying(flat, each))
                )
                raise SettingsError(
                    f"explode must name a list of the schema, and {name!r} does not; it has {lists or 'none'}"
                )
            for key, each in members.items():
                self.keys += [prefix + key] * (key != step)
                self.types |= {prefix + key: kind} if (kind := column_type(flat, each)) else {}
            schemas, prefix = members.get(step or "", []), f"{prefix}{step}."

    def rows(self, rows: Iterator[Row]) -> Iterator[Row]:
        """A record with no item keeps one line."""
        for row in rows:
            own = {name: row[name] for name in _OF_THE_ROW if name in row}
            notes: dict[str, Row] = {}  # by the pointer of the object that holds the value
            for name in _BY_POINTER:
                for pointer, note in row.get(name, {}).items():
                    notes.setdefault(pointer.rpartition("/")[0], {}).setdefault(name, {})[pointer] = note
            for pointer, cells in _lines(row["value"], self._steps, "", ""):
                yield own | {"value": cells, "item": pointer} | (notes.get(pointer, {}) if pointer else {})


def _lines(
    value: Any, steps: list[str], prefix: str, pointer: str, is_item: bool = False
) -> Iterator[tuple[str | None, Row]]:
    if isinstance(value, list) and value and not is_item:
        for at, item in enumerate(value):
            yield from _lines(item, steps, prefix, child_pointer(pointer, at), True)
    elif not isinstance(value, dict):
        yield (pointer, {prefix.rstrip(".") or "item": value}) if is_item else (None, {})
    elif not steps:
        yield pointer, {prefix + key: each for key, each in value.items()}
    else:
        step, cells = steps[0], {prefix + key: each for key, each in value.items() if key != steps[0]}
        for own, inner in _lines(
            value.get(step), steps[1:], f"{prefix}{step}.", child_pointer(pointer, step)
        ):
            yield own, cells | inner
