"""Keeps a union of objects folded inside one object, where multiplying it out would pass a limit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from .alternatives import meet
from .shapes import ANY, Formula, Object, joined

Choice = tuple[Object, ...]


def folded(objects: tuple[Object, ...]) -> tuple[Object, ...]:
    """One object with a choice in it, if these speak only of the keys that they name."""
    if len(objects) < 2 or not all(map(_names_its_keys, objects)):
        return objects
    declared = reduce(joined, (each.declared for each in objects))
    return (Object(dict.fromkeys(keys_of(objects), ANY), declared=declared, choices=(objects,)),)


def _names_its_keys(shape: Object) -> bool:
    is_counted = shape.low or shape.high < math.inf or shape.demands
    return not (is_counted or shape.rules or shape.choices or shape.evaluated_if or shape.invited)


def keys_of(choice: Sequence[Object]) -> list[str]:
    return list(dict.fromkeys(name for case in choice for name in case.named))


def with_unevaluated(shape: Object, formula: Formula) -> Object | None:
    """Puts `unevaluatedProperties` on the keys that only some cases evaluate. None if choices share one."""
    choices, settled = [], set(shape.evaluated)
    for choice in shape.choices:
        names = [name for name in keys_of(choice) if any(name in case.evaluated for case in choice)]
        names = [name for name in names if not any(keys.holds(name) for keys in shape.evaluated_if)]
        if (settled - shape.evaluated).intersection(names):
            return None
        names = [name for name in names if name not in shape.evaluated]
        settled.update(names)
        rests = (Object({name: formula for name in names if name not in case.evaluated}) for case in choice)
        choices.append(tuple(map(meet, choice, rests)))
    return replace(shape, choices=tuple(choices), evaluated=frozenset(settled))
