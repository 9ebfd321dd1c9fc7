"""An Excel cell as it is shown, where that changes what it means. It keeps every digit that is stored."""

from __future__ import annotations

import operator
import re
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from openpyxl.utils.datetime import from_excel
from openpyxl.utils.escape import unescape

_SECTION = re.compile(r"""(?:^|;)((?:"[^"]*"|\\.|[^;])*)""")
_CONDITION = re.compile(r"\[([<>=]+)(-?[\d.]+)\]")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_LITERAL = r"""(?:"[^"]*"|\[[^\]]*\]|\\.|[_*].|[^#0?"\[\\_*;])*"""
_FORMAT = re.compile(rf"({_LITERAL})([#0](?:(?:[-#0, ]|\\[-) ]|\) )*[#0])?)(?:\.(0*)[#?]*)?(,*)({_LITERAL})")
_MARKS = re.compile(r"""\[\$([^\]-]*)[^\]]*\]|"([^"]*)"|\\(.)|[_*].|\[[^\]]*\]""")
# Built in, but left to the language: Excel writes no pattern for them. ECMA-376 part 1, 18.8.30.
_LOCAL_DATES = {*range(27, 37), *range(50, 59), *range(71, 82)}


class ErrorCell(str):
    """What Excel shows for a formula that failed, such as #N/A."""


def shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return ErrorCell(value) if cell.data_type == "e" else unescape(value)
    if type(value) in (int, float) and abs(value) < 1e15:
        style = cell.style_array if hasattr(cell, "style_array") else cell._style
        if style and style.numFmtId in _LOCAL_DATES and 0 <= value < 2_900_000:
            value = from_excel(value, cell.parent.parent.epoch)
        elif text := as_shown(value, cell.number_format):
            return text
    # Excel has one type for all numbers, and one for dates and times.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value.date() if isinstance(value, datetime) and value.time() == time() else value


def as_shown(number: float, number_format: str) -> str | None:
    """None unless the format adds a percentage, leading zeros, a currency or a unit."""
    section, has_sign = _section_for(number, _SECTION.findall(number_format))
    match = _FORMAT.fullmatch(section.replace("General", "0"))
    if not match:
        return None
    before, after = (_MARKS.sub(lambda mark: "".join(mark.groups("")), each) for each in match.group(1, 5))
    pattern, places = match[2].replace("\\", ""), len(match[3] or "")
    if not (before + after).strip() and pattern.count("0") < 2:
        return None
    scale = 2 * ("%" in _MARKS.sub("", match[1] + match[5])) - 3 * len(match[4]) * bool(after.strip())
    whole, _, fraction = f"{abs(Decimal(f'{number:.15g}')).scaleb(scale):f}".partition(".")
    whole = f"{int(whole):,}" if "," in pattern else _in_pattern(whole, pattern) or "0"
    fraction = fraction.rstrip("0").ljust(places, "0")
    return f"{'-' * has_sign}{before}{whole}{'.' * bool(fraction)}{fraction}{after}".strip()


def _section_for(number: float, sections: list[str]) -> tuple[str, bool]:
    """And whether it needs a minus. Brackets or a colour become one, but a word such as DR is kept."""
    if _CONDITION.search(sections[0]):
        tests = ((each, _CONDITION.search(each)) for each in sections)
        met = (
            each
            for each, test in tests
            if not test or _TESTS.get(test[1], operator.ne)(number, float(test[2]))
        )
        return next(met, ""), number < 0
    words = [re.findall(r"[^\W\d_]+", _MARKS.sub(r"\1\2\3", each)) for each in sections[:2]]
    return (sections[1], False) if number < 0 and words[-1] != words[0] else (sections[0], number < 0)


def _in_pattern(digits: str, pattern: str) -> str:
    """Such as 000-0000."""
    left, text = list(digits), ""
    for mark in reversed(pattern):
        text = ((left.pop() if left else mark.strip("#")) if mark in "#0" else mark) + text
    return "".join(left) + text
