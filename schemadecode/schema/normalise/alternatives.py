"""Intersection and negation of single alternatives. The results may be empty; algebra.py prunes them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeVar

from .shapes import (
    ANY,
    ANY_ARRAY,
    ANY_NUMBER,
    ANY_OBJECT,
    ANY_STRING,
    NONE,
    Array,
    Contains,
    Formula,
    Number,
    Object,
    Rule,
    String,
    all_of,
    joined,
    negated,
)

Alternative = TypeVar("Alternative", Number, String, Array, Object)


def meet(a: Alternative, b: Alternative) -> Alternative:
    if a is b or b is _UNIVERSES[type(b)]:
        return a
    return b if a is _UNIVERSES[type(a)] else _MEETS[type(a)](a, b)


def opposites(alternative: Alternative) -> list[Alternative]:
    """Alternatives whose union is every other value of the same type, bar a string's excluded values."""
    return list(_OPPOSITES[type(alternative)](alternative))


def outside(sets: Iterable[String]) -> list[String]:
    """Sets of strings whose union is every string that is in none of these."""
    left = [ANY_STRING]
    for strings in sets:
        left = [meet(piece, other) for piece in left for other in opposites(strings)]
    return list(dict.fromkeys(left))


def with_member(name: str, value: Formula, *, required: bool) -> Object:
    return Object({name: value}, required=frozenset([name] if required else []))


def _meet_numbers(a: Number, b: Number) -> Number:
    step = a.step or b.step
    if a.step and b.step:
        step = Fraction(
            math.lcm(a.step.numerator, b.step.numerator), math.gcd(a.step.denominator, b.step.denominator)
        )
    off_steps = joined(a.off_steps, b.off_steps)
    return Number(
        max(a.low, b.low),
        min(a.high, b.high),
        step,
        off_steps,
        a.whole or b.whole,
        joined(a.origins, b.origins),
        b.quoted if a.quoted is None else a.quoted,
    )


def _meet_strings(a: String, b: String) -> String:
    patterns, off_patterns = joined(a.patterns, b.patterns), joined(a.off_patterns, b.off_patterns)
    return String(
        max(a.low, b.low),
        min(a.high, b.high),
        patterns,
        off_patterns,
        a.excluded | b.excluded,
        b.quoted if a.quoted is None else a.quoted,  # the outer schema comes first, and has the last word
        a.rewritten or b.rewritten,
        a.reads or b.reads,
    )


def _meet_arrays(a: Array, b: Array) -> Array:
    return Array(
        tuple(all_of(a.item(index), b.item(index)) for index in range(max(len(a.prefix), len(b.prefix)))),
        all_of(a.rest, b.rest),
        max(a.low, b.low),
        min(a.high, b.high),
        joined(a.contains, b.contains),
        a.unique or b.unique,
        a.repeats or b.repeats,
        max(a.evaluated, b.evaluated),
        joined(a.evaluated_if, b.evaluated_if),
        joined(a.origins, b.origins),
    )


def _meet_objects(a: Object, b: Object) -> Object:
    return Object(
        {name: all_of(a.value(name), b.value(name)) for name in {**a.named, **b.named}},
        joined(a.rules, b.rules),
        tuple(dict.fromkeys(a.declared + b.declared)),
        a.required | b.required,
        max(a.low, b.low),
        min(a.high, b.high),
        joined(a.demands, b.demands),
        a.evaluated | b.evaluated,
        joined(a.evaluated_if, b.evaluated_if),
        joined(a.origins, b.origins),
        joined(a.invited, b.invited),
        joined(a.choices, b.choices),
    )


def _outside_counts(alternative: Any) -> Iterator[dict[str, Any]]:
    if alternative.low:
        yield {"high": alternative.low - 1}
    if alternative.high < math.inf:
        yield {"low": alternative.high + 1}


