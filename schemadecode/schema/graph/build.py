"""Builds the graph of nodes that backends and guards work from. Every part of it can be written out."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import islice

from ...errors import SchemaError
from ...settings.parts import GrammarOptions
from ...text.spelling import Escapes
from ...text.witnesses import TooHardError, is_empty, members
from ..load.files import over_limit
from ..load.places import Place
from ..normalise.algebra import OverLimitError
from ..normalise.alternatives import meet, opposites, with_demands_placed
from ..normalise.declared import without_extra_keys
from ..normalise.expand import Normaliser
from ..normalise.shapes import (
    ANY,
    ANY_STRING,
    NONE,
    Array,
    Formula,
    Not,
    Object,
    Rule,
    Shape,
    all_of,
    negated,
)
from .cases import cases_of, independent
from .conditions import ConditionalMachine
from .containers import ArrayMachine, Member, Node, ObjectMachine, reachable
from .scalars import ScalarBuilder, check_minimum

# Each demand doubles the ways to write a member.
_MOST_DEMANDS = 6
_MOST_LISTED_KEYS = 64


class UnsatisfiableError(SchemaError):
    """The keywords at one place contradict one another."""


def _pointer(formula: Formula) -> str:
    for term in formula:
        if isinstance(term, Place):
            return term.pointer
    return next((_pointer(term.formula) for term in formula if isinstance(term, Not)), "")


def _is_amount(formula: Formula) -> bool:
    """Pydantic exports a `Decimal` as a number or any string, and then refuses most strings."""
    unions = (
        term.schema.get("anyOf")
        for term in formula
        if isinstance(term, Place) and isinstance(term.schema, dict)
    )
    return any(
        union
        and isinstance(union[0], dict)
        and union[0].get("type") == "number"
        and union[1:] in ([{"type": "string"}], [{"type": "string"}, {"type": "null"}])
        for union in unions
    )


class GraphBuilder:
    """Pruning here errs towards dropping: what stays can be written, so the mask leads to no dead end."""

    def __init__(self, normaliser: Normaliser, options: GrammarOptions) -> None:
        self._normaliser, self._options, self._limits = normaliser, options, options.limits
        self._spend = normaliser.algebra.spend
        self._nodes: dict[Formula, Node] = {}
        self._formulas: dict[Node, Formula] = {}
        self._scalars = ScalarBuilder(options)
        self._writable: dict[Formula, bool] = {ANY: True, NONE: False}
        self._asking: dict[Formula, int] = {}
        self._narrowed: dict[Formula, Shape] = {}
        self._opened: set[Formula] = set()  # these need undeclared keys, whatever the options say
        self._assumed = math.inf  # the outermost open question whose answer was taken to be "no"

    def build(self, root: Formula) -> list[Node]:
        """The root's node, then every node that it leads to."""
        while True:
            opened = len(self._opened)
            nodes = self._build(root)
            if len(self._opened) == opened:  # otherwise a node may have been filled before it was opened
                return nodes

    def _build(self, root: Formula) -> list[Node]:
        formula = root
        try:
            if not self._is_writable(root):
                raise self._explain(root, set())
            found = []
            for node in reachable(self._node(root)):
                formula = self._formulas[node]
                self._fill(node, self._shape(formula))
                found.append(node)
            return found
        except OverLimitError as error:
            raise over_limit(error.args[0], error.args[1], self._limits, _pointer(formula)) from None
        except TooHardError as error:
            raise SchemaError(f"{error}: simplify one of them", _pointer(formula)) from None

    def _shape(self, formula: Formula) -> Shape:
        """The values that are to be written."""
        shape = self._normaliser.expand(formula)
        if self._options.writes_extra_keys or formula in self._opened:
            return shape
        if formula not in self._narrowed:
            self._narrowed[formula] = without_extra_keys(shape, self._normaliser.algebra)
        return self._narrowed[formula]

    def _node(self, formula: Formula) -> Node:
        if formula not in self._nodes:
            self._nodes[formula] = Node(pointer=_pointer(formula))
            self._formulas[self._nodes[formula]] = formula
        return self._nodes[formula]

    def _fill(self, node: Node, shape: Shape) -> None:
        node.texts, node.bares = self._scalars.of_shape(shape, node.pointer, _is_amount(self._formulas[node]))
        node.objects = [machine for each in shape.objects for machine in self._objects(each)]
        node.arrays = [machine for each in shape.arrays for machine in self._arrays(each)]
        if len(node.objects) > self._limits.branches:
            raise OverLimitError("the schema's combinators multiply into too many branches", "branches")

    def _is_writable(self, formula: Formula) -> bool:
        """Whether a finite value fits. A "no" that rests on an open question is not remembered."""
        if formula in self._writable:
            return self._writable[formula]
        if formula in self._asking:
            self._assumed = min(self._assumed, self._asking[formula])
            return False
        depth = self._asking[formula] = len(self._asking)
        outer, self._assumed = self._assumed, math.inf
        try:
            answer = self._has_value(self._shape(formula)) or self._open_if_needed(formula)
        except TooHardError as error:
            raise SchemaError(f"{error}: simplify one of them", _pointer(formula)) from None
        del self._asking[formula]
        if answer or self._assumed >= depth:
            self._writable[formula], self._assumed = answer, math.inf
        self._assumed = min(outer, self._assumed)
        return answer

    def _open_if_needed(self, formula: Formula) -> bool:
        """Lets undeclared keys in, if that is what it takes for a value to fit."""
        if self._options.writes_extra_keys:
            return False
        counted = tuple(each for each in self._normaliser.expand(formula).objects if each.low or each.demands)
        is_needed = bool(counted) and self._has_value(Shape(objects=counted))
        if is_needed:
            self._opened.add(formula)
        return is_needed

    def _open(self, formula: Formula) -> None:
        """Lets undeclared keys into the outermost objects of a value."""
        if formula not in self._opened:
            self._opened.add(formula)
            for array in self._normaliser.expand(formula).arrays:
                for item in (*array.prefix, array.rest):
                    self._open(item)

    def _has_value(self, shape: Shape) -> bool:
        self._spend()
        if (
            shape.scalars
            or any(map(self._scalars.text, shape.strings))
            or any(map(self._scalars.number, shape.numbers))
        ):
            return True
        if any(not (each.low or each.contains) for each in shape.arrays):
            return True
        for each in shape.objects:
            if each.low or each.demands or each.high < math.inf or each.choices:
                if any(self._objects(each)):
                    return True
            elif all(self._is_writable(value) for name, value in each.named.items() if name in each.required):
                return True
        return any(any(self._arrays(each)) for each in shape.arrays)

    def _explain(self, formula: Formula, passed: set[Formula]) -> SchemaError:
        """Follows the mandatory members down to the first place that no value fits."""
        if formula in passed:
            message = "every value must contain another without end: make the recursive part optional"
            return SchemaError(message, _pointer(formula))
        shape = self._normaliser.expand(formula)
        mandatory = [
            value for each in shape.objects for name, value in each.named.items() if name in each.required
        ]
        mandatory += [
            each.item(index) for each in shape.arrays for index in range(min(each.low, len(each.prefix) + 1))
        ]
        for value in mandatory:
            if value != NONE and not self._is_writable(value):
                return self._explain(value, passed | {formula})
        message = "no value fits: its keywords contradict one another, so loosen or remove one"
        return UnsatisfiableError(message, _pointer(formula))

    def _objects(self, whole: Object) -> Iterator[ObjectMachine]:
        if not whole.choices:
            yield from self._plain_objects(whole)
            return
        product, base = self._normaliser.algebra.product, replace(whole, choices=())
        if whole.low or whole.demands or whole.high < math.inf:  # a count ties every choice to the others
            for each in reduce(product, [(base,), *whole.choices]):
                yield from self._plain_objects(each)
            return
        choices = independent(whole.choices, product)
        for machine in self._plain_objects(base):
            if cases := cases_of(base, choices, self._names(base), self._member):
                yield ConditionalMachine(machine, cases)

    def _member(self, name: str, value: Formula) -> Member | None:
        return Member(self._scalars.name(name), self._node(value)) if self._is_writable(value) else None

    def _names(self, shape: Object) -> list[str]:
        """Of the members that can be written, those with a place in the order first."""
        first = shape.declared if self._options.key_order == "schema" else ()
        return [
            name for name in dict.fromkeys([*first, *shape.named]) if self._is_writable(shape.named[name])
        ]

    def _plain_objects(self, whole: Object) -> Iterator[ObjectMachine]:
        check_minimum(whole.low, "properties")
        regions = self._regions(whole)
        if whole.low or whole.demands:
            # These count on free keys, so a small stock of them must be known by name.
            stocks = (list(islice(members(keys.language()), _MOST_LISTED_KEYS + 1)) for keys, _ in regions)
            names = [name for stock in stocks if len(stock) <= _MOST_LISTED_KEYS for name in stock]
            whole = replace(whole, named={**whole.named, **{name: whole.value(name) for name in names}})
            regions = self._regions(whole)
        for shape in with_demands_placed(whole):
            self._spend(1 + len(shape.named) // 4)
            names = self._names(shape)
            if not shape.required.issubset(names):
                continue
            named = [Member(self._scalars.name(name), self._node(shape.named[name])) for name in names]
            required = sum(1 << index for index, name in enumerate(names) if name in shape.required)
            unnamed = (
                Rule(replace(keys, excluded=keys.excluded.union(shape.named)), value)
                for keys, value in shape.demands
            )
            demands = list(dict.fromkeys(unnamed))
            free = list(self._free_members(regions, demands))
            ordered = (
                len(set(shape.declared).intersection(names)) if self._options.key_order == "schema" else 0
            )
            machine = ObjectMachine(
                named, ordered, required, free, len(demands), (shape.low, shape.high), shape.origins
            )
            if machine.is_live(machine.start):
                yield machine

    def _regions(self, shape: Object) -> list[Rule]:
        """Splits the unnamed keys into sets that the same rules apply to."""
        regions = [Rule(replace(ANY_STRING, excluded=frozenset(shape.named)), ANY)]
        for keys, formula in shape.rules:
            pieces = []
            for region, value in regions:
                self._spend(8)
                inside = Rule(meet(region, keys), all_of(value, formula))
                outside = [meet(region, other) for other in opposites(keys)]
                if is_empty(inside.keys.language(wide=True)):
                    pieces.append(Rule(region, value))
                    continue
                pieces += [inside] if inside.value != NONE else []
                pieces += [Rule(other, value) for other in outside if self._scalars.text(other, Escapes.NONE)]
            regions = pieces
        return [region for region in regions if self._is_writable(region.value)]

    def _free_members(self, regions: list[Rule], demands: list[Rule]) -> Iterator[Member]:
        if len(demands) > _MOST_DEMANDS:
            raise TooHardError("too many negated schemas each need a further key")
        for region in regions:
            for marks in range(1 << len(demands)):
                keys, value = region
                for bit, demand in enumerate(demands):
                    if marks >> bit & 1:
                        self._spend(4)
                        keys, value = meet(keys, demand.keys), all_of(value, demand.value)
                if (key := self._scalars.text(keys, Escapes.NONE)) and self._is_writable(value):
                    yield Member(key, self._node(value), marks)

    def _arrays(self, array: Array) -> Iterator[ArrayMachine]:
        check_minimum(array.low, "items")
        if len(array.contains) > _MOST_DEMANDS:
            raise TooHardError("too many `contains` and negated `items` apply to one array")
        length = max([len(array.prefix), *(contains.start for contains in array.contains)])
        slots = [list(self._items(array, index)) if index < array.high else [] for index in range(length + 1)]
        tallies = [(contains.low, contains.high) for contains in array.contains]
        if tallies:
            self._spend(
                math.prod([max(array.low, length) + 1, *(low + 1 for low, _ in tallies)]) * len(slots[-1])
            )
        machine = ArrayMachine(slots, (array.low, array.high), tallies, array.unique, array.origins)
        if not machine.is_live(machine.start):
            return
        if array.repeats:
            pointer = next(pointer for pointer, keyword in array.origins if keyword == "uniqueItems")
            raise SchemaError(
                "uniqueItems cannot be negated, as `not`, `if` and an overlapping `oneOf` do: use anyOf",
                pointer,
            )
        needed = array.low - len(array.prefix)
        if not array.unique or needed <= 1 or self._has_enough(array.rest, needed):
            yield machine

    def _has_enough(self, formula: Formula, needed: int) -> bool:
        """Whether so many different values fit, with undeclared keys if it takes them."""
        if self._count(formula, needed, 0) >= needed:
            return True
        if self._options.writes_extra_keys:
            return False
        self._open(formula)
        return self._count(formula, needed, 0) >= needed

    def _items(self, array: Array, index: int) -> Iterator[Member]:
        for marks in range(1 << len(array.contains)):
            self._spend()
            formula = array.item(index)
            for bit, contains in enumerate(array.contains):
                if marks >> bit & 1:
                    formula = all_of(formula, contains.formula if index >= contains.start else NONE)
                elif index >= contains.start and contains.high < math.inf:
                    formula = all_of(formula, negated(contains.formula))
            if self._is_writable(formula):
                yield Member(None, self._node(formula), marks)

    def _count(self, formula: Formula, cap: int, depth: int) -> int:
        """At least the number of values that fit, or `cap` if that is less."""
        shape = self._shape(formula)
        self._spend(cap // 4 + 1)
        values: set[object] = set(shape.scalars)
        for text in filter(None, map(self._scalars.text, shape.strings)):
            values.update(islice(members(text.language, shortest_first=False), cap))
        for number in shape.numbers:
            bare = self._scalars.number(
                replace(number, whole=True) if number.step and number.step.denominator == 1 else number
            )
            if bare and not number.step and number.low < number.high:
                return cap
            values.update(
                map(json.loads, islice(bare.completions("", bare.language), 64 * cap) if bare else ())
            )
        total = len(values)
        if depth > 4 and (shape.arrays or shape.objects):
            return cap
        for array in shape.arrays:
            counts = {item: self._count(item, cap, depth + 1) for item in {*array.prefix, array.rest}}
            ways = 1
            for length in range(int(min(array.high, array.low + cap)) + 1):
                total += ways * (length >= array.low)
                ways = min(cap, ways * counts[array.item(length)])
        for each in shape.objects:
            choices = (
                self._count(value, cap, depth + 1) + (name not in each.required)
                for name, value in each.named.items()
            )
            total += cap if self._regions(each) else math.prod(choices)
        return min(total, cap)
