"""Parses an ECMA-262 pattern into a tree, in which every part without an assertion is already a Regex."""

from __future__ import annotations

import math
import re
from functools import cache
from typing import NamedTuple

from ...text import charsets, regex
from ...text.charsets import Ranges
from ...text.regex import Regex
from .unicode import python_class, unicode_property


class PatternError(Exception):
    """A pattern is malformed, or needs more than a finite automaton."""


class Tree(NamedTuple):
    kind: str  # sequence, either, repeat; or an assertion: ^, $, b, B, = (lookahead), ! (negative lookahead)
    parts: tuple[Tree | Regex, ...] = ()
    bounds: tuple[int, float] = (1, 1)


WORD = charsets.merged([(48, 57), (65, 90), (95, 95), (97, 122)])
_SPACE = charsets.merged(
    [(9, 13), (0x2000, 0x200A), *charsets.of(" \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff")]
)
_CLASSES = {"d": ((48, 57),), "w": WORD, "s": _SPACE}
_LAST_NEWLINE = regex.repeat(regex.word("\n"), 0, 1)
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "b": 8, "0": 0}
_ANCHORS = {"^": "^", "$": "$", r"\A": "^", r"\z": "$", r"\Z": "$", r"\b": "b", r"\B": "B"}


def join(kind: str, parts: list[Tree | Regex], bounds: tuple[int, float] = (1, 1)) -> Tree | Regex:
    plain = [part for part in parts if isinstance(part, Regex)]
    if len(plain) < len(parts):
        return parts[0] if len(parts) == 1 and kind != "repeat" else Tree(kind, tuple(parts), bounds)
    if kind == "repeat":
        return regex.repeat(plain[0], *bounds)
    return regex.either(*plain) if kind == "either" else regex.sequence(*plain)


def parse(pattern: str, side: int = 0) -> Tree | Regex:
    """With `side` -1, only what Python's `re` matches too; with +1, also what only it matches."""
    parser = _Parser(pattern, side)
    tree = parser.alternatives()
    if parser.at < len(pattern):
        raise PatternError(f"the ')' at offset {parser.at} closes nothing")
    return tree


