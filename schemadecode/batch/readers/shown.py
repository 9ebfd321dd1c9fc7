"""An Excel sheet as it is shown, where that changes what its cells mean."""

from __future__ import annotations

import re
from decimal import ROUND_HALF_UP, Decimal
from typing import IO

from openpyxl.utils.cell import range_boundaries

_LITERAL = r"""(?:"[^"]*"|\[\$[^\]]*\]|\\.|[_*].|[^#0?"\[\\_*;])*"""
_FORMAT = re.compile(rf"(?:\[\w+\])?({_LITERAL})([#0][-#0, ]*?)(?:\.(0*)#*)?({_LITERAL})")
_MARKS = re.compile(r"""\[\$([^\]-]*)[^\]]*\]|"([^"]*)"|\\(.)|[_*].""")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s[^>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_CHUNK, _LONGEST_TAG = 1 << 20, 200

Range = tuple[int, int, int, int]  # its first column and row, and its last


def as_shown(number: float, number_format: str) -> str | None:
    """None unless the format adds a percentage, leading zeros, a currency or a unit."""
    match = _FORMAT.fullmatch(number_format.split(";")[0])
    if not match:
        return None
    before, after = (_MARKS.sub(lambda mark: "".join(mark.groups("")), each) for each in match.group(1, 4))
    pattern, places = match[2], len(match[3] or "")
    if not (before + after).strip() and pattern.count("0") < 2:
        return None
    is_percentage = "%" in _MARKS.sub("", match[1] + match[4])
    exact = abs(Decimal(repr(number))) * (100 if is_percentage else 1)
    rounded = f"{exact.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP):f}"
    whole, point, fraction = rounded.partition(".")
    whole = f"{int(whole):,}" if "," in pattern else _in_pattern(whole, pattern)
    return f"{'-' * (number < 0)}{before}{whole}{point}{fraction}{after}".strip()


def _in_pattern(digits: str, pattern: str) -> str:
    """Such as 000-0000."""
    left, shown = list(digits), ""
    for mark in reversed(pattern):
        shown = ((left.pop() if left else mark.strip("#")) if mark in "#0" else mark) + shown
    return "".join(left) + shown


def merged_ranges(source: IO[bytes]) -> list[Range]:
    """They stand after the rows, and openpyxl reads them only with the whole sheet in memory."""
    found, tail = set(), b""
    while chunk := source.read(_CHUNK):
        found.update(_MERGED.findall(tail + chunk))
        tail = chunk[-_LONGEST_TAG:]
    return [range_boundaries(each.decode()) for each in found]  # type: ignore[misc]
