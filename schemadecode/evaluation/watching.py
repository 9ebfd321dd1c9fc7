"""Lets an evaluation see, change and time each sequence's logits, by wrapping the runner."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from collections.abc import Sequence as Items
from functools import partial
from typing import TypeVar

import torch

from ..models.protocol import Feed, Runner
from ..scheduling.runtime import Runtime
from ..scheduling.sequence import Sequence

Tag = TypeVar("Tag")
Watcher = Callable[[torch.Tensor], object]


class Watched:
    """A batch of its own on a runtime's model."""

    def __init__(self, runtime: Runtime) -> None:
        self.watchers: dict[int, Watcher] = {}  # by sequence; each sees a step's logits, and may change them
        self.seconds: dict[int, float] = defaultdict(float)  # by sequence, its share of the passes' time
        self.runtime = runtime.wrapped(partial(_WatchedRunner, self.watchers, self.seconds))


class _WatchedRunner:
    def __init__(self, watchers: dict[int, Watcher], seconds: dict[int, float], runner: Runner) -> None:
        self._runner, self._watchers, self._seconds = runner, watchers, seconds
        # A watcher sees each step's logits once, which a draft would defeat.
        self.traits, self.release = runner.traits._replace(draft_tokens=0), runner.release

    def forward(self, feeds: Items[Feed]) -> torch.Tensor:
        started = time.perf_counter()
        # A watcher's change made in half precision would be rounded.
        logits = self._runner.forward(feeds).float()
        share = (time.perf_counter() - started) / len(feeds)
        for feed in feeds:
            self._seconds[feed.sequence] += share
        places = [(feed, at) for feed in feeds for at in feed.logits]
        for (feed, at), row in zip(places, logits, strict=True):
            if feed.sequence in self._watchers and at == len(feed.tokens) - 1:
                self._watchers[feed.sequence](row)
        return logits


def run_groups(
    runtime: Runtime, groups: Iterable[tuple[Tag, list[Sequence]]], batch_size: int
) -> Iterator[tuple[Tag, list[Sequence]]]:
    """Gives each group, which is not empty, once all of its sequences are over."""
    work = ((group, sequence) for group in groups for sequence in group[1])
    ended: Counter[int] = Counter()
    for (tag, sequences), _ in runtime.run(work, batch_size, in_order=False):
        first = sequences[0].id
        ended[first] += 1
        if ended[first] == len(sequences):
            del ended[first]
            yield tag, sequences
