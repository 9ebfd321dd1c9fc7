"""Keeps a batch full: admits requests, runs the model and the fused step, and hands back the finished."""

from __future__ import annotations

import logging
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile

import numpy as np
import torch

from ..decoding.request import Request
from ..errors import GenerationError, ModelError, SchemaDecodeError
from ..sampling.step import NO_TOKEN, Kernel, Row, pack
from .runner import Line, Runner

_log = logging.getLogger(__name__)

# Finished results wait for earlier ones. This many batches of them, and admission waits too.
_MOST_BATCHES_AHEAD = 16


@dataclass(eq=False)
class Job:
    request: Request | None
    prompt: list[int] = field(default_factory=list)
    error: SchemaDecodeError | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        # The prompt is part of the seed, so rows are independent of one another and of their order.
        digest = zlib.crc32(np.array(self.prompt, np.int32).tobytes())
        self.draws = np.random.default_rng(None if self.seed is None else [self.seed, digest])

    @property
    def is_over(self) -> bool:
        return self.error is not None or self.request is None or self.request.is_done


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
        self._running: dict[Line, Job] = {}
        self._waiting: deque[Job] = deque()

    def run(self, jobs: Iterator[Job]) -> Iterator[list[Job]]:
        """After each step, the jobs that are over and that no earlier job holds back."""
        unreported: deque[Job] = deque()
        is_drained, failure = False, None
        while not is_drained or unreported:
            while not is_drained and self._wants_more(len(unreported)):
                try:
                    job = next(jobs)
                except StopIteration:
                    is_drained = True
                except Exception as error:  # the caller's iterator: finish what it gave before raising
                    is_drained, failure = True, error
                else:
                    unreported.append(job)
                    if not job.is_over:
                        self._waiting.append(job)
            if self._running or self._waiting:
                self._step_or_shrink()
            over = list(takewhile(lambda job: job.is_over, unreported))
            yield [unreported.popleft() for _ in over]
        if failure:
            raise failure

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
            if (
                not isinstance(error, MemoryError | torch.OutOfMemoryError)
                and "memory" not in str(error).lower()
            ):
                raise
        # Outside the handler, so that the traceback no longer holds the tensors. Requests keep their state.
        jobs = [job for job in self._running.values() if not job.is_over]
        if len(jobs) == 1 and jobs[0].request:
            jobs[0].error = GenerationError("out of memory, even alone in its batch", jobs[0].request.written)
            jobs = []
        else:
            self._batch_size = max(1, len(jobs) // 2)
            _log.warning("Out of memory: going on with a batch of %d", self._batch_size)
        self._waiting.extendleft(reversed(jobs))
        self._running, self._runner = {}, None
        torch.cuda.empty_cache()

    def _admit(self, runner: Runner) -> None:
        count = min(len(self._waiting), self._batch_size - len(self._running)) if runner.has_room() else 0
        jobs = [self._waiting.popleft() for _ in range(count)]
        joining = {Line(job.prompt + job.request.stream): job for job in jobs if job.request}
        self._running |= joining
        runner.add(list(joining))

    def _step(self, runner: Runner) -> None:
        lines = runner.due()
        jobs = [self._running[line] for line in lines]
        masks = np.zeros((len(jobs), -(-self._width // 32)), np.int32)
        if self._overlaps:
            filled = _mask_threads().map(_fill_mask, jobs, masks)
            logits = runner.forward(None)
            list(filled)
        else:
            list(map(_fill_mask, jobs, masks))
            logits = runner.forward(masks)
        if logits.shape[1] != self._width:
            raise ModelError(
                f"the model gave {logits.shape[1]} logits, but its output layer has {self._width}"
            )

        undecided = [index for index, job in enumerate(jobs) if not job.is_over]
        while undecided:
            chosen = slice(None) if len(undecided) == len(jobs) else undecided
            step = pack(masks[chosen], [_row(jobs[index]) for index in undecided]).to(logits.device)
            tokens, logprobs = (each.tolist() for each in self._kernel(logits[chosen], step))
            offers = zip(undecided, tokens, logprobs, strict=True)
            undecided = [
                index
                for index, token, logprob in offers
                if not _offer(jobs[index], token, logprob, masks[index])
            ]
        for line, job in zip(lines, jobs, strict=True):
            if job.is_over or not job.request:
                del self._running[line]
                runner.remove(line)
            else:
                line.tokens += job.request.stream[len(line.tokens) - len(job.prompt) :]


def _fill_mask(job: Job, out: np.ndarray) -> None:
    try:
        if job.request:
            out[:] = job.request.mask().view(np.int32)[: len(out)]
    except SchemaDecodeError as error:
        job.error = error


def _row(job: Job) -> Row:
    assert job.request
    settings = job.request.settings
    draw = job.draws.random() if settings.sampling.temperature else 0.0
    return Row(job.request.adjustments(), settings.sampling, draw, settings.penalty.form == "ctrl")


def _offer(job: Job, token: int, logprob: float, mask: np.ndarray) -> bool:
    """Whether the row is settled for this step. If not, `mask` has been narrowed for another try."""
    assert job.request
    try:
        if token == NO_TOKEN:
            message = (
                "the model's logits hold NaN or +inf, or no allowed token has a finite one; try another dtype"
            )
            raise GenerationError(message, job.request.written)
        if job.request.offer(token, logprob):
            return True
    except SchemaDecodeError as error:
        job.error = error
        return True
    _fill_mask(job, mask)
    return False
