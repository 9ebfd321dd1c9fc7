"""Reads the labelled rows, checks all of them before any work starts, and splits them."""

from __future__ import annotations

import logging
import random
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from ..batch.job import open_input, paths_of
from ..batch.output.corrections import is_fair
from ..batch.readers.cells import as_json
from ..batch.readers.documents import Reading, parse_expected
from ..batch.readers.entries import Document
from ..batch.readers.opening import opened
from ..calibration.splits import split_of
from ..errors import InputError
from ..requests.request import Request
from ..schema.comparison import comparable, compare
from ..schema.examples import valid_value
from ..schema.validate.quoting import unquoted
from ..settings.model import Example

_log = logging.getLogger(__name__)

_MOST_LISTED = 10


class Label(NamedTuple):
    document: Document
    value: Any
    place: str  # for errors


class Parts(NamedTuple):
    training: list[Label]
    scorer: list[Label]
    promise: list[Label]


def read_labels(rows: Any, reading: Reading, request: Request) -> list[Label]:
    schema, labels, faults = request.check(), [], []
    with tempfile.TemporaryDirectory() as scratch:
        source = open_input(rows, paths_of(rows), reading, Path(scratch), [])
        for entry in opened(reading.entries(source, with_expected=True)):
            document = entry.document
            try:
                labels.append(
                    Label(document, valid_value(_example(document, entry.place), schema), entry.place)
                )
            except InputError as error:
                faults.append(str(error))
    if faults:
        more = f"\nand {len(faults) - _MOST_LISTED:,} more" * (len(faults) > _MOST_LISTED)
        raise InputError("\n".join(faults[:_MOST_LISTED]) + more)
    return labels


def _example(document: Document, place: str) -> Example:
    try:
        expected = parse_expected(document.expected)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    if document.fault or expected is None:
        raise InputError(f"{place}: {document.fault or 'no field `expected`, which holds the right answer'}")
    return Example(document.text, expected if hasattr(expected, "model_dump") else as_json(expected), place)


def unquoted_labels(labels: list[Label], request: Request) -> list[tuple[str, str]]:
    """The place and the pointer of each value that should be a quote, and is not in its text."""
    root = request.check().root
    return [(each.place, at) for each in labels for at in unquoted(each.value, root, each.document.source)]


def without_contradictions(labels: list[Label], request: Request) -> list[Label]:
    """A text that has two different labels would be taught both ways, so it is left out."""
    groups: dict[str, list[Label]] = defaultdict(list)
    for label in labels:
        groups[" ".join(label.document.text.split())].append(label)
    torn = []
    for group in groups.values():
        first, *others = (comparable(each.value, request.flat) for each in group)
        torn += [group] * any(not all(compare(first, each).values()) for each in others)
    if not torn:
        return labels
    places = "; ".join(" and ".join(each.place for each in group) for group in torn[:_MOST_LISTED])
    message = f"{len(torn)} texts have labels that contradict one another ({places})"
    if 2 * len(torn) > len(groups):
        raise InputError(f"{message}: give each text one label")
    _log.warning("%s, so they are left out", message)
    left_out = {id(each) for group in torn for each in group}
    return [each for each in labels if id(each) not in left_out]


def by_text(labels: list[Label]) -> list[list[Label]]:
    groups: dict[str, list[Label]] = defaultdict(list)
    for label in labels:
        groups[" ".join(label.document.text.casefold().split())].append(label)
    return list(groups.values())


def split(labels: list[Label], trains: bool, seed: int) -> Parts:
    """Rows with one text stay together, and only one of them is used for checking."""
    groups = by_text(labels)
    random.Random(seed).shuffle(groups)
    sizes = split_of(len(groups), trains)
    fair = [at for at, group in enumerate(groups) if is_fair(group[0].document.correction)]
    for_promise = set(fair[max(len(fair) - sizes.promise, 0) :])
    rest = [group for at, group in enumerate(groups) if at not in for_promise]
    # With no fair rows there is no promise, but F1 and the scorer still need some.
    count = min(len(rest) - sizes.scorer, sizes.training + (sizes.promise - len(for_promise)) // 2)
    training = [label for group in rest[:count] for label in group]
    return Parts(
        training, [group[0] for group in rest[count:]], [groups[at][0] for at in sorted(for_promise)]
    )
