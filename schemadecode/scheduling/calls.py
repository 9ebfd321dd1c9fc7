"""The callers' side of the loop. Their own iterators, and all checking of results, run on their threads."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from concurrent.futures import Future, wait
from itertools import takewhile
from queue import SimpleQueue
from typing import TypeVar

from ..decoding.result import Snapshot
from ..errors import DeadlineError
from .loop import Loop
from .sequence import Sequence

Tag = TypeVar("Tag")

# Finished results wait for earlier ones. This many batches of them, and admission waits too.
_MOST_BATCHES_AHEAD = 16
_MOST_GATHERING = 5.0  # seconds. Results should not wait for a whole batch of images to be encoded


def run(
    loop: Loop, work: Iterable[tuple[Tag, Sequence] | None], batch_size: int, in_order: bool = True
) -> Generator[tuple[Tag, Sequence]]:
    """Gives each sequence back once it is over, with its tag. At most `batch_size` run at a time.

    Work that is slow to come gives None now and then, so that what has come need not wait for it.
    """
    ended: SimpleQueue[Sequence] = SimpleQueue()
    unreported: dict[Sequence, Tag] = {}
    running: set[Sequence] = set()
    remaining, failure = iter(work), None
    is_drained = False

    def listen(sequence: Sequence) -> None:
        if sequence.is_over:
            ended.put(sequence)

    def has_ended(sequence: Sequence) -> bool:
        return sequence not in running

    try:
        while not is_drained or unreported:
            joining: list[Sequence] = []
            due = time.monotonic() + _MOST_GATHERING
            while (
                not is_drained
                and len(running) < batch_size
                and len(unreported) < _MOST_BATCHES_AHEAD * batch_size
            ):
                try:
                    item = next(remaining)
                except StopIteration:
                    is_drained = True
                except Exception as error:  # the caller's iterator: finish what it gave before raising
                    is_drained, failure = True, error
                else:
                    if item is None:
                        break
                    tag, sequence = item
                    unreported[sequence], sequence.caller = tag, ended
                    if not sequence.is_over:
                        running.add(sequence)
                        joining.append(sequence)
                    if time.monotonic() > due:
                        break
            if joining:
                loop.submit(joining, listen)
            while not ended.empty():
                running.remove(ended.get())
            over = list((takewhile if in_order else filter)(has_ended, unreported))
            for sequence in over:
                yield unreported.pop(sequence), sequence
            is_full = len(running) >= batch_size or len(unreported) >= _MOST_BATCHES_AHEAD * batch_size
            if running and not over and (is_full or is_drained):
                running.remove(ended.get())
    finally:
        for sequence in running:
            loop.abort(sequence)
    if failure:
        raise failure


def within(timeout: float, work: Callable[[], Tag]) -> Tag:
    """Work cannot be stopped, so if it is late it is left to end on a thread of its own."""
    future: Future[Tag] = Future()

    def attempt() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=attempt, name="schemadecode-prepare", daemon=True).start()
    if not wait([future], min(timeout, threading.TIMEOUT_MAX)).done:
        raise DeadlineError(f"no answer within timeout={timeout:g} s")
    return future.result()


def _snapshot(sequence: Sequence) -> Snapshot | None:
    return None if sequence.is_over else sequence.decoder.snapshot()


def follow(loop: Loop, sequence: Sequence) -> Generator[Snapshot]:
    """What is settled after each step, until the sequence is over."""
    if sequence.is_over:
        return
    snapshots: SimpleQueue[Snapshot | None] = SimpleQueue()
    sequence.caller = snapshots
    try:
        loop.submit([sequence], lambda moved: snapshots.put(_snapshot(moved)))
        yield from iter(snapshots.get, None)
    finally:
        loop.abort(sequence)


async def follow_async(loop: Loop, sequence: Sequence) -> AsyncGenerator[Snapshot]:
    if sequence.is_over:
        return
    snapshots: asyncio.Queue[Snapshot | None] = asyncio.Queue()
    sequence.caller = snapshots
    call_soon = asyncio.get_running_loop().call_soon_threadsafe
    try:
        loop.submit([sequence], lambda moved: call_soon(snapshots.put_nowait, _snapshot(moved)))
        while (snapshot := await snapshots.get()) is not None:
            yield snapshot
    finally:
        loop.abort(sequence)
