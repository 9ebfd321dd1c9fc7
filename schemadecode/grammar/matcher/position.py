"""Where a text stands in the graph: the exact matcher, byte by byte.

A position is immutable, so trying a token costs no undo. It knows which alternatives are still alive,
which is what guards, roles and closing all need.
"""

from __future__ import annotations

import json
import re
import weakref
from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeVar

from ...frozen import Frozen
from ...schema.graph.containers import Member, Node
from ...schema.normalise.shapes import scalar
from ...schema.pointers import child_pointer
from ...text import charsets
from ...text.layout import COLON, Layout
from ...text.regex import NOTHING, Regex
from ...text.spelling import characters_starting, read_character, spell
from ...text.witnesses import TooHardError, is_empty
from .seen import NOTHING_SEEN, Seen

_PLAIN_RUN = re.compile(rb"[ !#-\[\]-\x7f]+")
_ENTRY_BYTES = 512  # an array counts as so many entries
_UNKNOWN: Any = object()
_BARE_RUN = re.compile(rb"[-+.0-9A-Za-z]+")

Found = TypeVar("Found")


class Phase(Enum):
    VALUE = "before a value"
    KEY_START = "before a key"
    KEY = "in a key"
    STRING = "in a string"
    BARE = "in a number, true, false or null"
    GAP = "after an opening bracket or a member"
    DONE = "after the document"

    __hash__ = object.__hash__  # Enum's own is written in Python


class Known(dict[Any, Any]):
    """What has been worked out about a graph's positions. A job's rows pass through much the same ones."""

    def __init__(self, most: int) -> None:
        self._most, self._size = most, 0

    def keep(self, key: Any, value: Any) -> Any:
        if self._size >= self._most:
            self._size = 0
            self.clear()
        self[key] = value
        self._size += 1 + getattr(value, "nbytes", 0) // _ENTRY_BYTES
        return value


class Thread(NamedTuple):
    """One live alternative of a container. While a member is being written, `state` is the one after it."""

    machine: Any
    state: Any
    member: Any = None


@dataclass(slots=True, eq=False)
class Frame:
    """An open container. The outermost frame stands for the document, and has no machine."""

    outer: Frame | None
    layout: Layout
    known: Callable[[], Known | None]  # a weak reference, since it holds frames
    depth: int  # as the layout counts it
    level: int  # how many containers are open
    threads: list[Thread]
    count: int = 0
    key: str | None = None
    seen: Seen = NOTHING_SEEN  # an object's keys, or the items of an array that may have to be unique
    values: tuple[Hashable, ...] | None = None  # the members so far, if an outer array has to compare them
    memo: dict[Any, Any] = field(default_factory=dict)
    is_object: bool = field(init=False)
    is_unique: bool = field(init=False)
    needs_values: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_object = (
            self.outer is not None and bool(self.threads) and self.threads[0].machine.opening == b"{"
        )
        is_array = self.outer is not None and not self.is_object
        self.is_unique = is_array and any(thread.machine.unique for thread in self.threads)
        self.needs_values = self.values is not None or self.is_unique

    @property
    def is_open(self) -> bool:
        """A list, or an object that may have undeclared keys."""
        return any(each.machine.free for each in self.threads) if self.is_object else self.outer is not None

    @property
    def inner_depth(self) -> int:
        return self.layout.inner(self.depth) if self.outer else 0

    def before_member(self) -> bytes:
        return self.layout.before_member(self.depth, not self.count)

    def closing(self) -> bytes:
        return self.layout.closing(self.depth, not self.count, self.threads[0].machine.closing)

    def with_threads(self, threads: list[Thread], key: str | None, seen: Seen) -> Frame:
        return Frame(
            self.outer,
            self.layout,
            self.known,
            self.depth,
            self.level,
            threads,
            self.count,
            key,
            seen,
            self.values,
        )


