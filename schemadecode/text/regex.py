"""Regular languages with intersection and complement, matched by Brzozowski derivatives.

Nodes are interned, so equal expressions are one object and each is a state of a lazily built automaton.
Matching takes linear time, whatever the pattern.
"""

from __future__ import annotations

import itertools
import math
import threading
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, Literal
from weakref import WeakValueDictionary

from . import charsets
from .charsets import Ranges

Kind = Literal["chars", "words", "sequence", "either", "repeat", "both", "not"]


class Regex:
    """Make one with the functions below. `shortest` and `longest` are bounds, and exact if `plain`."""

    __slots__ = (
        "__weakref__", "_cuts", "_next", "data", "kind", "longest", "memo", "nullable", "parts", "plain",
        "serial", "shortest", "size",
    )  # fmt: skip

    def __init__(self, kind: Kind, parts: tuple[Regex, ...], data: Any) -> None:
        self.kind, self.parts, self.data = kind, parts, data
        self.serial = next(serials)
        self.size: int = 1 + sum(part.size for part in parts)
        self.plain: bool = kind not in ("both", "not") and all(part.plain for part in parts)
        self.memo: dict[Any, Any] = {}  # for what other modules work out about this language
        self._cuts: list[int] | None = None
        self._next: dict[int, Regex] = {}
        lows, highs = [part.shortest for part in parts], [part.longest for part in parts]
        nullables = [part.nullable for part in parts]
        facts: tuple[bool, float, float]
        if kind == "chars":
            facts = False, 1, 1
        elif kind == "words":
            facts = "" in data, min(map(len, data)), max(map(len, data))
        elif kind == "sequence":
            facts = all(nullables), sum(lows), sum(highs)
        elif kind == "either":
            facts = any(nullables), min(lows, default=math.inf), max(highs, default=0)
        elif kind == "repeat":
            facts = data[0] == 0, lows[0] * data[0], highs[0] and highs[0] * data[1]
        elif kind == "both":
            facts = all(nullables), max(lows), min(highs)
        else:
            facts = not nullables[0], int(nullables[0]), math.inf
        self.nullable: bool = facts[0]
        self.shortest: float = facts[1]
        self.longest: float = facts[2]

    @property
    def cuts(self) -> list[int]:
        """The code points at which the derivative may change, from 0."""
        if self._cuts is None:
            points = {0}
            if self.kind == "chars":
                points.update(point for low, high in self.data for point in (low, high + 1))
            elif self.kind == "words":
                points.update(ord(word[0]) + step for word in self.data if word for step in (0, 1))
            for part in self.parts:
                points.update(part.cuts)
                if self.kind == "sequence" and not part.nullable:
                    break
            self._cuts = sorted(points)
        return self._cuts

    def after(self, text: str) -> Regex:
        """What may follow `text`."""
        state = self
        for character in text:
            if state is ANYTHING or state is NOTHING:
                break
            index = bisect_right(state._cuts or state.cuts, ord(character))
            following = state._next.get(index)
            if following is None:
                following = state._next[index] = state._derivative(character)
            state = following
        return state

    def matches(self, text: str) -> bool:
        return self.after(text).nullable

    def branches(self) -> dict[Regex, Ranges]:
        """The states that one character leads to, each with the characters that do."""
        if "branches" not in self.memo:
            found: dict[Regex, Ranges] = {}
            for low, end in zip(self.cuts, [*self.cuts[1:], 0x110000], strict=True):
                ranges = charsets.common(((low, end - 1),), charsets.EVERY)
                if ranges and (state := self.after(chr(ranges[0][0]))) is not NOTHING:
                    found[state] = found.get(state, ()) + ranges
            self.memo["branches"] = found
        return self.memo["branches"]

    def _derivative(self, character: str) -> Regex:
        if self.kind == "chars":
            return EMPTY if charsets.holds(self.data, ord(character)) else NOTHING
        if self.kind == "words":
            return words(word[1:] for word in self.data if word.startswith(character))
        if self.kind == "sequence":
            ways = []
            for index, part in enumerate(self.parts):
                ways.append(sequence(part.after(character), *self.parts[index + 1 :]))
                if not part.nullable:
                    break
            return either(*ways)
        derived = [part.after(character) for part in self.parts]
        if self.kind == "repeat":
            return sequence(derived[0], repeat(self.parts[0], max(self.data[0] - 1, 0), self.data[1] - 1))
        if self.kind == "not":
            return complement(derived[0])
        return either(*derived) if self.kind == "either" else both(*derived)


serials = itertools.count()
_interned: WeakValueDictionary[Any, Regex] = WeakValueDictionary()
_interning = threading.Lock()


def _make(kind: Kind, parts: tuple[Regex, ...] = (), data: Any = None) -> Regex:
    # The key holds serials, not the parts: they would keep every cycle of states alive.
    key = kind, tuple([part.serial for part in parts]), data
    with _interning:
        node = _interned.get(key)
        if node is None:
            node = _interned[key] = Regex(kind, parts, data)
    return node


def _flattened(kind: Kind, parts: Iterable[Regex]) -> list[Regex]:
    return [inner for part in parts for inner in (part.parts if part.kind == kind else (part,))]


def _unordered(kind: Kind, parts: set[Regex]) -> Regex:
    return parts.pop() if len(parts) == 1 else _make(kind, tuple(sorted(parts, key=lambda part: part.serial)))


def chars(ranges: Ranges) -> Regex:
    return _make("chars", data=ranges) if ranges else NOTHING


def words(choices: Iterable[str]) -> Regex:
    distinct = frozenset(choices)
    if len(distinct) <= 1 and not any(distinct):
        return EMPTY if distinct else NOTHING
    return _make("words", data=distinct)


def word(text: str) -> Regex:
    return words((text,))


def sequence(*parts: Regex) -> Regex:
    if NOTHING in parts:
        return NOTHING
    flat = _flattened("sequence", parts)
    flat = [
        part
        for index, part in enumerate(flat)
        if not (part is ANYTHING and part in flat[index + 1 : index + 2])
    ]
    return flat[0] if len(flat) == 1 else _make("sequence", tuple(flat))


def either(*parts: Regex) -> Regex:
    distinct = set(_flattened("either", parts))
    return ANYTHING if ANYTHING in distinct else _unordered("either", distinct)


def both(*parts: Regex) -> Regex:
    distinct = set(_flattened("both", parts)) - {ANYTHING}
    if not distinct:
        return ANYTHING
    if EMPTY in distinct:
        return EMPTY if all(part.nullable for part in distinct) else NOTHING
    if max(part.shortest for part in distinct) > min(part.longest for part in distinct):
        return NOTHING
    if any(part.kind == "not" and part.parts[0] in distinct for part in distinct):
        return NOTHING
    return _unordered("both", distinct)


def complement(part: Regex) -> Regex:
    if part is ANYTHING or part is NOTHING:
        return NOTHING if part is ANYTHING else ANYTHING
    return part.parts[0] if part.kind == "not" else _make("not", (part,))


def repeat(part: Regex, low: int = 0, high: float = math.inf) -> Regex:
    if low > high or (part is NOTHING and low):
        return NOTHING
    if high == 0 or part is EMPTY or part is NOTHING:
        return EMPTY
    if low == high == 1 or (part.kind == "repeat" and part.data == (0, math.inf)):
        return part
    return _make("repeat", (part,), (0 if part.nullable else low, high))


def optional(part: Regex) -> Regex:
    return repeat(part, 0, 1)


NOTHING = _make("either")
EMPTY = _make("sequence")
CHARACTER = chars(charsets.EVERY)
ANYTHING = repeat(CHARACTER)
