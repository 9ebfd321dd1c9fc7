"""`backend="auto"`: llguidance at first, and the FSM once it has measured faster on the same schema.

An FSM takes a few tenths of a second to build, and its first mask in each state is slow.
So it is tried only on a schema whose masks have already cost more than that.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

from ...errors import SchemaError
from .engine import MaskEngine

_log = logging.getLogger(__name__)

_LAP_SECONDS = 1.0  # of masks
_FSM_LAPS = 3  # since the first goes on working out its states


@dataclass
class _Lap:
    """Threads add to it with no lock: a lost count does no harm."""

    seconds: float = 0.0
    masks: int = 0

    @property
    def pace(self) -> float:
        return self.seconds / max(self.masks, 1)


class Race:
    def __init__(self, usual: MaskEngine, build_fsm: Callable[[], MaskEngine | None]) -> None:
        """`build_fsm` gives None unless the masks would be the same, so the winner changes no answer."""
        self.winner: MaskEngine | None = None
        self._usual, self._usual_lap = usual, _Lap()
        self._fsm: MaskEngine | None = None
        self._fsm_lap, self._laps_left = _Lap(), _FSM_LAPS
        self._build_fsm, self._has_begun_building = build_fsm, threading.Lock()

    def new_engine(self) -> MaskEngine:
        """For a text that is about to begin."""
        if self._fsm and not self.winner:
            self._judge(self._fsm)
        if self.winner:
            return self.winner.copy()
        if self._fsm:
            return _Timed(self._fsm.copy(), self._fsm_lap)
        if self._usual_lap.seconds >= _LAP_SECONDS and self._has_begun_building.acquire(blocking=False):
            threading.Thread(target=self._build, name="schemadecode-fsm", daemon=True).start()
        return _Timed(self._usual.copy(), self._usual_lap)

    def _build(self) -> None:
        try:
            self._fsm = self._build_fsm()
        except (SchemaError, OSError, RecursionError) as error:
            _log.debug("Keeping llguidance: %s", error)
        if not self._fsm:
            self.winner = self._usual

    def _judge(self, fsm: MaskEngine) -> None:
        lap = self._fsm_lap
        if lap.seconds < _LAP_SECONDS and lap.masks < self._usual_lap.masks:
            return
        self._fsm_lap, self._laps_left = _Lap(), self._laps_left - 1
        if lap.pace < self._usual_lap.pace:
            self.winner = fsm
        elif self._laps_left <= 0:
            self.winner, self._fsm = self._usual, None


class _Timed:
    __slots__ = ("_engine", "_lap", "consume", "forced", "is_accepting")

    def __init__(self, engine: MaskEngine, lap: _Lap) -> None:
        self._engine, self._lap = engine, lap
        self.consume, self.forced, self.is_accepting = engine.consume, engine.forced, engine.is_accepting

    def copy(self) -> _Timed:
        return _Timed(self._engine.copy(), self._lap)

    def fill(self, address: int, size: int) -> None:
        started = perf_counter()
        self._engine.fill(address, size)
        self._lap.seconds += perf_counter() - started
        self._lap.masks += 1
