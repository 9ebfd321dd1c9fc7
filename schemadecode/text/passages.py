"""The passages of a source that may be quoted, as the states of a regular language.

A passage is a run of whole words. A number is one word, apart from any unit or currency against it.
A run of white space in it may be written as it stands, or as one space.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice

import regex

from . import charsets
from .regex import ANYTHING, CHARACTER, NOTHING, Regex, both, repeat, serials

# These scripts put no space between words, or join particles on, so each character stands for a word.
_UNSPACED = r"\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_NUMBER = r"(?<!\d[.,])(?:\d{1,3}(?:[.,]\d{3})++(?:[.,]\d++)?|\d++[.,]\d++)(?![.,]?\d)"
_LETTER = rf"(?:(?=[[\p{{L}}\p{{N}}]--[\d{_UNSPACED}]])\X)"
_WORD = regex.compile(rf"{_NUMBER}|\d++|{_LETTER}++|(?=\S)\X", regex.VERSION1)
# Arabic and Hebrew join "and", "the" and some prepositions to the next word, a letter each.
_JOINED = regex.compile(
    r"\b(?:[\u0648\u0641\u0628\u0643\u0644\u0627\u05d5\u05d4\u05d1\u05db\u05dc\u05de\u05e9]\p{M}*()(?=\w\w)){1,4}"
)
_SPACE = regex.compile(r"\s+")

BREAK = "\uffff"  # between the texts of a source that has several. No passage crosses it
_ENOUGH_PLACES = 16
_ANYTHING = (ANYTHING,)

_Node = tuple[int, Regex]  # an offset in the source, and what a field's own language still allows


def flattened(text: str) -> str:
    return _SPACE.sub(" ", text)


class Passages:
    def __init__(self, source: str) -> None:
        self.source = source
        words = [match.span() for match in _WORD.finditer(source) if match[0] != BREAK]
        self._starts = frozenset(start for start, _ in words)
        if not source.isascii():
            self._starts |= {at for match in _JOINED.finditer(source) for at in match.starts(1)}
        self._word_ends = [end for _, end in words]
        self._ends = frozenset(self._word_ends)
        self._last_end = words[-1][1] if words else 0
        self._spaces = dict(match.span() for match in _SPACE.finditer(source))  # each run's end, by its start
        self._distances: dict[_Node, float] = {}
        self._spans: dict[str, list[tuple[int, int]]] = {}

    def within(self, language: Regex) -> Regex:
        """The passages that are also in a field's own language."""
        return self.state(sorted(self._starts), language, is_start=True)

    def state(self, places: list[int], language: Regex, is_start: bool = False) -> Regex:
        if language is NOTHING:
            return NOTHING
        may_end = not is_start and language.nullable and not self._ends.isdisjoint(places)
        rest = "" if may_end else self._shortest_rest(places, language, is_start)
        return NOTHING if rest is None else Passage(self, places, language, rest)

    def may_end(self, place: int, language: Regex) -> bool:
        return language.nullable and place in self._ends

    def can_finish(self, place: int, language: Regex) -> bool:
        """After at least one character."""
        if language is ANYTHING:
            return place <= self._last_end
        return (
            language is not NOTHING and self._distance((place, _unbounded(language))) < language.longest + 1
        )

    def moves(self, place: int) -> list[tuple[str, int]]:
        """The characters that may be written at an offset, and the offset that each leads to."""
        if place == len(self.source) or self.source[place] == BREAK:
            return []
        character, end = self.source[place], self._spaces.get(place)
        if end is None or self.source[place:end] == " ":
            return [(character, place + 1)]
        line_break = [("\n", end)] * ("\n" in self.source[place:end])
        return [(" ", end), *line_break, (character, place + 1)]

    def past(self, places: list[int], text: str) -> list[int]:
        """Where a text leads from some offsets."""
        if BREAK not in text and not _SPACE.search(text):
            return [place + len(text) for place in places if self.source.startswith(text, place)]
        for character in text:
            ways = (to for place in places for each, to in self.moves(place) if each == character)
            places = list(dict.fromkeys(ways))
        return places

    def spans(self, value: str) -> list[tuple[int, int]]:
        """Every place at which a value stands as whole words. The list is shared: do not change it."""
        if value not in self._spans:
            found = self.occurrences(value)
            spans = [span for span in found if span[0] in self._starts and span[1] in self._ends]
            self._spans[value] = [span for span in spans if not self._is_glued(span)] or spans
        return self._spans[value]

    def _is_glued(self, span: tuple[int, int]) -> bool:
        return any(self.source[at - 1 : at + 1].isalnum() for at in span if 0 < at < len(self.source))

    def occurrences(self, value: str) -> Iterator[tuple[int, int]]:
        flat, wanted = self._flat, flattened(value)
        at = flat.find(wanted) if wanted else -1
        while at >= 0:
            yield self._unflattened(at), self._unflattened(at + len(wanted))
            at = flat.find(wanted, at + 1)

    @cached_property
    def _flat(self) -> str:
        return flattened(self.source)

    @cached_property
    def _shifts(self) -> tuple[list[int], list[int]]:
        """Offsets in the flat text, and how many characters had been dropped by each."""
        offsets, dropped = [0], [0]
        for start, end in self._spaces.items():
            dropped.append(dropped[-1] + end - start - 1)
            offsets.append(end - dropped[-1])
        return offsets, dropped

    def _unflattened(self, offset: int) -> int:
        offsets, dropped = self._shifts
        return offset + dropped[bisect_right(offsets, offset) - 1]

    def _steps(self, node: _Node) -> list[tuple[str, _Node]]:
        place, language = node
        steps = [(character, (to, language.after(character))) for character, to in self.moves(place)]
        return [step for step in steps if step[1][1] is not NOTHING]

    def _shortest_rest(self, places: Iterable[int], language: Regex, is_start: bool) -> str | None:
        """Of at least one character. Inside a passage, the shortest of the first few places will do."""
        if language is ANYTHING:
            rests = (
                self._rest_of_word(place) for place in islice(places, None if is_start else _ENOUGH_PLACES)
            )
            return min(filter(None, rests), key=len, default=None)
        best, least, language = None, language.longest, _unbounded(language)
        steps = (step for place in places for step in self._steps((place, language)))
        for tried, step in enumerate(steps):
            if best and not is_start and tried > _ENOUGH_PLACES:
                break
            if self._distance(step[1]) < least:
                best, least = step, self._distance(step[1])
                if least + 1 <= max(language.shortest, 1):
                    break
        if best is None:
            return None
        rest, node = best
        while self._distances[node]:
            character, node = min(self._steps(node), key=lambda step: self._distances[step[1]])
            rest += character
        return rest

    def _rest_of_word(self, place: int) -> str:
        """Or the next word. Nothing after the last."""
        if place >= self._last_end:
            return ""
        start, end = self._spaces.get(place, place), self._word_ends[bisect_right(self._word_ends, place)]
        return " " * (start > place) + self.source[start:end]

    def _distance(self, start: _Node) -> float:
        """The fewest characters to the end of a passage. Each node is worked out once, so time is linear."""
        known, stack = self._distances, [start]
        while start not in known:
            node = place, language = stack[-1]
            if language.nullable and place in self._ends:
                known[stack.pop()] = 0
                continue
            following = [each for _, each in self._steps(node)]
            unknown = [each for each in following if each not in known]
            stack += unknown
            if not unknown:
                known[stack.pop()] = 1 + min((known[each] for each in following), default=math.inf)
        return known[start]


