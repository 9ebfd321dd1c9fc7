"""Lines as running text, with the words whole that their ends broke."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from functools import cache
from itertools import pairwise

from ..blocks import Word
from .marks import Phrase

_BROKEN = re.compile(r"(?:^|[^\w-])([^\W\d_]{2,})[-\u2010]$")
_LETTERS = re.compile(r"[^\W\d_]+")
_STRETCHED = 1.5  # the widest space of justified text, in heights of a line


def joined(lines: Iterable[list[Phrase]]) -> list[Word]:
    words: list[Word] = []
    for phrases in filter(None, lines):
        for phrase, following in pairwise(phrases):
            are_letters = not (phrase.text[-1].isdigit() or following.text[0].isdigit())
            is_space = are_letters and following.left - phrase.right < _STRETCHED * phrase.height
            phrase.words[-1].then = " " if is_space else "\t"
        if words:
            _end_line(words[-1], phrases[0].words[0].text)
        words += (word for phrase in phrases for word in phrase.words)
    return words


def _end_line(last: Word, following: str) -> None:
    before, after = _BROKEN.search(last.text), _LETTERS.match(following)
    is_hyphenated = len(last.text) > 1 and last.text[-2].isalnum() and last.text[-1] in "-\u2010\u00ad"
    last.then = "" if is_hyphenated and (after or not last.text[-2].isdigit()) else "\n"
    if before and after and after[0].islower() and not _is_compound(before[1].lower(), after[0]):
        last.text = last.text[:-1]


def _is_compound(first: str, second: str) -> bool:
    """`long-term` is two words that make no third, unlike `there-fore` and `amoxi-cillin`."""
    known = _english()
    return first + second not in known and first in known and second in known


@cache
def _english() -> Container[str]:
    from spellchecker import SpellChecker

    return frozenset(SpellChecker(distance=1).word_frequency.keys())
