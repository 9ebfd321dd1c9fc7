"""The lines of a short list that no table holds, such as a receipt's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from ..finding.lines import Line
from ..finding.runs import is_header
from ..likes import shape_of, text_of
from ..names import HAS_TOTAL, IS_CHARGE
from ..shapes import Listing

_WORD = re.compile(r"[^\W\d]{2}")
_LAST_FIGURE = re.compile(r"(\d[\d.,]*\d|\b\d)\W{0,3}(?:[A-Z]{1,3})?$")
_MARKER = re.compile(r"[-*\u2022]\s|\d{1,3}[.)]\s")
_LONGEST, _MOST_BETWEEN = 200, 3  # characters of a line, and other lines between two of a list's


class Passage(NamedTuple):
    start: int
    end: int
    text: str


class Stretch(NamedTuple):
    passages: list[Passage]
    totals: list[Passage]  # below it


def stretches(lines: list[Line], listing: Listing) -> Iterator[Stretch]:
    """Runs of lines that each have what an item needs. A total ends one."""
    figures = sum(each.is_needed and each.kind in ("number", "date", "date-time") for each in listing.fields)
    has_figures = any(each.kind == "number" for each in listing.fields)
    own, between = Stretch([], []), 0
    for passage in _joined(lines):
        text, shape = passage.text, shape_of(passage.text)
        is_marked = bool(_MARKER.match(text))
        has_enough = len(shape) - shape.count("words") >= figures
        is_listed = is_marked or (has_figures and _is_priced(text))
        is_like = has_enough and is_listed
        # A total has its amount alone, however many figures an item needs.
        if own.passages and is_listed and (_is_total(text) or (is_like and _is_sum(text, own.passages))):
            own.totals.append(passage)
        elif is_like and _WORD.search(text) and len(text) <= _LONGEST and not _is_total(text):
            # After the sum of a group, lines that begin with a count go on as before.
            is_grouped = shape[0] == "count" and not any(_is_total(each.text) for each in own.totals)
            if (own.totals and not is_grouped) or between > _MOST_BETWEEN:
                yield from [own] if own.passages else ()
                own = Stretch([], [])
            own.passages.append(passage)
            between = 0
        else:
            between += 1 + _MOST_BETWEEN * _is_total(text) * bool(own.passages)
    yield from [own] if own.passages else ()


def _joined(lines: list[Line]) -> Iterator[Passage]:
    """A name may have its figures on the line below."""
    held = None
    for line in (each for each in lines if each.table is None or not is_header(each)):
        own = Passage(line.start, line.end, text_of(line))
        if held and not _WORD.search(own.text) and _is_priced(own.text) and own.start - held.end < 3:
            own, held = Passage(held.start, own.end, f"{held.text} {own.text}"), None
        yield from filter(None, [held])
        held = own if _WORD.search(own.text) and not _is_priced(own.text) else None
        yield from () if held else [own]
    yield from filter(None, [held])


def _is_priced(text: str) -> bool:
    """It ends with an amount, and not with a year, a date or a code."""
    match = _LAST_FIGURE.search(text)
    if not match or re.search(
        r"\d[-/:]$|[#\w]$" if len(match[1]) < 5 else r"\d[-/:]$", text[: match.start()]
    ):
        return False
    return bool(re.fullmatch(r"0|\d+(?:[.,]\d{3})*[.,]\d{2,3}|\d{2,7}0", match[1]))


def _is_total(text: str) -> bool:
    """OCR misspells it, too."""
    words = re.findall(r"[^\W\d]{4,}", text.casefold())[:2]
    is_near = any(get_close_matches(each, ["subtotal", "total"], 1, 0.78) for each in words)
    return bool(is_near or HAS_TOTAL.search(text) or IS_CHARGE.match(text))


def _is_sum(text: str, above: list[Passage]) -> bool:
    """In any language. One like the only line above it may be a second of the same."""
    amounts = [
        int(re.sub(r"\D", "", match[1]))
        for each in (*(own.text for own in above), text)
        if (match := _LAST_FIGURE.search(each))
    ]
    if not _is_priced(text) or not amounts[-1] or sum(amounts[:-1]) != amounts[-1]:
        return False
    return sum(map(bool, amounts)) > 2 or shape_of(text)[0] != shape_of(above[0].text)[0]
