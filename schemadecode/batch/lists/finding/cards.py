"""Records whose every value has its own label: the cards of a report, or blocks of `Name: value` lines."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from .lines import Cell, Line
from .slots import Slot, labelled, slots_of

_LEAST = 2  # times that a label comes, with as many different values


class Cards:
    def __init__(self, lines: list[Line]) -> None:
        pairs = {line.start: list(_pairs(line)) for line in lines}
        values: dict[str, set[str]] = defaultdict(set)
        for label, value in (pair for found in pairs.values() for pair in found):
            values[label].add(value.text)
        known = {label for label, found in values.items() if len(found) >= _LEAST}
        self.slots: dict[int, list[tuple[Slot, Cell]]] = {}  # by the start of each line of a card
        self._firsts: dict[int, str] = {}
        for table, group in groupby(lines, lambda line: line.table):
            part = list(group)
            has_labels = {
                line.start
                for line in part
                if _is_labelled(line, [each for each in pairs[line.start] if each[0] in known])
            }
            if table is not None and (part[0].start not in has_labels or 3 * len(has_labels) < len(part)):
                continue
            for line in (each for each in part if table is not None or each.start in has_labels):
                own = pairs[line.start]
                self.slots[line.start] = [
                    each for label, value in own for each in slots_of(Slot("column", label), value)
                ]
                notes = (each for cell in line.filled for each in labelled(cell))
                self.slots[line.start] += (
                    (Slot("note", "", label.casefold()), value) for label, value, _ in notes
                )
                self._firsts[line.start] = own[0][0] if line.start in has_labels else ""
        self._starters = self._first_labels(lines)

    def starter(self, line: Line) -> str | None:
        """The label with which a card begins at this line, if one does."""
        return label if (label := self._firsts.get(line.start)) in self._starters else None

    def _first_labels(self, lines: list[Line]) -> set[str]:
        """Of the labels that stand together, the one that most often begins a block of lines."""
        blocks: list[list[str]] = []
        end = -9
        for line in (each for each in lines if each.start in self._firsts):
            blocks += [[]] * (line.start > end + 1)
            blocks[-1] += filter(None, [self._firsts[line.start]])
            end = line.end
        begun = Counter(block[0] for block in blocks if block)
        beaten = {
            label
            for block in blocks
            for label in block[1:]
            if begun[label] <= begun[block[0]] and label != block[0]
        }
        if all(len(block) < 2 for block in blocks):  # each line stands apart
            return {label for label, _ in begun.most_common(1)}
        return {block[0] for block in blocks if block and (len(block) > 1 or len(begun) == 1)} - beaten


def _is_labelled(line: Line, pairs: list[tuple[str, Cell]]) -> bool:
    return 2 * len(pairs) >= len(line.filled) + (len(line.filled) > 2)


def _pairs(line: Line) -> Iterator[tuple[str, Cell]]:
    """A label has a colon, or the first line of its cell, or the first of two cells."""
    cells = line.filled
    if (
        len(cells) == len(line.cells) == 2
        and not any(map(str.isdigit, cells[0].text))
        and ": " not in cells[0].text
    ):
        yield cells[0].text.rstrip(":"), cells[1]
        return
    for label, value in zip(cells, [*cells[1:], None], strict=True):
        first = label.lines[0].text
        if value and first == label.text and first.endswith(":"):
            yield first.rstrip(":"), value
        elif label.breaks and not any(map(str.isdigit, first)) and ": " not in first:
            yield first.rstrip(":"), label.part(label.breaks[0], len(label.text))
        elif ":" in label.text:
            yield from ((name, own) for name, own, _ in labelled(label) if f"{name}:" in label.text)
