"""Relaxes a graph for one piece of a long document, which may lack what the whole requires."""

from __future__ import annotations

from ...text.regex import words
from .containers import ArrayMachine, Member, Node, ObjectMachine, reachable
from .leaves import Bare

_NULL = Bare(words(["null"]))


def relaxed(nodes: list[Node]) -> list[Node]:
    """Root first. A scalar may be null, and a list may be short or repeat itself. An item stays whole."""
    twins = {nodes[0]: Node()}
    waiting = [nodes[0]]

    def twin_of(member: Member) -> Member:
        if member.value not in twins:
            twins[member.value] = Node()
            waiting.append(member.value)
        return member._replace(value=twins[member.value], marks=0)

    for node in waiting:
        twin = twins[node]
        twin.texts, twin.pointer = node.texts, node.pointer
        twin.bares = node.bares if node.takes_null or node.machines() else [*node.bares, _NULL]
        for each in node.objects:
            named, free = [*map(twin_of, each.named)], [*map(twin_of, each.free)]
            counts = 0, each.high
            twin.objects.append(
                ObjectMachine(named, each.ordered, each.required, free, 0, counts, each.origins)
            )
        twin.arrays = [
            ArrayMachine(array.slots, (0, array.high), [], False, array.origins) for array in node.arrays
        ]
    return list(reachable(twins[nodes[0]]))
