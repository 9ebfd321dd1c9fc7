"""Finds text that takes a position to the end of the document, or out of a risky spot."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ...schema.graph.containers import Node, ObjectMachine
from ...text import charsets
from ...text.layout import COLON, Layout
from ...text.regex import ANYTHING, Regex
from ...text.spelling import finish_character, spell
from ...text.witnesses import members, shortest
from ..matcher.position import Frame, Phase, Position, Thread
from .shortest import LONGEST, ShortestTexts

_MOST_STEPS, _MOST_STEPS_WITH_FEW_DETOURS = 20_000, 2_000
# An item is made new by changing its scalars if that will do, and only then by changing its build.
_DETOURS = (0, 1, 2, math.inf)

Step = tuple[bytes, Position | None, bool]  # the text, where it leads, and whether it is a detour


class _Bookmarks:
    """Where each run of candidates stood when it was last used, so that n new items take n tries, not n²."""

    def __init__(self) -> None:
        self._runs: dict[Any, Iterator[bytes]] = {}
        self._last: dict[Any, bytes] = {}

    def resumed(self, key: Any, candidates: Callable[[], Iterator[bytes]]) -> Iterator[bytes]:
        is_resumed = key in self._last
        if is_resumed:
            yield self._last[key]
        else:
            self._runs[key] = candidates()
        for text in self._runs[key]:
            self._last[key] = text
            yield text
        if is_resumed:
            yield from candidates()


class _Manner(NamedTuple):
    shortest_first: bool
    detours: float = math.inf  # how often a search may pass over the shortest build
    bookmarks: _Bookmarks | None = None


class Endings:
    def __init__(self, nodes: list[Node], layout: Layout) -> None:
        self._texts = ShortestTexts(nodes, layout)
        # Whether a shortest text can hold a duplicate, and so has to be checked.
        self.may_repeat = any(
            machine.unique or (isinstance(machine, ObjectMachine) and machine.free and machine.is_counted)
            for node in nodes
            for machine in node.machines()
        )

    def ending(self, position: Position) -> bytes | None:
        """A short text that completes the document, or None if none was found."""
        return position.remembered("ending", self._ending)

    def least_length(self, position: Position) -> float:
        """Of an ending, in bytes. It is quick, since it takes no care over duplicates."""
        text = self._direct(position)
        return math.inf if text is None else len(text)

    def _ending(self, position: Position) -> bytes | None:
        text = self._direct(position)
        if not self.may_repeat or text is None or len(text) >= LONGEST:
            return text
        end = position.feed(text)
        return text if end and end.is_complete else self._distinct_ending(position)

    def is_viable(self, position: Position) -> bool:
        """False once every way on repeats a key, or an item that must be unique."""
        frame, risky = position.frame, None
        if position.phase in (Phase.KEY_START, Phase.KEY) and frame.count and not self._has_new_key(position):
            return False
        while frame.outer:
            is_between = frame is position.frame and position.phase is Phase.GAP
            if frame.is_unique and (not _is_uniform(frame) or (frame.count and not is_between)):
                risky = frame
            frame = frame.outer
        if risky is None:
            return True
        level, is_uniform = risky.level, _is_uniform(risky)
        if (
            is_uniform
            and position.phase is Phase.STRING
            and not position.partial
            and any(state is ANYTHING for _, state in position.live)
        ):
            return True  # endless ways to finish, against a finite number of earlier items

        def is_safe(at: Position) -> bool:
            return at.frame.level < level or (
                is_uniform and at.frame.level == level and at.phase is Phase.GAP
            )

        return self._search(position, is_safe, _Manner(shortest_first=not is_uniform)) is not None

    def _has_new_key(self, position: Position) -> bool:
        position = _opened(position)
        return any(self._new_key(position, leaf, state, False) is not None for leaf, state in position.live)

    def _new_key(
        self, position: Position, leaf: Any, state: Regex, shortest_first: bool = True
    ) -> bytes | None:
        ways = _completions(position, leaf, state, shortest_first)
        return next(
            (spelled for text, spelled in ways if position.text + text not in position.frame.seen), None
        )

    def _direct(self, position: Position) -> bytes | None:
        """The shortest ending, taking no care over duplicates after the open key."""
        frame, phase = position.frame, position.phase
        ways: list[bytes]
        if phase is Phase.DONE:
            ways = [b""]
        elif phase is Phase.GAP:
            ways = [self._after(frame, thread, not frame.count) for thread in frame.threads]
        elif phase is Phase.VALUE:
            ways = [self._with_value(frame, thread) for thread in frame.threads]
        else:
            opened = _opened(position)
            ways = [b'"' * (opened is not position) + text for text, _ in self._leaf_endings(opened)]
        return position.owed + min(ways, key=len) if ways else None

    def _leaf_endings(self, position: Position) -> list[tuple[bytes, tuple[Any, Regex]]]:
        frame, found = position.frame, []
        if position.phase is Phase.KEY:
            keys = {leaf: (self._new_key(position, leaf, state), state) for leaf, state in position.live}
            for thread in frame.threads:
                rest, state = keys.get(thread.member.key, (None, ANYTHING))
                if rest is not None:
                    found.append((rest + COLON + self._with_value(frame, thread), (thread.member.key, state)))
            return found
        for leaf, state in position.live:
            if way := next(_completions(position, leaf, state, True), None):
                found.append((way[1] + self._tail(frame, leaf), (leaf, state)))
        return found

    def _with_value(self, frame: Frame, thread: Thread) -> bytes:
        return self._texts.value(thread.member.value, frame.inner_depth) + self._after(frame, thread)

    def _after(self, frame: Frame, thread: Thread, first: bool = False) -> bytes:
        if frame.outer is None:
            return b""
        return self._texts.rest(thread.machine, thread.state, frame.depth, first) + self._tail(
            frame.outer, thread.machine
        )

    def _tail(self, frame: Frame, part: Any) -> bytes:
        """What must follow the frame's open value, if that turns out to be `part`."""
        if part not in frame.memo:
            threads = [thread for thread in frame.threads if part in thread.member.value.parts()]
            frame.memo[part] = min((self._after(frame, thread) for thread in threads), key=len)
        return frame.memo[part]

    def _distinct_ending(self, position: Position) -> bytes | None:
        """One member at a time, since no later one makes it necessary to take a member back."""
        text, bookmarks = b"", _Bookmarks()
        detours: dict[Frame | None, int] = {}  # for each container, the first of _DETOURS that may still do
        while not position.is_complete and len(text) < LONGEST:
            container, found = position.frame.outer, None
            for level in range(detours.get(container, 0), len(_DETOURS)):
                manner = _Manner(True, _DETOURS[level], bookmarks)
                found = self._search(position, partial(_is_milestone, position), manner)
                if found:
                    detours[container] = level
                    break
            if not found:
                return None
            text, position = text + found[0], found[1]
        return text + position.owed

    def _search(
        self, start: Position, is_goal: Callable[[Position], bool], manner: _Manner
    ) -> tuple[bytes, Position] | None:
        """Depth first, the most promising step first."""
        stack: list[tuple[Iterator[Step], int]] = [(iter([(b"", start, False)]), 0)]
        path: list[bytes] = []
        most = _MOST_STEPS if manner.detours == math.inf else _MOST_STEPS_WITH_FEW_DETOURS
        for _ in range(most + 8 * start.frame.count):
            steps, detours = stack[-1]
            step = next(steps, None)
            if step is None:
                stack.pop()
                if not stack:
                    return None
                continue
            text, position, is_detour = step
            if position is not None and detours + is_detour <= manner.detours:
                path[len(stack) - 1 :] = [text]
                if is_goal(position):
                    return b"".join(path), position
                stack.append((self._steps(position, manner), detours + is_detour))
        return None

    def _steps(self, position: Position, manner: _Manner) -> Iterator[Step]:
        frame, phase = position.frame, position.phase
        if position.owed or phase is Phase.KEY_START:
            text = position.owed or b'"'
            yield text, position.feed(text), False
        elif position.in_string or phase is Phase.BARE:
            for leaf, state in self._ranked_leaves(position, manner.shortest_first):
                for text in _candidates(position, leaf, state, manner):
                    after = position.feed(text)
                    yield text, after.end_bare() if after and phase is Phase.BARE else after, False
        elif phase is Phase.GAP and not manner.shortest_first:
            yield frame.closing(), position.feed(frame.closing()), False
            yield b"", position.next_member(), False
        elif phase is not Phase.DONE:
            # A container that is whole, but would be a duplicate, can only grow.
            is_whole = phase is Phase.GAP and any(
                each.machine.can_close(each.state) for each in frame.threads
            )
            for rank, (text, at) in enumerate(self._ranked_builds(position)):
                yield text, at, rank > 0 or (is_whole and not text)

    def _ranked_builds(self, position: Position) -> list[tuple[bytes, Position]]:
        """The ways on from before a value or after a member, the one with the shortest ending first."""
        if position.phase is Phase.GAP:
            closing = position.frame.closing()
            ways = [(closing, position.feed(closing)), (b"", position.next_member())]
        else:
            ways = [
                (b"", position.begin_bare()),
                *((text, position.feed(text)) for text in (b'"', b"{", b"[")),
            ]
        steps = [(text, at) for text, at in ways if at and (at.live or at.phase is not Phase.BARE)]
        if len(steps) == 1:
            return steps
        rests = [self._direct(at) for _, at in steps]
        ranked = sorted(
            (len(steps[index][0] + rest), index) for index, rest in enumerate(rests) if rest is not None
        )
        return [steps[index] for _, index in ranked]

    def _ranked_leaves(self, position: Position, shortest_first: bool) -> Iterable[tuple[Any, Regex]]:
        if len(position.live) == 1:
            return position.live
        if shortest_first or position.phase is not Phase.KEY:
            return dict.fromkeys(
                way[1] for way in sorted(self._leaf_endings(position), key=lambda way: len(way[0]))
            )
        states = dict(position.live)
        threads = (thread for thread in position.frame.threads if thread.member.key in states)
        nearest = sorted(threads, key=lambda thread: thread.machine.distance(thread.state))
        return {thread.member.key: states[thread.member.key] for thread in nearest}.items()


