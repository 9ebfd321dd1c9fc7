"""What is left for the model once lists are copied: the other fields, and the other lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...requests.request import Request
from ...schema.examples import plain_value
from ...settings.model import Example
from ..chunking.excerpts import Excerpt
from .copying import Copied
from .finding.lines import Line
from .likes import text_of
from .questions import derived
from .shapes import Path, Schema, without


def rest_request(request: Request, schema: Schema, paths: list[Path]) -> Request | None:
    if () in paths:
        return None
    for path in paths:
        schema = without(schema, path)
    examples = (
        Example(each.text, _less(plain_value(each), paths), each.place) for each in request.settings.examples
    )
    return derived(request, schema, tuple(examples)) if schema["properties"] else None


def _less(value: Any, paths: list[Path]) -> Any:
    if not isinstance(value, dict):
        return value
    inner = {key: [path[1:] for path in paths if path[0] == key] for key in value}
    kept = {key: _less(each, inner[key]) for key, each in value.items() if () not in inner[key]}
    return {key: each for key, each in kept.items() if each != {} or not inner[key]}


def rest_of(source: str, lines: list[Line], copied: list[Copied]) -> Excerpt:
    """Of the lines that come on every page with other figures, the first and the last stay."""
    taken = {line.start for each in copied for line in each.lines}
    alike: dict[str, list[Line]] = {}
    for line in (each for each in lines if each.start not in taken):
        alike.setdefault(re.sub(r"\d[\d.,]*", "0", text_of(line)), []).append(line)
    kept = []
    for found in alike.values():
        is_running = len(found) > 3 and bool(re.search(r"[^\W\d]", text_of(found[0])))
        kept += [found[0], *found[-1:] * (text_of(found[0]) != text_of(found[-1]))] if is_running else found
    totals = {line.start: headings for each in copied for line, headings in each.totals}
    pieces: list[str | tuple[str, int, int]] = []
    for line in sorted(kept, key=lambda each: each.start):
        whole = source[line.start : line.end], line.start, line.end
        pieces += _as_total(line, totals[line.start]) if line.start in totals else ("\n", whole)
    return Excerpt.of(pieces[1:])


def _as_total(line: Line, headings: tuple[str, ...]) -> Iterator[str | tuple[str, int, int]]:
    """As `Total: 12.50`. Among blank cells, a small model overlooks it, and adds up a total of its own."""
    label = next((each for each in line.filled if not each.is_figure), line.filled[0])
    others = [
        (heading, cell)
        for heading, cell in zip(headings, line.cells, strict=False)
        if cell.text and cell != label
    ]
    for heading, cell in others:
        yield from ("\n", label[:3], f" ({heading})" * (len(others) > 1) + ": ", cell[:3])
    yield from () if others else ("\n", label[:3])