class _Parser:
    def __init__(self, pattern: str, side: int) -> None:
        self.pattern, self.at, self.side = pattern, 0, side
        self.ignore_case = self.as_python = False

    def take(self, expression: str) -> re.Match[str] | None:
        match = _compiled(expression).match(self.pattern, self.at)
        self.at = match.end() if match else self.at
        return match

    def alternatives(self) -> Tree | Regex:
        choices: list[list[Tree | Regex]] = [[]]
        while self.at < len(self.pattern) and self.pattern[self.at] != ")":
            if self.take(r"\|"):
                choices.append([])
            elif self.take(r"\(\?i\)"):
                self.ignore_case = True
            else:
                choices[-1].append(self.quantified(self.atom()))
        return join("either", [join("sequence", parts) for parts in choices])

    def quantified(self, part: Tree | Regex) -> Tree | Regex:
        match = self.take(r"(?:([*+?])|\{([0-9]+)(,?)([0-9]*)\})\??")
        if not match:
            return part
        bounds: tuple[int, float]
        if match[1]:
            bounds = {"*": (0, math.inf), "+": (1, math.inf), "?": (0, 1)}[match[1]]
        else:
            bounds = int(match[2]), int(match[4]) if match[4] else math.inf if match[3] else int(match[2])
        if bounds[0] > bounds[1]:
            raise PatternError(f"the bounds of {match[0]} are out of order")
        return join("repeat", [part], bounds)

    def atom(self) -> Tree | Regex:
        if anchor := self.take(r"[$^]|\\[AzZbB]"):
            tree = Tree(_ANCHORS[anchor[0]])
            return join("sequence", [_LAST_NEWLINE, tree]) if anchor[0] == "$" and self.side > 0 else tree
        if self.take(r"\(\?<[=!]"):
            raise PatternError("lookbehind is not supported: say what must come before as part of the match")
        if opening := self.take(r"\((?:\?([=!]|i?:|P?<\w+>)|(?!\?))"):
            outer = self.ignore_case, self.side
            self.side *= -1 if opening[1] == "!" else 1
            self.ignore_case |= opening[1] == "i:"
            inner = self.alternatives()
            self.ignore_case, self.side = outer
            if not self.take(r"\)"):
                raise PatternError(f"the '(' at offset {opening.start()} is never closed")
            return Tree(opening[1], (inner,)) if opening[1] in ("=", "!") else inner
        if stray := self.take(r"\(\?.?|[*+?]"):
            raise PatternError(f"unexpected {stray[0]!r} at offset {stray.start()}")
        start, ranges = self.at, self.characters()
        if self.side:
            self.at, self.as_python = start, True
            theirs, self.as_python = self.characters(), False
            ranges = charsets.common(ranges, theirs) if self.side < 0 else charsets.merged([*ranges, *theirs])
        return regex.chars(ranges)

    def characters(self) -> Ranges:
        if self.take(r"\."):
            return charsets.others(charsets.of("\n" if self.as_python else "\n\r\u2028\u2029"))
        if self.take(r"\["):
            return self.character_class()
        item = self.character()
        return self.folded([(item, item)] if isinstance(item, int) else list(item))

    def character_class(self) -> Ranges:
        negated = self.take(r"\^")
        ranges: list[tuple[int, int]] = []
        while not self.take(r"\]"):
            if self.take(r"\[:\^?[a-z]+:\]"):
                raise PatternError("classes such as [:alpha:] are POSIX, not ECMA-262: list the characters")
            items = [self.character()]
            if self.take(r"-(?!\])"):
                items += [ord("-"), self.character()]
            first, last = items[0], items[-1]
            if isinstance(first, int) and isinstance(last, int):
                if first > last:
                    raise PatternError(f"the range {chr(first)}-{chr(last)} is out of order")
                ranges.append((first, last))
            else:
                ranges += [
                    pair for item in items for pair in ([(item, item)] if isinstance(item, int) else item)
                ]
        return charsets.others(self.folded(ranges)) if negated else self.folded(ranges)

    def character(self) -> int | Ranges:
        if plain := self.take(r"[^\\]"):
            return ord(plain[0])
        if named := self.take(r"\\([dwsDWS])|\\([pP])\{([\w= -]+)\}"):
            letter = named[1] or named[2]
            if named[3]:
                ranges = _property(named[3])
            else:
                ranges = python_class(letter.lower()) if self.as_python else _CLASSES[letter.lower()]
            return charsets.others(ranges) if letter.isupper() else ranges
        if pair := self.take(r"(?i:\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2}))"):
            return ord(bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be"))
        if code := self.take(
            r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|[ux]\{((?:10|0)?[0-9a-fA-F]{1,5})\})"
        ):
            return min(int(code[1] or code[2] or code[3], 16), 0x10FFFF)
        if control := self.take(r"\\(?:c([A-Za-z])|([tnvfrb]|0(?![0-9])))"):
            return ord(control[1]) % 32 if control[1] else _CONTROLS[control[2]]
        if self.take(r"\\(?:[1-9]|k<)"):
            raise PatternError("backreferences are not supported: list the cases as alternatives")
        if literal := self.take(r"\\([^0-9A-Za-z])"):
            return ord(literal[1])
        if self.at >= len(self.pattern) - 1:
            raise PatternError("it ends inside a class or an escape")
        raise PatternError(f"unknown escape {self.pattern[self.at : self.at + 2]}")

    def folded(self, ranges: list[tuple[int, int]]) -> Ranges:
        if self.ignore_case:
            listed = (chr(code) for low, high in ranges for code in range(low, min(high, 0x1FFF) + 1))
            swapped = (character.swapcase() for character in listed)
            ranges = ranges + [(ord(other), ord(other)) for other in swapped if len(other) == 1]
        return charsets.merged(ranges)


_compiled = cache(re.compile)


def _property(name: str) -> Ranges:
    ranges = unicode_property(name)
    if ranges is None:
        raise PatternError(f"unknown Unicode property {name!r}")
    return ranges
