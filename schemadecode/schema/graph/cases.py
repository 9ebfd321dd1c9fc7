"""Turns the choices that are folded inside an object into the cases that its machine follows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

from ..normalise.choices import Choice, keys_of
from ..normalise.shapes import NONE, Formula, Object, all_of, negated
from .conditions import Cases
from .containers import Member


def independent(choices: Sequence[Choice], multiply: Callable[[Choice, Choice], Choice]) -> list[Choice]:
    """Multiplies the choices that constrain a key in common, until none do."""
    found: list[tuple[Choice, set[str]]] = []
    for choice in choices:
        keys = set(keys_of(choice))
        for other in [pair for pair in found if pair[1] & keys]:
            found.remove(other)
            choice, keys = multiply(other[0], choice), keys | other[1]
        found.append((choice, keys))
    return [choice for choice, _ in found]


def cases_of(
    shape: Object, choices: list[Choice], names: list[str], member: Callable[[str, Formula], Member | None]
) -> Cases | None:
    """`names` are the machine's, and `member` gives None if no value fits. None if a choice has no case."""
    indices = {name: index for index, name in enumerate(names)}
    origins = dict.fromkeys(origin for choice in choices for case in choice for origin in case.origins)
    found, first = Cases({}, {}, {}, tuple(origins)), 0
    for choice in choices:
        bits = {case: 1 << first + offset for offset, case in enumerate(choice)}
        first += len(choice)
        rule = sum(bits.values())
        for name in keys_of(choice):
            ways = list(_ways(name, shape.named[name], bits, member)) if name in indices else []
            needing = sum(
                bit for case, bit in bits.items() if name in case.required or name in shape.required
            )
            allowing = reduce(int.__or__, (way.marks for way in ways), 0)
            rule &= ~needing | allowing
            if name in indices:
                found.ways[indices[name]], found.needs[indices[name]] = ways, needing
        if not rule:
            return None
        found.rules[rule] = [indices[name] for name in keys_of(choice) if name in indices]
    return found


def _ways(
    name: str, base: Formula, bits: dict[Object, int], member: Callable[[str, Formula], Member | None]
) -> Iterator[Member]:
    """Splits a key's values by the cases that they fit. The parts share no value."""
    demanding: dict[Formula, int] = {}
    for case, bit in bits.items():
        demanding[case.value(name)] = demanding.get(case.value(name), 0) | bit
    parts = [(base, ~demanding.pop(NONE, 0))]
    for formula, cases in demanding.items():
        if formula:
            fitting = [(all_of(value, formula), kept) for value, kept in parts]
            failing = [(all_of(value, negated(formula)), kept & ~cases) for value, kept in parts]
            parts = [part for part in fitting + failing if member(name, part[0])]
    for value, kept in parts:
        way = member(name, value)
        if way and kept & sum(bits.values()):
            yield way._replace(marks=kept)
