"""Expands a schema's references and combinators into a shape."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ...errors import SchemaError
from ...settings.parts import Limits
from ..load import openapi, versions
from ..load.files import over_limit
from ..load.places import Documents, Place
from ..pointers import child_pointer
from .algebra import Algebra, OverLimitError, UnfinishedError
from .alternatives import meet, outside, with_member
from .choices import with_unevaluated
from .keywords import OWN_KEYWORDS, Keywords, shape_of_values
from .shapes import (
    ANY,
    ANY_STRING,
    EVERYTHING,
    IMPOSSIBLE,
    NONE,
    Array,
    Exactly,
    Formula,
    Not,
    Object,
    Rule,
    Shape,
    String,
    Word,
    all_of,
    joined,
    negated,
)

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_READ = {draft: keywords | {"contentEncoding"} for draft, keywords in versions.KEYWORDS.items()}
_SIZE_LIMITS = {"properties": "properties", "enum": "enum_values", "anyOf": "branches", "oneOf": "branches"}


def effective_keywords(place: Place) -> dict[str, Any]:
    known = versions.BESIDE_REF if place.draft <= 7 and "$ref" in place.schema else _READ[place.draft]
    return {keyword: value for keyword, value in place.schema.items() if keyword in known}


class Normaliser:
    def __init__(self, documents: Documents, limits: Limits, portable: bool, folds: bool) -> None:
        self._documents, self._limits, self._portable = documents, limits, portable
        self.algebra = Algebra(self.expand, limits, folds)
        self.visited: dict[str, Place] = {}
        self._formulas: dict[Formula, Shape] = {ANY: EVERYTHING, NONE: IMPOSSIBLE}
        self._shapes: dict[tuple[Place, bool], Shape] = {}
        self._unfinished: set[Place] = set()

    def expand(self, formula: Formula) -> Shape:
        if formula not in self._formulas:
            self.algebra.spend()
            shape = EVERYTHING
            for term in formula:
                if isinstance(term, Exactly):
                    shape = self.algebra.intersection(shape, shape_of_values([json.loads(term.text)]))
                elif isinstance(term, Place):
                    shape = self.algebra.intersection(shape, self._shape(term, False, ()))
            for term in formula:
                if isinstance(term, Not):
                    shape = self.algebra.difference(shape, self.expand(term.formula))
            self._formulas[formula] = shape
        return self._formulas[formula]

    def formula(self, place: Place, *keys: str | int) -> Formula:
        """Looks through bare references, so that the uses of one definition share one expansion."""
        place = self._documents.child(place, *keys) if keys else place
        for _ in range(self._limits.ref_hops + 1):
            if isinstance(place.schema, bool):
                return ANY if place.schema else NONE
            self.visited[place.pointer] = place
            keywords = effective_keywords(place)
            if keywords.keys() != {"$ref"}:
                return (place,) if keywords else ANY
            place = self._documents.follow(place, "$ref")
        raise over_limit(
            "the references loop, or form too long a chain", "ref_hops", self._limits, place.pointer
        )

    def _shape(self, place: Place, annotate: bool, chain: tuple[Place, ...]) -> Shape:
        """`annotate`: an unevaluated* keyword needs to know what this schema evaluates.

        `chain` holds the schemas that led here without stepping into an item or a member.
        """
        if isinstance(place.schema, bool):
            return EVERYTHING if place.schema else IMPOSSIBLE
        if (place, annotate) in self._shapes:
            return self._shapes[place, annotate]
        if place in chain:
            raise SchemaError(
                "the schema refers to itself without end: put the reference inside an item or a property",
                place.pointer,
            )
        if place in self._unfinished:
            raise UnfinishedError
        if len(chain) > self._limits.ref_hops + self._limits.depth:
            raise over_limit("the references form too long a chain", "ref_hops", self._limits, place.pointer)
        self.visited[place.pointer] = place
        self._unfinished.add(place)
        try:
            shape = self._combine(place, annotate, (*chain, place))
            if openapi.is_nullable(place.schema):
                shape = shape._replace(scalars=joined(shape.scalars, (Word.NULL,)))
            self._shapes[place, annotate] = shape
        except OverLimitError as error:
            raise over_limit(error.args[0], error.args[1], self._limits, place.pointer) from None
        finally:
            self._unfinished.remove(place)
        return shape

    def _combine(self, place: Place, annotate: bool, chain: tuple[Place, ...]) -> Shape:
        openapi.add_null_to_type(place.schema)  # in our copy, so that the last check sees it too
        schema = effective_keywords(place)
        for keyword in schema.keys() & _SIZE_LIMITS:
            if len(schema[keyword]) > getattr(self._limits, _SIZE_LIMITS[keyword]):
                pointer = child_pointer(place.pointer, keyword)
                raise over_limit(
                    f"{keyword} has too many entries", _SIZE_LIMITS[keyword], self._limits, pointer
                )
        unevaluated = [
            keyword for keyword in ("unevaluatedItems", "unevaluatedProperties") if keyword in schema
        ]
        annotate = annotate or bool(unevaluated)
        shape = Keywords(
            schema, place.pointer, partial(self.formula, place), annotate, self._portable
        ).shape()
        if place.draft == 2019:  # there, `contains` evaluates no item
            shape = shape._replace(arrays=tuple(replace(array, evaluated_if=()) for array in shape.arrays))
        if OWN_KEYWORDS.issuperset(schema):
            return shape

        # The schema's own keywords prune the branches best, so they go first. Its keys still take their
        # place in the order where `properties` is written.
        own = shape.objects[0].declared if shape.objects else ()
        shape = shape._replace(
            objects=tuple(replace(each, declared=()) if own else each for each in shape.objects)
        )
        for keyword in schema:
            if keyword == "properties" and own:
                placed = (
                    replace(each, declared=tuple(dict.fromkeys(each.declared + own)))
                    for each in shape.objects
                )
                shape = shape._replace(objects=tuple(placed))
            elif keyword not in OWN_KEYWORDS:
                shape = self._apply(shape, place, schema, keyword, annotate, chain)
        for keyword in unevaluated:
            formula = self.formula(place, keyword)
            if keyword == "unevaluatedItems":
                shape = shape._replace(arrays=tuple(_closed_array(each, formula) for each in shape.arrays))
            else:
                invites = isinstance(schema[keyword], dict)
                closed = (_closed_object(each, formula, invites) for each in shape.objects)
                shape = shape._replace(objects=tuple(closed))
        return shape

    def _apply(
        self,
        shape: Shape,
        place: Place,
        schema: dict[str, Any],
        keyword: str,
        annotate: bool,
        chain: tuple[Place, ...],
    ) -> Shape:
        algebra, value = self.algebra, schema[keyword]

        def inner(*keys: str | int, annotate: bool = annotate) -> Shape:
            return self._shape(self._documents.child(place, *keys), annotate, chain)

        def branches() -> list[Shape]:
            return self._tagged(place, keyword, [inner(keyword, index) for index in range(len(value))])

        if keyword in ("enum", "const"):
            return algebra.intersection(shape, shape_of_values(value if keyword == "enum" else [value]))
        if keyword in _REFERENCES:
            return algebra.intersection(
                shape, self._shape(self._documents.follow(place, keyword), annotate, chain)
            )
        if keyword == "allOf":
            for index in range(len(value)):
                shape = algebra.intersection(shape, inner(keyword, index))
        elif keyword == "anyOf" and annotate:
            # Every branch that fits adds what it evaluates, so each set of branches is a case of its own.
            cases = IMPOSSIBLE
            for branch in branches():
                cases = algebra.union([cases, algebra.intersection(algebra.union([shape, cases]), branch)])
            return cases
        elif keyword == "anyOf":
            return algebra.union([algebra.intersection(shape, branch) for branch in branches()])
        elif keyword == "oneOf":
            return algebra.union(list(self._sole_branches(shape, branches())))
        elif keyword == "not":
            return algebra.difference(shape, inner("not", annotate=False))
        elif keyword == "if" and (annotate or "then" in schema or "else" in schema):
            then, otherwise = (
                inner(branch) if branch in schema else EVERYTHING for branch in ("then", "else")
            )
            return self._rule(shape, (inner("if"), then, otherwise), (place.pointer, keyword))
        elif keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for name, needs in value.items():
                if isinstance(needs, list):
                    then = Shape(objects=(Object(dict.fromkeys(needs, ANY), required=frozenset(needs)),))
                else:
                    then = inner(keyword, name)
                present = Shape(objects=(with_member(name, ANY, required=True),))
                shape = self._rule(shape, (present, then, EVERYTHING), (place.pointer, keyword))
        elif keyword == "propertyNames":
            names = self._shape(self._documents.child(place, keyword), False, ())
            return algebra.intersection(shape, EVERYTHING._replace(objects=(self._with_names(names),)))
        return shape

    def _tagged(self, place: Place, keyword: str, branches: list[Shape]) -> list[Shape]:
        """Gives each branch the tags that a discriminator picks it by."""
        tags = openapi.tags_of(place, self._documents)
        if tags is None or tags.keyword != keyword:
            return branches
        for index, values in enumerate(tags.values):
            if values:
                members = (
                    with_member(tags.key, (Exactly(json.dumps(tag)),), required=True) for tag in values
                )
                branches[index] = self.algebra.intersection(branches[index], Shape(objects=tuple(members)))
        return branches

    def _rule(self, shape: Shape, parts: tuple[Shape, Shape, Shape], origin: tuple[str, str]) -> Shape:
        """`parts` are a condition, what then applies, and what otherwise does."""
        if not self.algebra.folds:
            return self._conditional(shape, *parts)
        rule = self._conditional(EVERYTHING, *parts)
        cases = (replace(case, origins=(*case.origins, origin)) for case in rule.objects)
        return self.algebra.intersection(shape, rule._replace(objects=tuple(cases)))

    def _conditional(self, shape: Shape, condition: Shape, then: Shape, otherwise: Shape) -> Shape:
        meets, fails = self.algebra.intersection(shape, condition), self.algebra.difference(shape, condition)
        return self.algebra.union(
            [self.algebra.intersection(meets, then), self.algebra.intersection(fails, otherwise)]
        )

    def _sole_branches(self, shape: Shape, branches: list[Shape]) -> Iterator[Shape]:
        tags = [self._tags(branch) for branch in branches]
        for index, branch in enumerate(branches):
            alone = self.algebra.intersection(shape, branch)
            for other, rival in enumerate(branches):
                # Tagged unions have hundreds of branches, too many to compare in full.
                apart = any(
                    tags[index][name].isdisjoint(tags[other][name])
                    for name in tags[index].keys() & tags[other]
                )
                if other != index and any(alone) and not apart:
                    alone = self.algebra.difference(alone, rival)
            yield alone

    def _tags(self, shape: Shape) -> dict[str | None, frozenset[Any]]:
        """The values that a shape is limited to: under None its own, else those of required members."""
        if not any(shape[1:]):
            return {None: frozenset(shape.scalars)}
        if any(shape[:4]) or len(shape.objects) != 1:
            return {}
        tags: dict[str | None, frozenset[Any]] = {}
        for name, formula in shape.objects[0].named.items():
            listing = [
                term for term in formula if isinstance(term, Place) and {"enum", "const"} & term.schema.keys()
            ]
            if name in shape.objects[0].required and listing and listing[0] not in self._unfinished:
                values = self.expand((listing[0],))
                tags |= {} if any(values[1:]) else {name: frozenset(values.scalars)}
        return tags

    def _with_names(self, names: Shape) -> Object:
        banned = self.algebra.difference(Shape(strings=(ANY_STRING,)), names)
        named = {name: ANY for name in names.scalars if isinstance(name, str)}
        named |= {name: NONE for name in banned.scalars if isinstance(name, str)}
        rules = (
            Rule(replace(keys, excluded=keys.excluded.difference(named)), NONE) for keys in banned.strings
        )
        return Object(named, tuple(rules))


def _closed_array(array: Array, formula: Formula) -> Array:
    if array.evaluated < math.inf:
        unfit = negated(formula)
        for evaluating in array.evaluated_if:
            unfit = all_of(unfit, negated(evaluating))
        array = meet(array, Array((ANY,) * int(array.evaluated), negated(unfit)))
    return replace(array, evaluated=math.inf)


def _closed_object(shape: Object, formula: Formula, invites: bool) -> Object:
    if shape.choices:
        settled = with_unevaluated(shape, formula)
        if settled is None:
            raise OverLimitError("the schema's combinators multiply into too many branches", "branches")
        shape = settled
    left = outside(shape.evaluated_if)
    rules = tuple(Rule(keys, formula) for keys in left if formula)
    named = {name: ANY for name in shape.named if name in shape.evaluated}
    rest = Object(named, rules, invited=tuple(left) if invites else ())
    return replace(meet(shape, rest), evaluated_if=(String(),))
