"""Decides what goes into each forward pass. One thread owns a scheduler."""

from __future__ import annotations

import itertools
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import torch

from ..devices.facts import ahead_of_later_work
from ..devices.memory import free_cached_memory, is_out_of_memory
from ..errors import DeadlineError, ModelError
from ..models.protocol import Feed, Runner
from ..sampling.step import Choice, Kernel, Step
from ..text.prefixes import common_length
from .kv_cache import BlockTable, KVCache
from .picking import StepLogits, pick_tokens
from .sequence import Sequence
from .speculation import Draft, Drafter

_log = logging.getLogger(__name__)

_MOST_ROWS = 1024
_FORCED_RUN = 16  # tokens that a running sequence may always feed, whatever the step's budget has left
_WORTH_WAITING = 16  # tokens of a prefix that another sequence is about to compute
_WAVE_STEPS = 32  # between admissions to a lockstep runner, for which each wave is a pass of its own
_RECOVERY_STEPS = 1000  # without a failure, after which a shrunken batch doubles again
_LEAST_TO_HALVE = 32  # rows; with fewer, a second pass costs the host more than it hides
_FADING = 0.9  # what is left of a time after each step


@dataclass(eq=False, slots=True)
class _Entry:
    sequence: Sequence
    tokens: list[int]  # the prompt, as the cache's keys, and then the decoder's stream
    table: BlockTable | None = None
    is_launched: bool = False

    @property
    def wanted(self) -> list[int]:
        """The positions whose logits it needs: before each unchecked token, and the last."""
        before = len(self.sequence.prompt) - 1
        return [before + index for index in self.sequence.shown.unchecked] + [len(self.tokens) - 1]

    @property
    def is_outdated(self) -> bool:
        """A check can change the stream before the last token has been fed."""
        return self.tokens[len(self.sequence.prompt) :] != self.sequence.shown.stream


class _Pass(NamedTuple):
    feeds: dict[_Entry, Feed]
    drafts: dict[_Entry, Draft]
    logits: torch.Tensor  # a card may still be working on them


