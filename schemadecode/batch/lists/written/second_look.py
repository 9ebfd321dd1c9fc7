"""A list that the model writes does not close over a like line unseen: it is asked about each by itself."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

from ....decoding.evidence.spans import overlap
from ....requests.request import Request
from ....scheduling.runtime import Runtime
from ....settings.model import Example
from ...asking import Asker, Steps
from ...chunking.excerpts import Excerpt
from ...chunking.merging import Found
from ...output.values import as_written
from ..finding.lines import Line, lines_in
from ..items import nested
from ..questions import Questions
from ..shapes import Listing, Path
from .counts import orders_in, with_count
from .passages import Passage, Stretch, stretches

_TOKEN = re.compile(r"[^\s|]*\w[^\s|]*")
_LEAST_UNWRITTEN = 4  # like lines, if the model has written none of them
_MOST_EXAMPLES = 16


class Looked(NamedTuple):
    found: Found  # the very same, if nothing has changed
    missed: dict[str, list[list[int]]]
    changes: list[dict[str, Any]]


class SecondLook:
    def __init__(self, runtime: Runtime, request: Request, listings: list[Listing]) -> None:
        self._listings = [each for each in listings if len(each.paths) == 1]
        self._questions, self._orders = {}, {}
        for each in self._listings:
            examples = tuple(islice(_examples(request, each), _MOST_EXAMPLES))
            schema = {"anyOf": [each.row_schema, {"type": "null"}]}
            self._questions[each.pointer] = Questions(runtime, request, schema, examples)
            self._orders[each.pointer] = orders_in((own.text, own.value) for own in examples)

    def taken(self, asker: Asker, lines: list[Line], record: Found) -> Steps[Looked]:
        looked = Looked(record, {}, [])
        for listing in self._listings if len(lines) > 1 else ():
            written = _at(looked.found, listing.paths[0])
            if written and isinstance(written.value, list):
                found = list(stretches(lines, listing))
                if own := _its_stretch(found, written.value, is_only=len(self._listings) == 1):
                    looked = yield from self._mended(asker, looked, listing, written, own)
        return looked

    def _mended(
        self, asker: Asker, looked: Looked, listing: Listing, written: Found, stretch: Stretch
    ) -> Steps[Looked]:
        source = asker.document.source
        by_passage, others = _placed(written.value, stretch.passages)
        dropped = [item for _, item in others if _is_no_item(item, stretch, by_passage)]
        others = [each for each in others if not any(each[1] is item for item in dropped)]
        # A line with several items is left as it was written.
        asked = [each for each in stretch.passages if not any(_inside(item, each) for _, item in others)]
        asked = [
            each for each in asked if each not in by_passage or not _is_whole(by_passage[each], each, source)
        ]
        texts = [Excerpt.of_lines(source, [each[:2]]) for each in asked]
        answers = yield from self._questions[listing.pointer].answers(asker, texts)
        changes = {"added": [], "read again": [], "dropped": [list(min(_spans(each))) for each in dropped]}
        missed = []
        for passage, answer in zip(asked, answers, strict=True):
            old = by_passage.get(passage)
            if answer and answer.value and _is_grounded(answer.value, listing):
                new = nested([answer.value], listing).value[0]
                if old is None or _fit(new, passage, source) > _fit(old, passage, source):
                    by_passage[passage] = new
                    changes["read again" if old else "added"].append(list(passage[:2]))
            elif old is None and (answer is None or answer.value):  # or it has declined the line
                missed.append(list(passage[:2]))
        orders = self._orders[listing.pointer] | orders_in(
            (at.text, item.plain) for at, item in by_passage.items()
        )
        for passage, item in by_passage.items():
            by_passage[passage] = with_count(item, passage.start, orders)
            is_noted = any(list(passage[:2]) in each for each in changes.values())
            changes["read again"] += [list(passage[:2])] * (by_passage[passage] is not item and not is_noted)
        found = looked.found
        if changes := {name: each for name, each in changes.items() if each}:
            placed = sorted(
                [*((at.start, item) for at, item in by_passage.items()), *others], key=lambda each: each[0]
            )
            found = _replaced(found, listing.paths[0], written._replace(value=[item for _, item in placed]))
            looked.changes.append({"list": listing.pointer, **changes})
        return Looked(found, looked.missed | ({listing.pointer: missed} if missed else {}), looked.changes)


def _at(record: Found | None, path: Path) -> Found | None:
    for key in path:
        record = record.value.get(key) if record and isinstance(record.value, dict) else None
    return record


def _is_grounded(values: dict[str, Found], listing: Listing) -> bool:
    read = (each for each in listing.fields if each.is_needed and each.is_verbatim)
    return all(values[each.key].span for each in read if each.column is not False)


def _its_stretch(found: list[Stretch], items: list[Found], is_only: bool) -> Stretch | None:
    """The first in which its items stand, with any other that has several."""
    held = [len(_placed(items, each.passages)[0]) for each in found]
    best = max(
        range(len(found)),
        key=lambda at: (min(held[at], 1), -at if held[at] else len(found[at].passages)),
        default=None,
    )
    if best is None or not (held[best] or (is_only and len(found[best].passages) >= _LEAST_UNWRITTEN)):
        return None
    own = [each for at, each in enumerate(found) if at == best or held[at] > 2]
    return Stretch(*([passage for each in own for passage in each[part]] for part in (0, 1)))


def _spans(item: Found) -> list[tuple[int, int]]:
    return [each.span for _, each in item.walk() if each.span]


def _inside(item: Found, passage: Passage) -> list[tuple[int, int]]:
    return [span for span in _spans(item) if passage.start <= span[0] < passage.end]


def _placed(
    items: list[Found], passages: list[Passage]
) -> tuple[dict[Passage, Found], list[tuple[int, Found]]]:
    """Each passage's item. Each other item comes with a place that keeps it in order."""
    shares = (
        (sum(end - start for start, end in _inside(item, passage)), -at, passage)
        for at, item in enumerate(items)
        for passage in (each for each in passages if _inside(item, each))
    )
    places: dict[int, Passage] = {}
    for _, at, passage in sorted(shares, reverse=True):
        if -at not in places and passage not in places.values():
            places[-at] = passage
    others, start = [], -1
    for at, item in enumerate(items):
        start = places[at].start if at in places else min(_spans(item), default=(start, 0))[0]
        others += [] if at in places else [(start, item)]
    return {passage: items[at] for at, passage in places.items()}, others


