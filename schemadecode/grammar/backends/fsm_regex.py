"""The graph as rules that call one another: a regular expression for each leaf and each kind of container."""

from __future__ import annotations

import time
from itertools import groupby, pairwise

from ...errors import SchemaError
from ...schema.graph.containers import Node
from ...schema.graph.leaves import Bare, Text
from ...settings.parts import Limits
from ...text import charsets, regex
from ...text.layout import Layout
from ...text.regex import Regex
from ...text.spelling import Escapes, escape, quantifier, to_regex
from .writer import Writer

_MOST_STATES = 300
_LONGEST = 2_000_000
_LONGEST_LEAF = 10_000  # nodes of its expression
_DEEPEST_WORD = 80  # outlines-core bounds how deep a regex nests


def refusal(reason: str, pointer: str = "") -> SchemaError:
    return SchemaError(f"backend='fsm' cannot take this schema: {reason}. Use backend='llguidance'", pointer)


class RegexWriter(Writer):
    """`rules[0]` is the document. A call of rule 7 is written <7>, between bytes that JSON never holds."""

    def __init__(self, root: Node, layout: Layout, limits: Limits) -> None:
        super().__init__(layout)
        self.limits, self._deadline = limits, time.monotonic() + limits.fsm_seconds
        self.too_slow = f"its index takes over fsm_seconds={limits.fsm_seconds} to build"
        self.rules, self.pointers = [""], [""]
        self._pointer = ""
        self._leaves: dict[tuple[Regex, Escapes | None], int] = {}
        self._containers: dict[tuple[Node, int], int] = {}
        self._unwritten: list[tuple[Node, int]] = []
        self.rules[0] = self.value(root, 0)
        while self._unwritten:
            node, depth = self._unwritten.pop()
            self._pointer = node.pointer or self._pointer
            objects = [self._object(machine, depth) for machine in node.objects]
            arrays = [self._array(machine, depth) for machine in node.arrays]
            self.rules[self._containers[node, depth]] = self.either(objects + arrays)

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def literal(self, text: bytes) -> str:
        return escape(text.decode())

    def leaf(self, leaf: Text | Bare) -> str:
        return self._leaf(leaf, self._pointer)

    def value(self, node: Node, depth: int) -> str:
        pointer = node.pointer or self._pointer
        self._note_guards(node)
        leaves: list[Text | Bare] = [*node.texts, *node.bares]
        calls = [self._leaf(leaf, pointer) for leaf in leaves]
        if node.machines():
            if (node, depth) not in self._containers:
                self._containers[node, depth] = self._new_rule("", pointer)
                self._unwritten.append((node, depth))
            calls.append(_call(self._containers[node, depth]))
        return self.either(calls)

    def sequence(self, *parts: str) -> str:
        return self._bounded(parts, "")

    def either(self, parts: list[str]) -> str:
        return parts[0] if len(parts) == 1 else f"(?:{self._bounded(tuple(parts), '|')})"

    def repeat(self, part: str, low: int, high: float) -> str:
        return f"(?:{part}){quantifier(low, high)}" if high else ""

    def _leaf(self, leaf: Text | Bare, pointer: str) -> str:
        escapes = leaf.escapes if isinstance(leaf, Text) else None
        key = leaf.language, escapes
        if key not in self._leaves:
            language = _plain(leaf.language)
            if language is None:
                reason = "its pattern, length and range keywords combine into too large an automaton"
                raise refusal(reason, pointer)
            body = to_regex(language, escapes or Escapes.NONE)
            self._leaves[key] = self._new_rule(f'"{body}"' if escapes else body, pointer)
        return _call(self._leaves[key])

    def _new_rule(self, expression: str, pointer: str) -> int:
        if self.seconds_left() < 0:
            raise refusal(self.too_slow, pointer)
        self.rules.append(expression)
        self.pointers.append(pointer)
        return len(self.rules) - 1

    def _bounded(self, parts: tuple[str, ...], separator: str) -> str:
        if sum(map(len, parts)) > _LONGEST:
            raise refusal("its optional properties make too long a regex", self._pointer)
        return separator.join(parts)


def _call(rule: int) -> str:
    return rf"\x01{rule}\x02"


def _plain(language: Regex) -> Regex | None:
    """The same language with no intersection or complement, which outlines-core lacks."""
    if language.plain:
        return language
    if language.kind == "not" and language.parts[0].kind == "words":
        excluded = language.parts[0]
        return _other_than(sorted(excluded.data)) if excluded.longest <= _DEEPEST_WORD else None
    return _without_intersections(language)


def _other_than(words: list[str]) -> Regex:
    """Every text but these, which are sorted."""
    by_first = groupby(filter(None, words), lambda word: word[0])
    rests = {first: [word[1:] for word in group] for first, group in by_first}
    unlisted = regex.chars(charsets.others(charsets.of("".join(rests))))
    ways = [regex.sequence(regex.word(first), _other_than(rest)) for first, rest in rests.items()]
    ways.append(regex.sequence(unlisted, regex.ANYTHING))
    return regex.either(*ways) if "" in words else regex.either(regex.EMPTY, *ways)


def _without_intersections(language: Regex) -> Regex | None:
    """The same language from its minimal automaton, by eliminating states. None if that is too large."""
    from interegular.fsm import FSM, Alphabet

    states = [language]
    for state in states:
        states += [following for following in state.branches() if following not in states]
        if len(states) > _MOST_STATES:
            return None
    cuts = sorted({cut for state in states for cut in state.cuts} | {0xD800, 0xE000, 0x110000})
    spans = [(low, end - 1) for low, end in pairwise(cuts) if charsets.holds(charsets.EVERY, low)]
    number = {state: index for index, state in enumerate(states)}
    steps = ([number.get(state.after(chr(low))) for low, _ in spans] for state in states)
    minimal = FSM(
        Alphabet({chr(low): symbol for symbol, (low, _) in enumerate(spans)}),
        set(number.values()),
        0,
        {number[state] for state in states if state.nullable},
        {
            index: {symbol: to for symbol, to in enumerate(row) if to is not None}
            for index, row in enumerate(steps)
        },
    ).reduce()

    edges: dict[tuple[object, object], Regex] = {("start", minimal.initial): regex.EMPTY}
    edges |= {(state, "end"): regex.EMPTY for state in minimal.finals}
    for state, row in minimal.map.items():
        for target in set(row.values()):
            edges[state, target] = regex.chars(
                charsets.merged(spans[symbol] for symbol in row if row[symbol] == target)
            )
    left = set(minimal.states)
    while left:
        state = min(
            left, key=lambda each: (sum(label.size for pair, label in edges.items() if each in pair), each)
        )
        left.remove(state)
        loop = regex.repeat(edges.pop((state, state), regex.NOTHING))
        entries = [(pair[0], edges.pop(pair)) for pair in list(edges) if pair[1] == state]
        exits = [(pair[1], edges.pop(pair)) for pair in list(edges) if pair[0] == state]
        for source, before in entries:
            for target, after in exits:
                path = regex.sequence(before, loop, after)
                edges[source, target] = regex.either(edges.get((source, target), regex.NOTHING), path)
                if edges[source, target].size > _LONGEST_LEAF:
                    return None
    return edges["start", "end"]
