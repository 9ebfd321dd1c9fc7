"""Compares a value with the expected one: field by field, and by counting the values that are present."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from .pointers import child_pointer

_NO_OBJECT = object()


class Tally(NamedTuple):
    right: int = 0
    given: int = 0
    expected: int = 0

    def plus(self, other: Tally) -> Tally:
        return Tally(*map(sum, zip(self, other, strict=True)))

    @property
    def precision(self) -> float:
        return self.right / self.given if self.given else float(not self.expected)

    @property
    def recall(self) -> float:
        return self.right / self.expected if self.expected else float(not self.given)

    @property
    def f1(self) -> float:
        return 2 * self.right / (self.given + self.expected) if self.given or self.expected else 1.0


def compare(expected: Any, value: Any, pointer: str = "") -> dict[str, bool]:
    """Whether each expected field is right, by JSON pointer. A list is one field, in any order.

    An absent field equals a null or an empty list.
    """
    if not isinstance(expected, dict) or not expected:
        return {pointer: _canonical(expected) == _canonical(value)}
    found: dict[str, bool] = {}
    for key, wanted in expected.items():
        given = value.get(key) if isinstance(value, dict) else _NO_OBJECT
        found |= compare(wanted, given, child_pointer(pointer, key))
    return found


def tally(expected: Any, value: Any) -> dict[str, Tally]:
    """By field, the values that are not null or absent. A list's items count one by one, in any order."""
    wanted, given = (Counter(each[1:] for each in _present(record)) for record in (expected, value))
    found: dict[str, Tally] = {}
    for key in wanted | given:
        counts = Tally(min(wanted[key], given[key]), given[key], wanted[key])
        found[key[0]] = found.get(key[0], Tally()).plus(counts)
    return found


def verdicts(expected: Any, value: Any) -> dict[str, bool]:
    """By its pointer, whether each value that `tally` counts as given is right."""
    wanted = Counter(each[1:] for each in _present(expected))
    found = {}
    for pointer, field, each in _present(value):
        found[pointer] = wanted[field, each] > 0
        wanted[field, each] -= 1
    return found


def leaf_verdicts(expected: Any, value: Any, pointer: str = "") -> dict[str, bool]:
    """By its pointer, whether each scalar or empty container is right. An item is set against the likest."""
    if isinstance(value, dict) and value:
        wanted = expected if isinstance(expected, dict) else {}
        members = (
            leaf_verdicts(wanted.get(key), item, child_pointer(pointer, key)) for key, item in value.items()
        )
        return {place: is_right for each in members for place, is_right in each.items()}
    if not isinstance(value, list) or not value:
        return {
            pointer: _canonical(expected or None if isinstance(expected, dict) else expected)
            == _canonical(value or None if isinstance(value, dict) else value)
        }
    left = list(expected) if isinstance(expected, list) else []
    found: dict[str, bool] = {}
    for at, item in enumerate(value):
        place = child_pointer(pointer, at)
        tries = [leaf_verdicts(each, item, place) for each in left]
        best = max(tries, key=lambda each: sum(each.values()), default={})
        if 2 * sum(best.values()) > len(best) or next(iter(best.values()), False):
            del left[tries.index(best)]
            found |= best
        else:
            found |= dict.fromkeys(leaf_verdicts(None, item, place), False)
    return found


def leaves(value: Any, field: str = "") -> Iterator[tuple[str, str]]:
    """Each scalar as JSON, with its field: its pointer, with `*` for a list's index."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else (("*", each) for each in value):
            yield from leaves(item, child_pointer(field, key))
    else:
        yield field, json.dumps(value)


def _present(value: Any, pointer: str = "") -> Iterator[tuple[str, str, Hashable]]:
    """Each value's pointer, its field, and its canonical form."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _present(item, child_pointer(pointer, key))
    elif isinstance(value, list):
        items = ((child_pointer(pointer, at), _canonical(item)) for at, item in enumerate(value))
        yield from ((place, pointer, item) for place, item in items if item is not None)
    elif value is not None:
        yield pointer, pointer, _canonical(value)


def _canonical(value: Any) -> Hashable:
    """Equal for values that say the same. As in JSON, true is not 1."""
    if isinstance(value, dict):
        members = ((key, _canonical(item)) for key, item in value.items())
        return "object", frozenset(member for member in members if member[1] is not None)
    if isinstance(value, list):
        return ("list", frozenset(Counter(map(_canonical, value)).items())) if value else None
    return ("boolean", value) if isinstance(value, bool) else value