class Scheduler:
    """Running sequences go first. Callers then take turns to spend the step's other tokens on prompts."""

    def __init__(
        self,
        new_runner: Callable[[], Runner],
        kernel: Kernel,
        width: int,
        cache_tokens: int,
        most_idle: int | None = None,
        drafter: Drafter | None = None,
    ) -> None:
        """`width` is that of the logits. `most_idle` is the cache's."""
        self._new_runner, self._kernel, self._width = new_runner, kernel, width
        self._cache_tokens, self._most_idle, self._drafter = cache_tokens, most_idle, drafter
        self._entries: dict[Sequence, _Entry] = {}
        self._running: dict[_Entry, None] = {}  # oldest first
        # By caller, whose turn is next first: the entries that wait, or are part of the way through a prompt.
        self._prompts: OrderedDict[object, list[_Entry]] = OrderedDict()
        self._steps = self._last_wave = 0
        self._host_lead = 0.0  # seconds: in recent steps, the host's work less its waits for the device
        self._start_afresh()
        self._most_rows, self._step_tokens = _MOST_ROWS, self._runner.traits.step_tokens

    @property
    def is_idle(self) -> bool:
        return not self._entries

    def add(self, sequence: Sequence) -> None:
        """Its prompt and its budget must fit the cache together."""
        keys = sequence.media.keys if sequence.media else sequence.prompt
        entry = self._entries[sequence] = _Entry(sequence, keys + sequence.shown.stream)
        self._prompts.setdefault(sequence.caller, []).append(entry)

    def abort(self, sequence: Sequence) -> None:
        if entry := self._entries.pop(sequence, None):
            self._unload(entry)
            self._leave_queue(entry)

    def step(self) -> list[Sequence]:
        """At most one pass begins, and one ends. Gives the sequences that have moved on, or are over."""
        moved, started = self._expire(), time.perf_counter()
        self._steps += 1
        # Halves take twice the passes, so they pay only while the host is slower than the device.
        in_halves = self._runner.traits.is_queued and self._host_lead > 0
        in_halves &= len(self._running) >= _LEAST_TO_HALVE
        plan = self._plan(in_halves) if in_halves or not self._launched else {}
        involved, failure = [*plan, *(entry for entry in self._running if entry.is_launched)], None
        try:
            moved += self._run(plan, in_halves)
        except Exception as error:
            # Without its traceback, an error about memory no longer holds the tensors.
            failure = error.with_traceback(None) if is_out_of_memory(error) else error
        if failure:
            moved += self._recover(involved, failure)
        self._host_lead = _FADING * (self._host_lead + time.perf_counter() - started)
        if self.is_idle or not self._steps % _RECOVERY_STEPS:
            self._most_rows = _MOST_ROWS if self.is_idle else min(2 * self._most_rows, _MOST_ROWS)
            self._step_tokens = self._runner.traits.step_tokens
        return moved

    def _start_afresh(self) -> None:
        self._runner, self._launched = self._new_runner(), deque[_Pass]()
        traits = self._runner.traits
        self.cache = KVCache(self._cache_tokens, traits.block_size, self._most_idle, not traits.is_lockstep)

    def _expire(self) -> list[Sequence]:
        now = time.monotonic()
        late = [sequence for sequence in self._entries if sequence.deadline < now]
        for sequence in late:
            sequence.error = DeadlineError(
                f"no answer within timeout={sequence.timeout:g} s", sequence.written
            )
            self.abort(sequence)
        return late

    def _plan(self, in_halves: bool) -> dict[_Entry, int]:
        """How many tokens each entry feeds."""
        plan: dict[_Entry, int] = {}
        left, rows = self._step_tokens, len(self._running)
        in_prompts = {entry for queue in self._prompts.values() for entry in queue}
        ready = [entry for entry in self._running if entry not in in_prompts and not entry.is_launched]
        for entry in ready[: -(-rows // 2) if in_halves else rows]:
            if entry in self._running and self._make_room(entry):
                plan[entry] = self._piece(entry, max(left, _FORCED_RUN))
                left -= plan[entry]
        has_preempted = len(self._running) < rows
        self._plan_prompts(plan, max(left, self._step_tokens // 4, 1), admits=not has_preempted)
        return plan

    def _plan_prompts(self, plan: dict[_Entry, int], left: int, admits: bool) -> None:
        is_lockstep = self._runner.traits.is_lockstep
        if is_lockstep and self._running and self._steps < self._last_wave + _WAVE_STEPS:
            return
        filling = [entry for queue in self._prompts.values() for entry in queue if entry.table]
        filling += [entry for entry in self._running if entry.is_launched]
        for caller, queue in list(self._prompts.items()):
            for entry in [each for each in queue if not each.is_launched]:
                if left <= 0 and not is_lockstep:
                    return
                if not entry.table:
                    table = self._match(entry) if admits else None
                    if not table or self._can_wait_for(entry, table, filling):
                        continue
                    # Nothing may pass an entry that does not fit, or a long one would wait for ever.
                    has_row = len(self._running) < min(self._most_rows, self._runner.traits.most_rows)
                    admits = has_row and self.cache.reserve(table, len(entry.tokens))
                    if not admits:
                        continue
                    entry.table, self._running[entry], self._last_wave = table, None, self._steps
                    filling.append(entry)
                plan[entry] = self._piece(entry, left)
                left -= plan[entry]
                self._prompts.move_to_end(caller)
                if is_lockstep or entry.table.filled + plan[entry] == len(entry.tokens):
                    self._leave_queue(entry)

    def _piece(self, entry: _Entry, most: int) -> int:
        filled = entry.table.filled if entry.table else 0
        if self._runner.traits.is_lockstep:
            return 1 if filled else entry.wanted[0] + 1
        stop, media = min(len(entry.tokens), filled + most), entry.sequence.media
        return (media.whole(stop) if media else stop) - filled

    def _is_long(self, tokens: list[int]) -> bool:
        return len(tokens) > self._runner.traits.short_length

    def _match(self, entry: _Entry) -> BlockTable:
        return self.cache.match(entry.tokens[: entry.wanted[0] + 1], self._is_long(entry.tokens))

    def _can_wait_for(self, entry: _Entry, table: BlockTable, filling: list[_Entry]) -> bool:
        """Whether another entry is about to compute more of this one's prefix."""
        length = table.filled + _WORTH_WAITING
        if self._runner.traits.is_lockstep or length >= len(entry.tokens):
            return False
        prefix = entry.tokens[:length]
        return any(
            other.table and other.table.root is table.root and other.tokens[:length] == prefix
            for other in filling
        )

    def _make_room(self, entry: _Entry) -> bool:
        """Preempts the newest entries until this one's tokens fit. False if it had to go itself."""
        while entry in self._running:
            table = entry.table or self._match(entry)
            if self.cache.reserve(table, len(entry.tokens)):
                entry.table = table
                return True
            self._preempt(next(each for each in reversed(self._running) if not each.is_launched))
        return False

    def _preempt(self, entry: _Entry) -> None:
        self._unload(entry)
        queue = self._prompts.setdefault(entry.sequence.caller, [])
        if entry not in queue:
            queue.insert(0, entry)

    def _unload(self, entry: _Entry) -> None:
        self._release(entry)
        self._running.pop(entry, None)

    def _release(self, entry: _Entry) -> None:
        """Its blocks stay in the cache, so a match finds again what it still shares with them."""
        if entry.table:
            self.cache.release(entry.table)
            self._runner.release(entry.sequence.id)
            entry.table, entry.is_launched = None, False

    def _leave_queue(self, entry: _Entry) -> None:
        queue = self._prompts.get(entry.sequence.caller, [])
        if entry in queue:
            queue.remove(entry)
            if not queue:
                del self._prompts[entry.sequence.caller]

    @torch.inference_mode()
    def _run(self, plan: dict[_Entry, int], in_halves: bool) -> list[Sequence]:
        """In halves, the device runs this plan while the host finishes the last one."""
        picking = ahead_of_later_work(self._launched[0].logits.device) if self._launched else nullcontext()
        if plan:
            self._launched.append(self._launch(plan))
        if len(self._launched) <= bool(in_halves and plan):
            return []
        with picking:
            return self._finish(*self._launched.popleft())

    def _launch(self, plan: dict[_Entry, int]) -> _Pass:
        drafts = self._drafts(plan)
        feeds = {entry: _feed(entry, count, drafts.get(entry)) for entry, count in plan.items()}
        for entry in plan:
            entry.is_launched = True
        return _Pass(feeds, drafts, self._runner.forward(list(feeds.values())))

    def _finish(
        self, feeds: dict[_Entry, Feed], drafts: dict[_Entry, Draft], logits: torch.Tensor
    ) -> list[Sequence]:
        computed = [step for step in _step_logits(feeds) if step.sequence in self._entries]
        if computed and logits.shape[1] != self._width:
            raise ModelError(
                f"the model gave {logits.shape[1]} logits, but its output layer has {self._width}"
            )
        pick_tokens(computed, logits, self._choose)
        for entry, feed in feeds.items():
            if not entry.table:  # it was aborted since the launch
                continue
            entry.is_launched = False
            stop = self._keep_accepted(entry, feed) if entry in drafts else feed.stop
            self.cache.commit(entry.table, entry.tokens, stop)
            if stop == len(entry.tokens) or entry.sequence.is_over or entry.is_outdated:
                self._follow(entry)
        return [step.sequence for step in computed]

    def _choose(self, logits: torch.Tensor, step: Step) -> Choice:
        started, choice = time.perf_counter(), self._kernel(logits, step)
        choice = choice._replace(values=choice.values.cpu())
        self._host_lead -= 2 * (time.perf_counter() - started)  # the step's time holds it once
        return choice

    def _drafts(self, plan: dict[_Entry, int]) -> dict[_Entry, Draft]:
        """Guesses share what a small pass has to spare. The rest of a long copy is worth more than that."""
        traits, drafter, used = self._runner.traits, self._drafter, sum(plan.values())
        room = (self._step_tokens - used) // len(plan)
        spare = min((traits.draft_tokens - used) // len(plan), room)
        if not drafter or room < 1 or not traits.draft_tokens or traits.is_lockstep:
            return {}
        if not drafter.pays(self._steps):
            return {}
        drafts = {}
        for entry, count in plan.items():
            if not entry.table or entry.table.filled + count < len(entry.tokens):
                continue
            if entry.sequence.media and entry.sequence.media.inputs:  # each of its tokens is a pass
                continue
            try:
                draft = drafter.rest_of_copy(entry.sequence, room)
                draft = draft or (drafter.draft(entry.sequence, spare) if spare > 0 else None)
            except Exception:  # if the answer really goes this way, it will meet the error itself
                continue
            if not (draft and draft.tokens):
                continue
            tokens = entry.tokens + draft.tokens
            is_alike = self._is_long(tokens) == self._is_long(entry.tokens)
            if is_alike and self.cache.reserve(entry.table, len(tokens)):
                drafts[entry] = draft
        return drafts

    def _keep_accepted(self, entry: _Entry, feed: Feed) -> int:
        """Adds to an entry's tokens those of its draft that were picked. Gives how many it then has."""
        assert self._drafter
        known, sequence = len(entry.tokens), entry.sequence
        picked = sequence.shown.stream[known - len(sequence.prompt) :]
        accepted = common_length(picked, feed.tokens[known:])
        self._drafter.note(accepted > 0)
        entry.tokens = feed.tokens[: known + accepted]
        if len(entry.tokens) < feed.stop:
            self._runner.release(sequence.id, len(entry.tokens))
        return len(entry.tokens)

    def _follow(self, entry: _Entry) -> None:
        """Catches up with the decoder, which may have ended, gone on, or gone back."""
        sequence, tokens = entry.sequence, entry.tokens
        if sequence.is_over:
            if self._drafter:
                self._drafter.learn(sequence.shown.stream)
            self.abort(sequence)
            return
        start, stream, was_long = len(sequence.prompt), sequence.shown.stream, self._is_long(tokens)
        goes_on = start + len(stream) > len(tokens) and tokens[start:] == stream[: len(tokens) - start]
        tokens[start:] = stream  # in place, since a prompt may be far longer than its answer
        is_passed = entry.table and entry.wanted[0] < entry.table.filled
        if not goes_on or is_passed or self._is_long(tokens) != was_long:
            self._release(entry)

    def _recover(self, failed: list[_Entry], error: Exception) -> list[Sequence]:
        """Goes on with half as much in a pass. That finds a size that fits, or the one sequence at fault."""
        is_memory = is_out_of_memory(error)
        if len(self._running) > 1:
            self._most_rows = len(self._running) // 2
            cause = "Out of memory" if is_memory else f"A forward pass failed ({error!r:.200})"
            _log.warning("%s: going on with a batch of %d", cause, self._most_rows)
        elif not is_memory:
            failed[0].sequence.error, self._most_rows = error, _MOST_ROWS
        elif self._step_tokens <= _FORCED_RUN:
            failed[0].sequence.fail("out of memory, even alone in its batch")
        if is_memory:
            self._step_tokens = max(self._step_tokens // 2, _FORCED_RUN)
        for entry in reversed(list(self._running)):
            self._preempt(entry)
        for entry in failed:
            self._follow(entry)
        self._start_afresh()
        free_cached_memory()
        return [entry.sequence for entry in failed]


def _feed(entry: _Entry, count: int, draft: Draft | None) -> Feed:
    table = entry.table
    assert table
    stop = table.filled + count
    blocks = [block.id for block in table.blocks]
    logits = tuple([at for at in entry.wanted if table.filled <= at < stop])
    tokens = entry.tokens
    if draft:
        tokens, stop = tokens + draft.tokens, stop + len(draft.tokens)
        logits += tuple(len(entry.sequence.prompt) - 1 + index for index in draft.wanted)
    return Feed(
        entry.sequence.id, tokens, table.filled, stop, blocks, logits, table.borrowed, entry.sequence.media
    )


def _step_logits(feeds: dict[_Entry, Feed]) -> list[StepLogits]:
    computed, row = [], itertools.count()
    for entry, feed in feeds.items():
        start = len(entry.sequence.prompt)
        if rows := {at + 1 - start: next(row) for at in feed.logits}:
            computed.append(StepLogits(entry.sequence, feed.tokens[start:], rows, len(entry.tokens) - start))
    return computed
