"""The normal form of a schema: a union of simple alternatives, with no combinator left at the top.

The values inside an array or object are formulas, which are expanded only when needed. That is what
lets a schema be recursive.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from ...text import regex
from ...text.regex import Regex
from ..load.places import Place
from .patterns import Pattern


@dataclass(frozen=True, slots=True)
class Not:
    formula: Formula


@dataclass(frozen=True, slots=True)
class Exactly:
    text: str  # one value, as JSON


# A value must fit every term.
Formula = tuple[Place | Not | Exactly, ...]
ANY: Formula = ()
NONE: Formula = (Not(ANY),)


def joined(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return (
        first + tuple(item for item in second if item not in first) if first and second else first or second
    )


def all_of(first: Formula, second: Formula) -> Formula:
    return NONE if NONE in (first, second) else joined(first, second)


def negated(formula: Formula) -> Formula:
    return formula[0].formula if len(formula) == 1 and isinstance(formula[0], Not) else (Not(formula),)


class Word(Enum):
    """Kept apart from Python's own, for which True equals 1."""

    NULL = "null"
    TRUE = "true"
    FALSE = "false"


class QuotedConstant(str):
    """A listed string under `x-quote`. In every other way it is the plain string."""

    __slots__ = ()


Scalar = Word | str | int | float
_WORDS = {None: Word.NULL, True: Word.TRUE, False: Word.FALSE}


def scalar(value: Any) -> Scalar:
    return _WORDS[value] if value is None or isinstance(value, bool) else value


def exact(number: float) -> Fraction:
    """The decimal that was written, rather than the binary fraction nearest to it."""
    return Fraction(repr(number)) if isinstance(number, float) else Fraction(number)


@dataclass(frozen=True, slots=True)
class Number:
    # A bound is (value, 0) if it is inclusive; if exclusive, the second item points inward.
    low: tuple[float, int] = (-math.inf, 0)
    high: tuple[float, int] = (math.inf, 0)
    step: Fraction | None = None
    off_steps: tuple[Fraction, ...] = ()  # it is a multiple of none of these
    whole: bool = False  # written without a fraction or an exponent
    origins: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    quoted: bool | None = None  # what `x-quote` says, if anything

    def holds(self, value: float) -> bool:
        return (
            self.low <= (value, 0) <= self.high
            and (self.step is None or not exact(value) % self.step)
            and all(exact(value) % step for step in self.off_steps)
        )


@dataclass(frozen=True, slots=True)
class String:
    low: int = 0
    high: float = math.inf
    patterns: tuple[Pattern, ...] = ()
    off_patterns: tuple[Pattern, ...] = ()
    excluded: frozenset[str] = frozenset()
    quoted: bool | None = None  # what `x-quote` says, if anything
    rewritten: bool = False  # its format is not how prose spells such a value, so grounding leaves it free
    reads: Literal["numbers", "dates"] | None = None  # the readings that its format can hold

    def holds(self, value: str) -> bool:
        return (
            self.low <= len(value) <= self.high
            and value not in self.excluded
            and all(pattern.matches(value) for pattern in self.patterns)
            and not any(pattern.matches(value) for pattern in self.off_patterns)
        )

    def language(self, *, wide: bool = False) -> Regex:
        """Only members, or if `wide`, every member: the two differ where a format is involved."""
        found = regex.both(
            *(pattern.wide if wide else pattern.narrow for pattern in self.patterns),
            *(regex.complement(pattern.narrow if wide else pattern.wide) for pattern in self.off_patterns),
            regex.complement(regex.words(self.excluded)),
        )
        if self.low <= found.shortest and found.longest <= self.high:
            return found
        return regex.both(found, regex.repeat(regex.CHARACTER, self.low, self.high))


class Contains(NamedTuple):
    """From `low` to `high` of the items from index `start` on fit the formula."""

    formula: Formula
    start: int = 0
    low: int = 1
    high: float = math.inf


@dataclass(frozen=True, slots=True)
class Array:
    prefix: tuple[Formula, ...] = ()
    rest: Formula = ANY
    low: int = 0
    high: float = math.inf
    contains: tuple[Contains, ...] = ()
    unique: bool = False
    repeats: bool = False  # the negation of uniqueItems
    # What unevaluatedItems may skip: this many items, and any that fit one of these formulas.
    evaluated: float = 0
    evaluated_if: tuple[Formula, ...] = ()
    origins: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    def item(self, index: int) -> Formula:
        return self.prefix[index] if index < len(self.prefix) else self.rest


class Rule(NamedTuple):
    keys: String
    value: Formula


@dataclass(frozen=True, slots=True, eq=False)
class Object:
    named: Mapping[str, Formula] = field(default_factory=dict)  # all that applies to each of these keys
    rules: tuple[Rule, ...] = ()  # for every other key; their `excluded` is always empty
    declared: tuple[str, ...] = ()  # the names that have a place in the schema's order
    required: frozenset[str] = frozenset()
    low: int = 0
    high: float = math.inf
    demands: tuple[Rule, ...] = ()  # each must be met by some member
    # What unevaluatedProperties may skip: these names, and any key in one of these sets.
    evaluated: frozenset[str] = frozenset()
    evaluated_if: tuple[String, ...] = ()
    origins: tuple[tuple[str, str], ...] = ()
    invited: tuple[String, ...] = ()  # the undeclared keys that the schema asks for, by giving them a schema
    choices: tuple[tuple[Object, ...], ...] = ()  # it also fits a case of each. See choices.py

    def value(self, name: str) -> Formula:
        if name in self.named:
            return self.named[name]
        formula = ANY
        for rule in self.rules:
            if rule.keys.holds(name):
                formula = all_of(formula, rule.value)
        return formula


class Shape(NamedTuple):
    scalars: tuple[Scalar, ...] = ()
    numbers: tuple[Number, ...] = ()
    strings: tuple[String, ...] = ()
    arrays: tuple[Array, ...] = ()
    objects: tuple[Object, ...] = ()


ANY_NUMBER, ANY_STRING, ANY_ARRAY, ANY_OBJECT = Number(), String(), Array(), Object()
EVERYTHING = Shape(tuple(Word), (ANY_NUMBER,), (ANY_STRING,), (ANY_ARRAY,), (ANY_OBJECT,))
IMPOSSIBLE = Shape()
