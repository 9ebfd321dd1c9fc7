"""What a page has on it, upright and with y growing downwards, and the phrases and lines that it makes."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from ..blocks import Block, Word, lowered, raised

# Distances are in heights of a line.
_TOUCHING = 0.12
_IN_PHRASE = {True: 0.85, False: 0.5}  # by whether the file itself has a space there
_TWO_AMOUNTS = re.compile(
    r"^\W?[\d.,]+ -?[$€£]\d|\d[.,]\d\d -?\d[\d.,]*[.,]\d\d$"
)  # in columns that are set close
_FIGURE = re.compile(r"(?:[A-Z]{2,3} ?)?[^\w\s]{0,3} ?\d(?:[\d.,:/' -]*\d)? ?(?:[^\w\s-]{1,2}|[A-Z]{2,3})?")


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


class Placed(Word, kw_only=True):
    left: float
    top: float
    right: float
    bottom: float
    has_space: bool = False  # after it
    is_exact: bool = True  # OCR knows a line's height too roughly to tell what is raised

    @property
    def height(self) -> float:
        return self.bottom - self.top


class Phrase(Struct):
    """Words with no more than a space between them. One with `blocks` stands for a table with rules."""

    words: list[Placed]
    left: float
    top: float
    right: float
    bottom: float
    blocks: Sequence[Block] = ()

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def text(self) -> str:
        return "".join(word.text + word.then for word in self.words).strip()

    @property
    def is_figure(self) -> bool:
        return is_figure(self.text)


class Line(Struct):
    phrases: list[Phrase]  # from the left
    top: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top


def is_figure(text: str) -> bool:
    """An amount, a count or a date in digits: something that does not wrap."""
    return bool(_FIGURE.fullmatch(text))


def overlap(first: Placed | Phrase | Line, second: Placed | Phrase | Line) -> float:
    """Of their heights, as a share of the smaller."""
    shared = min(first.bottom, second.bottom) - max(first.top, second.top)
    return shared / max(min(first.bottom - first.top, second.bottom - second.top), 1e-6)


def phrases_of(words: list[Placed], uprights: list[Rect]) -> list[Phrase]:
    """No phrase goes across an upright rule. Those are sorted."""
    done: list[list[Placed]] = []
    open_: list[list[Placed]] = []
    for word in sorted(words, key=lambda each: each.left):
        open_ = [run for run in open_ if word.left - run[-1].right < 2 * (run[-1].bottom - run[-1].top)]
        near = (run for run in open_ if run[-1].top < word.bottom and word.top < run[-1].bottom)
        if run := next((run for run in near if _follows(run[-1], word, uprights)), None):
            run.append(word)
        else:
            done.append([word])
            open_.append(done[-1])
    return list(map(_phrase, done))


def _follows(last: Placed, word: Placed, uprights: list[Rect]) -> bool:
    gap = (word.left - last.right) / max(last.height, word.height)
    if not -0.5 < gap < _IN_PHRASE[last.has_space or _is_leftward(word)] or overlap(last, word) < 0.4:
        return False
    if gap > _TOUCHING and last.text[-1].isdigit() and _TWO_AMOUNTS.search(f"{last.text} {word.text}"):
        return False
    start, end = (
        bisect_left(uprights, (x,)) for x in (last.right - 0.1 * last.height, word.left + 0.1 * word.height)
    )
    return not any(rule.top < (word.top + word.bottom) / 2 < rule.bottom for rule in uprights[start:end])


def _phrase(words: list[Placed]) -> Phrase:
    main = max(words, key=lambda word: (round(word.height), word.bottom))
    shifts = [_shift(word, main) * word.is_exact for word in words]
    for (last, word), shifted in zip(pairwise(words), pairwise(shifts), strict=True):
        gap = (word.left - last.right) / main.height
        is_shifted = shifted[0] != shifted[1]
        last.then = "" if gap < _TOUCHING and word.is_exact and (is_shifted or not last.has_space) else " "
        word.text = lowered(word.text, last.text) if shifted[1] > 0 and not last.then else word.text
    for word, shift in zip(words, shifts, strict=True):
        word.text = raised(word.text) if shift < 0 else word.text
    phrase = Phrase(words, words[0].left, main.top, words[-1].right, main.bottom)
    if 2 * sum(map(_is_leftward, words)) >= len(words):
        _reorder(words)
    return phrase


def _shift(word: Placed, main: Placed) -> int:
    """Below 0 if it is raised above the line, and above 0 if it is lowered."""
    lift = (main.bottom - word.bottom) / main.height
    return -1 if lift > 0.22 else 1 if lift < -0.03 and word.height < 0.85 * main.height else 0


def _is_leftward(word: Placed) -> bool:
    return word.text[0] >= "\u0590" and unicodedata.bidirectional(word.text[0]) in ("R", "AL")


def _reorder(words: list[Placed]) -> None:
    """For Hebrew and Arabic."""
    between = [word.then for word in words[-2::-1]]
    words.reverse()
    for word, then in zip(words, [*between, " "], strict=True):
        word.then = then


def lines_of(phrases: list[Phrase]) -> list[Line]:
    groups: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda each: each.middle):
        if groups and _is_beside(phrase, groups[-1]):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
    return [
        Line(
            sorted(group, key=lambda each: each.left),
            median(each.top for each in group),
            median(each.bottom for each in group),
        )
        for group in groups
    ]


def _is_beside(phrase: Phrase, others: list[Phrase]) -> bool:
    is_under = any(
        each.left < phrase.right and phrase.left < each.right and overlap(each, phrase) < 0.7
        for each in others
    )
    return not is_under and overlap(others[len(others) // 2], phrase) > 0.55
