"""Settles which field gets a passage that two of them want.

A model that has to answer an early field is apt to take the words that belong to a later one.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from ...grammar.matcher.position import Frame, Position
from ..grounding.spans import STRING, Span, overlap
from .trials import Way

# Before a quote, only this share of the gap between a value and null counts. Most of that gap is the
# model's habit for the field, and the quote's own probability says far more.
GAP_WEIGHT = 1 / 3

_KEY = re.compile(rb'[{,]\s*("(?:[^"\\]|\\.)*": )$')
_SEPARATOR = re.compile(rb",\s*")
_KEY_REACH = 1000  # bytes


class Claim(NamedTuple):
    span: Span  # in the source
    place: Span  # in the text
    pointer: str
    evidence: float  # the quote's log-probability, once it had been opened
    owner: Frame | None  # what is round its object, if it is doubtful enough to be given up


class Claims(NamedTuple):
    held: tuple[Claim, ...] = ()
    lost: tuple[Claim, ...] = ()

    def plus(self, way: Way) -> tuple[Claims, bool]:
        """With the quote that a way has finished, and whether its words belong to another value."""
        assert way.opening
        passages, (offset, score, position) = way.decoder.compiled.passages, way.opening
        match = STRING.match(way.decoder.text, offset)
        spans = passages.spans(json.loads(match[0])) if match and passages else []
        if not match or not spans:
            return self, False
        frame, evidence = position.frame, way.score - score
        gap = min((trial.gap for trial in way.trials if trial.level == frame.level), default=None)
        is_doubtful = gap is not None and frame.is_object and GAP_WEIGHT * gap + evidence < 0
        claim = Claim(
            spans[0], match.span(), position.pointer(), evidence, frame.outer if is_doubtful else None
        )
        for span in spans:
            if not any(overlap(span, each.span) for each in self.held):
                return self._replace(held=(*self.held, claim._replace(span=span))), False
        rivals = [each for each in self.held if overlap(claim.span, each.span)]
        if not all(each.owner is frame.outer is not None and each.evidence < evidence for each in rivals):
            return self, True
        others = (each for each in self.held if each not in rivals)
        return Claims((*others, claim), (*self.lost, *rivals)), False

    def settled(self, position: Position, text: bytes | bytearray) -> int:
        """How much of a text no later quote can change."""
        frames, frame = set(), position.frame.outer
        while frame:
            frames.add(frame)
            frame = frame.outer
        starts = [each.place[0] for each in (*self.lost, *(one for one in self.held if one.owner in frames))]
        return _key_start(text, min(starts)) if starts else len(text)

    def edited(self, start: Position, text: bytes, settled: bytes) -> tuple[bytes, list[str]]:
        """A document with each lost value null or left out, where the schema allows, and their pointers."""
        pointers = []
        for claim in sorted(self.lost, key=lambda each: each.place, reverse=True):
            begin, end = claim.place
            edits = [text[:begin] + b"null" + text[end:]]
            if separator := _SEPARATOR.match(text, end):
                edits.append(text[: _key_start(text, begin)] + text[separator.end() :])
            fitting = (
                edit
                for edit in edits
                if edit.startswith(settled) and (last := start.feed(edit)) and last.is_complete
            )
            if edit := next(fitting, None):
                text = edit
                pointers.append(claim.pointer)
        return text, pointers


def _key_start(text: bytes | bytearray, value_start: int) -> int:
    key = _KEY.search(text, max(value_start - _KEY_REACH, 0), value_start)
    return key.start(1) if key else value_start
