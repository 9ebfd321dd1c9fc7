"""Finds each row's state from its tokens alone.

`generate` never tells a processor that beams were reordered or that a draft was
taken back. So states hang in a tree of the prefixes seen, and a batch that extends none starts a new call.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..sampling.row import Pick
from .host import Host

# A rejected draft can look like a new call, so the real one must outlive a few.
_CALLS = 8
# States are large. An older one is rebuilt when a row goes back to it.
_STATES_PER_ROW = 24


class State(Protocol):
    def after(self, token: int, heard: list[Pick]) -> State | None:
        """None if the token was not allowed. `heard` are the model's own picks at this step, in turn."""


@dataclass(eq=False, slots=True)
class Prefix:
    state: Any = None  # None if it was dropped, or if the prefix is dead
    is_dead: bool = False
    heard: list[Pick] = field(default_factory=list)
    children: dict[int, Prefix] = field(default_factory=dict)

    def note(self, heard: list[Pick]) -> None:
        """A draft's logits may have led to others, on which the later states were built."""
        later = list(self.children.values()) if _gist(heard) != _gist(self.heard) else []
        self.heard = heard
        for prefix in later:
            prefix.state, prefix.is_dead = None, False
            later += prefix.children.values()


def _gist(heard: list[Pick]) -> list[tuple[int, int | None]]:
    return [(pick.token, pick.unmasked_top) for pick in heard]


class Call:
    def __init__(self, prompts: list[list[int]], width: int, states: list[State]) -> None:
        self.prompts, self.width = prompts, width
        self._roots = [Prefix(state) for state in states]
        self._holding: deque[Prefix] = deque()

    def path(self, row: int, tokens: list[int], unseen: float = 1) -> list[Prefix] | None:
        """From the row's prompt to `tokens`, of which only the last `unseen` may be new."""
        start = len(self.prompts[row])
        if tokens[:start] != self.prompts[row]:
            return None
        path, generated = [self._roots[self._twin(row)]], tokens[start:]
        for index, token in enumerate(generated):
            if token not in path[-1].children:
                if index < len(generated) - unseen:
                    return None
                path[-1].children[token] = Prefix()
            path.append(path[-1].children[token])
        known = next(
            index for index in reversed(range(len(path))) if path[index].state or path[index].is_dead
        )
        for parent, child, token in zip(path[known:], path[known + 1 :], generated[known:], strict=False):
            child.state = None if parent.is_dead else parent.state.after(token, parent.heard)
            child.is_dead = child.state is None
            self._holding.append(child)
        return path

    def forget_old_states(self) -> None:
        while len(self._holding) > _STATES_PER_ROW * len(self._roots):
            self._holding.popleft().state = None

    def _twin(self, row: int) -> int:
        """Beams move between the rows of one prompt, so those share a tree."""
        state = self._roots[row].state
        while row and self._roots[row - 1].state is state:
            row -= 1
        return row


class Calls:
    def __init__(self, start: Callable[[list[list[int]], int, Host], list[State]]) -> None:
        """`start` gives the first states for some prompts: the same object for the beams of one."""
        self._start = start
        self.recent: deque[Call] = deque(maxlen=_CALLS)
        self._host = Host()

    def prefixes(self, rows: list[list[int]], width: int, host: Host) -> list[Prefix]:
        if host.call is not self._host.call:
            self.recent.clear()
        self._host = host
        for call in self.recent:
            if call.width == width and len(call.prompts) == len(rows):
                call.forget_old_states()
                paths = [path for row, tokens in enumerate(rows) if (path := call.path(row, tokens))]
                if len(paths) == len(rows) and not all(path[-1].is_dead for path in paths):
                    self.recent.remove(call)
                    self.recent.appendleft(call)
                    return [path[-1] for path in paths]
        self.recent.appendleft(Call(rows, width, self._start(rows, width, host)))
        return self.prefixes(rows, width, host)