def _fit(item: Found, passage: Passage, source: str) -> int:
    """The passage's words that it holds and its values that stand there, less those that do not."""
    inside = _inside(item, passage)
    words = [each.span() for each in _TOKEN.finditer(source, passage.start, passage.end)]
    held = sum(any(overlap(span, word) for span in inside) for word in words)
    values = sum(type(each.value) in (str, int, float) for _, each in item.walk())
    shared = sum(overlap(first, second) for first in inside for second in inside) - len(inside)
    return held + 2 * len(inside) - values - shared


def _is_whole(item: Found, passage: Passage, source: str) -> bool:
    """Whether no other reading could fit better."""
    words = _TOKEN.findall(source, passage.start, passage.end)
    values = [each.value for _, each in item.walk() if not isinstance(each.value, dict | list)]
    has_spare_figure = None in values and sum(each[0].isdigit() for each in words) > sum(
        type(each) in (int, float) for each in values
    )
    return (
        _fit(item, passage, source) == len(words) + len(values) - values.count(None) and not has_spare_figure
    )


def _is_no_item(item: Found, stretch: Stretch, by_passage: dict[Passage, Found]) -> bool:
    """A total is none. Nor is one with a value from another item's line, and the rest from elsewhere."""
    spans = _spans(item)
    if spans and any(each.start <= min(spans)[0] < each.end for each in stretch.totals):
        return True
    shared = ((_inside(item, passage), _spans(other)) for passage, other in by_passage.items())
    return any(own and (len(own) < len(spans) or set(own) <= set(theirs)) for own, theirs in shared)


def _replaced(record: Found, path: Path, value: Found) -> Found:
    if not path:
        return value
    return record._replace(value=record.value | {path[0]: _replaced(record.value[path[0]], path[1:], value)})


def _examples(request: Request, listing: Listing) -> Iterator[Example]:
    """Each like line of the worked examples, with its item or with none."""
    seen = set()
    for text, answer in request.worked_examples:
        items = (
            reduce(lambda outer, key: (outer or {}).get(key), listing.paths[0], as_written(answer, request))
            or []
        )
        rows = [
            {
                each.key: reduce(lambda outer, key: (outer or {}).get(key), each.path, item)
                for each in listing.fields
            }
            for item in items
        ]
        for passage in (
            each for stretch in islice(stretches(lines_in(text), listing), 1) for each in stretch.passages
        ):
            own = text[passage.start : passage.end]
            names = [[each for each in row.values() if isinstance(each, str)] for row in rows]
            fitting = [
                row
                for row, found in zip(rows, names, strict=True)
                if found and all(each in own for each in found)
            ]
            is_unnamed = not any(each in own for found in names for each in found)
            if own not in seen and (fitting or (is_unnamed and all(names))):
                seen.add(own)
                row = fitting and {
                    each.key: fitting[0][each.key]
                    for each in listing.fields
                    if each.is_required or fitting[0][each.key] is not None
                }
                yield Example(own, row or None, "a line of an example")