def _opposite_numbers(number: Number) -> Iterator[Number]:
    if number.low[0] > -math.inf:
        yield Number(high=(number.low[0], number.low[1] - 1))
    if number.high[0] < math.inf:
        yield Number(low=(number.high[0], number.high[1] + 1))
    if number.step:
        yield Number(off_steps=(number.step,), origins=number.origins)
    for step in number.off_steps:
        yield Number(step=step, whole=step.denominator == 1, origins=number.origins)


def _opposite_strings(string: String) -> Iterator[String]:
    yield from (String(**counts) for counts in _outside_counts(string))
    yield from (String(off_patterns=(pattern,)) for pattern in string.patterns)
    yield from (String(patterns=(pattern,)) for pattern in string.off_patterns)


def _opposite_arrays(array: Array) -> Iterator[Array]:
    found = [Array(**counts) for counts in _outside_counts(array)]
    for index, formula in enumerate(array.prefix):
        if formula:
            found.append(Array((*[ANY] * index, negated(formula)), low=index + 1))
    if array.rest:
        found.append(Array(contains=(Contains(negated(array.rest), len(array.prefix)),)))
    for contains in array.contains:
        for counts in _outside_counts(contains):
            if counts.get("high") == 0:
                found.append(Array((ANY,) * contains.start, negated(contains.formula)))
            else:
                found.append(Array(contains=(contains._replace(**{"low": 0, "high": math.inf, **counts}),)))
    if array.unique:  # the other opposites cover every array that breaks the rules for items
        found.append(Array(array.prefix, array.rest, low=2, repeats=True))
    if array.repeats:
        found.append(Array(unique=True))
    return (replace(each, origins=array.origins) for each in found)


def _opposite_objects(shape: Object) -> Iterator[Object]:
    found = [Object(**counts) for counts in _outside_counts(shape)]
    for name, formula in shape.named.items():
        if formula or name in shape.required:
            found.append(with_member(name, negated(formula), required=name not in shape.required))
    for keys, formula in shape.rules:
        unnamed = replace(keys, excluded=keys.excluded.union(shape.named))
        found.append(Object(demands=(Rule(unnamed, negated(formula)),)))
    for keys, formula in shape.demands:
        rule = Rule(replace(keys, excluded=frozenset()), negated(formula))
        found.append(Object(dict.fromkeys(sorted(keys.excluded), ANY), (rule,)))
    for cases in shape.choices:
        # The opposite of a choice is a choice again for each case, so nothing multiplies.
        failures = tuple(tuple(_opposite_objects(case)) for case in cases)
        if all(failures):
            found.append(Object({name: ANY for case in cases for name in case.named}, choices=failures))
    return (replace(each, origins=shape.origins) for each in found)


def with_demands_placed(shape: Object) -> Iterator[Object]:
    """Splits an object by who meets each demand, so that the demands left are for unnamed keys."""
    for index, (keys, formula) in enumerate(shape.demands):
        names = [name for name, value in shape.named.items() if value != NONE and keys.holds(name)]
        if not names:
            continue
        before, after = shape.demands[:index], shape.demands[index + 1 :]
        without = replace(shape, demands=before + after)
        if any(name in shape.required and set(formula) <= set(shape.named[name]) for name in names):
            yield from with_demands_placed(without)
            return
        for name in names:
            yield from with_demands_placed(meet(without, with_member(name, formula, required=True)))
        unnamed = Rule(replace(keys, excluded=keys.excluded.union(shape.named)), formula)
        if Rule(ANY_STRING, NONE) not in shape.rules:
            yield from with_demands_placed(replace(shape, demands=(*before, unnamed, *after)))
        return
    yield shape


_UNIVERSES: dict[type, Any] = {Number: ANY_NUMBER, String: ANY_STRING, Array: ANY_ARRAY, Object: ANY_OBJECT}
_MEETS: dict[type, Any] = {
    Number: _meet_numbers,
    String: _meet_strings,
    Array: _meet_arrays,
    Object: _meet_objects,
}
_OPPOSITES: dict[type, Any] = {
    Number: _opposite_numbers,
    String: _opposite_strings,
    Array: _opposite_arrays,
    Object: _opposite_objects,
}
