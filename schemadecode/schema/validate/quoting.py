"""Checks the quotes of a finished value, for text that no mask has shaped."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...readings.source import Readings
from ..graph.containers import Member, Node, ObjectMachine
from ..pointers import child_pointer


class _Match(NamedTuple):
    """One way to match a value with the graph. The least is the best."""

    misfits: int = 0
    unquoted: tuple[str, ...] = ()


_MISFIT = _Match(1)


def has_quotes(nodes: Iterable[Node]) -> bool:
    return any(
        any(leaf.quoted or leaf.prefers_source for leaf in node.texts)
        or any(leaf.quoted for leaf in node.bares)
        for node in nodes
    )


def unquoted(value: Any, root: Node, source: str) -> tuple[str, ...]:
    """The pointers of a valid value's scalars that should stand in the source, and do not."""
    return _Matcher(source).read(value, root, "").unquoted


def _spaced(text: str) -> str:
    return " ".join(text.split())


class _Matcher:
    def __init__(self, source: str) -> None:
        self._source = _spaced(source)
        self._readings = Readings(source)
        self._matches: dict[tuple[Node, str], _Match] = {}

    def read(self, value: Any, node: Node, pointer: str) -> _Match:
        if (node, pointer) not in self._matches:
            self._matches[node, pointer] = min(self._ways(value, node, pointer), default=_MISFIT)
        return self._matches[node, pointer]

    def _ways(self, value: Any, node: Node, pointer: str) -> Iterable[_Match]:
        if isinstance(value, str):
            for text in node.texts:
                is_there = not text.quoted or (
                    self._readings.of(value) if text.reads else _spaced(value) in self._source
                )
                missing = () if is_there else (pointer,)
                yield _Match(int(not text.language.matches(value)), missing)
        elif isinstance(value, dict):
            for machine in node.objects:
                members = [(key, item, _with_key(machine, key)) for key, item in value.items()]
                yield self._members(members, pointer, _count_missing(machine, value))
        elif isinstance(value, list):
            for array in node.arrays:
                members = [(index, item, array.slot(index)) for index, item in enumerate(value)]
                yield self._members(members, pointer, int(not array.low <= len(value) <= array.high))
        else:
            for bare in (bare for bare in node.bares if bare.language.matches(json.dumps(value))):
                yield _Match(
                    0, (pointer,) if bare.quoted and not self._readings.of(json.dumps(value)) else ()
                )

    def _members(self, members: list[tuple[Any, Any, list[Member]]], pointer: str, misfits: int) -> _Match:
        missing: list[str] = []
        for key, item, choices in members:
            ways = (self.read(item, member.value, child_pointer(pointer, key)) for member in choices)
            best = min(ways, default=_MISFIT)
            misfits += best.misfits
            missing += best.unquoted
        return _Match(misfits, tuple(missing))


def _with_key(machine: ObjectMachine, key: str) -> list[Member]:
    return [member for member in machine.members() if member.key and member.key.language.matches(key)]


def _count_missing(machine: ObjectMachine, value: dict[str, Any]) -> int:
    required = (member.key for index, member in enumerate(machine.named) if machine.required >> index & 1)
    return sum(not any(map(key.language.matches, value)) for key in required if key)
