"""A piece that begins inside a table is shown its header, and the heading that its rows are under."""

from __future__ import annotations

from bisect import bisect_left

from ...chunking.chunks import Piece
from ...chunking.excerpts import Excerpt
from .lines import lines_in
from .runs import HEADING, runs_in


def with_leads(source: str, pieces: list[Piece]) -> list[Piece]:
    if len(pieces) < 2:
        return pieces
    rows = sorted(
        ((row, run) for run in runs_in(lines_in(source)) for row in run.rows), key=lambda each: each[0].span
    )
    starts = [row.span[0] for row, _ in rows]

    def led(piece: Piece) -> Piece:
        index = bisect_left(starts, piece.start)
        if index == len(rows) or starts[index] >= piece.end:
            return piece
        row, run = rows[index]
        header = next((each for each in reversed(run.headers) if each.start < starts[index]), None)
        spans = [(each.start, each.end) for each in (header, row.above.get(HEADING)) if each]
        return piece._replace(
            lead=Excerpt.of_lines(source, sorted(each for each in spans if each[1] <= piece.start))
        )

    return list(map(led, pieces))
