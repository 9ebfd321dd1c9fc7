"""A cell's text as a field's value. What does not fit is never bent."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ...readings.reading import Reading
from ...readings.source import Readings
from .finding.lines import Cell
from .shapes import Field

_DASH = re.compile(r"[-\u2013\u2014.]*")
_NOTHING = re.compile(r"n/?a|none|null|nil", re.IGNORECASE)
_TRUTHS = dict.fromkeys(["yes", "y", "true", "x", "1", "\u2612", "\u2611", "\u2713", "\u2714"], True)
_TRUTHS |= dict.fromkeys(["no", "n", "false", "0", "\u2610"], False)
_UNIT = re.compile(r"\W*[^\W\d_]{0,6}\W*")  # a currency or a unit, beside a number


class Value(NamedTuple):
    value: Any
    span: tuple[int, int]
    others: tuple[Any, ...] = ()  # what it may mean as well


def is_blank(field: Field, cell: Cell | None) -> bool:
    if cell is None or not cell.text:
        return True
    return bool(
        _DASH.fullmatch(cell.text)
        or (field.kind not in ("string", "listed") and _NOTHING.fullmatch(cell.text))
    )


class Reader:
    """Numbers and dates are read by the conventions of the whole source."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._starts: dict[str, list[int]] = {}

    def read(self, field: Field, cell: Cell) -> Value | None:
        span = cell.start, cell.end
        if field.kind == "string":
            return Value(cell.text, span) if field.validator.is_valid(cell.text) else None
        if field.kind in ("listed", "boolean"):
            listed = field.own.get("enum") or [field.own.get("const")]
            choices = _TRUTHS if field.kind == "boolean" else {_plain(str(each)): each for each in listed}
            key = cell.text.casefold() if field.kind == "boolean" else _plain(cell.text)
            return Value(choices[key], span) if key in choices else None
        return self._figure(field, cell) if field.kind != "other" else None

    def _figure(self, field: Field, cell: Cell) -> Value | None:
        kind = "numbers" if field.kind == "number" else "dates"
        found = getattr(self._readings, kind).readings
        starts = self._starts.get(kind) or self._starts.setdefault(kind, [each.span[0] for each in found])
        inside = found[bisect_left(starts, cell.start) : bisect_left(starts, cell.end)]
        inside = [each for each in inside if each.span[1] <= cell.end]
        if not inside:
            return None
        widest = max((each.span for each in inside), key=lambda span: span[1] - span[0])
        rest = cell.text[: widest[0] - cell.start], cell.text[widest[1] - cell.start :]
        if not all(
            _UNIT.fullmatch(each) or (kind == "dates" and not re.search(r"\d", each)) for each in rest
        ):
            return None
        spans = (
            self._spans(field, cell, widest, inside) if kind == "numbers" else [each.span for each in inside]
        )
        for span in sorted(dict.fromkeys(spans), key=lambda span: kind == "dates" and span[0] - span[1]):
            alike = [each for each in inside if each.span == span]
            if values := list(dict.fromkeys(self._values(field, alike))):
                doubt = [-float(values[0])] if self._is_credit(cell) and not self._has_debits else []
                return Value(values[0], span, (*values[1:], *doubt))
        return None

    def _spans(
        self, field: Field, cell: Cell, widest: tuple[int, int], inside: list[Reading]
    ) -> list[tuple[int, int]]:
        """A percentage is the number that is shown, unless the field takes only a share."""
        bare = [each.span for each in inside if each.span[0] == widest[0] and each.span != widest][-1:]
        return [*bare, widest] if cell.text.endswith("%") or self._is_credit(cell) else [widest]

    def _values(self, field: Field, alike: list[Reading]) -> Iterator[Any]:
        possible = [each for each in alike if not each.is_ruled_out]
        if (
            field.kind == "number"
            and not field.validator.is_valid(1.5)
            and len(alike) > 1
            and not self._readings.locale
        ):
            whole = [each for each in alike if "." not in each.spellings[0]]  # 60.000 is not sixty
            possible = whole if whole and len(possible) > 1 else possible
        for reading in possible:
            forms = (form for each in reading.spellings for form in _forms(field, each))
            if (value := next((each for each in forms if field.validator.is_valid(each)), None)) is not None:
                yield value
                if reading.lacks_zone and str(value).endswith("Z"):
                    yield value[:-1]

    @staticmethod
    def _is_credit(cell: Cell) -> bool:
        return cell.text.upper().endswith("CR")

    @cached_property
    def _has_debits(self) -> bool:
        return bool(re.search(r"\d ?(DR|Dr)\b", self._readings.source))


def _forms(field: Field, spelling: str) -> list[Any]:
    if field.kind != "number":
        return [spelling]
    is_whole = "integer" in str(field.own.get("type"))
    number = json.loads(spelling)
    return (
        [spelling, number]
        if "decimal" in str(field.own)
        else []
        if is_whole and "." in spelling
        else [number]
    )


def _plain(text: str) -> str:
    return re.sub(r"[\s_-]+", "", text.casefold())
