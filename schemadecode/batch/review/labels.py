"""How a record compares with the expected one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from ...schema.comparison import comparable, missed, only, verdicts
from ...schema.pointers import scalars_in


class Label(NamedTuple):
    """The first two are just as `score` counts, by whole items. The others look inside an item."""

    verdicts: dict[str, bool]  # by the pointer of each value or item that is present
    missed: list[tuple[str, Any]]  # by field
    inner: dict[str, bool]  # whether the label's items have this value in this field
    lacking: list[str]  # the items' fields of which the label has a value that the record has not

    @staticmethod
    def of(expected: Any, value: Any, flat: list[Any], is_chosen: Callable[[str], bool]) -> Label:
        expected, value = (only(comparable(each, flat), is_chosen) for each in (expected, value))
        whole = verdicts(expected, value)
        wanted, inner = Counter(key for _, key in _in_items(expected)), {}
        # An item that is right takes its values first.
        for pointer, key in sorted(_in_items(value), key=lambda each: not _is_right(each[0], whole)):
            inner[pointer] = wanted[key] > 0
            wanted[key] -= 1
        return Label(whole, list(missed(expected, value)), inner, sorted({key[0] for key in +wanted}))


def _in_items(value: Any) -> list[tuple[str, tuple[str, bool, Any]]]:
    pairs = zip(scalars_in(value), scalars_in(value, index="*"), strict=True)
    return [
        (pointer, (field, isinstance(each, bool), each))
        for (pointer, each), (field, _) in pairs
        if each is not None and "/*/" in field
    ]


def _is_right(pointer: str, whole: dict[str, bool]) -> bool:
    while pointer and pointer not in whole:
        pointer = pointer.rpartition("/")[0]
    return whole.get(pointer, False)