def _unbounded(language: Regex) -> Regex:
    """Without its maximum length, which would give each place a state for each length."""
    if "unbounded" not in language.memo:
        parts = language.parts if language.kind == "both" else (language,)
        is_length = [part.kind == "repeat" and part.parts == (CHARACTER,) for part in parts]
        kept = [
            repeat(CHARACTER, part.data[0]) if each else part
            for part, each in zip(parts, is_length, strict=True)
        ]
        language.memo["unbounded"] = both(*kept)
    return language.memo["unbounded"]


class Passage(Regex):
    """Part of the way through a passage, at any of `places`. It can always be finished."""

    __slots__ = ("_moves", "language", "passages", "places")

    def __init__(self, passages: Passages, places: list[int], language: Regex, shortest_rest: str) -> None:
        # Without the work that a `Regex` does on its parts, since every token of a quote makes one.
        self.kind, self.parts, self.data, self.serial, self.size = "both", _ANYTHING, None, next(serials), 2
        self.nullable, self.shortest, self.longest, self.plain = (
            not shortest_rest,
            len(shortest_rest),
            math.inf,
            False,
        )
        self.passages, self.places, self.language = passages, places, language
        self.memo, self._cuts = {"shortest": shortest_rest}, None
        self._moves: dict[str, list[int]] | None = None

    def next_characters(self) -> Collection[str]:
        """Those that the source allows. The field's own language may refuse some."""
        return self._by_character()

    def after(self, text: str) -> Regex:
        if not text:
            return self
        is_wide = len(self.places) > _ENOUGH_PLACES  # as at a quote's start
        places, rest = (self._by_character().get(text[0], []), text[1:]) if is_wide else (self.places, text)
        places = self.passages.past(places, rest)
        return self.passages.state(places, self.language.after(text)) if places else NOTHING

    def branches(self) -> dict[Regex, charsets.Ranges]:
        if "branches" not in self.memo:
            states = {self.after(character): charsets.of(character) for character in self._by_character()}
            self.memo["branches"] = {
                state: ranges for state, ranges in states.items() if state is not NOTHING
            }
        return self.memo["branches"]

    def _by_character(self) -> dict[str, list[int]]:
        if self._moves is None:
            found: dict[str, dict[int, None]] = {}
            for place in self.places:
                for character, to in self.passages.moves(place):
                    found.setdefault(character, {})[to] = None
            self._moves = {character: list(places) for character, places in found.items()}
        return self._moves
