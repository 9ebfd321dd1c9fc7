"""Which list a run's rows are for. Of two with like items, the heading above each table names one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from .finding.runs import Row, Run
from .mapping import NAMED, Mapper, Mapping
from .names import share_in
from .shapes import Listing

_LEVEL = 0.1  # of two mappings' evidence


class Section(NamedTuple):
    run: Run
    mapper: Mapper
    named: Mapping  # by names alone
    is_in_doubt: bool = False  # another list fits as well, and nothing says which


def sections_of(
    run: Run, listings: list[Listing], mapper_for: Callable[[Run, Listing], Mapper]
) -> Iterator[Section]:
    fits = [Section(run, mapper := mapper_for(run, each), mapper.by_names()) for each in listings]
    best = max(each.named.evidence for each in fits)
    level = [each for each in fits if each.named.evidence > best - _LEVEL]
    if len(level) == 1:
        yield level[0]
        return
    rows: dict[int | None, list[Row]] = {}
    at = None
    for row in run.rows:  # under a page's own header, they go on as before
        shares = [_share(each.named.listing, row.caption) for each in level]
        at = shares.index(max(shares)) if max(shares) >= NAMED and shares.count(max(shares)) == 1 else at
        rows.setdefault(at, []).append(row)
    for at, own in rows.items():
        listing = (
            max(level, key=lambda each: each.named.evidence) if at is None else level[at]
        ).named.listing
        mapper = mapper_for(part := replace(run, rows=own), listing)
        yield Section(part, mapper, mapper.by_names(), is_in_doubt=at is None and best >= NAMED)


def _share(listing: Listing, caption: str) -> float:
    return max(share_in(" ".join(listing.paths[0][-1:]), caption), share_in(caption, listing.about))
