"""Tool calls in a model's own form. Its snapshots and its result show them as one JSON list."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import BudgetError
from ...sampling.penalty import History
from ...sampling.row import Pick, Row
from ...settings.model import Settings
from ...text.call_form import NAME, CallForm
from ...text.prefixes import common_length
from ...text.vocabulary import Vocabulary
from ..copies import escaped
from ..protocol import Decoder
from ..result import NOTES, Result, Snapshot
from ..rules.budget import TokenLimit
from .reasoning import marker_tokens


class Callee(NamedTuple):
    """One tool's arguments, or a whole call of any tool."""

    name: str | None
    shortest: float  # tokens
    start: Callable[[TokenLimit], Decoder]
    asking: tuple[int, ...] = ()  # the turn that asks a tool's text of the model. Such a call is the last


class _Way(NamedTuple):
    """The tokens that still lie before a document, or before the end."""

    tokens: tuple[int, ...]
    callee: Callee | None


def frame_tokens(text: str, name: str | None, vocabulary: Vocabulary) -> tuple[int, ...]:
    return tuple(marker_tokens(text.replace(NAME, name or ""), vocabulary))


class FramedCallsDecoder(Decoder):
    """Between documents, the mask allows the form's own text for each tool, and the end of the turn."""

    def __init__(
        self,
        form: CallForm,
        callees: Sequence[Callee],
        most: int,
        vocabulary: Vocabulary,
        settings: Settings,
        limit: TokenLimit,
    ) -> None:
        self._form, self._callees, self._most = form, callees, most if form.between is not None else 1
        self._vocabulary, self._settings, self._limit = vocabulary, settings, limit
        self._before: list[int] = []  # the stream, up to the open document
        self._finished: tuple[tuple[bytes, Result], ...] = ()  # each with its text as a whole call
        self._open: Decoder | None = None
        self._callee = callees[0]  # whose that is
        self._is_closed = self._has_looped = self._is_pick_stale = False
        self._ways = self._ways_after(form.first)
        if not any(map(self._fits, self._ways)):
            needed = min(map(self._length, self._ways))
            raise BudgetError(f"{limit} is too small: the shortest call takes {needed:.0f} tokens")
        self._go_on()

    @property
    def stream(self) -> list[int]:
        return self._before + self._open.stream if self._open else self._before

    @property
    def text(self) -> bytes:
        written = b"".join(self._vocabulary.pieces[token] for token in self._before)
        return written + self._open.text if self._open else written

    @property
    def is_done(self) -> bool:
        return not self._open and not self._ways

    @property
    def unchecked(self) -> list[int]:
        return [len(self._before) + index for index in self._open.unchecked] if self._open else []

    def check(self, index: int, pick: Pick) -> None:
        assert self._open
        self._open.check(index - len(self._before), pick)
        self._is_pick_stale = self._open.is_done  # this step's pick was under that document's mask
        self._go_on()

    def mask(self) -> np.ndarray:
        if self._open:
            return self._open.mask()
        may_end = any(way.callee is None for way in self._ways)
        tokens = [way.tokens[0] for way in self._ways if way.tokens]
        return self._vocabulary.packed(tokens + list(self._vocabulary.eos) * may_end)

    def row(self) -> Row:
        if self._open:
            return self._open.row()
        biases = History(self._settings.penalty, [], self._vocabulary.pieces).adjustments()
        return Row(biases, self._settings.sampling)

    def offer(self, pick: Pick) -> bool:
        if self._is_pick_stale:
            self._is_pick_stale = False
            return False
        is_taken = self._open.offer(pick) if self._open else self._choose(pick.token)
        self._go_on()
        return is_taken

    def snapshot(self) -> Snapshot:
        shown = [text for text, _ in self._finished] + ([self._call(self._open.text)] if self._open else [])
        return Snapshot(b"[" + b", ".join(shown), is_document=True)

    def result(self) -> Result:
        texts, results = zip(*self._finished, strict=True)
        text = (b"[" + b", ".join(texts) + b"]").decode()
        notes = {name: self._joined([getattr(each, name) for each in results]) for name in NOTES}
        notes["closed"] += ("",) * self._is_closed
        notes["loops"] += ("",) * self._has_looped
        return Result(
            json.loads(text), text, self.stream, "closed" if notes["closed"] else "complete", **notes
        )

    def _choose(self, token: int) -> bool:
        ways = [way for way in self._ways if way.callee and way.tokens[0] == token]
        if ways and not any(map(self._fits, ways)):
            self._give_up(ways)
            return False
        self._ways = ways
        self._take([token] if ways else [])
        return True

    def _go_on(self) -> None:
        """Until the model has a choice, or a document waits for it."""
        while self._ways or (self._open and self._open.is_done):
            if self._open:
                self._finish(self._open)
                continue
            first = self._ways[0].tokens
            shared = first[: min(common_length(first, way.tokens) for way in self._ways)]
            if len(self._before) + len(shared) >= self._limit.tokens:  # no room even to ask for another call
                self._give_up(self._ways)
                return
            self._take(shared)
            callee = next((way.callee for way in self._ways if not way.tokens), None)
            if callee is None:
                return
            self._callee = callee
            self._open, self._ways = callee.start(self._limit.less(len(self._before))), []

    def _finish(self, document: Decoder) -> None:
        result = document.result()
        name, is_text = self._callee.name, bool(self._callee.asking)
        text = self._call(result.text.encode()) + b'"}' * is_text + b"}" * bool(name)
        self._has_looped = self._settings.guards_loops and any(text == each for each, _ in self._finished)
        self._before = self.stream
        self._finished, self._open = (*self._finished, (text, result)), None
        if len(self._finished) < self._most and not self._has_looped and not is_text:
            ending = _Way(frame_tokens(self._form.end, None, self._vocabulary), None)
            self._ways = [*self._ways_after(self._form.between or ""), ending]

    def _call(self, document: bytes) -> bytes:
        """The start of a whole call."""
        name, is_text = self._callee.name, self._callee.asking
        head = b'{"name": %b, "arguments": ' % json.dumps(name).encode() if name else b""
        return head + (b'{"input": "' + escaped(document) if is_text else document)

    def _give_up(self, ways: list[_Way]) -> None:
        if not self._settings.closes:
            written = self.text.decode(errors="replace")
            raise BudgetError(f"{self._limit} ran out before the calls ended", written)
        self._ways, self._is_closed = [way for way in self._ways if way not in ways], True
        if not any(way.callee for way in self._ways):
            self._ways = []

    def _take(self, tokens: Sequence[int]) -> None:
        self._before = [*self._before, *tokens]
        self._ways = [way._replace(tokens=way.tokens[len(tokens) :]) for way in self._ways]

    def _ways_after(self, text: str) -> list[_Way]:
        vocabulary = self._vocabulary
        return [_Way(frame_tokens(text, each.name, vocabulary) + each.asking, each) for each in self._callees]

    def _length(self, way: _Way) -> float:
        return len(way.tokens) + way.callee.shortest if way.callee else 0

    def _fits(self, way: _Way) -> bool:
        return len(self._before) + self._length(way) <= self._limit.tokens

    def _joined(self, notes: list[Any]) -> Any:
        """One note of each call, with its pointers leading into the list."""
        if notes[0] is None:
            return None
        moved = {
            self._pointer(index, at): each[at] if isinstance(each, dict) else None
            for index, each in enumerate(notes)
            for at in each or ()
        }
        return moved if isinstance(notes[0], dict) else tuple(moved)

    def _pointer(self, index: int, at: str) -> str:
        key = self._form.key
        return f"/{index}{at.replace(f'/{key}', '/arguments', 1) if key else f'/arguments{at}'}"
