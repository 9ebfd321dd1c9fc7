"""Compares a value with the expected one: field by field, and by counting the values that are present."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal
from typing import Any, NamedTuple

from ..errors import SettingsError
from .load.flat import applying, inside
from .pointers import child_pointer, scalars_in, steps_of

_NO_OBJECT = object()
_EXACT = Context(prec=MAX_PREC)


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


def comparable(value: Any, flat: list[Any], schemas: list[Any] | None = None) -> Any:
    """With each `Decimal` as a number, since one may be written as text too. `flat` is the schema."""
    own = applying(flat, flat[:1] if schemas is None else schemas)
    if isinstance(value, dict) and own:
        return {key: comparable(item, flat, inside(own, key)) for key, item in value.items()}
    if isinstance(value, list) and own:
        return [comparable(item, flat, inside(own, at)) for at, item in enumerate(value)]
    if isinstance(value, str) and any(each.get("format") == "decimal" for each in own):
        with suppress(ArithmeticError):
            exact = Decimal(value)
            return float(exact) if Decimal(repr(float(exact))) == exact else str(exact.normalize(_EXACT))
    return value


def chooser(fields: Iterable[str], skip: Iterable[str], records: list[Any]) -> Callable[[str], bool]:
    """For `only`. It raises for a field that none of the records has."""
    wanted, left_out = (
        [f"/{name.removeprefix('/')}/" for name in ([each] if isinstance(each, str) else each)]
        for each in (fields, skip)
    )
    known = (
        {f"{field}/" for record in records for field, _ in leaves(record)} if wanted or left_out else set()
    )
    for name in wanted + left_out:
        if not any(field.startswith(name) for field in known):
            raise SettingsError(f"no record and no label has the field {name[:-1]}")

    def is_chosen(field: str) -> bool:
        is_wanted = not wanted or any(
            f"{field}/".startswith(each) or each.startswith(f"{field}/") for each in wanted
        )
        return is_wanted and not f"{field}/".startswith(tuple(left_out))

    return is_chosen


def only(value: Any, is_chosen: Callable[[str], bool], field: str = "") -> Any:
    """Without the members whose field is not chosen. A list's items have their list's field and `/*`."""
    if isinstance(value, list):
        return [only(item, is_chosen, f"{field}/*") for item in value]
    if not isinstance(value, dict):
        return value
    members = ((key, child_pointer(field, key)) for key in value)
    return {key: only(value[key], is_chosen, own) for key, own in members if is_chosen(own)}


def compare(expected: Any, value: Any, pointer: str = "", is_partial: bool = False) -> dict[str, bool]:
    """Whether each field is right, by JSON pointer. A list is one field, in any order.

    An absent field equals a null or an empty list. If the label `is_partial`, it says nothing of those.
    """
    if not isinstance(expected, dict) or not (expected or (value and isinstance(value, dict))):
        return {pointer: _canonical(expected) == _canonical(value)}
    found: dict[str, bool] = {}
    members = value if isinstance(value, dict) else {}
    for key in expected if is_partial and expected else expected | members:
        given = members.get(key) if value is None or value is members else _NO_OBJECT
        found |= compare(expected.get(key), given, child_pointer(pointer, key), is_partial)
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


def missed(expected: Any, value: Any) -> Iterator[tuple[str, Any]]:
    """Each expected value that `tally` finds no match for, with its field."""
    given = Counter(each[1:] for each in _present(value))
    for pointer, field, each in _present(expected):
        given[field, each] -= 1
        if given[field, each] < 0:
            yield field, value_at(expected, pointer)


def value_at(value: Any, pointer: str) -> Any:
    for step in steps_of(pointer):
        value = value[int(step) if isinstance(value, list) else step]
    return value


def leaf_verdicts(expected: Any, value: Any, pointer: str = "") -> dict[str, bool]:
    """By its pointer, whether each scalar or empty container is right. An item is set against the likest."""
    if isinstance(value, dict) and value:
        wanted = expected if isinstance(expected, dict) else {}
        members = (
            leaf_verdicts(wanted.get(key), item, child_pointer(pointer, key)) for key, item in value.items()
        )
        return {place: is_right for each in members for place, is_right in each.items()}
    if not isinstance(value, list) or not value:
        return {pointer: _canonical(expected) == _canonical(value)}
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


def leaves(value: Any) -> Iterator[tuple[str, str]]:
    """Each scalar as JSON, with its field: its pointer, with `*` for a list's index."""
    return ((field, json.dumps(each)) for field, each in scalars_in(value, index="*"))


def _present(value: Any, pointer: str = "") -> Iterator[tuple[str, str, Hashable]]:
    """Each value's pointer, its field, and its canonical form."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _present(item, child_pointer(pointer, key))
    elif isinstance(value, list):
        items = ((child_pointer(pointer, at), _as_item(item)) for at, item in enumerate(value))
        yield from ((place, pointer, item) for place, item in items if item is not None)
    elif value is not None:
        yield pointer, pointer, _canonical(value)


def _as_item(item: Any) -> Hashable:
    """A record with nothing in it is still one of its list's items."""
    return _canonical(item) or ("object", frozenset()) if isinstance(item, dict) else _canonical(item)


def _canonical(value: Any) -> Hashable:
    """Equal for values that say the same. As in JSON, true is not 1."""
    if isinstance(value, dict):
        members = ((key, _canonical(item)) for key, item in value.items())
        present = frozenset(member for member in members if member[1] is not None)
        return ("object", present) if present else None
    if isinstance(value, list):
        return ("list", frozenset(Counter(map(_as_item, value)).items())) if value else None
    return ("boolean", value) if isinstance(value, bool) else value
