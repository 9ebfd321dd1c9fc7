"""Follows the items of lists and the free keys of objects, so that they are written without replacement.

It reads only JSON's marks, so it serves any layout.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...grammar.matcher.position import Position
from ...grammar.matcher.seen import NOTHING_SEEN, Seen
from ...schema.graph.containers import Node
from ..grounding.source_copy import SpelledSource
from ..roles import in_free_text
from .sameness import gist, is_as_in_source, placeholder_name, strings_in, without_counter

CLOSER = -1  # stands for every token that ends a string
MOST_STEPS = 64  # of a member that is followed
_CLOSING = 0.25  # several tokens end a string, so one's probability understates the end's
_FOR_A_COUNTER = 2.0
_MARKS = re.compile(rb'\\.?|["\[\]{},:]', re.DOTALL)


class Stride(NamedTuple):
    """A token of free text."""

    offset: int
    token: int
    probability: float


class Branch(NamedTuple):
    probability: float  # of the token, when it was last taken
    spent: float  # the share of what follows it that has already been written
    weight: float = 1.0  # on the most that it may lose


Paths = Mapping[bytes, Mapping[int, Branch]]  # by the member's text so far, and then by token


class Container(NamedTuple):
    start: int  # in the text
    is_object: bool
    member: int  # where the open item or key begins; -1 between them
    is_free: bool = False  # whether that holds free text
    seen: Seen = NOTHING_SEEN
    paths: Paths = {}  # of the members so far  # noqa: RUF012
    size: int = 0  # members so far
    counted: bytes = b""  # the name of the latest that was only a name and a counter
    are_named: bool = True  # whether they are all strings that the source has, as labels would be

    @property
    def is_at_risk(self) -> bool:
        return self.member >= 0 and self.seen is not NOTHING_SEEN


class Repeat(NamedTuple):
    """With no `text`, the model had nothing new to begin the member with."""

    member: int  # where it begins
    text: bytes = b""
    strides: tuple[Stride, ...] = ()


class Items(NamedTuple):
    source: SpelledSource | None = None
    takes_labels: bool = True  # False where the strings are quotes
    containers: tuple[Container, ...] = ()
    in_string: bool = False
    is_escaped: bool = False
    strides: tuple[Stride, ...] = ()
    repeat: Repeat | None = None  # the latest

    def after(
        self, text: bytes | bytearray, position: Position, token: int, piece: bytes, chance: float | None
    ) -> Items:
        """`text` and `position` are those before the token. `chance` is None for a forced token."""
        items = self
        if chance is not None and self.containers and may_be_free(position):
            closes = b'"' in piece and not self.is_escaped and b'\\"' not in piece
            stride = (
                Stride(len(text), CLOSER, chance**_CLOSING) if closes else Stride(len(text), token, chance)
            )
            items = items._replace(strides=(*self.strides[-MOST_STEPS:], stride))
        if self.in_string and not all(each.is_free for each in self.containers) and in_free_text(position):
            items = items._freed(is_key=position.frame.is_object and position.frame.key is None)
        if self.in_string and not self.is_escaped and b'"' not in piece and b"\\" not in piece:
            return items
        items = items._replace(is_escaped=False) if self.is_escaped else items
        for mark in _MARKS.finditer(piece, self.is_escaped):
            items = items._past(mark[0], text, piece[: mark.end()])
        return items

    def paths_here(self, text: bytes | bytearray) -> Iterable[Mapping[int, Branch]]:
        """The tokens with which earlier members went on from where the open ones stand."""
        for each in self.containers:
            if each.paths and each.member >= 0 and len(text) - each.member < 16 * MOST_STEPS:
                yield each.paths.get(bytes(text[each.member :]).lstrip(), {})

    def _freed(self, is_key: bool) -> Items:
        last = len(self.containers) - 1
        containers = (
            each._replace(is_free=True) if (at == last and is_key) or not each.is_object else each
            for at, each in enumerate(self.containers)
        )
        return self._replace(containers=tuple(containers))

    def _past(self, mark: bytes, text: bytes | bytearray, read: bytes) -> Items:
        """`read` is the token, up to and with the mark."""
        end, containers = len(text) + len(read), self.containers
        if mark == b'"':
            items = self._replace(in_string=not self.in_string)
            return items._with_member_ended(text, read) if self.in_string and containers else items
        if self.in_string:
            return self._replace(is_escaped=True) if mark == b"\\" else self
        if mark in b"[{":
            return self._replace(containers=(*containers, Container(end - 1, mark == b"{", end)))
        if mark == b"," and containers:
            return self._with_last(containers[-1]._replace(member=end, is_free=False))
        if mark in b"]}":
            items = self._replace(containers=containers[:-1])
            return items._with_member_ended(text, read) if items.containers else items
        return self

    def _with_last(self, container: Container) -> Items:
        return self._replace(containers=(*self.containers[:-1], container))

    def _with_member_ended(self, text: bytes | bytearray, read: bytes) -> Items:
        last = self.containers[-1]
        if last.member < 0:  # it is a key's value
            return self
        ended = last._replace(member=-1, size=last.size + 1)
        if not (last.is_free or last.is_object):
            return self._with_last(ended)
        start = min(last.member, len(text))
        member = (bytes(text[start:]) + read)[last.member - start :]
        if not (said := gist(member)):
            return self._with_last(ended)
        ended = ended._replace(seen=last.seen.plus(said))
        if not last.is_free:
            return self._with_last(ended)
        strides = tuple(each for each in self.strides if each.offset >= last.member)
        repeat = Repeat(last.member, member, strides)
        is_known = bool(self.source and any(map(self.source.count, strings_in(member))))
        are_named = last.are_named and is_known and member.lstrip().startswith(b'"')
        ended = ended._replace(are_named=are_named)
        is_repeat = said in last.seen or without_counter(said) in last.seen
        if name := None if is_known or last.is_object else placeholder_name(member, ended.size):
            is_repeat |= name != last.counted and gist(name) == gist(last.counted) != ""  # only respelt
            ended = ended._replace(paths=_with_counted(last.paths, repeat), counted=name)
        elif not is_known:  # a copy may begin like an earlier one, and is then no repeat at all
            ended = ended._replace(paths=with_path(last.paths, repeat))
        if is_repeat and is_known and self.source:
            is_label = are_named and self.takes_labels and not last.is_object
            whole = bytes(text[last.start :]) + read
            is_repeat = not is_label and not is_as_in_source(member, whole, self.source)
        return self._with_last(ended)._replace(repeat=repeat if is_repeat else self.repeat)


def with_path(paths: Paths, member: Repeat, sharpness: float = 1.0) -> Paths:
    """Takes a member's probability off the tokens that lead to it. Below 1, `sharpness` takes more."""
    found, spent = dict(paths), 1.0
    for offset, token, probability in reversed(member.strides):
        prefix = member.text[: offset - member.member].lstrip()
        others = {each: branch for each, branch in found.get(prefix, {}).items() if each != token}
        found[prefix] = others | {token: Branch(probability, spent)}
        elsewhere = min(sum(each.probability * each.spent for each in others.values()), 1 - probability)
        spent = min(probability * spent + elsewhere, 1.0) ** sharpness
    return found


def _with_counted(paths: Paths, member: Repeat) -> Paths:
    """After `Name 1`, whatever begins alike is spent. Honest lists count too, so it is not taken back."""
    for offset, token, probability in member.strides[:1]:
        prefix = member.text[: offset - member.member].lstrip()
        paths = {**paths, prefix: {**paths.get(prefix, {}), token: Branch(probability, 1.0, _FOR_A_COUNTER)}}
    return paths


def offsets(branches: Mapping[int, Branch], most: float) -> dict[int, float]:
    """What each token loses, in nats, so that it keeps only the probability of what is new."""
    return {
        token: min(-math.log(max(1 - each.spent, 1e-30)), most * each.weight)
        for token, each in branches.items()
    }


def may_be_free(position: Position) -> bool:
    return position.in_string and any(leaf.role == "free" for leaf, _ in position.live)


def has_members_to_follow(nodes: Iterable[Node]) -> bool:
    return any(node.arrays or any(machine.free for machine in node.objects) for node in nodes)
