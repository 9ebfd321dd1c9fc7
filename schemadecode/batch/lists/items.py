"""A run's rows as items, by a mapping. What a cell cannot give is left to the model."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ...decoding.evidence.spans import overlap
from ..chunking.chunks import NOWHERE
from ..chunking.merging import Found
from .finding.lines import Cell
from .finding.runs import Row
from .finding.slots import Slot
from .mapping import Mapping
from .names import likeness, share_in
from .reading import Reader, Value, is_blank
from .shapes import Field, Listing, Path

_NAMED_IN_NOTE = 0.55
_OFTEN = 0.05  # of the rows, if a blank cell is to mean something


class Item(NamedTuple):
    row: Row
    values: dict[str, Found]  # by key
    wanting: dict[str, Cell | None]  # those that are left to the model, each with the cell that did not fit


class Copier:
    def __init__(self, mapping: Mapping, reader: Reader, rows: list[Row]) -> None:
        self._mapping, self._reader, self._rows = mapping, reader, rows
        self._fields = mapping.listing.fields
        self._sparse = {
            each.key
            for each in self._fields
            if sum(not self._filled(each, row) for row in rows) > max(_OFTEN * len(rows), len(rows) > 3)
        }

    def items(self) -> Iterator[Item]:
        above: dict[str, Found] = {}
        for row in self._rows:
            item = Item(row, {}, {})
            for field in self._fields:
                self._copy(field, item, above.get(field.key))
            above = item.values
            yield item

    def _filled(self, field: Field, row: Row) -> tuple[Slot, Cell] | None:
        cells = ((slot, row.get(slot)) for slot in self._mapping.sources.get(field.key, ()))
        return next(((slot, cell) for slot, cell in cells if cell and not is_blank(field, cell)), None)

    def _copy(self, field: Field, item: Item, above: Found | None) -> None:
        filled, row = self._filled(field, item.row), item.row
        confidence = self._mapping.confidence.get(field.key, 0.9)
        value = filled and self._reader.read(field, filled[1])
        if filled and value:
            value = self._with_rival(field, row, self._signed(field, filled[0], value))
        elif filled or field.is_needed:
            value = self._from_note(field, row) or self._from_column(field, row)
        if value:
            confidence /= 1 + len(value.others)
            item.values[field.key] = Found(
                value.value, NOWHERE, value.span, confidence=confidence, readings=value.others
            )
        elif filled or field.key in self._mapping.composed:
            item.wanting[field.key] = filled and filled[1]
        elif above and self._is_ditto(field, row):
            item.values[field.key] = above
        elif field.takes_null and field.is_required:
            item.values[field.key] = Found(None, NOWHERE, confidence=confidence)
        elif field.is_required:
            blanks = [
                each
                for each in (False, "", 0)
                if field.key in self._sparse and field.validator.is_valid(each)
            ]
            if blanks:
                flags = frozenset(["ungrounded"] if field.kind == "number" else [])
                item.values[field.key] = Found(blanks[0], NOWHERE, flags=flags, confidence=confidence / 2)
            else:
                item.wanting[field.key] = None

    def _is_ditto(self, field: Field, row: Row) -> bool:
        """A date or a group's name is often written only in the first of its rows."""
        slots = self._mapping.sources.get(field.key, [])
        is_outer = field.level < len(self._mapping.listing.paths) - 1
        is_first = bool(slots) and slots[0] == next(iter(row.slots), None)
        return is_outer or (
            field.is_needed and field.key in self._sparse and (is_first or field.kind == "date")
        )

    def _from_note(self, field: Field, row: Row) -> Value | None:
        """A cell may say `see below`."""
        named = sorted((-likeness(field, slot.label), slot) for slot in row.slots if slot.label)
        values = (
            self._reader.read(field, row.slots[slot]) for lack, slot in named if -lack >= _NAMED_IN_NOTE
        )
        return next(filter(None, values), None) if field.kind != "string" else None

    def _from_column(self, field: Field, row: Row) -> Value | None:
        """Such as `debit` or `credit`, by which of two columns has the amount."""
        twins = (each for each in self._fields if len(self._mapping.sources.get(each.key, ())) > 1)
        for slot, cell in filter(None, (self._filled(each, row) for each in twins)):
            names = sorted(
                (share_in(str(each), slot.heading), str(each)) for each in field.own.get("enum", ())
            )
            if names and names[-1][0] >= 0.5:
                return Value(names[-1][1], (cell.start, cell.end))
        return None

    def _signed(self, field: Field, slot: Slot, value: Value) -> Value:
        """One field for debits and credits has to tell them apart, unless another does."""
        slots = self._mapping.sources[field.key]
        about = str(field.own.get("description", ""))
        is_debit = len(slots) > 1 and slot == max(
            slots, key=lambda each: share_in("debit", each.heading) - share_in("credit", each.heading)
        )
        if not is_debit or str(value.value).startswith("-"):
            return value
        negative = f"-{value.value}" if isinstance(value.value, str) else -value.value
        if not field.validator.is_valid(negative) or any(
            each.kind in ("listed", "boolean") for each in self._fields
        ):
            return value
        return (
            value._replace(value=negative)
            if re.search("(?i)negative|signed|minus", about)
            else value._replace(others=(negative,))
        )

    def _with_rival(self, field: Field, row: Row, value: Value) -> Value:
        cell = (slot := self._mapping.rivals.get(field.key)) and row.get(slot)
        other = self._reader.read(field, cell) if cell and cell.text else None
        return (
            value._replace(others=(*value.others, other.value))
            if other and other.value != value.value
            else value
        )


def completed(item: Item, answer: dict[str, Found], listing: Listing) -> bool:
    """Takes the model's values for what was wanting. For a misfit, only one from elsewhere will do."""
    taken = [each.span for each in item.values.values() if each.span]
    for field in (each for each in listing.fields if each.key in item.wanting):
        cell, own = item.wanting[field.key], answer.get(field.key)
        if own is None or own.value is None:
            is_good = bool(answer) and not field.is_needed and not (cell and re.search(r"\d", cell.text))
        elif not field.is_verbatim or (cell is None and field.kind == "string"):
            is_good = cell is None or "overruled" not in own.flags
        else:
            others = [*taken, *([(cell.start, cell.end)] if cell else [])]
            is_elsewhere = own.span and not any(overlap(own.span, other) for other in others)
            is_good = bool(is_elsewhere) and not own.flags
        if not is_good:
            return False
        item.values.update({field.key: own} if own else {})
    return True


def nested(items: list[dict[str, Found]], listing: Listing, level: int = 0) -> Found:
    """Rows that follow one another with the same outer values make one outer item."""
    fields = [each for each in listing.fields if each.level == level]
    is_last = level == len(listing.paths) - 1

    def key(values: dict[str, Found]) -> object:
        return id(values) if is_last else [values[each.key].text for each in fields if each.key in values]

    found = []
    for _, group in groupby(items, key):
        rows = list(group)
        item = Found({}, NOWHERE)
        for each in (each for each in fields if each.key in rows[0]):
            put(item, each.path, rows[0][each.key])
        found.append(
            item if is_last else put(item, listing.paths[level + 1], nested(rows, listing, level + 1))
        )
    return Found(found, NOWHERE)


def put(record: Found, path: Path, value: Found) -> Found:
    if not path:
        return value
    record = record if isinstance(record.value, dict) else Found({}, NOWHERE)
    record.value[path[0]] = put(record.value.get(path[0]) or Found({}, NOWHERE), path[1:], value)
    return record
