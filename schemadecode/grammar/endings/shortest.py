"""The shortest text for each value, and for the rest of each container. Duplicates are ignored."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

from ...schema.graph.containers import Machine, Member, Node, Part, Plan
from ...schema.graph.leaves import Bare, Text
from ...text.layout import COLON, Layout
from ...text.spelling import spell
from ...text.witnesses import shortest

# Nested minimums multiply. A text is cut here, since no budget will reach its end.
LONGEST = 1 << 20
_MOST_REMEMBERED = 50_000


class ShortestTexts:
    def __init__(self, nodes: list[Node], layout: Layout) -> None:
        self._nodes, self._layout = nodes, layout
        self._texts: dict[Any, bytes] = {}

    def value(self, node: Node, depth: int) -> bytes:
        text = self._texts.get((node, depth))
        if text is None:
            part = min(node.parts(), key=lambda part: self._cost(part, self._costs))
            text = (
                self.leaf(part)
                if isinstance(part, Text | Bare)
                else part.opening + self.rest(part, part.start, depth, True)
            )
            self._texts[node, depth] = text
        return text

    def rest(self, machine: Machine, state: Any, depth: int, first: bool) -> bytes:
        """The members still needed, and the closing bracket."""
        key = machine, state, depth, first
        text = self._texts.get(key)
        if text is None:
            layout, text = self._layout, b""
            for member, times in self._plan(machine, state, self._costs):
                body = (self.leaf(member.key) + COLON if member.key else b"") + self.value(
                    member.value, layout.inner(depth)
                )
                again = layout.before_member(depth, False) + body
                text += (
                    layout.before_member(depth, first) + body + again * min(times - 1, LONGEST // len(again))
                )
                text, first = text[:LONGEST], False
            text += layout.closing(depth, first, machine.closing)
            if len(self._texts) < _MOST_REMEMBERED:
                self._texts[key] = text
        return text

    def leaf(self, leaf: Text | Bare) -> bytes:
        if leaf not in self._texts:
            if isinstance(leaf, Bare):
                self._texts[leaf] = next(leaf.completions("", leaf.language)).encode()
            else:
                self._texts[leaf] = b'"%s"' % spell(shortest(leaf.language) or "")
        return self._texts[leaf]

    @cached_property
    def _costs(self) -> dict[Node, float]:
        """Each node's length on one line, relaxed until nothing improves, since the graph has cycles."""
        costs = dict.fromkeys(self._nodes, math.inf)
        improved = True
        while improved:
            improved = False
            for node in reversed(self._nodes):
                best = min(self._cost(part, costs) for part in node.parts())
                if best < costs[node]:
                    costs[node], improved = best, True
        return costs

    def _cost(self, part: Part, costs: dict[Node, float]) -> float:
        if isinstance(part, Text | Bare):
            return len(self.leaf(part))
        plan = self._plan(part, part.start, costs)
        return max(2, sum(times * (2 + self._member_cost(member, costs)) for member, times in plan))

    def _member_cost(self, member: Member, costs: dict[Node, float]) -> float:
        return costs[member.value] + (len(self.leaf(member.key)) + 2 if member.key else 0)

    def _plan(self, machine: Machine, state: Any, costs: dict[Node, float]) -> Plan:
        return machine.plan(state, lambda member: self._member_cost(member, costs))
