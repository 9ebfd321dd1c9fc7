"""Keeps a batch full: admits requests, runs the model and the fused step, and hands back the finished."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import takewhile

import numpy as np
import torch

from ..errors import GenerationError, ModelError
from ..sampling.step import Kernel, pack
from .jobs import Job
from .packed import PackedRunner
from .runner import Line, Runner, common_prefix

_log = logging.getLogger(__name__)

# Finished results wait for earlier ones. This many batches of them, and admission waits too.
_MOST_BATCHES_AHEAD = 16

# Jobs with one prompt. They share a line, and so the model's work, for as long as their tokens agree.
Group = list[Job]


@cache
def _mask_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="schemadecode-masks")


class Scheduler:
    def __init__(
        self, new_runner: Callable[[], Runner], kernel: Kernel, width: int, batch_size: int, overlaps: bool
    ) -> None:
        """`overlaps`: the model runs on another device, so masks can be computed while it does."""
        self._new_runner, self._kernel, self._width = new_runner, kernel, width
        self._batch_size, self._overlaps = batch_size, overlaps
        self._runner: Runner | None = None
        self._running: dict[Line, Group] = {}
        self._waiting: deque[Group] = deque()

    def run(self, groups: Iterator[Group], in_order: bool = True) -> Iterator[list[Group]]:
        """After each step, the groups that are over, and if `in_order`, that no earlier one holds back."""
        unreported: dict[int, Group] = {}
        is_drained, failure = False, None
        while not is_drained or unreported:
            while not is_drained and self._wants_more(len(unreported)):
                try:
                    group = next(groups)
                except StopIteration:
                    is_drained = True
                except Exception as error:  # the caller's iterator: finish what it gave before raising
                    is_drained, failure = True, error
                else:
                    unreported[id(group)] = group
                    self._wait(group)
            if self._running or self._waiting:
                self._step_or_shrink()
            over = list((takewhile if in_order else filter)(_is_over, unreported.values()))
            yield [unreported.pop(id(group)) for group in over]
        if failure:
            raise failure

    def _wait(self, group: Group) -> None:
        if unfinished := [job for job in group if not job.is_over]:
            self._waiting.append(unfinished)

    def _wants_more(self, unreported: int) -> bool:
        has_place = len(self._running) + len(self._waiting) < self._batch_size
        return has_place and unreported < _MOST_BATCHES_AHEAD * self._batch_size

    def _step_or_shrink(self) -> None:
        try:
            with torch.inference_mode():
                self._runner = self._runner or self._new_runner()
                self._admit(self._runner)
                self._step(self._runner)
            return
        except (MemoryError, RuntimeError) as error:
            is_memory = (
                isinstance(error, MemoryError | torch.OutOfMemoryError) or "memory" in str(error).lower()
            )
            if not is_memory or not self._running:
                raise
        # Outside the handler, so that the traceback no longer holds the tensors. Requests keep their state.
        jobs = list(
            dict.fromkeys(job for group in self._running.values() for job in group if not job.is_over)
        )
        if len(jobs) == 1:
            jobs[0].error = GenerationError("out of memory, even alone in its batch", jobs[0].request.written)
        else:
            self._batch_size = max(1, len(self._running) // 2)
            self._waiting.extendleft([job] for job in reversed(jobs))
            _log.warning("Out of memory: going on with a batch of %d", self._batch_size)
        self._running, self._runner = {}, None
        torch.cuda.empty_cache()

    def _admit(self, runner: Runner) -> None:
        count = min(len(self._waiting), self._batch_size - len(self._running)) if runner.has_room() else 0
        groups = [self._waiting.popleft() for _ in range(count)]
        if not isinstance(runner, PackedRunner):
            groups = [[job] for group in groups for job in group]
        joining = {Line(group[0].prompt + _agreed(group, 0)): group for group in groups}
        self._running |= joining
        runner.add(list(joining))

    def _step(self, runner: Runner) -> None:
        started, lines = time.perf_counter(), runner.due()
        # A job that has run ahead of its line over forced tokens has nothing to choose yet.
        due = [
            (row, job)
            for row, line in enumerate(lines)
            for job in self._running[line]
            if len(job.prompt) + len(job.request.stream) == len(line.tokens)
        ]
        rows, jobs = [row for row, _ in due], [job for _, job in due]
        is_simple = rows == list(range(len(lines)))
        masks = np.zeros((len(jobs), -(-self._width // 32)), np.int32)
        filled = (_mask_threads().map if self._overlaps else map)(Job.fill_mask, jobs, masks)
        if self._overlaps or not is_simple or any(job.watch for job in jobs):
            logits = runner.forward(None)
            list(filled)
        else:
            list(filled)
            logits = runner.forward(masks)
        if logits.shape[1] != self._width:
            raise ModelError(
                f"the model gave {logits.shape[1]} logits, but its output layer has {self._width}"
            )
        self._choose(jobs, logits if is_simple else logits[rows], masks)
        share = (time.perf_counter() - started) / len(self._running)
        for job in (job for group in self._running.values() for job in group):
            job.seconds += share
        for line in lines:
            self._extend(runner, line)

    def _choose(self, jobs: list[Job], logits: torch.Tensor, masks: np.ndarray) -> None:
        undecided = [index for index, job in enumerate(jobs) if not job.is_over]
        if any(job.watch for job in jobs):
            logits = logits.float()  # a change made in half precision would be rounded
        for index in undecided:
            if watch := jobs[index].watch:
                watch(logits[index])
        while undecided:
            chosen = slice(None) if len(undecided) == len(jobs) else undecided
            step = pack(masks[chosen], [jobs[index].row() for index in undecided]).to(logits.device)
            tokens, logprobs = (each.tolist() for each in self._kernel(logits[chosen], step))
            offers = zip(undecided, tokens, logprobs, strict=True)
            undecided = [i for i, token, logprob in offers if not jobs[i].offer(token, logprob, masks[i])]

    def _extend(self, runner: Runner, line: Line) -> None:
        group = self._running[line]
        seen = len(line.tokens) - len(group[0].prompt)
        branches: dict[int, Group] = {}
        for job in group:
            if not job.is_over:
                branches.setdefault(job.request.stream[seen], []).append(job)
        if not branches:
            del self._running[line]
            runner.remove(line)
            return
        lines = [line]
        if isinstance(runner, PackedRunner):
            lines += [runner.fork(line) for _ in range(len(branches) - 1)]
        for each, branch in zip(lines, branches.values(), strict=True):
            each.tokens += _agreed(branch, seen)
            self._running[each] = branch


def _is_over(group: Group) -> bool:
    return all(job.is_over for job in group)


def _agreed(group: Group, start: int) -> list[int]:
    return common_prefix([job.request.stream[start:] for job in group])
