"""Tables without upright rules, found from how their phrases line up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from .marks import Line, Phrase
from .rows import Strip

# In heights of a line.
_ALIGNED, _FARTHEST = 0.35, 3.0
_MOST_STRAY, _MOST_WRAPPED = 4, 12  # lines in a row that do not show the columns
_LEAST_LIKENESS = 4  # of two lines: a point for each pair of phrases one over the other, two if aligned

Stretch = tuple[float, float]


def table_ranges(lines: list[Line]) -> list[range]:
    """Each grows from the two lines that are most alike."""
    seeds = [
        (likeness, -first, second)
        for first in range(len(lines))
        for second in _next_full(lines, first)
        if (likeness := _likeness(lines[first], lines[second])) >= _LEAST_LIKENESS
    ]
    is_free, found = [not any(each.blocks for each in line.phrases) for line in lines], []
    for _, first, second in sorted(seeds, reverse=True):
        if all(is_free[-first : second + 1]):
            table = _Growing(lines, -first, second)
            end = table.grown(second, 1, is_free) + 1
            found.append(range(table.grown(-first, -1, is_free), end))
            is_free[found[-1].start : end] = [False] * len(found[-1])
    return sorted(found, key=lambda each: each.start)


def _next_full(lines: list[Line], first: int) -> Iterator[int]:
    if len(lines[first].phrases) < 2:
        return
    for count, second in enumerate(range(first + 1, min(first + _MOST_WRAPPED, len(lines)))):
        line = lines[second]
        if line.top - lines[second - 1].bottom > _FARTHEST * line.height:
            return
        if len(line.phrases) > 1:
            yield second
            if count > _MOST_STRAY or (count and len(lines[first].phrases) < 4):
                return
        elif (
            len(lines[first].phrases) < 4
            and sum(_meets(_stretch(each), line.phrases[0]) for each in lines[first].phrases) > 1
        ):
            return


def _stretch(phrase: Phrase) -> Stretch:
    return phrase.left, phrase.right


def _meets(column: Stretch, phrase: Phrase) -> bool:
    return column[0] < phrase.right and phrase.left < column[1]


def _is_aligned(column: Stretch, phrase: Phrase) -> bool:
    left, right = phrase.left - column[0], phrase.right - column[1]
    return min(abs(left), abs(right), abs(left + right) / 2) < _ALIGNED * phrase.height


def _is_within(column: Stretch, phrase: Phrase) -> bool:
    return _is_aligned(column, phrase) or column[0] < phrase.left < phrase.right < column[1]


def _likeness(first: Line, second: Line) -> int:
    pairs = [
        (at, other)
        for at, above in enumerate(first.phrases)
        for other, below in enumerate(second.phrases)
        if above.left < below.right and below.left < above.right
    ]
    if any(len({pair[side] for pair in pairs}) < len(pairs) for side in (0, 1)):
        return 0
    return len(pairs) + sum(
        _is_aligned(_stretch(first.phrases[at]), second.phrases[other]) for at, other in pairs
    )


class _Growing:
    def __init__(self, lines: list[Line], first: int, second: int) -> None:
        self._lines = lines
        self._columns: list[Stretch] = []
        self._gaps = [lines[at + 1].top - lines[at].bottom for at in range(first, second)]
        self._has_figures = any(each.is_figure for each in lines[second].phrases)
        self._widen(lines[first])
        self._widen(lines[second])

    def grown(self, end: int, step: int, is_free: list[bool]) -> int:
        """Its last line in one direction."""
        at, strays, is_near, widest = end + step, 0, True, self._lines[end]  # of the last row's lines
        while 0 <= at < len(self._lines) and is_free[at] and abs(at - end) <= _MOST_WRAPPED:
            line, before = self._lines[at], self._lines[at - step]
            gap = max(line.top - before.bottom, before.top - line.bottom)
            height, usual = min(line.height, before.height), max(median(self._gaps), 0)
            if gap > max(_FARTHEST * height, 2 * usual) or strays > _MOST_STRAY:
                break
            is_near &= gap < max(height, 1.4 * usual + 0.5 * height)
            hits = [[each for each in self._columns if _meets(each, phrase)] for phrase in line.phrases]
            if step < 0 and gap > 0.5 * height and self._is_header(widest, line):
                break
            if len(hits) > 1 and self._is_row(line, hits, is_near):
                self._widen(line)
                self._gaps.append(gap)
                end, strays, is_near = at, 0, True
                widest = line if gap > 0.5 * height or len(hits) >= len(widest.phrases) - 1 else widest
            elif len(hits) > 1 or len(hits[0]) != 1:
                strays += 1
            elif at == end + step and gap < 0.5 * height and _is_within(hits[0][0], line.phrases[0]):
                is_title = step < 0 and gap > 0 and hits[0][0] == min(self._columns)
                end = end if is_title else at  # or it is the rest of a wrapped cell
            at += step
        return end

    def _is_header(self, line: Line, above: Line) -> bool:
        """Words over figures are the top, unless the line above has the very same columns."""
        is_named = 2 * len(line.phrases) > len(self._columns) and not any(
            each.is_figure for each in line.phrases
        )
        same = all(any(_is_aligned(_stretch(each), own) for each in line.phrases) for own in above.phrases)
        return self._has_figures and is_named and not (same and 2 * len(above.phrases) > len(line.phrases))

    def _is_row(self, line: Line, hits: list[list[Stretch]], is_near: bool) -> bool:
        single = [
            (found[0], phrase) for found, phrase in zip(hits, line.phrases, strict=True) if len(found) == 1
        ]
        aligned = sum(_is_aligned(*pair) for pair in single)
        if max(map(len, hits)) <= 1 and len({column for column, _ in single}) == len(single):
            return 2 * (len(single) + (len(hits) > 2)) >= len(hits) if is_near else 2 * aligned > len(hits)
        # It has a merged cell, or shows that one of the columns is two.
        return is_near and 2 * aligned >= len(hits) and (aligned > 2 or len(hits) < len(self._columns))

    def _widen(self, line: Line) -> None:
        for phrase in line.phrases:
            hits = [at for at, each in enumerate(self._columns) if _meets(each, phrase)]
            if not hits:
                self._columns.append(_stretch(phrase))
            elif len(hits) == 1:
                left, right = self._columns[hits[0]]
                self._columns[hits[0]] = min(left, phrase.left), max(right, phrase.right)


def borders_of(lines: list[Line]) -> list[float]:
    """The fewest that part each line's phrases, where they cross the fewest."""
    phrases = [phrase for line in lines for phrase in line.phrases]
    gaps: list[tuple[float, float, int]] = []
    changes: Counter[float] = Counter()
    most = max(len(line.phrases) for line in lines)
    for line in (each for each in lines if 3 * len(each.phrases) > most or len(each.phrases) == 1):
        weight = len(line.phrases) ** 2  # a full row says more than a note that runs across the table
        gaps += ((a.right, b.left, weight) for a, b in pairwise(line.phrases) if a.right < b.left)
        for phrase in line.phrases:
            changes.update({phrase.left: weight, phrase.right: -weight})
    stretches, crossing = [], 0
    for left, right in pairwise(sorted(changes)):
        crossing += changes[left]
        stretches.append((crossing, right - left, (left + right) / 2))
    found: list[float] = []
    # A narrow gap says most about its border. A heading to the left of its figures leaves a wide one.
    for left, right, _ in sorted(gaps, key=lambda gap: gap[1] - gap[0]):
        if not any(left < border < right for border in found):
            inside = [each for each in stretches if left < each[2] < right]
            crossing, _, best = min(inside)
            found += [best] * (sum(weight for start, end, weight in gaps if start < best < end) >= crossing)
    for border in (x for count, _, x in stretches if not count):
        found += [border] * _parts_figures(border, found, phrases)
    return sorted(found)


def _parts_figures(border: float, others: list[float], phrases: list[Phrase]) -> bool:
    """As debits and credits, which no line has both of."""
    left = max((each for each in others if each <= border), default=-1e9)
    right = min((each for each in others if each >= border), default=1e9)
    return all(
        any(start < each.left and each.right < end and each.is_figure for each in phrases)
        for start, end in ((left, border), (border, right))
    )


def fits(lines: list[Line], borders: list[float]) -> bool:
    """Whether the columns of a table on the page before will do for these lines."""
    strips = [Strip.of(line, borders) for line in lines]
    misfits = sum(bool(each.reach) or len(each.cells) < len(each.line.phrases) for each in strips)
    used = {at for each in strips for at in each.cells}
    return 10 * misfits <= len(strips) and 3 * len(used) >= 2 * (len(borders) + 1)
