"""An immutable set that is cheap to grow."""

from __future__ import annotations

from collections.abc import Hashable

_BATCH = 64


class Seen:
    __slots__ = ("_older", "_recent")

    def __init__(
        self, older: frozenset[Hashable] = frozenset(), recent: frozenset[Hashable] = frozenset()
    ) -> None:
        self._older, self._recent = older, recent

    def __contains__(self, item: Hashable) -> bool:
        return item in self._recent or item in self._older

    def plus(self, item: Hashable) -> Seen:
        recent = self._recent | {item}
        return Seen(self._older, recent) if len(recent) < _BATCH else Seen(self._older | recent)


NOTHING_SEEN = Seen()