class Position(Frozen, frozen=True):
    frame: Frame
    phase: Phase
    owed: bytes = b""  # layout that must come first
    live: tuple[
        tuple[Any, Regex], ...
    ] = ()  # the leaves that the open scalar may be, and what each allows next
    text: str = ""  # the open scalar, where something depends on it
    partial: bytes = b""  # an unfinished escape or UTF-8 sequence

    @staticmethod
    def start(root: Node, layout: Layout, known: Known | None = None) -> Position:
        """`known` is used for as long as its owner keeps it."""
        reference = (lambda: None) if known is None else weakref.ref(known)
        frame = Frame(None, layout, reference, 0, 0, [Thread(None, None, Member(None, root))])
        return Position(frame, Phase.VALUE)

    @property
    def in_string(self) -> bool:
        return self.phase is Phase.KEY or self.phase is Phase.STRING

    @property
    def is_complete(self) -> bool:
        end = self.end_bare() if self.phase is Phase.BARE else self
        return end is not None and end.phase is Phase.DONE and not end.owed

    def pointer(self, index: str | None = None) -> str:
        """Of the open value, or of the container when between members. `index` stands in for every list's."""
        frame, steps = self.frame, []
        if self.phase in (Phase.GAP, Phase.KEY_START, Phase.KEY) and frame.outer:
            frame = frame.outer
        while frame.outer:
            steps.append(child_pointer("", (index or frame.count) if frame.key is None else frame.key))
            frame = frame.outer
        return "".join(reversed(steps))

    def feed(self, data: bytes) -> Position | None:
        """None if no document goes on this way. Duplicates are found only once they are whole."""
        known = self.frame.known()
        found = _UNKNOWN if known is None else known.get((self, data), _UNKNOWN)
        if found is not _UNKNOWN:
            return found
        return self._feed(data) if known is None else known.keep((self, data), self._feed(data))

    def remembered(self, key: Hashable, work_out: Callable[..., Found], *arguments: Any) -> Found:
        """`work_out(self, *arguments)`, which must depend on nothing but this position and `key`."""
        known = self.frame.known()
        if known is None:
            return work_out(self, *arguments)
        found = known.get((self, key), _UNKNOWN)
        return known.keep((self, key), work_out(self, *arguments)) if found is _UNKNOWN else found

    def _feed(self, data: bytes) -> Position | None:
        position: Position | None = self
        at = 0
        while position is not None and at < len(data):
            position, at = position._step(data, at)
        return position._pruned() if position is not None and position.live else position

    def begin_bare(self) -> Position:
        bares = dict.fromkeys(bare for thread in self.frame.threads for bare in thread.member.value.bares)
        return Position(self.frame, Phase.BARE, live=tuple([(bare, bare.language) for bare in bares]))

    def end_bare(self) -> Position | None:
        accepted = [bare for bare, state in self.live if bare.accepts(self.text, state)]
        value = scalar(json.loads(self.text)) if accepted and self.frame.needs_values else None
        return _after_value(self.frame, accepted, value) if accepted else None

    def next_characters(self, leaf: Any, state: Regex) -> list[tuple[charsets.Ranges, Regex]]:
        """The ways to finish the partial character."""
        candidates = characters_starting(self.partial, leaf.escapes)
        ways = (
            (charsets.common(ranges, candidates), following) for following, ranges in state.branches().items()
        )
        return [(ranges, following) for ranges, following in ways if ranges and _is_live(following)]

    def _pruned(self) -> Position | None:
        if self.partial:
            live = [pair for pair in self.live if self.next_characters(*pair)]
        elif self.phase is Phase.BARE:
            live = [
                (bare, state)
                for bare, state in self.live
                if _is_live(state)
                and (not bare.guard or next(bare.completions(self.text, state), None) is not None)
            ]
        else:
            live = [pair for pair in self.live if pair[1].plain or _is_live(pair[1])]
        return self if len(live) == len(self.live) else self._replace(live=tuple(live)) if live else None

    def _step(self, data: bytes, at: int) -> tuple[Position | None, int]:
        frame, phase, owed = self.frame, self.phase, self.owed
        if owed:
            given = data[at : at + len(owed)]
            return Position(frame, phase, owed[len(given) :]) if owed.startswith(given) else None, at + len(
                given
            )
        if phase is Phase.STRING or phase is Phase.KEY:
            return self._in_string(data, at)
        if phase is Phase.BARE:
            run = _BARE_RUN.match(data, at)
            return (self._read(run[0].decode()), run.end()) if run else (self.end_bare(), at)
        if phase is Phase.GAP:
            return (self._close() if data[at] == frame.closing()[0] else self.next_member()), at
        byte = data[at : at + 1]
        if phase is Phase.KEY_START:
            return self._open_string(
                Phase.KEY, [t.member.key for t in frame.threads]
            ) if byte == b'"' else None, at + 1
        if phase is Phase.DONE:
            return None, at
        nodes = [thread.member.value for thread in frame.threads]
        if byte == b'"':
            return self._open_string(Phase.STRING, [text for node in nodes for text in node.texts]), at + 1
        if byte in b"{[":
            machines = dict.fromkeys(
                each for node in nodes for each in (node.objects if byte == b"{" else node.arrays)
            )
            threads = [Thread(machine, machine.start) for machine in machines]
            inner = Frame(
                frame,
                frame.layout,
                frame.known,
                frame.inner_depth,
                frame.level + 1,
                threads,
                values=() if frame.needs_values else None,
            )
            return Position(inner, Phase.GAP) if threads else None, at + 1
        return self.begin_bare(), at

    def _open_string(self, phase: Phase, leaves: list[Any]) -> Position | None:
        live = tuple([(leaf, leaf.language) for leaf in dict.fromkeys(leaves)])
        return Position(self.frame, phase, live=live) if live else None

    def _read(self, characters: str) -> Position | None:
        live = tuple(
            [(leaf, after) for leaf, state in self.live if (after := state.after(characters)) is not NOTHING]
        )
        keeps_text = self.phase is not Phase.STRING or self.frame.needs_values
        return (
            Position(self.frame, self.phase, b"", live, self.text + characters if keeps_text else "")
            if live
            else None
        )

    def _in_string(self, data: bytes, at: int) -> tuple[Position | None, int]:
        if not self.partial:
            if run := _PLAIN_RUN.match(data, at):
                return self._read(run[0].decode()), run.end()
            if data[at] == 34:
                return self._close_string(), at + 1
        spelled = self.partial + data[at : at + 1]
        character = read_character(spelled)
        if character is None:
            return self._replace(partial=spelled) if len(spelled) < 12 else None, at + 1
        live = self.live
        if spelled != spell(character):
            live = tuple(pair for pair in live if charsets.holds(pair[0].escapes.ranges, ord(character)))
        return self._replace(live=live)._read(character), at + 1

    def _close_string(self) -> Position | None:
        frame, accepted = self.frame, [leaf for leaf, state in self.live if state.nullable]
        if not accepted:
            return None
        if self.phase is Phase.STRING:
            return _after_value(frame, accepted, self.text)
        if self.text in frame.seen:
            return None
        threads = [thread for thread in frame.threads if thread.member.key in accepted]
        return Position(
            frame.with_threads(threads, self.text, frame.seen.plus(self.text)), Phase.VALUE, COLON
        )

    def next_member(self) -> Position | None:
        return self.remembered("next member", Position._next_member)

    def _next_member(self) -> Position | None:
        frame = self.frame
        moves = (
            Thread(machine, after, member)
            for machine, state, _ in frame.threads
            for member, after in machine.moves(state)
        )
        if not (threads := list(moves)):
            return None
        phase = Phase.KEY_START if frame.is_object else Phase.VALUE
        return Position(frame.with_threads(threads, None, frame.seen), phase, frame.before_member())

    def _close(self) -> Position | None:
        frame = self.frame
        closed = [machine for machine, state, _ in frame.threads if machine.can_close(state)]
        value = frozenset(frame.values) if frame.values is not None and frame.is_object else frame.values
        after = _after_value(frame.outer, closed, value) if closed and frame.outer else None
        return after and after._replace(owed=frame.closing())


