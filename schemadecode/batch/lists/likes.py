"""Lines that look like a list's items."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from .finding.lines import Line
from .names import HAS_TOTAL

_KINDS = re.compile(
    r"(?P<date>\b\d{1,4}([-/.])\d{1,2}\2\d{2,4}\b)|(?P<code>\b(?=[\w-]*\d{3})\w*(?:[^\W\d]|\d-)[\w-]*\d\b)"
    r"|(?P<amount>\d[\d.,]*[.,]\d+)|(?P<count>\d+)|(?P<words>[^\W\d]+)"
)
_USUAL = 0.1  # of the items, that have a shape
_LEAST_CODE = 7  # characters, for a code's pattern alone to mark an item


def text_of(line: Line) -> str:
    return " ".join(each.text for each in line.filled)


def shape_of(text: str) -> tuple[str, ...]:
    """Its kinds of figure in their order, with the runs of words between them."""
    kinds = [str(each.lastgroup) for each in _KINDS.finditer(text)]
    return tuple(
        kind for kind, before in zip(kinds, ["", *kinds], strict=False) if not kind == before == "words"
    )


def _codes(text: str) -> set[str]:
    return {
        each[0] for each in _KINDS.finditer(text) if each.lastgroup == "code" and len(each[0]) >= _LEAST_CODE
    }


def _pattern(code: str) -> str:
    return re.sub(r"[^\W\d]", "a", re.sub(r"\d", "0", code))


def like_rows(rows: list[Line], others: Iterable[Line]) -> list[Line]:
    """They have the figures that the rows have, or a further code of the kind that tells the rows apart."""
    texts = list(map(text_of, rows))
    least = _USUAL * len(rows)
    usual = {
        shape
        for shape, count in Counter(map(shape_of, texts)).items()
        if count >= least and len(shape) > shape.count("words") + 1
    }
    codes = {code for text in texts for code in _codes(text)}
    patterns = {each for each, count in Counter(map(_pattern, codes)).items() if 2 * count > len(rows) > 2}
    longest = 2 * max(map(len, texts), default=0)

    def is_like(text: str) -> bool:
        is_shaped = shape_of(text) in usual and len(text) <= longest
        return not HAS_TOTAL.search(text) and (
            is_shaped or any(_pattern(each) in patterns for each in _codes(text) - codes)
        )

    return [line for line in others if is_like(text_of(line))]
