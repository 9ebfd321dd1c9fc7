"""Finds the place of a value's keys in the graph: their order, and those that have none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...text.witnesses import shortest
from ..pointers import child_pointer
from .containers import Node, ObjectMachine


def in_order(value: Any, nodes: list[Node]) -> Any:
    """As the mask would have it written: keys in the schema's order, and 1 for 1.0 where only that fits."""
    if isinstance(value, float) and value.is_integer():
        bares = [bare for node in nodes for bare in node.bares]
        return (
            int(value) if bares and not any(bare.language.matches(repr(value)) for bare in bares) else value
        )
    if isinstance(value, list):
        return [in_order(item, items_at(nodes, at)) for at, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    return {key: in_order(value[key], inner) for key, inner in members_of(value, nodes).items()}


def with_nulls(value: Any, nodes: list[Node]) -> Any:
    """With null for each required key that it lacks and that may be null, as older or sparse labels do."""
    if isinstance(value, list):
        return [with_nulls(item, items_at(nodes, at)) for at, item in enumerate(value)]
    machines = [machine for node in nodes for machine in node.objects]
    if not isinstance(value, dict) or not machines:
        return value
    machine = max(machines, key=lambda each: len(_ranked(each, value)))
    required = (member for index, member in enumerate(machine.named) if machine.required >> index & 1)
    nulls = {shortest(each.key.language): None for each in required if each.key and each.value.takes_null}
    return nulls | {key: with_nulls(value[key], inner) for key, inner in members_of(value, nodes).items()}


def members_of(value: dict[str, Any], nodes: list[Node]) -> dict[str, list[Node]]:
    """Each key with what it may hold, in the order of the alternative that has a place for most of them."""
    choices = [_ranked(machine, value) for node in nodes for machine in node.objects]
    ranked = max(choices, key=len, default={})
    return ranked | {key: [] for key in value if key not in ranked}


def undeclared(value: Any, nodes: list[Node], pointer: str = "") -> Iterator[str]:
    """The pointers of the keys that no alternative has a place for."""
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from undeclared(item, items_at(nodes, at), child_pointer(pointer, at))
    elif isinstance(value, dict):
        choices = [_ranked(machine, value) for node in nodes for machine in node.objects]
        for key, item in value.items() if choices else ():
            inner = [node for choice in choices for node in choice.get(key, [])]
            yield from (
                undeclared(item, inner, child_pointer(pointer, key))
                if inner
                else [child_pointer(pointer, key)]
            )


def items_at(nodes: list[Node], index: int) -> list[Node]:
    return [member.value for node in nodes for array in node.arrays for member in array.slot(index)]


def _ranked(machine: ObjectMachine, value: dict[str, Any]) -> dict[str, list[Node]]:
    """The value's keys that the machine has a place for, in its order, with what each may hold."""
    found: dict[str, list[Node]] = {}
    for member in machine.members():
        for key in (key for key in value if member.key and member.key.language.matches(str(key))):
            found.setdefault(key, []).append(member.value)
    return found
