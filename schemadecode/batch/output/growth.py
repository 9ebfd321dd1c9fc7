"""Finds a job's saved rows again in an input that has changed."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from ..readers.entries import Entry, row_digest

_REACH = 8  # rows that are tried, since some may have changed or gone


class Saved(NamedTuple):
    row: int
    id: Any
    digest: str
    start: int  # of its line in the output
    line: int | None  # in the input as it was


class Match(NamedTuple):
    saved: Saved
    place: dict[str, Any]  # what its row now says of where it comes from


def matched(saved: list[Saved], entries: Iterable[Entry]) -> tuple[list[Match], list[Saved]]:
    """The rows that the input still has, in its order, and those that it has not."""
    by_digest: dict[str, deque[Saved]] = defaultdict(deque)
    for each in sorted(saved):
        by_digest[each.digest].append(each)
    # A row with no id of its own has its number, which a new row before it changes.
    numbered = deque(sorted(each for each in saved if each.id == each.row + 1))
    found: list[Match] = []
    for entry in entries:
        document, digests = entry.document, [entry.digest]
        while numbered and found and numbered[0].row <= found[-1].saved.row:
            numbered.popleft()
        if document.id == document.row + 1 and not by_digest.get(entry.digest):
            earlier = (document._replace(id=each.id) for each in islice(numbered, _REACH))
            digests = [row_digest(each, entry.kept) for each in earlier]
        if queue := next(filter(None, map(by_digest.get, digests)), None):
            place = {
                "id": document.id,
                "row": document.row,
                "line": document.line,
                "input_digest": entry.digest,
            }
            found.append(
                Match(queue.popleft(), place | {"file": entry.file, "duplicate_of": document.duplicate_of})
            )
    return found, sorted(each for queue in by_digest.values() for each in queue)
