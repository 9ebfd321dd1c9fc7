"""The scalars of the graph: each a regular language, with what a guard must add to it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from ...text.regex import ANYTHING, Regex, word, words
from ...text.spelling import Escapes
from ...text.witnesses import members
from ..normalise.shapes import Number, Scalar, exact, scalar
from .numerals import written

_MOST_MISSES = 64

Role = Literal["listed", "patterned", "free"]
Reads = Literal["numbers", "dates"] | None  # the readings of the source that a value prefers


@dataclass(frozen=True, eq=False, slots=True)
class Text:
    """A set of strings. Only the free ones are penalised."""

    language: Regex
    escapes: Escapes
    role: Role
    quoted: bool = False  # it must stand in the source, which `language` knows nothing of
    reads: Reads = None  # with this, a quote is one of the source's readings, and not a passage
    prefers_source: bool = False  # it is a quote unless the model clearly means to compose it
    is_amount: bool = False  # it stands beside a number, as Pydantic exports a Decimal

    @property
    def is_endless(self) -> bool:
        """Whether it is every string but a few, so that any start has endless completions."""
        language = self.language
        return language is ANYTHING or (language.kind == "not" and language.parts[0].longest < math.inf)

    def first_of(self, texts: Iterable[str]) -> str | None:
        """That it holds."""
        return next(filter(self.language.matches, texts), None)

    def singles(self) -> list[Text]:
        """A leaf for each member, if they are listed."""
        return (
            [replace(self, language=word(text)) for text in sorted(self.language.data)]
            if self.language.kind == "words"
            else []
        )


@dataclass(frozen=True, eq=False, slots=True)
class Bare:
    """Values written without quotes: numbers, true, false and null."""

    language: Regex
    guard: Number | None = None  # set where the language admits numbers that are not the right multiples
    quoted: bool = False  # it must be one of the source's readings
    reads: Reads = None
    is_whole: bool = False

    def singles(self) -> list[Bare]:
        """A leaf for each value, with all its spellings, if they are listed."""
        if self.language.kind != "words" or self.guard:
            return []
        spellings: dict[Scalar, list[str]] = {}
        for text in sorted(self.language.data):
            spellings.setdefault(scalar(json.loads(text)), []).append(text)
        return [Bare(words(texts)) for texts in spellings.values()]

    def accepts(self, text: str, state: Regex) -> bool:
        """`state` is what the language allows after `text`."""
        return state.nullable and (self.guard is None or self.guard.holds(json.loads(text)))

    def first_of(self, texts: Iterable[str]) -> str | None:
        """That it holds."""
        return next((text for text in texts if self.accepts(text, self.language.after(text))), None)

    def completions(self, text: str, state: Regex, *, shortest_first: bool = True) -> Iterator[str]:
        if self.guard is None:
            yield from members(state, shortest_first=shortest_first)
            return
        if self.accepts(text, state):
            yield ""
        grids = [self.guard.step] if self.guard.step else [Fraction(1, 10**places) for places in range(16)]
        for sign, low, high in _spans(text, self.guard, int(self.language.longest)):
            for grid in grids:
                misses = 0
                for count in range(math.ceil(low / grid), math.floor(high / grid) + 1):
                    numeral = sign + written(count * grid)
                    if "." in text:
                        numeral = (numeral if "." in numeral else numeral + ".0").ljust(len(text), "0")
                    rest = numeral[len(text) :]
                    if rest and numeral.startswith(text) and self.accepts(numeral, state.after(rest)):
                        misses = 0
                        yield rest
                    elif (misses := misses + 1) > _MOST_MISSES:
                        break


def _spans(text: str, number: Number, longest: int) -> Iterator[tuple[str, Fraction, Fraction]]:
    """The signs and ranges of magnitude of the numbers that start with `text`, within the bounds."""
    match = re.fullmatch(r"(-?)([0-9]*)(?:\.([0-9]*))?", text)
    if not match:
        return
    minus, whole, fraction = match.groups()
    if fraction is not None:
        start = Fraction(f"{whole}.{fraction}0")
        spans = [(start, start + Fraction(1, 10 ** len(fraction)))]
    elif whole:
        shifts = range(1 if whole == "0" else longest)
        spans = [
            (Fraction(int(whole) * 10**shift), Fraction((int(whole) + 1) * 10**shift)) for shift in shifts
        ]
    else:
        spans = [(Fraction(0), Fraction(10**longest))]
    for sign in [minus] if text else ["", "-"]:
        least, most = (-number.high[0], -number.low[0]) if sign else (number.low[0], number.high[0])
        for low, high in spans:
            yield sign, low if least <= low else exact(least), high if high <= most else exact(most)
