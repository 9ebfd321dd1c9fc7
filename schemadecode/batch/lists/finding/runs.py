"""Finds the runs of like rows: under one header over any number of pages, or as cards with labels."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from statistics import median_high

from ..names import HAS_TOTAL, IS_CHARGE, IS_TOTAL
from .cards import Cards
from .lines import Cell, Line
from .slots import REST_OF, Slot, labelled, part_of, slots_of

HEADING = Slot("above", "")
_DATE_IN_WORDS = re.compile(r"\d+\W+\w+(\W+\d+)?|\w+\W+\d\d?(, \d+)?")
_PAGE = re.compile(r"(?:page )?\d{1,4} ?(?:/|of) ?\d{1,4}|page \d+", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_USUAL_PATTERN = 2  # rows with the same blank cells, if `Total Fitness` is to be one of them
_LONGEST_HEADING, _MOST_ABOVE = 80, 40


@dataclass
class Row:
    lines: list[Line]  # its own, and then its notes
    slots: dict[Slot, Cell]
    above: dict[Slot, Cell]
    caption: str  # the text that its table follows

    def get(self, slot: Slot) -> Cell | None:
        if slot.part in REST_OF:
            whole = self.get(slot._replace(part=""))
            return whole and part_of(whole, slot.part)
        return (self.above if slot.place == "above" else self.slots).get(slot)

    @property
    def span(self) -> tuple[int, int]:
        return self.lines[0].start, self.lines[-1].end


@dataclass
class Run:
    headings: tuple[str, ...]
    headers: list[Line] = field(default_factory=list)  # none if its headings are made up
    rows: list[Row] = field(default_factory=list)
    asides: list[Line] = field(default_factory=list)  # headings between its rows, and notes
    totals: list[Line] = field(default_factory=list)


def runs_in(lines: list[Line]) -> list[Run]:
    return _Finder(lines).runs


def is_header(line: Line) -> bool:
    """As far as it shows by itself."""
    texts = [each.text for each in line.filled]
    named = [each for each in texts if not _YEAR.fullmatch(each)]
    named = named if len(named) < len(texts) - 1 else texts
    has_digits = [bool(re.search(r"\d", each)) for each in named]
    is_short = all(
        len(each) <= _LONGEST_HEADING and not re.search(r"\d[\d.,/-]{4}|^[\W\d]*\d[\W\d]*$", each)
        for each in named
    )
    return len(set(texts)) > 1 and is_short and 2 * sum(has_digits) < len(texts)


class _Finder:
    def __init__(self, lines: list[Line]) -> None:
        self._runs: dict[object, Run] = {}
        self._by_whole: dict[int | None, Run] = {}
        self._last: Run | None = None
        self._above: dict[Slot, Cell] = {}
        self._caption, self._seen = "", set[str]()
        self._repeats = Counter(_masked(line) for line in lines if line.table is None)
        cards = Cards(lines)
        card: Row | None = None
        for table, group in groupby(lines, lambda line: line.table):
            part = list(group)
            if table is not None and part[0].start not in cards.slots:
                self._table(part)
                card = None
                continue
            for line in part:
                if (starter := cards.starter(line)) and not _is_total(line.filled):
                    card = Row([], {}, self._above, self._caption)
                    self._runs.setdefault(starter, Run((starter,))).rows.append(card)
                if card and line.start in cards.slots and not _is_total(line.filled):
                    card.lines.append(line)
                    card.slots = dict(cards.slots[line.start]) | card.slots
                    self._note(line, is_heading=False)  # it may be no card, but the head of a table
                else:
                    self._note(
                        line,
                        is_heading=self._repeats[_masked(line)] < 2
                        or not re.search(r"\d", line.cells[0].text),
                    )
        self.runs = [each for each in self._runs.values() if each.rows]

    def _note(self, line: Line, is_heading: bool) -> None:
        """What a line says may hold for the rows below it. Rows share the map, so it is never changed."""
        found = {Slot("above", label): value for cell in line.filled for label, value, _ in labelled(cell)}
        if len(cells := line.filled) == 2 and line.table is not None:
            found[Slot("above", cells[0].text.rstrip(":"))] = cells[1]
        is_repeated = (
            line.table is None
            and self._repeats[_masked(line)] > 1
            and self._last
            and cells[0].text in self._seen
        )
        if is_heading and not is_repeated and len(cells[0].text) <= _LONGEST_HEADING:
            found[HEADING], self._caption = cells[0], cells[0].text
        self._seen.add(cells[0].text)
        self._remember(found)

    def _remember(self, found: dict[Slot, Cell]) -> None:
        if found:
            kept = [each for each in self._above.items() if each[0] not in found]
            self._above = dict(kept[-_MOST_ABOVE:]) | found

    def _table(self, lines: list[Line]) -> None:
        rows = [line for line in lines if len(line.filled) > 1]
        usual = median_high(
            [len(line.filled) for line in rows if not is_header(line)]
            or [len(line.filled) for line in rows]
            or [2]
        )
        usual = max(usual, 3 * (len(lines[0].cells) > 3))  # a last page may have only totals
        figures = {
            at
            for at in range(len(lines[0].cells))
            if 2 * sum(_has_digits(line.cells[at]) for line in rows) >= len(rows)
        }
        patterns = Counter(
            _pattern(line)
            for line in rows
            if len(line.filled) > 2 and not any(HAS_TOTAL.search(each.text) for each in line.cells)
        )
        run = self._by_whole.get(lines[0].whole)
        row: Row | None = None
        header: Line | None = None
        is_summed, count = False, 0
        for index, line in enumerate(lines):
            cells = line.filled
            is_short = len(cells) < usual and patterns[_pattern(line)] < _USUAL_PATTERN
            if is_short and index in (0, len(lines) - 1) and _PAGE.fullmatch(cells[-1].text if cells else ""):
                continue  # the page's own header or footer
            if run and run.rows and not count and line.whole != line.table:
                rest = _less_headings(line, run.headings)
                if rest.filled and _goes_on(run.rows[-1], rest):
                    _lengthen(run.rows[-1], run.headings, rest)
                    run.headers += [line] * (rest is not line)
                    continue
            is_in_header = _is_below(header, line) or any(
                _is_below(line, each) and is_header(line) for each in lines[1:2] if not index
            )
            if is_in_header or self._begins(line, figures, run, usual):
                self._end(run, count)
                run = self._run(_headings(line, header), line)
                row, header, is_summed, count = None, line, False, 0
                continue
            header = None
            if _is_total(cells) or (is_short and _is_footer(cells, is_summed, lines[index + 1 :], usual)):
                is_summed, row = True, None
                (run.totals if run else []).append(line)
            elif len(cells) == 1 or (
                len(cells) == 2 < usual - 1 and figures and not any(each.is_figure for each in cells)
            ):
                self._aside(line, row, run)
            else:
                run = run or self._unheaded(line)
                slots = (
                    each
                    for pair in zip(run.headings, line.cells, strict=True)
                    for each in slots_of(Slot("column", pair[0]), pair[1])
                )
                run.rows.append(row := Row([line], dict(slots), self._above, self._caption))
                is_summed, count = False, count + 1
                if len(line.cells) == 2:
                    self._note(line, is_heading=False)
        self._end(run, count)
        if run and count > 1:
            self._by_whole[lines[0].whole] = self._last = run

    def _end(self, run: Run | None, count: int) -> None:
        """A header that only ever has one row below it is labels over their values."""
        if run and count == 1 and len(run.headers) >= len(run.rows):
            own = run.rows[-1].slots.items()
            self._remember({Slot("above", slot.heading): cell for slot, cell in own if not slot.label})

    def _aside(self, line: Line, row: Row | None, run: Run | None) -> None:
        self._note(line._replace(cells=line.filled[:1]), is_heading=True)
        (run.asides if run else []).append(line)
        if row:
            notes = {
                Slot("note", "", label.casefold()): value
                for cell in line.filled
                for label, value, _ in labelled(cell)
            }
            row.slots = notes | row.slots
            row.lines.append(line)

    def _begins(self, line: Line, figures: set[int], run: Run | None, usual: int) -> bool:
        """Whether it is a header. Below the first, that takes words where the rows have figures."""
        if _headings(line, None) in self._runs:
            return True
        worded = [at for at in figures if line.cells[at].text and not _has_digits(line.cells[at])]
        is_wide = len(line.filled) > 2 or len(line.filled) >= usual
        if not is_header(line) or not is_wide or _is_total(line.filled[:1]):
            return False
        is_distinct = len({line.cells[at].text for at in worded}) == len(worded)
        return run is None or (
            is_distinct
            and (len(worded) > 1 or len(worded) == len(figures) > 0)
            and not any(map(_has_digits, line.filled))
        )

    def _run(self, headings: tuple[str, ...], header: Line) -> Run:
        (run := self._runs.setdefault(headings, Run(headings))).headers.append(header)
        return run

    def _unheaded(self, line: Line) -> Run:
        """It goes on with the last table, if its cells are of the same kinds."""
        if (last := self._last) and len(last.headings) == len(line.cells):
            known = [
                {
                    _has_digits(row.lines[0].cells[at])
                    for row in last.rows[-20:]
                    if row.lines[0].cells[at].text
                }
                for at in range(len(line.cells))
            ]
            if all(
                _has_digits(cell) in kinds
                for cell, kinds in zip(line.cells, known, strict=True)
                if cell.text and kinds
            ):
                return last
        headings = tuple(f"column {at}" for at in range(1, len(line.cells) + 1))
        return self._runs.setdefault((headings, line.whole), Run(headings))


def _headings(line: Line, above: Line | None) -> tuple[str, ...]:
    """A header of two lines may have a heading over several columns. No two come out the same."""
    names = [each.text for each in line.cells]
    groups = [each.text for each in above.cells] if above else [""] * len(names)
    found: list[str] = []
    for at, name in enumerate(names):
        group = next(filter(None, groups[at::-1]), "")
        is_grouped = (
            name
            and group != name
            and (names.count(name) > 1 or not groups[at] or groups[at + 1 : at + 2] == [""])
        )
        name = f"{group} {name}".strip() if is_grouped else name or groups[at] or f"column {at + 1}"
        found.append(f"{name} ({at + 1})" if name in found else name)
    return tuple(found)


def _has_digits(cell: Cell) -> bool:
    return any(map(str.isdigit, cell.text))


def _is_below(header: Line | None, line: Line) -> bool:
    """Whether it is a header's second line: it repeats the first heading, and names a group's columns."""
    if header is None or header.cells[0].text != line.cells[0].text or not line.cells[0].text:
        return False
    return is_header(line) and any(
        not above.text and own.text for above, own in zip(header.cells, line.cells, strict=True)
    )


def _less_headings(line: Line, headings: tuple[str, ...]) -> Line:
    """With no rule between them, a repeated header takes the line below for its own."""
    pairs = list(zip(line.cells, headings, strict=True))
    if not all(cell.text.startswith(heading) for cell, heading in pairs):
        return line
    return line._replace(cells=[cell.part(len(heading), len(cell.text)) for cell, heading in pairs])


def _goes_on(row: Row, line: Line) -> bool:
    """Whether a page's first line is the rest of a row that the page before has cut."""
    pairs = list(zip(row.lines[0].cells, line.cells, strict=False))
    is_wrapped = all(old.text and not old.is_figure and not new.is_figure for old, new in pairs if new.text)
    return is_wrapped and not line.cells[0].text and 2 * len(line.filled) <= len(row.lines[0].filled)


