"""Checks the quotes of a finished value, for text that no mask has shaped."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..graph.containers import Member, Node, ObjectMachine
from ..pointers import child_pointer


class _Reading(NamedTuple):
    """One way to match a value with the graph. The least is the best."""

    misfits: int = 0
    unquoted: tuple[str, ...] = ()


_MISFIT = _Reading(1)


def has_quotes(nodes: Iterable[Node]) -> bool:
    return any(text.quoted for node in nodes for text in node.texts)


def unquoted(value: Any, root: Node, source: str) -> tuple[str, ...]:
    """The pointers of a valid value's strings that should stand in the source, and do not."""
    return _Reader(source).read(value, root, "").unquoted


def _spaced(text: str) -> str:
    return " ".join(text.split())


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = _spaced(source)
        self._readings: dict[tuple[Node, str], _Reading] = {}

    def read(self, value: Any, node: Node, pointer: str) -> _Reading:
        if (node, pointer) not in self._readings:
            self._readings[node, pointer] = min(self._ways(value, node, pointer), default=_MISFIT)
        return self._readings[node, pointer]

    def _ways(self, value: Any, node: Node, pointer: str) -> Iterable[_Reading]:
        if isinstance(value, str):
            is_absent = _spaced(value) not in self._source
            for text in node.texts:
                missing = (pointer,) if text.quoted and is_absent else ()
                yield _Reading(int(not text.language.matches(value)), missing)
        elif isinstance(value, dict):
            for machine in node.objects:
                members = [(key, item, _with_key(machine, key)) for key, item in value.items()]
                yield self._members(members, pointer, _count_missing(machine, value))
        elif isinstance(value, list):
            for array in node.arrays:
                members = [(index, item, array.slot(index)) for index, item in enumerate(value)]
                yield self._members(members, pointer, int(not array.low <= len(value) <= array.high))
        elif any(bare.language.matches(json.dumps(value)) for bare in node.bares):
            yield _Reading()

    def _members(self, members: list[tuple[Any, Any, list[Member]]], pointer: str, misfits: int) -> _Reading:
        missing: list[str] = []
        for key, item, choices in members:
            ways = (self.read(item, member.value, child_pointer(pointer, key)) for member in choices)
            best = min(ways, default=_MISFIT)
            misfits += best.misfits
            missing += best.unquoted
        return _Reading(misfits, tuple(missing))


def _with_key(machine: ObjectMachine, key: str) -> list[Member]:
    return [member for member in machine.members() if member.key and member.key.language.matches(key)]


def _count_missing(machine: ObjectMachine, value: dict[str, Any]) -> int:
    required = (member.key for index, member in enumerate(machine.named) if machine.required >> index & 1)
    return sum(not any(map(key.language.matches, value)) for key in required if key)
