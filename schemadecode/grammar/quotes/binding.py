"""Binds a source to a schema's graph: quotes narrow to its passages or readings, with no new compile."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from ...errors import InputError
from ...readings.source import Readings
from ...schema.graph.conditions import ConditionalMachine
from ...schema.graph.containers import ArrayMachine, Machine, Member, Node, ObjectMachine
from ...schema.graph.leaves import Bare
from ...schema.pointers import child_pointer
from ...text.passages import Passages
from ...text.regex import NOTHING, words
from ...text.spelling import Escapes
from ...text.witnesses import shortest


def bind(nodes: list[Node], passages: Passages, readings: Readings, steers: bool) -> list[Node]:
    """A graph of the same form, root first, without what the source gives no way to write.

    If it `steers`, a string that prefers the source gets a quote beside it.
    """
    within = cache(passages.within)

    @cache
    def narrowed(leaf: Any) -> Any:
        if not leaf.reads:
            return replace(leaf, language=within(leaf.language), escapes=Escapes.NONE, quoted=True)
        found = (readings.dates if leaf.reads == "dates" else readings.numbers).possible
        language = words(filter(None, (leaf.first_of([text]) for each in found for text in each.spellings)))
        return replace(leaf, language=language, **{"guard": None} if isinstance(leaf, Bare) else {})

    def kept(leaves: list[Any]) -> list[Any]:
        quotes = (
            leaf for leaf in leaves if leaf.quoted or (steers and getattr(leaf, "prefers_source", False))
        )
        free = [leaf for leaf in leaves if not leaf.quoted]
        return [leaf for leaf in map(narrowed, quotes) if leaf.language is not NOTHING] + free

    scalars = {node: Node(kept(node.texts), kept(node.bares), pointer=node.pointer) for node in nodes}
    alive = _writable(nodes, scalars)
    if nodes[0] not in alive:
        place = _first_unwritable(nodes[0], alive)
        reason = (
            "nothing in the source fits it"
            if passages.source.strip()
            else "there is no source: give `source`"
        )
        raise InputError(f"{place or 'the value'} must be a quote, and {reason}")
    twins = {node: scalars[node] for node in nodes if node in alive}
    for node, twin in twins.items():
        machines = [_among(machine, twins) for machine in node.machines()]
        twin.objects = [machine for machine in machines if isinstance(machine, ObjectMachine)]
        twin.arrays = [machine for machine in machines if isinstance(machine, ArrayMachine)]
    return list(twins.values())


def _writable(nodes: list[Node], scalars: Mapping[Node, Node]) -> Container[Node]:
    if all(len(scalars[node].parts()) >= len(node.texts) + len(node.bares) for node in nodes):
        return scalars
    alive = {node: node for node in nodes if scalars[node].parts()}
    known = -1
    while known < len(alive):
        known = len(alive)
        for node in reversed(nodes):
            if node not in alive and any(_among(machine, alive) for machine in node.machines()):
                alive[node] = node
    return alive


def _among(machine: Machine, twins: Mapping[Node, Node]) -> Machine | None:
    """The machine over its members' twins, less the members that have none. None if it cannot close."""

    def kept(members: list[Member]) -> list[Member]:
        return [member._replace(value=twins[member.value]) for member in members if member.value in twins]

    counts = machine.low, machine.high
    rebuilt: Machine
    if isinstance(machine, ArrayMachine):
        slots = [kept(slot) for slot in machine.slots]
        rebuilt = ArrayMachine(slots, counts, machine.tallies, machine.unique, machine.origins)
    else:
        indices = [index for index, member in enumerate(machine.named) if member.value in twins]
        required = sum((machine.required >> old & 1) << new for new, old in enumerate(indices))
        if required.bit_count() < machine.required.bit_count():
            return None
        ordered = sum(index < machine.ordered for index in indices)
        demands = machine.demands.bit_length()
        rebuilt = ObjectMachine(
            kept(machine.named), ordered, required, kept(machine.free), demands, counts, machine.origins
        )
        if isinstance(machine, ConditionalMachine):
            rebuilt = ConditionalMachine(rebuilt, machine.cases.among(indices, kept))
    return rebuilt if rebuilt.is_live(rebuilt.start) else None


def _first_unwritable(node: Node, alive: Container[Node]) -> str:
    """Follows mandatory members down to a quote that cannot be had, and gives its pointer in the document."""
    pointer, passed = "", {node}
    while not node.texts and not node.bares:
        steps = [step for machine in node.machines() for step in _mandatory_first(machine)]
        step = next((step for step in steps if step[1] not in alive and step[1] not in passed), None)
        if step is None:
            break
        pointer, node = child_pointer(pointer, step[0]), step[1]
        passed.add(node)
    return pointer


def _mandatory_first(machine: Machine) -> list[tuple[str | int, Node]]:
    if isinstance(machine, ArrayMachine):
        return [(index, member.value) for index, slot in enumerate(machine.slots) for member in slot]
    ranked = sorted(enumerate(machine.members()), key=lambda pair: not machine.required >> pair[0] & 1)
    return [(shortest(member.key.language) or "", member.value) for _, member in ranked if member.key]
