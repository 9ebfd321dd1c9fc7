"""An object under many independent rules, such as `if`/`then`, followed without multiplying them out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from .containers import Cost, Member, Move, ObjectMachine, Plan


class Cases(NamedTuple):
    """Each rule is a choice among cases, and each case has a bit. No two rules speak of the same key."""

    rules: dict[
        int, list[int]
    ]  # the bits of each rule, and the indices of the named members that it is about
    needs: dict[int, int]  # for a named member's index, the cases that require it
    ways: dict[int, list[Member]]  # its values, split so that each part's `marks` are the cases that it keeps
    origins: tuple[tuple[str, str], ...]

    def among(self, indices: list[int], kept: Callable[[list[Member]], list[Member]]) -> Cases:
        """For an object with only these named members and the values `kept`. A rule may lose every case."""
        moved = {old: new for new, old in enumerate(indices) if old in self.ways}
        ways = {old: kept(each) if old in moved else [] for old, each in self.ways.items()}
        found = Cases({}, {}, {}, self.origins)
        for rule, about in self.rules.items():
            for old in about:
                rule &= ~self.needs[old] | reduce(or_, (way.marks for way in ways[old]), 0)
            found.rules[rule] = [moved[old] for old in about if old in moved]
        for old, new in moved.items():
            found.needs[new], found.ways[new] = self.needs[old], ways[old]
        return found


class ConditionalMachine(ObjectMachine):
    """A state ends with the cases that can still hold. `named` has every value that any case allows."""

    def __init__(self, base: ObjectMachine, cases: Cases) -> None:
        super().__init__(base.named, base.ordered, base.required, base.free, 0, (0, math.inf), base.origins)
        self.cases = cases
        self.start = (*base.start, reduce(or_, cases.rules))
        self._indices = {member: index for index, member in enumerate(self.named)}

    def members(self) -> list[Member]:
        return super().members() + [member for ways in self.cases.ways.values() for member in ways]

    def is_live(self, state: Any) -> bool:
        return all(state[4] & rule for rule in self.cases.rules)

    def can_close(self, state: Any) -> bool:
        return super().can_close(state) and self.is_live(
            (*state[:4], self._without(self._unused(state), state[4]))
        )

    def distance(self, state: Any) -> int:
        return len(self.plan(state, lambda member: 1))

    def moves(self, state: Any) -> list[Move]:
        return [move for move in self._refined(state) if self.is_live(move[1])]

    def plan(self, state: Any, cost: Cost) -> Plan:
        unused = self._unused(state)
        indices = [index for index in range(len(self.named)) if unused >> index & 1]
        chosen = {index: self.named[index] for index in indices if self.required >> index & 1}
        for rule, about in self.cases.rules.items():
            own = [index for index in about if unused >> index & 1]
            options = [self._members_for(case, own, cost) for case in _bits(rule & state[4])]
            chosen |= min(options, key=lambda members: sum(2 + cost(each) for each in members.values()))
        return [(chosen[index], 1) for index in sorted(chosen)]

    def _members_for(self, case: int, indices: list[int], cost: Cost) -> dict[int, Member]:
        """The cheapest members that meet a case. A key that the object requires is needed by every case."""
        found = {}
        for index in indices:
            if self.cases.needs[index] & case:
                found[index] = min((way for way in self.cases.ways[index] if way.marks & case), key=cost)
        return found

    def _refined(self, state: Any) -> Iterator[Move]:
        for member, following in self._steps(state[:4]):
            index = self._indices.get(member, -1)
            passed = self._unused(state) & ~self._unused(following)
            cases = self._without(passed & ~(1 << index) if index >= 0 else passed, state[4])
            if index in self.cases.ways:
                yield from ((way, (*following, cases & way.marks)) for way in self.cases.ways[index])
            else:
                yield member, (*following, cases)

    def _without(self, absent: int, cases: int) -> int:
        """The cases that are left if these named members are never written."""
        for bit in _bits(absent):
            cases &= ~self.cases.needs.get(bit.bit_length() - 1, 0)
        return cases


def _bits(number: int) -> Iterator[int]:
    while number:
        yield number & -number
        number &= number - 1
