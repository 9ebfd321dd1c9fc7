"""A page's words and rules as blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median

from ..blocks import Block, Paragraph, Table
from .aligned import borders_of, fits, table_ranges
from .columns import regions
from .grids import merged, ruled_tables
from .joining import joined
from .marks import Line, Phrase, Placed, Rect, phrases_of
from .rows import Rows, Strip, cells_of

_APART = 0.6  # the gap between paragraphs, in heights of a line


class Pages:
    """It lays out a document's pages in turn, since a table may go on where its header is not repeated."""

    def __init__(self) -> None:
        self._before: list[list[float]] = []  # the columns' borders in the last page's tables
        self._borders: list[list[float]] = []

    def turn(self) -> None:
        self._before, self._borders = self._borders, []

    def blocks(
        self, words: list[Placed], rules: Sequence[Rect] = (), shades: Sequence[Rect] = ()
    ) -> Iterator[Block]:
        """Lengths are in points, or near that. `shades` are areas with a colour behind the text."""
        if not words:
            return
        height = median(word.height for word in words)
        levels, uprights = (merged(list(rules), 0.3 * height, is_level) for is_level in (True, False))
        phrases = phrases_of(
            words, sorted(each for each in uprights if each.bottom - each.top > 1.1 * height)
        )
        ruled = ruled_tables(phrases, levels, uprights, 0.3 * height)
        taken = {id(phrase) for each in ruled for phrase in each.phrases}
        phrases = [each for each in phrases if id(each) not in taken]
        for (left, top, right, _), blocks, _ in ruled:
            phrases.append(Phrase([], left, top, right, top + height, blocks))
        edges = [Rect(each.left, y, each.right, y) for each in shades for y in (each.top, each.bottom)]
        levels += merged(edges, 0.3 * height, is_level=True)
        for lines in regions(phrases, levels):
            start = 0
            for part in table_ranges(lines):
                yield from _paragraphs(lines[start : part.start])
                yield self._table(lines[part.start : part.stop], levels)
                start = part.stop
            yield from _paragraphs(lines[start:])

    def _table(self, lines: list[Line], levels: list[Rect]) -> Table:
        borders = borders_of(lines)
        known = (each for each in reversed(self._before) if len(each) >= len(borders) and fits(lines, each))
        self._borders.append(borders := next(known, borders))
        left, right = (
            min(line.phrases[0].left for line in lines),
            max(line.phrases[-1].right for line in lines),
        )
        rules = sorted(
            each.top
            for each in levels
            if min(each.right, right) - max(each.left, left) > 0.7 * (right - left)
        )
        rows = Rows([Strip.of(line, borders) for line in lines]).between(rules)
        return Table([cells_of(row, len(borders) + 1) for row in rows], tuple(borders))


def _paragraphs(lines: list[Line]) -> Iterator[Block]:
    held: list[list[Phrase]] = []
    bottom = 0.0
    for line in lines:
        blocks = [block for phrase in line.phrases for block in phrase.blocks]
        if held and (blocks or line.top - bottom > _APART * line.height):
            yield Paragraph(joined(held), True)
            held = []
        yield from blocks
        held.append([phrase for phrase in line.phrases if phrase.words])
        bottom = line.bottom
    yield Paragraph(joined(held), True)