def _is_uniform(frame: Frame) -> bool:
    """Whether any new item leaves a way to close the array: true when every slot has the same choices."""
    return all(len(thread.machine.slots) == 1 and not thread.machine.tallies for thread in frame.threads)


def _is_milestone(start: Position, at: Position) -> bool:
    """Whether it is further on, and between members that nothing round them will compare."""
    if at.is_complete:
        return True
    frame = at.frame
    is_settled = frame.values is None and (not frame.is_unique or _is_uniform(frame))
    return at.phase is Phase.GAP and is_settled and frame is not start.frame


def _candidates(position: Position, leaf: Any, state: Regex, manner: _Manner) -> Iterator[bytes]:
    def anew() -> Iterator[bytes]:
        return (text for _, text in _completions(position, leaf, state, manner.shortest_first))

    # The candidates must differ within the outermost unique array, or else among this object's keys.
    frame = owner = position.frame
    while owner.outer and owner.values is not None:
        owner = owner.outer
    if manner.bookmarks is None or not (owner.is_unique or position.phase is Phase.KEY):
        return anew()
    slot = frame.key, frame.level, 0 if frame is owner else frame.count
    place = owner.outer, slot, leaf, state, position.text, position.partial
    return manner.bookmarks.resumed(place, anew)


def _opened(position: Position) -> Position:
    return position.feed(position.owed + b'"') or position if position.phase is Phase.KEY_START else position


def _completions(
    position: Position, leaf: Any, state: Regex, shortest_first: bool
) -> Iterator[tuple[str, bytes]]:
    """The ways to finish the open scalar as `leaf`: as characters, and as bytes with any closing quote."""
    if position.phase is Phase.BARE and leaf.guard:
        for text in leaf.completions(position.text, state, shortest_first=shortest_first):
            yield text, text.encode()
    elif position.partial:
        for ranges, following in sorted(
            position.next_characters(leaf, state), key=lambda way: way[1].shortest
        ):
            for character in charsets.by_preference(ranges):
                for text in members(following, shortest_first=shortest_first):
                    yield character + text, finish_character(position.partial, character) + spell(text) + b'"'
    elif (first := shortest(state)) is not None:
        quote = b"" if position.phase is Phase.BARE else b'"'
        yield first, spell(first) + quote  # it is remembered, and most callers want no more
        others = (text for text in members(state, shortest_first=shortest_first) if text != first)
        yield from ((text, spell(text) + quote) for text in others)