def _lengthen(row: Row, headings: tuple[str, ...], line: Line) -> None:
    for slot, cell in zip((Slot("column", each) for each in headings), line.cells, strict=True):
        if cell.text:
            row.slots[slot] = row.slots[slot]._replace(text=f"{row.slots[slot].text} {cell.text}")


def _pattern(line: Line) -> tuple[bool, ...]:
    return tuple(bool(each.text) for each in line.cells)


def _masked(line: Line) -> str:
    return re.sub(r"\d+", "0", line.cells[0].text)


def _is_total(cells: list[Cell]) -> bool:
    """A row's own amount may have such a label, but not as its first words."""
    worded = [each.text for each in cells if not each.is_figure and not _DATE_IN_WORDS.fullmatch(each.text)]
    return bool(worded and IS_TOTAL.fullmatch(worded[0])) and any(map(_has_digits, cells))


def _is_footer(cells: list[Cell], is_summed: bool, later: list[Line], usual: int) -> bool:
    """Of a line with fewer cells than a row has. Tax and the like follow a total, or end the table."""
    words = [each for each in cells if not each.is_figure and any(map(str.isalpha, each.text))]
    if len(words) == len(cells):
        return False
    is_last = all(len(line.filled) < usual for line in later[:8])
    if (
        len(words) <= 1
        and len(cells) <= 3
        and is_last
        and (is_summed or any(IS_CHARGE.match(each.text) for each in cells))
    ):
        return True
    return len(words) == 1 and words[0] is cells[0] and bool(HAS_TOTAL.search(words[0].text))
