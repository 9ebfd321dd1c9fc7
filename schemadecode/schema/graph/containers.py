"""Objects and arrays as state machines over their members. Every move offered can still reach an end."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .leaves import Bare, Text


@dataclass(eq=False, slots=True)
class Node:
    """The values that may stand at one place."""

    texts: list[Text] = field(default_factory=list)
    bares: list[Bare] = field(default_factory=list)
    objects: list[ObjectMachine] = field(default_factory=list)
    arrays: list[ArrayMachine] = field(default_factory=list)
    pointer: str = ""

    def parts(self) -> list[Part]:
        return [*self.texts, *self.bares, *self.objects, *self.arrays]

    @property
    def takes_null(self) -> bool:
        return any(bare.language.matches("null") for bare in self.bares)

    def machines(self) -> list[Machine]:
        return [*self.objects, *self.arrays]


class Member(NamedTuple):
    key: Text | None  # None in an array
    value: Node
    marks: int = 0  # a bit for each demand, or `contains`, that it counts towards


Move = tuple[Member, Any]
Cost = Callable[[Member], float]
Plan = list[tuple[Member, int]]  # members, and how many times each


def _one(member: Member) -> float:
    """The cost under which the cheapest members are the fewest."""
    return 1


class ObjectMachine:
    """Named members in order, then the other named ones and the free ones in any order.

    A state is (the next ordered member, a bit per named member used out of order, the count, demands met).
    """

    opening, closing, unique = b"{", b"}", False
    start: tuple[int, ...] = (0, 0, 0, 0)

    def __init__(
        self,
        named: list[Member],
        ordered: int,
        required: int,
        free: list[Member],
        demands: int,
        counts: tuple[int, float],
        origins: tuple[tuple[str, str], ...],
    ) -> None:
        self.named, self.ordered, self.required, self.free, self.origins = (
            named,
            ordered,
            required,
            free,
            origins,
        )
        self.demands = (1 << demands) - 1
        self.low = counts[0] if counts[0] > required.bit_count() else 0
        self.high = counts[1] if free or counts[1] < len(named) else math.inf
        self.is_counted = bool(self.low or self.high < math.inf or demands)
        covers = self._covers(math.inf, _one)
        # For each set of demands that can be met, the fewest free members that meet them all.
        self._fewest = {wanted: len(members) for wanted, members in covers.items()}

    def members(self) -> list[Member]:
        return self.named + self.free

    def is_live(self, state: Any) -> bool:
        unused, cover = self._unused(state), self._fewest.get(self.demands & ~state[3])
        if (
            cover is None
            or max(self.low, state[2] + (unused & self.required).bit_count() + cover) > self.high
        ):
            return False
        return bool(self.free) or state[2] + unused.bit_count() >= self.low

    def can_close(self, state: Any) -> bool:
        return not self._unused(state) & self.required and state[2] >= self.low and state[3] == self.demands

    def distance(self, state: Any) -> int:
        """How many more members it takes to close."""
        needed = (self._unused(state) & self.required).bit_count() + self._fewest[self.demands & ~state[3]]
        return max(needed, self.low - state[2])

    def moves(self, state: Any) -> list[Move]:
        found = self._steps(state)
        return [move for move in found if self.is_live(move[1])] if self.is_counted else list(found)

    def plan(self, state: Any, cost: Cost) -> Plan:
        """A cheap list of members after which the object can close."""
        unused = self._unused(state)
        indices = [index for index in range(len(self.named)) if unused >> index & 1]
        chosen = [index for index in indices if self.required >> index & 1]
        # The fewest members will not do: one of them may be this object again.
        cover = self._covers(self.high - state[2] - len(chosen), cost)[self.demands & ~state[3]]
        missing = self.low - state[2] - len(chosen) - len(cover)
        filler: Plan = []
        if missing > 0:
            cheapest = min(self.free, key=cost, default=None)
            spare = sorted(set(indices) - set(chosen), key=lambda index: cost(self.named[index]))
            spare = [index for index in spare if not cheapest or cost(self.named[index]) <= cost(cheapest)][
                :missing
            ]
            chosen = sorted(chosen + spare)
            filler = [(cheapest, missing - len(spare))] if cheapest and missing > len(spare) else []
        return [(self.named[index], 1) for index in chosen] + [(member, 1) for member in cover] + filler

    def _covers(self, room: float, cost: Cost) -> dict[int, list[Member]]:
        """For each set of demands, the cheapest free members that meet them all, and no more than `room`."""
        best: dict[int, tuple[float, list[Member]]] = {0: (0, [])}
        for _ in range(int(min(room, self.demands.bit_count()))):
            shorter = dict(best)
            for wanted, member in itertools.product(range(1, self.demands + 1), self.free):
                if wanted & member.marks and wanted & ~member.marks in shorter:
                    total, members = shorter[wanted & ~member.marks]
                    total += cost(member)
                    if wanted not in best or total < best[wanted][0]:
                        best[wanted] = total, [member, *members]
        return {wanted: members for wanted, (_, members) in best.items()}

    def _unused(self, state: Any) -> int:
        return ((1 << len(self.named)) - (1 << state[0])) & ~state[1]

    def _steps(self, state: Any) -> Iterator[Move]:
        position, used, count, met = state
        count = count + 1 if self.high < math.inf else min(count + 1, self.low)
        for index in range(position, self.ordered):
            yield self.named[index], (index + 1, used, count, met)
            if self.required >> index & 1:
                return
        for index in range(self.ordered, len(self.named)):
            if not used >> index & 1:
                yield self.named[index], (self.ordered, used | 1 << index, count, met)
        for member in self.free:
            yield member, (self.ordered, used, count, met | member.marks)


class ArrayMachine:
    """`slots[i]` lists the ways to fill index i, and the last slot serves every later index.

    A state is (the index, how many items fit each `contains`).
    """

    opening, closing = b"[", b"]"

    def __init__(
        self,
        slots: list[list[Member]],
        counts: tuple[int, float],
        tallies: list[tuple[int, float]],
        unique: bool,
        origins: tuple[tuple[str, str], ...],
    ) -> None:
        self.slots, self.tallies, self.origins = slots, tallies, origins
        self.low = counts[0]
        self.high = min([counts[1], *(index for index, slot in enumerate(slots) if not slot)])
        self.unique = unique and self.high > 1
        self.start = (0, (0,) * len(tallies))
        self._horizon = max(self.low, len(slots) - 1)  # past it, only `high` tells indices apart
        self._live: dict[Any, bool] = {}

    def members(self) -> list[Member]:
        return [member for slot in self.slots for member in slot]

    def slot(self, index: int) -> list[Member]:
        return self.slots[min(index, len(self.slots) - 1)]

    def is_live(self, state: Any) -> bool:
        if not self.tallies or self.low > self.high:
            return self.low <= self.high
        if state not in self._live:
            self._live[state] = self._path(state, _one) is not None
        return self._live[state]

    def can_close(self, state: Any) -> bool:
        return state[0] >= self.low and all(
            count >= low for count, (low, _) in zip(state[1], self.tallies, strict=True)
        )

    def moves(self, state: Any) -> list[Move]:
        return [move for move in self._steps(state) if self.is_live(move[1])]

    def plan(self, state: Any, cost: Cost) -> Plan:
        if self.tallies:
            return [(member, 1) for member in self._path(state, cost) or ()]
        tail = max(state[0], len(self.slots) - 1)
        head = [(self.slots[index][0], 1) for index in range(state[0], min(self.low, tail))]
        return head + ([(self.slots[-1][0], self.low - tail)] if self.low > tail else [])

    def _steps(self, state: Any) -> Iterator[Move]:
        index, counts = state
        following = index + 1 if self.high < math.inf else min(index + 1, self._horizon)
        for member in self.slot(index) if index < self.high else ():
            raised = [count + (member.marks >> bit & 1) for bit, count in enumerate(counts)]
            pairs = list(zip(raised, self.tallies, strict=True))
            if all(count <= high for count, (_, high) in pairs):
                yield (
                    member,
                    (
                        following,
                        tuple(min(count, low if high == math.inf else count) for count, (low, high) in pairs),
                    ),
                )

    def _path(self, state: Any, cost: Cost) -> list[Member] | None:
        """The cheapest items that satisfy every `contains`, or None if none do."""
        order = itertools.count()
        queue: list[tuple[float, int, Any, list[Member]]] = [(0, next(order), state, [])]
        seen = set()
        while queue:
            total, _, current, path = heapq.heappop(queue)
            if self.can_close(current):
                return path
            if current in seen:
                continue
            seen.add(current)
            for member, following in self._steps(current):
                if current[0] < self._horizon or following[1] != current[1]:
                    heapq.heappush(queue, (total + 2 + cost(member), next(order), following, [*path, member]))
        return None


def reachable(root: Node) -> Iterator[Node]:
    """Root first. A node's members are read only after it is given, so the caller may fill it in."""
    found, seen = [root], {root}
    for node in found:
        yield node
        for member in (member for machine in node.machines() for member in machine.members()):
            if member.value not in seen:
                seen.add(member.value)
                found.append(member.value)


Machine = ObjectMachine | ArrayMachine
Part = Text | Bare | Machine
