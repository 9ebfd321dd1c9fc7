"""The set of strings in which a pattern finds a match, with its assertions worked into the language."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ...text import charsets
from ...text.regex import ANYTHING, EMPTY, NOTHING, Regex, both, chars, complement, either, repeat, sequence
from .ecma import WORD, PatternError, Tree, join, parse

_MOST_UNROLLED = 64
_LARGEST = 100_000
_WORD, _OTHER = chars(WORD), chars(charsets.others(WORD))


@dataclass(frozen=True, eq=False)
class Pattern:
    """A test on strings. Everything in `narrow` passes it, and nothing outside `wide` does."""

    narrow: Regex
    wide: Regex
    matches: Callable[[str], bool]
    is_format: bool = False


@lru_cache(128)  # each holds its states, so more would make a server grow for hours
def pattern(source: str, portable: bool = False) -> Pattern:
    """`portable` leaves out the strings that ECMA-262 and Python's `re` judge differently."""
    exact = _language(source, 0)
    narrow, wide = (_language(source, -1), _language(source, 1)) if portable else (exact, exact)
    return Pattern(narrow, wide, exact.matches)


def _language(source: str, side: int) -> Regex:
    language = _preceded(ANYTHING, _followed(parse(source, side), _Rest.same(ANYTHING))).at_start
    if language.size > _LARGEST:
        raise PatternError("it is too large once its assertions are expanded")
    return language


class _Rest(NamedTuple):
    """What the rest of the string may be, for each thing that can come just before it."""

    at_start: Regex
    after_word: Regex
    after_other: Regex

    @staticmethod
    def same(language: Regex) -> _Rest:
        return _Rest(language, language, language)


def _preceded(language: Regex, rest: _Rest) -> _Rest:
    if rest.after_word is not rest.after_other:
        ways = (_WORD, rest.after_word), (_OTHER, rest.after_other)
        moved = either(*(sequence(both(language, sequence(ANYTHING, last)), tail) for last, tail in ways))
    elif rest.at_start is rest.after_word or not language.nullable:
        return _Rest.same(sequence(language, rest.after_word))
    else:
        moved = sequence(_without_empty(language), rest.after_word)
    return _Rest(*(either(moved, tail) if language.nullable else moved for tail in rest))


def _without_empty(language: Regex) -> Regex:
    if language.kind == "repeat" and not language.parts[0].nullable:
        return repeat(language.parts[0], 1, language.data[1])
    return both(language, complement(EMPTY))


def _followed(tree: Tree | Regex, rest: _Rest) -> _Rest:
    if isinstance(tree, Regex):
        return _preceded(tree, rest)
    if rest.at_start.size > _LARGEST:
        raise PatternError("it is too large once its assertions are expanded")
    if tree.kind == "sequence":
        for part in reversed(tree.parts):
            rest = _followed(part, rest)
        return rest
    if tree.kind == "either":
        return _Rest(*map(either, *(_followed(part, rest) for part in tree.parts)))
    if tree.kind == "repeat":
        return _repeated(tree.parts[0], *tree.bounds, rest)
    if tree.kind == "^":
        return rest._replace(after_word=NOTHING, after_other=NOTHING)
    if tree.kind == "$":
        demand = _Rest.same(EMPTY)
    elif tree.kind in "bB":
        word_next = sequence(_WORD, ANYTHING)
        demand = _Rest(word_next, complement(word_next), word_next)
    else:
        demand = _followed(tree.parts[0], _Rest.same(ANYTHING))
    return _Rest(*map(both, map(complement, demand) if tree.kind in "B!" else demand, rest))


def _repeated(body: Tree | Regex, low: int, high: float, rest: _Rest) -> _Rest:
    if high == math.inf:
        rest = _starred(body, rest)
    if (low if high == math.inf else high) > _MOST_UNROLLED:
        raise PatternError(f"a group with an assertion may repeat at most {_MOST_UNROLLED} times")
    end = rest
    for _ in range(0 if high == math.inf else int(high) - low):
        rest = _Rest(*map(either, end, _followed(body, rest)))
    for _ in range(low):
        rest = _followed(body, rest)
    return rest


def _starred(body: Tree | Regex, rest: _Rest) -> _Rest:
    inner = _away_from_the_ends(body)
    if isinstance(inner, Regex):
        # ^ can hold only in the first round, and $ only in the last.
        edge = join("repeat", [body], (0, 1))
        return _followed(edge, _preceded(repeat(inner), _followed(edge, rest)))
    match body:
        case Tree("sequence", (Tree("!") as ahead, Regex(kind="chars") as step)) if set(rest) == {EMPTY}:
            # (?:(?!x).)*$ is any run of steps with no x at the start of one.
            banned = _followed(Tree("=", ahead.parts), _Rest.same(sequence(step, ANYTHING)))
            return _Rest(*(both(repeat(step), complement(found)) for found in _preceded(ANYTHING, banned)))
    raise PatternError("a lookahead or \\b inside an endless repeat is not supported: move it in front")


def _away_from_the_ends(tree: Tree | Regex) -> Tree | Regex:
    if isinstance(tree, Regex) or tree.kind in "bB=!":
        return tree
    if tree.kind in "^$":
        return NOTHING
    return join(tree.kind, [_away_from_the_ends(part) for part in tree.parts], tree.bounds)
