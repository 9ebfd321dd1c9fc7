"""The graph in llguidance's Lark. Each JSON token is one lexeme, since its lexer never backs up."""

from __future__ import annotations

import math
from json.encoder import encode_basestring
from typing import Any

from ...schema.graph.containers import Machine, Node
from ...schema.graph.leaves import Bare, Text
from ...text.layout import Layout
from ...text.spelling import Escapes, quantifier, spell, to_lark
from .writer import Writer

_PARAMETER_BITS = 64
_MOST_EDGES = 600
# With forcing, a mask would hold only the tokenizer's own way to split the text that must come next.
_HEADER = '%llguidance {"no_forcing": true}'


class LarkWriter(Writer):
    def __init__(self, root: Node, layout: Layout) -> None:
        super().__init__(layout)
        self._rules = [_HEADER]
        self._terminals: dict[str, str] = {}
        self._values: dict[tuple[Node, int], str] = {}
        self._unwritten: list[tuple[Node, int]] = []
        self._rules.append(f"start: {self.value(root, 0)}")
        while self._unwritten:
            key = self._unwritten.pop()
            self._rules.append(f"{self._values[key]}: {' | '.join(self.choices(*key))}")
        self.text = "\n".join([*self._rules, *(f"{name}: {body}" for body, name in self._terminals.items())])

    def literal(self, text: bytes) -> str:
        return encode_basestring(text.decode()).replace("\x7f", "\\u007f") if text else ""

    def leaf(self, leaf: Text | Bare) -> str:
        if isinstance(leaf, Bare):
            body = to_lark(leaf.language, Escapes.NONE, self._terminal)
        elif leaf.escapes is Escapes.NONE and leaf.language.kind == "words" and len(leaf.language.data) == 1:
            return self.literal(b'"%s"' % spell(*leaf.language.data))
        else:
            body = to_lark(leaf.language, leaf.escapes, self._terminal, '"')
        return body if body.isalnum() else self._terminal(body)

    def _terminal(self, body: str) -> str:
        return self._terminals.setdefault(body, f"T{len(self._terminals)}")

    def value(self, node: Node, depth: int) -> str:
        if (node, depth) not in self._values:
            if node.objects or node.arrays:
                self._values[node, depth] = f"v{len(self._values)}"
                self._unwritten.append((node, depth))
            else:
                self._values[node, depth] = self.share(self.either(self.choices(node, depth)))
        return self._values[node, depth]

    def sequence(self, *parts: str) -> str:
        return " ".join(filter(None, parts))

    def either(self, parts: list[str]) -> str:
        return parts[0] if len(parts) == 1 else f"({' | '.join(parts)})"

    def repeat(self, part: str, low: int, high: float) -> str:
        return "" if not high else part if low == high == 1 else f"({part}){quantifier(low, high)}"

    def share(self, expression: str) -> str:
        if " " not in expression:
            return expression
        name = f"r{len(self._rules)}"
        self._rules.append(f"{name}: {expression}")
        return name

    def by_states(self, machine: Machine, depth: int) -> str | None:
        states: list[Any] = [None]  # None is the start, before any member
        edges = []
        for source, state in enumerate(states):
            for member, following in machine.moves(state or machine.start):
                if following not in states:
                    states.append(following)
                edges.append((source, member, states.index(following)))
            if len(edges) > _MOST_EDGES:
                return None
        # Left recursion, which costs an Earley parser the same at any length.
        members = {
            member: self.share(self.member(member, depth))
            for member in dict.fromkeys(edge[1] for edge in edges)
        }
        name = f"s{len(self._rules)}x"
        ways: list[list[str]] = [[self.literal(machine.opening)], *([] for _ in states[1:])]
        for source, member, target in edges:
            gap = self.literal(self.layout.before_member(depth, not source))
            ways[target].append(self.sequence(f"{name}{source}", gap, members[member]))
        self._rules += [f"{name}{index}: {' | '.join(each)}" for index, each in enumerate(ways)]
        return self.either(
            [
                f"{name}{index} {self.literal(self.layout.closing(depth, not index, machine.closing))}"
                for index, state in enumerate(states)
                if machine.can_close(state or machine.start)
            ]
        )

    def in_any_order(
        self, once: list[str], loose: list[str], closes: tuple[int, int, float], depth: int
    ) -> str | None:
        if len(once) > _PARAMETER_BITS:
            return None
        required, low, high = closes
        comma, bits = self.comma(depth), f"[0:{len(once)}]"
        run = loose and self.share(self._listed(self.either(loose), 1, math.inf, depth))
        name = f"p{len(self._rules)}"
        stop = '""'
        if required or low == len(once):
            stop += f" %if is_ones([0:{required or low}])"
        elif low > 1:
            stop += f" %if bit_count_ge({bits}, {low})"
        # The comma is conditional too, or it would be a dead end once every member is used.
        room = f"%if bit_count_lt({bits}, {high})" if high < len(once) else f"%if not(is_ones({bits}))"
        listed = (f"{member} {name}n::set_bit({bit}) %if bit_clear({bit})" for bit, member in enumerate(once))
        self._rules.append(f"{name}::_ : " + "\n | ".join(listed))
        if not run:
            self._rules.append(f"{name}n::_ : {stop}\n | {comma} {name}::_ {room}")
            return f"{name}::0x0"
        self._rules += [
            f"{name}m::_ : {name}::_ {room}\n | {run} {name}f::_",
            f"{name}n::_ : {stop}\n | {comma} {name}m::_",
            f"{name}f::_ : {stop}\n | {comma} {name}::_ {room}",
        ]
        return f"{name}m::0x0"
