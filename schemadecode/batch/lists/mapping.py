"""Which place of a run's rows each field comes from. Types rule out; names and the model's reading choose."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from ...decoding.evidence.spans import overlap
from ..chunking.excerpts import Excerpt
from ..chunking.merging import Found
from .finding.lines import Cell
from .finding.runs import HEADING, Row, Run
from .finding.slots import LEAD, REST_OF, Slot
from .names import likeness, share_in, words_of
from .reading import Reader, is_blank
from .shapes import Field, Listing

Answers = Callable[[list[Excerpt]], list[dict[str, Found]]]

_SAMPLES, _TRIED = 5, 60  # rows that the model reads, and that types are tried on
_LEAST_FIT, _MOSTLY = 0.5, 0.8  # shares of the rows
NAMED = 0.5  # a likeness from which a heading is taken to name a field
_NAME_WEIGHT, _ORDER_WEIGHT = 2.5, 0.15  # beside the model's agreement, which has 1
_LEAST_FOR_OPTIONAL = 0.9  # a small model fills a field with whatever is there
_COUNTING = {"number", "no", "id", "year", "unit", "code", "week", "day"}  # numbers that name a group
_LEVEL = 0.08  # of two likenesses


@dataclass
class Mapping:
    listing: Listing
    sources: dict[str, list[Slot]]  # by key. Of several, each row fills one
    rivals: dict[str, Slot] = field(default_factory=dict)  # that fit as well
    confidence: dict[str, float] = field(default_factory=dict)
    composed: set[str] = field(default_factory=set)  # the model writes these for each row
    evidence: float = 0.0  # of the names, from 0 to 1
    agreement: float = 0.0  # of the model

    @property
    def above(self) -> list[Slot]:
        return [slot for slots in self.sources.values() for slot in slots if slot.place == "above"]

    def described(self) -> dict[str, Any]:
        def source(key: str) -> str | None:
            return (
                "the model"
                if key in self.composed
                else " or ".join(map(str, self.sources.get(key, ()))) or None
            )

        return {
            "list": self.listing.pointer,
            "fields": {each.key: source(each.key) for each in self.listing.fields},
            "agreement": round(self.agreement, 2),
        }


def as_text(row: Row, above: list[Slot]) -> Excerpt:
    """As the model is shown a row."""
    cells = [(slot.heading, cell) for slot in above if (cell := row.get(slot._replace(part="")))]
    cells += (
        (slot.heading, cell) for slot, cell in row.slots.items() if slot == Slot("column", slot.heading)
    )
    cells += (
        ("", cell)
        for line in row.lines[1:]
        if len(line.filled) == 1 and row.lines[0].table is not None
        for cell in line.filled
    )
    lines = [("\n", f"{name}: " * bool(name), cell[:3]) for name, cell in dict.fromkeys(cells) if cell.text]
    return Excerpt.of([piece for line in lines for piece in line][1:])


class Mapper:
    """For one run and one list."""

    def __init__(self, run: Run, listing: Listing, reader: Reader, taught: dict[str, set[str]]) -> None:
        """`taught`: for each key, the headings that worked examples have its values under."""
        self._run, self._listing, self._reader, self._taught = run, listing, reader, taught
        self._rows = run.rows[:: len(run.rows) // _TRIED + 1]
        self._has_headings = len({row.above.get(HEADING) for row in run.rows}) > 1
        self._slots = list(self._usual_slots())
        self._fields = [each for each in listing.fields if each.kind != "other" and each.column is not False]
        self._names = {
            (each.key, slot): self._name(each, slot) for each in self._fields for slot in self._slots
        }
        self._options = {
            each.key: [slot for slot in self._slots if self._may_give(slot, each)] for each in self._fields
        }
        self._votes: Counter[tuple[str, Slot]] = Counter()

    @property
    def layout(self) -> object:
        """Runs that have the same share a mapping."""
        above = {
            (key, slot)
            for key, slots in self._options.items()
            for slot in slots
            if slot.place == "above" and slot != HEADING
        }
        return (
            self._listing.pointer,
            self._run.headings,
            frozenset(above),
            bool(self._run.headers) or tuple(map(len, self._options.values())),
        )

    def by_names(self) -> Mapping:
        mapping = Mapping(self._listing, self._assigned())
        fields = [each for each in self._fields if each.is_needed or each.key in mapping.sources]
        named = [
            max(
                (
                    self._names[each.key, slot._replace(part="") if slot.part in REST_OF else slot]
                    for slot in mapping.sources.get(each.key, ())
                ),
                default=0.0,
            )
            for each in fields
        ]
        above = sum(
            mapping.sources[each.key][0].place == "above"
            for each in self._fields
            if each.key in mapping.sources and each.level == len(self._listing.paths) - 1
        )
        mapping.evidence = (
            sum(named) / max(len(fields), 2, len(self._fields) / 2) * (2 * above <= len(mapping.sources))
        )
        return mapping

    def with_model(self, answers: Answers) -> Mapping:
        rows = self._samples()
        above = list(
            dict.fromkeys(slot for slots in self._options.values() for slot in slots if slot.place == "above")
        )
        named = self.by_names().sources
        is_open = any(each.key not in named or named[each.key] == [HEADING] for each in self._fields)
        found = answers(
            [as_text(row, [each for each in above if each != HEADING or is_open]) for row in rows]
        )
        for each in self._fields:
            for slot in self._with_parts(each):
                asked = [
                    (cell, answer.get(each.key))
                    for row, answer in zip(rows, found, strict=True)
                    if (cell := row.get(slot)) and cell.text
                ]
                self._votes[each.key, slot] = sum(self._agrees(each, *pair) for pair in asked) / max(
                    len(asked), 1
                )  # type: ignore[assignment]
        mapping = self.by_names()
        for each in self._listing.fields:
            written = [own for answer in found if (own := answer.get(each.key)) and own.value is not None]
            is_composed = not each.is_verbatim and 2 * len(written) > len(found)
            if (
                each.key not in mapping.sources
                and not isinstance(each.column, str)
                and (each.is_needed or each.column is False or is_composed)
            ):
                mapping.composed.add(each.key)
        shares = {key: self._votes[key, slots[0]] for key, slots in mapping.sources.items()}
        mapping.agreement = fmean(shares.values() or [0])
        for each in (each for each in self._fields if each.key in shares):
            name = self._names.get((each.key, mapping.sources[each.key][0]), 0.0)
            mapping.confidence[each.key] = 0.99 - 0.7 * (1 - 0.9 * name) * (1 - 0.8 * shares[each.key])
            mapping.rivals |= {each.key: rival} if (rival := self._rival(each, mapping)) else {}
        return mapping

    def _usual_slots(self) -> Iterator[Slot]:
        counts = Counter(slot for row in self._rows for slot in (*row.slots, *row.above))
        for slot, count in counts.items():
            is_whole = slot == Slot("column", slot.heading)
            if is_whole and counts[slot._replace(part=LEAD)] >= _MOSTLY * count:
                continue  # its further lines are other values
            if is_whole or count >= (_MOSTLY if slot.place == "column" else _LEAST_FIT) * len(self._rows):
                yield slot

    def _name(self, field: Field, slot: Slot) -> float:
        if isinstance(field.column, str):
            return float(words_of(field.column) == words_of(slot.name) and slot.part in ("", LEAD))
        if slot.name in self._taught.get(field.key, ()):
            return 1.2
        own = likeness(field, slot.name)
        if slot.label and slot.heading:
            own = max(own, 0.9 * likeness(field, f"{slot.heading} {slot.label}"))
        return own * {"column": 1, "note": 0.9, "above": 0.8}[slot.place] * (0.95 if slot.label else 1)

    def _may_give(self, slot: Slot, field: Field) -> bool:
        """What stands beside the rows serves only a field that it names."""
        name = self._names[field.key, slot]
        if isinstance(field.column, str):
            return name > 0
        is_inner = field.level == len(self._listing.paths) - 1
        if (
            slot.place == "above"
            and is_inner
            and field.kind == "number"
            and not set(words_of(field.key)) & _COUNTING
        ):
            return False  # an amount above the rows is some other row's
        is_own = slot.place == "column" and (not slot.label or field.kind == "date")
        if slot == HEADING:
            is_own = field.kind in ("string", "listed", "date") and self._has_headings
            is_own |= not is_inner
        return (is_own or name >= NAMED) and self._fit(field, slot) >= (
            _LEAST_FIT if name >= NAMED else _MOSTLY
        )

    def _cells(self, field: Field, slot: Slot) -> list[Cell]:
        return [cell for row in self._rows if (cell := row.get(slot)) and not is_blank(field, cell)]

    def _fit(self, field: Field, slot: Slot) -> float:
        """A column with nothing in it fits a field that may be empty."""
        cells = self._cells(field, slot)
        if not cells:
            return _LEAST_FIT * (not field.is_needed or field.kind == "boolean")
        return sum(self._reader.read(field, cell) is not None for cell in cells) / len(cells)

    def _score(self, field: Field, slot: Slot) -> float:
        name, cells = self._names.get((field.key, slot), 0.0), self._cells(field, slot)
        score = _NAME_WEIGHT * name + self._votes[field.key, slot]
        if field.kind == "string" and "pattern" not in field.own and name < NAMED:
            score -= (
                0.6 * (1 - self._votes[field.key, slot]) * fmean([each.is_figure for each in cells] or [1])
            )
        elif field.kind not in ("string", "number"):  # few columns fit such a field
            score += 0.5
        if slot == HEADING:
            score += 1.0 if field.level < len(self._listing.paths) - 1 else -0.2
        elif slot.heading in self._run.headings:
            places = (
                self._run.headings.index(slot.heading) / len(self._run.headings),
                self._fields.index(field) / len(self._fields),
            )
            score += _ORDER_WEIGHT * (1 - abs(places[0] - places[1]))
        return score - 0.3 * field.is_needed * (1 - len(cells) / len(self._rows))

    def _assigned(self) -> dict[str, list[Slot]]:
        scored = [
            (self._score(each, slot), each, slot) for each in self._fields for slot in self._options[each.key]
        ]
        chosen: dict[str, Slot] = {}
        for score, each, slot in sorted(scored, key=lambda each: -each[0]):
            is_free = isinstance(each.column, str) or not any(
                self._overlap(slot, other) for other in chosen.values()
            )
            if (
                each.key not in chosen
                and is_free
                and score >= (-0.3 if each.is_needed else _LEAST_FOR_OPTIONAL)
            ):
                chosen[each.key] = slot
        for each in (each for each in self._fields if each.key not in chosen):
            # An amount that no name explains may be the other of a pair.
            optional = (chosen[own.key] for own in self._fields if own.key in chosen and not own.is_needed)
            twins = [twin for slot in optional for twin in self._twin(each, slot, chosen)]
            if twins:
                chosen[each.key] = twins[0]
            else:
                self._take_part(each, chosen)
        return {
            each.key: [chosen[each.key], *self._twin(each, chosen[each.key], chosen) * each.is_needed]
            for each in self._fields
            if each.key in chosen
        }

    def _overlap(self, first: Slot, second: Slot) -> bool:
        pairs = ((row.get(first), row.get(second)) for row in self._rows[:5])
        return first == second or any(
            a and b and overlap((a.start, a.end), (b.start, b.end)) for a, b in pairs
        )

    def _with_parts(self, field: Field) -> Iterator[Slot]:
        yield from self._options[field.key]
        for slot in (
            each for each in self._slots if not each.label and not each.part and each.place != "note"
        ):
            for part in (
                slot._replace(part=each)
                for each in REST_OF
                if slot.place == "column" or (slot == HEADING and self._has_headings)
            ):
                is_less = sum(row.get(part) != row.get(slot) for row in self._rows) >= _MOSTLY * len(
                    self._rows
                )
                if is_less and self._fit(field, part) >= _MOSTLY:
                    yield part

    def _take_part(self, field: Field, chosen: dict[str, Slot]) -> None:
        """Two fields share a cell. The one that had all of it keeps the rest."""

        def score(slot: Slot) -> float:
            name = max(
                share_in(field.key, f"{slot.heading} {slot.part}") - share_in(field.key, slot.heading),
                likeness(field, slot.heading) / 2,
            )
            return (
                self._votes[field.key, slot]
                + name
                + 0.5 * (field.kind != "string" or "pattern" in field.own)
                + 0.01 * list(REST_OF).index(slot.part)
            )

        parts = [
            each for each in self._with_parts(field) if each.part in REST_OF and each not in chosen.values()
        ]
        if (
            parts
            and not isinstance(field.column, str)
            and score(best := max(parts, key=score))
            >= (0.5 if field.is_needed else _LEAST_FOR_OPTIONAL + 0.2)
        ):
            chosen |= {
                key: best._replace(part=REST_OF[best.part])
                for key, slot in chosen.items()
                if slot == best._replace(part="")
            }
            chosen[field.key] = best

    def _twin(self, field: Field, own: Slot, chosen: dict[str, Slot]) -> list[Slot]:
        """The other of two columns, such as debits and credits, of which each row fills one."""
        others = (
            each
            for each in self._options[field.key]
            if each not in chosen.values() and each.place == "column"
        )
        filled = [not is_blank(field, row.get(own)) for row in self._rows]
        if field.kind != "number" or all(filled) or not any(filled):
            return []
        return [each for each in others if [is_blank(field, row.get(each)) for row in self._rows] == filled][
            :1
        ]

    def _rival(self, field: Field, mapping: Mapping) -> Slot | None:
        own, taken = (
            mapping.sources[field.key][0],
            [slot for slots in mapping.sources.values() for slot in slots],
        )
        name = self._names.get((field.key, own), 0.0)
        for slot in self._options[field.key] if own.part not in REST_OF else ():
            is_level = abs(self._names[field.key, slot] - name) < _LEVEL and slot.place == own.place
            is_level &= name >= NAMED or self._score(field, own) - self._score(field, slot) < 0.4
            if is_level and self._cells(field, slot) and not any(self._overlap(slot, each) for each in taken):
                return slot
        return None

    def _samples(self) -> list[Row]:
        """First one for each pattern of blank cells, and then some from all over the run."""
        kinds = {tuple(bool(cell.text) for cell in row.lines[0].cells): row for row in reversed(self._rows)}
        varied = sorted(kinds.items(), key=lambda each: -sum(each[0]))[: _SAMPLES - 1]
        rows = [*(row for _, row in varied), *self._rows[:: max(len(self._rows) // _SAMPLES, 1)]]
        return list({id(row): row for row in rows}.values())[:_SAMPLES]

    def _agrees(self, field: Field, cell: Cell, answer: Found | None) -> float:
        """A quote of only some of a cell's words counts for less."""
        if answer is None or answer.value is None:
            return 0.0
        if (own := self._reader.read(field, cell)) and answer.value in (own.value, *own.others):
            return 1.0
        return 0.6 * bool(answer.span and overlap(answer.span, (cell.start, cell.end)))
