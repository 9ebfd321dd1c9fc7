"""Goes back when an item, a record or a free key repeats an earlier one, and writes the likeliest one left.

It stands round a document's decoder, or round the search over its values, and keeps copies of that.
"""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np

from ...sampling.row import Pick, Row
from ..decoders.json_decoder import JsonDecoder
from ..guards.items import MOST_STEPS, Container, Repeat
from ..guards.novelty import Comma, Retry
from ..result import Result
from ..snapshot import Snapshot
from .search import ValueSearch

_MOST_TRIES = 5  # for one member
_MOST_WASTE = 256  # tokens, and two more for each that stands


class _Saved(NamedTuple):
    """The state before a token that may end one member and begin the next. It is never changed."""

    length: int  # of the text
    stream: int
    inner: JsonDecoder | ValueSearch


class RepeatSearch:
    def __init__(self, inner: JsonDecoder | ValueSearch) -> None:
        self.inner = inner
        self._saved: tuple[_Saved, ...] = ()
        self._retry: Retry | None = None  # the latest
        self._wasted = 0  # tokens that were taken back

    @property
    def stream(self) -> list[int]:
        return self.inner.stream

    @property
    def text(self) -> bytes | bytearray:
        return (self._saved[0].inner if self._saved else self.inner).text

    @property
    def is_done(self) -> bool:
        return self.inner.is_done

    @property
    def unchecked(self) -> list[int]:
        return self.inner.unchecked

    def check(self, index: int, pick: Pick) -> None:
        self.inner.check(index, pick)
        self._review()

    def mask(self) -> np.ndarray:
        return self.inner.mask()

    def row(self) -> Row:
        return self.inner.row()

    def offer(self, pick: Pick) -> bool:
        leader = self.inner.leader
        is_inside = leader.position.in_string and not leader.vocabulary.has_quote[pick.token]
        if not is_inside and _containers(leader) and self._may_waste(leader):
            self._saved += (_Saved(len(leader.text), len(leader.stream), self.inner.copy()),)
        is_taken = self.inner.offer(pick)
        return self._review() or is_taken

    def copy(self) -> RepeatSearch:
        twin = copy.copy(self)
        twin.inner = self.inner.copy()
        return twin

    def snapshot(self) -> Snapshot:
        return Snapshot(bytes(self.text), is_document=True)

    def result(self) -> Result:
        return self.inner.result()

    def _may_waste(self, leader: JsonDecoder) -> bool:
        """Each step back is paid for, so a call always ends."""
        return self._wasted < _MOST_WASTE + 2 * len(leader.stream)

    def _review(self) -> bool:
        """True if it has gone back."""
        leader = self.inner.leader
        if leader.novelty and leader.novelty.items and (repeat := leader.novelty.items.repeat):
            leader.novelty = leader.novelty.with_repeat(None)
            if self._go_back(leader, repeat):
                return True
        at_risk = (each for each in _containers(leader) if each.is_at_risk)
        needed = {id(saved): saved for each in at_risk if (saved := self._before(leader, each))}
        self._saved = () if self.inner.is_done else tuple(needed.values())
        return False

    def _before(self, leader: JsonDecoder, member: Container | Repeat) -> _Saved | None:
        """The latest state before a member's comma, unless that would hold a stream back for long."""
        for saved in reversed(self._saved):
            if saved.length < member.member and leader.text.startswith(saved.inner.leader.text):
                return saved if len(leader.stream) - saved.stream <= MOST_STEPS else None
        return None

    def _go_back(self, leader: JsonDecoder, repeat: Repeat) -> bool:
        step = next(each for each in reversed(leader.steps) if each.offset < repeat.member)
        comma = Comma.within(step.before, step.piece, step.offset, repeat.member - 1 - step.offset)
        if comma is None:
            return False
        saved = self._before(leader, repeat)
        earlier = self._retry if self._retry and self._retry.member == repeat.member else None
        retry = (earlier or Retry(repeat.member, comma)).after(repeat)
        ends = not repeat.text or retry.tries > _MOST_TRIES
        if saved is None or not self._may_waste(leader) or retry.ends or (ends and not comma.closing):
            leader.loops[comma.pointer] = None
            return False
        retry = retry._replace(ends=ends)
        self._wasted += len(leader.stream) - saved.stream + 1
        self._retry, self.inner = retry, saved.inner.copy()
        self._saved = self._saved[: self._saved.index(saved) + 1]
        self.inner.leader.try_again(retry)
        return True


def _containers(decoder: JsonDecoder) -> tuple[Container, ...]:
    return decoder.novelty.items.containers if decoder.novelty and decoder.novelty.items else ()
