"""Union, intersection and difference of shapes, with empty and redundant alternatives pruned."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from ...settings.parts import Limits
from ...text.witnesses import TooHardError, is_empty
from .alternatives import Alternative, meet, opposites
from .choices import folded
from .shapes import (
    ANY_OBJECT,
    EVERYTHING,
    NONE,
    Array,
    Formula,
    Number,
    Object,
    QuotedConstant,
    Scalar,
    Shape,
    String,
    Word,
    all_of,
    exact,
)


class OverLimitError(Exception):
    """Carries what is too large and the limit's name. Whoever knows the place makes it a SchemaError."""


class UnfinishedError(Exception):
    """A shape was asked for while it was being expanded."""


class Algebra:
    """Pruning here errs towards keeping: a shape may yet be negated, and must not lose a value first."""

    def __init__(self, expand: Callable[[Formula], Shape], limits: Limits, folds: bool) -> None:
        """If it `folds`, an intersection keeps unions of objects as choices, and does not multiply them."""
        self._expand, self._limits, self.folds = expand, limits, folds
        self._possible: dict[Formula, bool] = {NONE: False}
        self._work = 0

    def spend(self, work: int = 1) -> None:
        self._work += work
        if self._work > self._limits.work:
            raise OverLimitError("the schema's combinators multiply into too much work", "work")

    def union(self, shapes: Sequence[Shape]) -> Shape:
        kinds: list[Any] = [
            tuple(dict.fromkeys(item for shape in shapes for item in shape[kind])) for kind in range(5)
        ]
        return Shape(kinds[0], *(self._minimal(each) for each in kinds[1:]))

    def intersection(self, a: Shape, b: Shape) -> Shape:
        if a is EVERYTHING or b is EVERYTHING:
            return b if a is EVERYTHING else a
        self.spend(1 + (len(a.scalars) + len(b.scalars)) // 16)
        in_a, in_b = _membership(a), _membership(b)
        scalars = _with_quotes([*filter(in_b, a.scalars), *filter(in_a, b.scalars)], a, b)
        if any(number.whole for number in a.numbers + b.numbers):  # draft 4 does not take 1.0 for an integer
            scalars = [
                int(value) if isinstance(value, float) and value.is_integer() else value for value in scalars
            ]
        if self.folds and all(each.objects and each.objects != (ANY_OBJECT,) for each in (a, b)):
            a, b = (each._replace(objects=folded(each.objects)) for each in (a, b))
        kinds: list[Any] = [self.product(first, second) for first, second in zip(a[1:], b[1:], strict=True)]
        return Shape(tuple(dict.fromkeys(scalars)), *kinds)

    def difference(self, a: Shape, b: Shape) -> Shape:
        self.spend(1 + (len(a.scalars) + len(b.scalars)) // 16)
        in_a, in_b = _membership(a), _membership(b)
        spared = sorted({value for string in b.strings for value in string.excluded if in_a(value)})
        scalars = tuple(value for value in dict.fromkeys([*a.scalars, *spared]) if not in_b(value))
        texts = [value for value in b.scalars if isinstance(value, str)]
        strings = [
            replace(each, excluded=each.excluded.union(filter(each.holds, texts))) for each in a.strings
        ]
        points = sorted(value for value in b.scalars if isinstance(value, int | float))
        edges = [
            (-math.inf, 0),
            *(edge for point in points for edge in ((point, -1), (point, 1))),
            (math.inf, 0),
        ]
        gaps = [Number(low, high) for low, high in zip(edges[::2], edges[1::2], strict=True)]
        return Shape(
            scalars,
            self._without(self._meets(a.numbers, gaps), b.numbers),
            self._without(strings, b.strings),
            self._without(a.arrays, b.arrays),
            self._without(a.objects, b.objects),
        )

    def is_possible(self, formula: Formula) -> bool:
        """False only if no value fits."""
        if formula not in self._possible:
            self._possible[formula] = True  # the answer for a formula that depends on itself
            try:
                shape = self._expand(formula)
            except UnfinishedError:
                del self._possible[formula]
                return True
            self._possible[formula] = bool(shape.scalars) or any(
                self.may_hold(each) for kind in shape[1:] for each in kind
            )
        return self._possible[formula]

    def product(
        self, firsts: Sequence[Alternative], seconds: Sequence[Alternative]
    ) -> tuple[Alternative, ...]:
        """The intersection of two unions, multiplied out."""
        return self._minimal(self._meets(firsts, seconds))

    def _meets(self, firsts: Sequence[Alternative], seconds: Sequence[Alternative]) -> list[Alternative]:
        found = []
        for first in firsts:
            for second in seconds:
                common = meet(first, second)
                self.spend(2 + len(common.named) // 4 if isinstance(common, Object) else 2)
                if self.may_hold(common):
                    found.append(common)
        return found

    def _without(
        self, kept: Sequence[Alternative], removed: Sequence[Alternative]
    ) -> tuple[Alternative, ...]:
        for other in removed:
            pieces, outside = [], None
            for each in kept:
                if self._meets([each], [other]):
                    outside = opposites(other) if outside is None else outside
                    pieces += self._meets([each], outside)
                else:
                    pieces.append(each)
            kept = kept if outside is None else self._minimal(pieces)
        return tuple(kept)

    def _minimal(self, found: Sequence[Alternative]) -> tuple[Alternative, ...]:
        if len(found) <= 1:
            return tuple(found)
        found = list(dict.fromkeys(found))
        if isinstance(found[0], Object):
            found = self._without_subsumed(found)
        if len(found) > self._limits.branches:
            raise OverLimitError("the schema's combinators multiply into too many branches", "branches")
        return tuple(found)

    def _without_subsumed(self, objects: Iterable[Object]) -> list[Object]:
        kept: list[tuple[Object, frozenset[Any]]] = []
        for each in objects:
            facts = _facts(each)
            self.spend(1 + len(kept) // 64 + len(facts) // 16)
            if not any(other <= facts and _in_same_order(wider, each) for wider, other in kept):
                kept = [pair for pair in kept if not (facts <= pair[1] and _in_same_order(each, pair[0]))]
                kept.append((each, facts))
        return [each for each, _ in kept]

    def may_hold(self, each: Number | String | Array | Object) -> bool:
        """False only if no value fits."""
        if isinstance(each, Number):
            return _has_number(each)
        if each.low > each.high:
            return False
        if isinstance(each, String):
            return _has_string(each)
        if isinstance(each, Array):
            mandatory = map(each.item, range(min(each.low, len(each.prefix) + 1)))
            return (
                not (each.unique and each.repeats)
                and all(map(self.is_possible, mandatory))
                and all(self._may_contain(each, *contains) for contains in each.contains)
            )
        return (
            len(each.required) <= each.high
            and all(each.named[name] != NONE for name in each.required)
            and all(self.is_possible(value) for name, value in each.named.items() if name in each.required)
            and all(self._may_meet(each, *demand) for demand in each.demands)
        )

    def _may_contain(self, array: Array, formula: Formula, start: int, low: int, high: float) -> bool:
        indices = range(start, max(start, len(array.prefix)) + 1)
        slots = (all_of(array.item(index), formula) for index in indices)
        return low <= high and (not low or (start + low <= array.high and any(map(self.is_possible, slots))))

    def _may_meet(self, shape: Object, keys: String, formula: Formula) -> bool:
        unnamed, bare = formula, replace(keys, excluded=frozenset())
        for rule in shape.rules:
            if meet(bare, rule.keys) == bare:
                unnamed = all_of(unnamed, rule.value)
        named = (all_of(value, formula) for name, value in shape.named.items() if keys.holds(name))
        return self.is_possible(unnamed) or any(map(self.is_possible, named))


def _membership(shape: Shape) -> Callable[[Scalar], bool]:
    listed = set(shape.scalars)

    def holds(value: Scalar) -> bool:
        if value in listed or isinstance(value, Word):
            return value in listed
        if isinstance(value, str):
            return any(string.holds(value) for string in shape.strings)
        return any(number.holds(value) for number in shape.numbers)

    return holds


def _with_quotes(common: list[Scalar], a: Shape, b: Shape) -> list[Scalar]:
    """Carries `x-quote` over to the listed strings that two shapes have in common."""
    marked = {value for value in common if isinstance(value, QuotedConstant)}
    deciding = [string for string in a.strings + b.strings if string.quoted is not None]
    if not marked and not deciding:
        return common

    def settled(value: str) -> str:
        verdicts = (string.quoted for string in deciding if string.holds(value))
        return QuotedConstant(value) if next(verdicts, value in marked) else str(value)

    return [settled(value) if isinstance(value, str) else value for value in common]


def _has_number(number: Number) -> bool:
    if number.low > number.high or not number.step:
        return number.low <= number.high
    if any(not number.step % other for other in number.off_steps):
        return False
    if math.isinf(number.low[0]) or math.isinf(number.high[0]):
        return True
    first, last = exact(number.low[0]) / number.step, exact(number.high[0]) / number.step
    return (math.floor(first) + 1 if number.low[1] else math.ceil(first), 0) <= (last, number.high[1])


def _has_string(string: String) -> bool:
    if set(string.patterns) & set(string.off_patterns):
        return False
    try:
        return not is_empty(string.language(wide=True))
    except TooHardError:
        return True


def _facts(shape: Object) -> frozenset[Any]:
    """Constraints such that an object with more of them admits no more values."""
    return frozenset(
        [
            *shape.required,
            *((name, term) for name, formula in shape.named.items() for term in formula),
            *((None, rule, frozenset(filter(rule.keys.holds, shape.named))) for rule in shape.rules),
            *shape.demands,
            *shape.choices,
            (shape.low, shape.high, shape.evaluated, shape.evaluated_if, shape.invited),
        ]
    )


def _in_same_order(wider: Object, narrower: Object) -> bool:
    """Whether `wider` also offers the keys that `narrower` declares, in the same places."""
    return wider.declared == narrower.declared
