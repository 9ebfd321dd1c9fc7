"""The rules' automata, joined by a stack into one that is deterministic. States are made as they are reached.

In JSON a byte alone says whether it goes on in the open rule, begins a value or follows one. So all the live
alternatives call and return together, and they need only one stack.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .fsm_rules import START, Rule

Place = tuple[int, int]  # a rule, and a state of its automaton

_MOST_STATES = 50_000


class State:
    __slots__ = ("following", "forced", "outer", "places")

    def __init__(self, places: frozenset[Place], outer: State | None) -> None:
        self.places, self.outer = places, outer
        self.following: dict[int, State] | None = None  # by byte
        self.forced: bytes | None = None


class Automaton:
    """Threads may share it: what it remembers can be worked out twice, with the same result."""

    def __init__(self, rules: dict[int, Rule]) -> None:
        self.rules = rules
        self._states: dict[tuple[frozenset[Place], State | None], State] = {}
        self.start = self._state([(0, START)], None)

    def following(self, state: State) -> dict[int, State]:
        following = state.following
        if following is None:
            returned, called = self._returned(state), self._called(state)
            following = self._own_steps(state)
            for other in filter(None, (called, returned)):
                following |= self.following(other)
            state.following = following
        return following

    def after(self, state: State, text: bytes) -> State | None:
        for byte in text:
            found = (state.following or self.following(state)).get(byte)
            if found is None:
                return None
            state = found
        return state

    def is_accepting(self, state: State) -> bool:
        if state.outer is None:
            return bool(self._ended(state))
        returned = self._returned(state)
        return returned is not None and self.is_accepting(returned)

    def forced(self, state: State) -> bytes:
        if state.forced is None:
            text, end = bytearray(), state
            while len(following := self.following(end)) == 1 and not self.is_accepting(end):
                ((byte, end),) = following.items()
                text.append(byte)
            state.forced = bytes(text)
        return state.forced

    def _own_steps(self, state: State) -> dict[int, State]:
        numbers = [rule for rule, _ in state.places]
        steps = np.array([self.rules[rule].steps[at] for rule, at in state.places]).T  # [bytes, places]
        live = np.flatnonzero(steps.any(1))
        by_targets: dict[tuple[int, ...], State] = {}
        found = {}
        for byte, targets in zip(live.tolist(), map(tuple, steps[live].tolist()), strict=True):
            if targets not in by_targets:
                places = [place for place in zip(numbers, targets, strict=True) if place[1]]
                by_targets[targets] = self._state(places, state.outer)
            found[byte] = by_targets[targets]
        return found

    def _calls(self, state: State) -> Iterable[tuple[int, Place]]:
        """Each rule that may be called, and the place that it returns to."""
        for rule, at in state.places:
            for callee, after in self.rules[rule].calls.get(at, {}).items():
                yield callee, (rule, after)

    def _called(self, state: State) -> State | None:
        starts = [(callee, START) for callee, _ in self._calls(state)]
        return self._state(starts, state) if starts else None

    def _ended(self, state: State) -> set[int]:
        return {rule for rule, at in state.places if self.rules[rule].is_final[at]}

    def _returned(self, state: State) -> State | None:
        ended, outer = self._ended(state), state.outer
        if not ended or outer is None:
            return None
        return self._state([place for callee, place in self._calls(outer) if callee in ended], outer.outer)

    def _state(self, places: list[Place], outer: State | None) -> State:
        key = frozenset(places), outer
        state = self._states.get(key)
        if state is None:
            if len(self._states) >= _MOST_STATES:  # a recursive schema has no end of them
                self._forget()
            state = self._states[key] = State(*key)
        return state

    def _forget(self) -> None:
        states, self._states = self._states, {}
        for state in [self.start, *states.copy().values()]:
            state.following = None
