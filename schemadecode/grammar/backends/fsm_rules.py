"""The finite automaton of each rule, as outlines-core builds it."""

from __future__ import annotations

import io
import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .fsm_regex import RegexWriter, refusal

START = 1  # state 0 is dead


class Rule:
    def __init__(self, steps: bytes, calls: dict[int, dict[int, int]], finals: set[int]) -> None:
        self.steps = np.frombuffer(steps, np.int32).reshape(-1, 256)  # [states, bytes]
        self.calls = calls  # by state, the rules that it may call and the state after each
        self.is_final = np.zeros(len(self.steps), bool)
        self.is_final[list(finals)] = True

    def is_in_string(self, state: int) -> bool:
        return bool(self.steps[START, ord('"')]) and not self.is_final[state]


def build_rules(writer: RegexWriter) -> dict[int, Rule]:
    limits = writer.limits
    request = pickle.dumps((writer.rules, limits.fsm_megabytes, limits.fsm_seconds))
    command = [sys.executable, str(Path(__file__).with_name("fsm_worker.py"))]
    try:
        run = subprocess.run(command, input=request, capture_output=True, timeout=writer.seconds_left())
    except subprocess.TimeoutExpired as late:
        output, reason = late.stdout, writer.too_slow
    else:
        if not run.returncode:
            sent = _unpickled(run.stdout)
            return {number: Rule(*tables) for number, tables in zip(sent[::2], sent[1::2], strict=True)}
        detail = run.stderr.decode(errors="replace").strip()
        output, reason = run.stdout, detail.rpartition("\n")[2][:200]
        if run.returncode < 0 or "memory" in detail.lower():
            reason = f"its index takes over fsm_megabytes={limits.fsm_megabytes} to build"
    begun = _unpickled(output or b"")[::2]
    raise refusal(reason, writer.pointers[begun[-1]] if begun else "")


def _unpickled(output: bytes) -> list[Any]:
    """As many objects as are whole."""
    stream, found = io.BytesIO(output), []
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            found.append(pickle.load(stream))
    return found
