"""An answer, or tool calls from the point at which the model begins to write one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import regex

from ...errors import BudgetError
from ...sampling.row import Pick
from ...text.vocabulary import Vocabulary
from ..protocol import Decoder
from ..result import Snapshot
from .text_decoder import TextDecoder

# Models that were trained on tools announce a call with one of these, whatever the prompt asks for.
_MARKERS = ("<tool_call>", "<|tool_call|>", "<|python_tag|>", "[TOOL_CALLS]")
_GAP = r"\s{0,32}"  # bounded, since text that may yet become an opening is held back
_JSON = r'(?P<json>[\[{](?:"(?:[^"\\]|\\.)*+"|[^"\[\]{}]|(?&json))*+[\]}])'
_ONLY_CALLS = regex.compile(rf"(?:{_JSON}(?:[\s,]|```|</?tool_call>)*+)+".encode())


class CallPatterns(NamedTuple):
    """A reply that begins like a call is one. After other text, a call must name a tool and end the reply."""

    first: regex.Pattern[bytes]
    later: regex.Pattern[bytes]
    markers: tuple[str, ...]

    @staticmethod
    def of(names: Iterable[str], own_marker: str = "") -> CallPatterns:
        known = (*_MARKERS, own_marker) if own_marker else _MARKERS
        markers, offered = ("|".join(map(regex.escape, each)) for each in (known, names))
        arguments, name = rf'"(?:arguments|parameters)"{_GAP}:{_GAP}', rf'"name"{_GAP}:{_GAP}"'
        # Other members, such as an id or a type, may come first.
        other = rf'"(?!name")\w{{1,32}}"{_GAP}:{_GAP}(?:"[^"]{{0,128}}"|[-\w.]{{1,32}}){_GAP},{_GAP}'
        named = rf'{name}(?:{offered})"|{arguments}{_JSON}{_GAP},{_GAP}(?:{other}){{0,4}}{name}(?:{offered})"'
        misnamed = rf'{name}[^"]{{0,128}}"{_GAP},{_GAP}"(?:arguments|parameters)"'
        named = rf'(?:{other}){{0,4}}(?:"function"{_GAP}:{_GAP}\{{{_GAP})?(?:{named})'
        opening = rf"(?:```(?:json)?{_GAP})?(?P<calls>(?:\[{_GAP})?\{{){_GAP}"
        first = rf"{_GAP}(?:{markers}|{opening}(?:{named}|{misnamed}))"
        later = rf"(?:(?:{markers}){_GAP})?{opening}(?:{named})"
        return CallPatterns(regex.compile(first.encode()), regex.compile(later.encode()), known)

    def find(self, text: bytes, start: int, is_whole: bool) -> tuple[int, bool]:
        """Where a call begins or may yet begin, from `start` on, and whether it is sure to be one."""
        if not start and (match := self.first.match(text, partial=not is_whole)):
            return 0, not match.partial
        may_be_cut = not (is_whole and text.endswith(b"`"))  # a last backtick is inline code, and no fence
        while match := self.later.search(text, start, partial=not is_whole):
            if match.partial or _ONLY_CALLS.fullmatch(text, match.start("calls"), partial=may_be_cut):
                return match.start(), is_whole
            start = match.end()
        return len(text), False


def _control_markers(markers: Iterable[str], vocabulary: Vocabulary) -> list[int]:
    spellings = (vocabulary.lexer.tokenize_str(marker, parse_special=True) for marker in markers)
    single = [tokens[0] for tokens in spellings if len(tokens) == 1]
    return [token for token in single if token < vocabulary.size and not vocabulary.pieces[token]]


class ToolCallDecoder(Decoder):
    """The model writes freely until it opens a call. That opening is taken back, and a mask takes over.

    `start_calls` is told how many tokens the text before has spent. With an `answer` there is no such text:
    anything but a call is taken back too, and the answer starts under its own mask. Unless `prose_is_answer`,
    the model must then begin as a call or the answer would.
    """

    def __init__(
        self,
        patterns: CallPatterns,
        free: TextDecoder,
        start_calls: Callable[[int], Decoder],
        answer: Decoder | None = None,
        prose_is_answer: bool = False,
    ) -> None:
        self.calls_at: int | None = None  # the offset in `text` at which the calls begin
        self._patterns, self._start_calls, self._answer = patterns, start_calls, answer
        self._free, self._prose_is_answer = free, prose_is_answer
        self._markers = _control_markers(patterns.markers, free.vocabulary)
        self._free_mask = free.mask() | free.vocabulary.packed(self._markers)
        self._said = b""  # the free text that cannot be part of an opening
        self._lead: list[int] = []  # its tokens, once a document follows it
        self._document: Decoder | None = None

    def begin_with(self, calls: Decoder) -> None:
        """For a reply that must call."""
        self._document, self.calls_at = calls, 0

    @property
    def phase(self) -> Decoder:
        return self._document or self._free

    @property
    def lead(self) -> list[int]:
        return self._lead

    @property
    def text(self) -> bytes:
        return self._said + self._document.text if self._document else self._said

    def mask(self) -> np.ndarray:
        if self._document:
            return self._document.mask()
        if self._answer and not (self._free.stream or self._prose_is_answer):
            return self._first_mask(self._answer)
        return self._free_mask

    def offer(self, pick: Pick) -> bool:
        if self._document:
            return self._document.offer(pick)
        free = self._free
        if pick.token in self._markers:
            self._call(len(self._said))
            return True
        free.offer(pick)
        start, is_call = self._patterns.find(free.text, len(self._said), free.is_done)
        if self._answer and start:
            self._document = self._answer
        elif is_call:
            self._call(start)
        elif self._answer and free.is_done:
            self._document = self._answer
        else:
            self._said = free.text if free.is_done else free.text[:start]
        return True

    def snapshot(self) -> Snapshot:
        text = self._said + self._document.snapshot().text if self._document else self._said
        return Snapshot(text, self._document is not None, self.calls_at)

    def _first_mask(self, answer: Decoder) -> np.ndarray:
        """Prose could only be taken back, so a model that meant to announce a call would never make it."""
        vocabulary = self._free.vocabulary
        openings = (text.encode() for text in (*self._patterns.markers, '[{"', '{"', "```"))
        tokens = [token for text in openings for token in vocabulary.starting(text)]
        own = vocabulary.packed(answer.stream[:1]) if answer.stream else answer.mask()
        return own | vocabulary.packed(tokens + self._markers)

    def _call(self, start: int) -> None:
        self._said = self._free.text[:start]
        lead = self._tokens_of_said()
        try:
            self._document = self._start_calls(len(lead))
        except BudgetError:  # the text before has left no room for a call
            self._free.is_done = self._free.is_cut = True
        else:
            self._lead, self.calls_at = lead, start

    def _tokens_of_said(self) -> list[int]:
        """As the model wrote them, but for a last one that reached into the opening."""
        vocabulary, tokens, length = self._free.vocabulary, [], 0
        for token in self._free.stream:
            if length + len(vocabulary.pieces[token]) > len(self._said):
                break
            tokens.append(token)
            length += len(vocabulary.pieces[token])
        return tokens + vocabulary.lexer.tokenize_bytes(self._said[length:])
