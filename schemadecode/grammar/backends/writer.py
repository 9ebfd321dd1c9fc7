"""Writes the graph as expressions, in a notation that each backend supplies.

What a notation cannot express is loosened, and left to the guards.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

from ...schema.graph.conditions import ConditionalMachine
from ...schema.graph.containers import ArrayMachine, Machine, Member, Node, ObjectMachine
from ...schema.graph.leaves import Bare, Text
from ...text.layout import COLON, Layout

_COUNTS = ("minProperties", "maxProperties")
_DEMANDS = ("patternProperties", "additionalProperties")
_TALLIES = ("contains", "minContains", "maxContains", "items", "additionalItems")


class Writer(ABC):
    """An expression is a string. The empty string stands for no text."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.guarded: dict[tuple[str, str], None] = {}
        self.is_loose = False  # whether the whole of the exact matcher must run beside this grammar
        self.may_repeat_keys = False

    @abstractmethod
    def literal(self, text: bytes) -> str: ...

    @abstractmethod
    def leaf(self, leaf: Text | Bare) -> str: ...

    @abstractmethod
    def value(self, node: Node, depth: int) -> str: ...

    @abstractmethod
    def sequence(self, *parts: str) -> str: ...

    @abstractmethod
    def either(self, parts: list[str]) -> str: ...

    @abstractmethod
    def repeat(self, part: str, low: int, high: float) -> str: ...

    def share(self, expression: str) -> str:
        """An expression that is about to be used more than once."""
        return expression

    def by_states(self, machine: Machine, depth: int) -> str | None:
        """The container, exactly, with one rule per state."""
        return None

    def in_any_order(
        self, once: list[str], loose: list[str], closes: tuple[int, int, float], depth: int
    ) -> str | None:
        """A list of at least one member. Each of `once` may stand once at most.

        `closes` holds how many of the first of `once` are required, and bounds on how many of them are used.
        """
        return None

    def choices(self, node: Node, depth: int) -> list[str]:
        self._note_guards(node)
        leaves: list[Text | Bare] = [*node.texts, *node.bares]
        return [
            *map(self.leaf, leaves),
            *(self._object(machine, depth) for machine in node.objects),
            *(self._array(machine, depth) for machine in node.arrays),
        ]

    def member(self, member: Member, depth: int) -> str:
        value = self.value(member.value, self.layout.inner(depth))
        return self.sequence(self.leaf(member.key), self.literal(COLON), value) if member.key else value

    def comma(self, depth: int) -> str:
        return self.literal(self.layout.before_member(depth, False))

    def _note_guards(self, node: Node) -> None:
        for bare in node.bares:
            if bare.guard:
                self._loosen(
                    bare.guard.origins, ("multipleOf", "type") if bare.guard.off_steps else ("multipleOf",)
                )

    def _loosen(self, origins: Iterable[tuple[str, str]], keywords: tuple[str, ...]) -> None:
        self.is_loose = True
        self.guarded |= {origin: None for origin in origins if origin[1] in keywords}

    def _bracketed(self, machine: Machine, depth: int, body: str | None, may_be_empty: bool) -> str:
        ways = [self.literal(machine.closing)] if may_be_empty else []
        if body is not None:
            first = self.literal(self.layout.before_member(depth, True))
            ways.append(
                self.sequence(first, body, self.literal(self.layout.closing(depth, False, machine.closing)))
            )
        return self.sequence(self.literal(machine.opening), self.either(ways))

    def _listed(self, item: str, low: int, high: float, depth: int) -> str:
        item = self.share(item)
        return self.sequence(
            item, self.repeat(self.sequence(self.comma(depth), item), max(low - 1, 0), high - 1)
        )

    def _object(self, machine: ObjectMachine, depth: int) -> str:
        self.may_repeat_keys |= bool(machine.free)
        # After any start, an unconstrained key can still become a new one. Other keys need a look ahead.
        self.is_loose |= not all(member.key and member.key.is_endless for member in machine.free)
        if isinstance(machine, ConditionalMachine):
            self.is_loose = True
            self.guarded |= dict.fromkeys(machine.cases.origins)
        if machine.low > 1 or machine.high < math.inf or machine.demands:
            if exact := self.by_states(machine, depth):
                return exact
            self._loosen(machine.origins, _COUNTS + _DEMANDS * bool(machine.demands))

        comma, tail = self.comma(depth), self._unordered(machine, depth)
        is_optional = not machine.required >> machine.ordered
        # From the last key back: what follows an earlier member, and the ways to start from here.
        following = self.repeat(self.sequence(comma, tail), int(not is_optional), 1) if tail else ""
        starts = [tail] if tail else []
        first_required = (
            (machine.required & -machine.required).bit_length() - 1 if machine.required else math.inf
        )
        for index in reversed(range(machine.ordered)):
            member, is_required = self.member(machine.named[index], depth), machine.required >> index & 1
            if index <= first_required:
                following = self.share(following) if index else following
                starts = [self.sequence(member, following), *([] if is_required else starts)]
            following = self.sequence(self.repeat(self.sequence(comma, member), is_required, 1), following)
        return self._bracketed(
            machine, depth, self.either(starts) if starts else None, machine.can_close(machine.start)
        )

    def _unordered(self, machine: ObjectMachine, depth: int) -> str:
        indices = range(machine.ordered, len(machine.named))
        required = [self.member(machine.named[i], depth) for i in indices if machine.required >> i & 1]
        optional = [self.member(machine.named[i], depth) for i in indices if not machine.required >> i & 1]
        free = [self.member(member, depth) for member in machine.free]
        if len(indices) == 1 and not free:
            return (required + optional)[0]
        closes = len(required), 0, math.inf
        if indices:
            if exact := self.in_any_order(required + optional, free, closes, depth):
                return self.share(exact)
            self.is_loose = self.may_repeat_keys = True
            if required and (partly := self.in_any_order(required, optional + free, closes, depth)):
                return self.share(partly)
            self._loosen(machine.origins, ("required",) if required else ())
        members = required + optional + free
        return self.share(self._listed(self.either(members), 1, math.inf, depth)) if members else ""

    def _array(self, machine: ArrayMachine, depth: int) -> str:
        may_be_empty = machine.can_close(machine.start)
        if machine.unique:
            if items := self._few_items(machine):
                body = self.in_any_order(
                    list(map(self.leaf, items)), [], (0, machine.low, machine.high), depth
                )
                if body:
                    return self._bracketed(machine, depth, body, may_be_empty)
            self._loosen(machine.origins, ("uniqueItems",))
        if machine.tallies:
            if exact := self.by_states(machine, depth):
                return exact
            self._loosen(machine.origins, _TALLIES)

        def item(index: int) -> str:
            return self.either([self.member(member, depth) for member in machine.slots[index]])

        length = int(min(len(machine.slots) - 1, machine.high))
        body = (
            self._listed(item(length), machine.low - length, machine.high - length, depth)
            if length < machine.high
            else None
        )
        for index in reversed(range(length)):
            rest = (
                self.repeat(self.sequence(self.comma(depth), body), int(machine.low > index + 1), 1)
                if body
                else ""
            )
            body = self.share(self.sequence(item(index), rest))
        return self._bracketed(machine, depth, body, may_be_empty)

    def _few_items(self, machine: ArrayMachine) -> list[Text | Bare]:
        """One leaf per item, if the items come from a list of scalars."""
        if machine.tallies or len(machine.slots) > 1:
            return []
        parts = machine.slots[0][0].value.parts()
        singles = [part.singles() if isinstance(part, Text | Bare) else [] for part in parts]
        # Two leaves of one kind may share a value, which would then have two bits.
        is_listed = all(singles) and len(set(map(type, parts))) == len(parts)
        return [leaf for each in singles for leaf in each] if is_listed else []
