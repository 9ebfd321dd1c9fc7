"""A regular expression for llguidance, whose classes must hold nothing that those of Python's `re` lack."""

from __future__ import annotations

import re
import sys
from functools import cache
from typing import Any

from llguidance import regex_to_lark

from ...errors import GrammarError

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x", re.UNICODE: ""}
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_ESCAPE_OR_NEGATED = re.compile(r"\\.|\[\^(?:\\.|[^\]\\])*\]", re.DOTALL)


def pattern_of(regex: Any) -> str:
    if isinstance(regex, re.Pattern) and isinstance(regex.pattern, str):
        if regex.flags & ~sum(_FLAGS):
            raise GrammarError("the regex has a flag other than I, M, S and X: write ASCII classes out")
        flags = "".join(letter for flag, letter in _FLAGS.items() if regex.flags & flag)
        return f"(?{flags}){regex.pattern}" if flags else regex.pattern
    if not isinstance(regex, str):
        raise GrammarError(f"regex must be text, not {regex!r:.100}")
    return regex


def as_terminal(pattern: str) -> str:
    if (len(pattern) - len(pattern.rstrip("\\"))) % 2:
        raise GrammarError("the regex ends in half of an escape")

    def written(found: re.Match[str]) -> str:
        # Whoever asks for a digit means one of ten.
        return "[0-9]" if found[0] == r"\d" else _ESCAPE.sub(lambda each: _exactly(each[0]), found[0])

    return f"/{regex_to_lark(_ESCAPE_OR_NEGATED.sub(written, pattern), '')}/"


def _exactly(escape: str) -> str:
    """A class may stand inside another."""
    return _class_of(escape) if escape[1] in "dDsSwW" else r"\z" if escape == r"\Z" else escape


@cache
def _class_of(escape: str) -> str:
    every = "".join(map(chr, range(sys.maxunicode + 1)))
    runs = (run.span() for run in re.finditer(f"{escape.lower()}+", every))
    ranges = "".join(rf"\x{{{start:x}}}-\x{{{end - 1:x}}}" for start, end in runs)
    return f"[{'^' * escape.isupper()}{ranges}]"