def _is_live(state: Regex) -> bool:
    try:
        return not is_empty(state)
    except TooHardError:
        return True  # the mask engine has the last word


def _after_value(frame: Frame, accepted: Container[Any], value: Hashable) -> Position | None:
    if frame.outer is None:
        return Position(frame, Phase.DONE)
    if len(frame.threads) > 1 or frame.needs_values:
        return _between(frame, accepted, value)
    # All values lead to one place, so documents that have parted meet again.
    return Position(frame, Phase.VALUE).remembered("after", lambda _: _between(frame, accepted, value))


def _between(frame: Frame, accepted: Container[Any], value: Hashable) -> Position | None:
    threads, seen = frame.threads, frame.seen
    if len(threads) > 1:
        threads = [
            thread for thread in threads if any(part in accepted for part in thread.member.value.parts())
        ]
    if frame.is_unique:
        threads = [thread for thread in threads if not (thread.machine.unique and value in seen)]
        seen = seen.plus(value)
    if not threads:
        return None
    values = (
        None if frame.values is None else (*frame.values, value if frame.key is None else (frame.key, value))
    )
    between = list(dict.fromkeys([Thread(machine, state) for machine, state, _ in threads]))
    return Position(
        Frame(
            frame.outer,
            frame.layout,
            frame.known,
            frame.depth,
            frame.level,
            between,
            frame.count + 1,
            None,
            seen,
            values,
        ),
        Phase.GAP,
    )
