"""The thread that owns a scheduler. It exists only while there is work, so an idle engine costs nothing."""

from __future__ import annotations

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Hashable
from weakref import WeakSet

from ..devices.threads import dismiss_idle_threads
from ..errors import ModelError
from .scheduler import Scheduler
from .sequence import Sequence

# Called on the loop's thread whenever a sequence has moved on, and for the last time once it is over.
Listener = Callable[[Sequence], object]

CLOSED = "the engine is closed: make a new one"


class Loop:
    def __init__(self, new_scheduler: Callable[[], Scheduler], version: Callable[[], Hashable]) -> None:
        """A change in `version` between two spells of work starts a new scheduler, with an empty cache."""
        self._new_scheduler, self._version = new_scheduler, version
        self._is_closed = False
        self._clear()
        _loops.add(self)

    def _clear(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._added: deque[tuple[list[Sequence], Listener]] = deque()
        self._listeners: dict[Sequence, Listener] = {}
        self.scheduler: Scheduler | None = None
        self._seen_version: Hashable = None

    def submit(self, sequences: list[Sequence], listener: Listener) -> None:
        with self._lock:
            if self._is_closed:
                raise ModelError(CLOSED)
            self._added.append((sequences, listener))
            if self._thread is None:
                dismiss_idle_threads()
                thread = threading.Thread(target=self._serve, name="schemadecode", daemon=True)
                thread.start()
                self._thread = thread

    def abort(self, sequence: Sequence) -> None:
        """Takes no lock, since the garbage collector may call it from anywhere."""
        sequence.is_abandoned = True

    def close(self) -> None:
        """Waits for the current step. Whatever is unfinished gets an error."""
        with self._lock:
            self._is_closed, thread = True, self._thread
        if thread and thread is not threading.current_thread():
            thread.join()
        self.scheduler = None

    def _serve(self) -> None:
        while self._has_work():
            try:
                self._turn()
            except BaseException as error:  # nobody may be left waiting
                self.scheduler = None
                self._fail_all(error)

    def _has_work(self) -> bool:
        with self._lock:
            if not self._added and not self._listeners:
                self._thread = None
            return self._thread is not None

    def _turn(self) -> None:
        was_idle, added = not self._listeners, []
        while self._added:
            sequences, listener = self._added.popleft()
            self._listeners |= dict.fromkeys(sequences, listener)
            added += sequences
        if self._is_closed:
            self._fail_all(ModelError(CLOSED))
            return
        if was_idle and (version := self._version()) != self._seen_version:
            self.scheduler, self._seen_version = None, version
        scheduler = self.scheduler = self.scheduler or self._new_scheduler()
        for sequence in added:
            scheduler.add(sequence)
        for sequence in [each for each in self._listeners if each.is_abandoned]:
            scheduler.abort(sequence)
            del self._listeners[sequence]
        for sequence in scheduler.step():
            self._tell(sequence)

    def _tell(self, sequence: Sequence) -> None:
        listener = self._listeners.pop(sequence) if sequence.is_over else self._listeners[sequence]
        try:
            listener(sequence)
        except Exception:  # its caller is gone, as when an event loop has closed
            sequence.is_abandoned = True

    def _fail_all(self, error: BaseException) -> None:
        for sequence in list(self._listeners):
            if not sequence.is_over:
                sequence.error = error
            self._tell(sequence)


_loops: WeakSet[Loop] = WeakSet()


@atexit.register
def _close_all() -> None:
    """A daemon thread that is inside torch when the interpreter ends aborts the process."""
    for loop in list(_loops):
        loop.close()


def _after_fork() -> None:
    """The child has none of the parent's threads, and a step may have been half done."""
    for loop in _loops:
        loop._clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
