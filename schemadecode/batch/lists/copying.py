"""Chooses which runs of a document belong to which list, copies them, and accounts for the other lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ...readings.source import Readings
from ...requests.request import Request
from ...scheduling.runtime import Runtime
from ...schema.pointers import scalars_in
from ..asking import Asker, Steps
from ..chunking.excerpts import Excerpt, Span
from ..chunking.merging import Found
from ..output.values import as_written
from .finding.lines import Line, lines_in
from .finding.runs import HEADING, Run, runs_in
from .items import Copier, completed, nested
from .likes import like_rows
from .mapping import Mapper, Mapping, as_text
from .questions import Questions
from .reading import Reader
from .sections import Section, sections_of
from .shapes import Listing

# Of a mapping's evidence.
_SOME, _SUSPECT, _STRONG = 0.3, 0.45, 0.55
_LEAST_UNNAMED = {True: 3, False: 6}  # rows, with a header and without
_MOST_LAYOUTS = 1000


@dataclass
class Copied:
    listing: Listing
    found: Found
    lines: list[Line]  # that it stands for, its headers among them
    totals: list[tuple[Line, tuple[str, ...]]]  # each with its columns' headings
    missed: list[Span]
    mappings: list[dict[str, Any]]
    sample: Excerpt  # its first row, as the model is shown one


class Copies(NamedTuple):
    lists: list[Copied]
    suspects: dict[str, list[Span]]  # by list: the rows that its fields' names fit, copied or not


class Copying:
    """It lasts as long as a job, so documents of one layout share their mapping."""

    def __init__(self, runtime: Runtime, request: Request, listings: list[Listing]) -> None:
        self._request, self._listings = request, listings
        self._mappings: dict[object, Mapping] = {}
        self._questions = {each.pointer: Questions(runtime, request, each.row_schema) for each in listings}
        self._taught = _taught(request, listings)

    def copied(self, asker: Asker, lines: list[Line], may_copy: bool = True) -> Steps[Copies]:
        reader = Reader(Readings(asker.document.source, self._request.settings.locale))
        mapper_for = partial(Mapper, reader=reader, taught=self._taught)
        sections = [each for run in runs_in(lines) for each in sections_of(run, self._listings, mapper_for)]
        chosen = [self._chosen(asker, sections, each) for each in self._listings] if may_copy else []
        taken = {id(run) for found in chosen for run, _ in found}
        # Rows under other headings are another table's.
        known = {
            line.start
            for run in (each.run for each in sections if id(each.run) in taken or each.run.headers)
            for line in (*run.headers, *run.totals, *(row.lines[0] for row in run.rows))
        }
        results = []
        for found in filter(None, chosen):
            result = yield from self._copy(asker, found, reader)
            known |= {line.start for line in result.lines if len(line.filled) > 1 or line.table is None}
            likes = like_rows(
                [row.lines[0] for run, _ in found for row in run.rows],
                (each for each in lines if each.start not in known),
            )
            result.missed += ((each.start, each.end) for each in likes)
            results.append(result)
        suspects: dict[str, list[Span]] = defaultdict(list)
        for run, _, named, _ in sections:
            if id(run) in taken or (named.evidence >= _SUSPECT and len(run.rows) > 1):
                suspects[named.listing.outermost] += (row.span for row in run.rows)
        return Copies(results, suspects)

    def _chosen(self, asker: Asker, sections: list[Section], listing: Listing) -> list[tuple[Run, Mapping]]:
        """Rows that may be another list's are left to the model."""
        own = [each for each in sections if each.named.listing is listing and not each.is_in_doubt]
        best, length = max((each.named.evidence for each in own), default=0.0), len(asker.document.source)
        asked = [
            (each.run, self._mapping(asker, each.mapper))
            for each in own
            if _is_worth_asking(each.run, each.named, best, length)
        ]
        return [each for each in asked if _is_its_list(*each)]

    def _mapping(self, asker: Asker, mapper: Mapper) -> Mapping:
        if (layout := mapper.layout) not in self._mappings:
            if len(self._mappings) == _MOST_LAYOUTS:
                del self._mappings[next(iter(self._mappings))]
            listing = mapper.by_names().listing
            self._mappings[layout] = mapper.with_model(
                lambda texts: asker.now(self._answers(asker, listing, texts))
            )
        return self._mappings[layout]

    def _answers(self, asker: Asker, listing: Listing, texts: list[Excerpt]) -> Steps[list[dict[str, Found]]]:
        """The model's own reading of each row. One that fails is empty."""
        found = yield from self._questions[listing.pointer].answers(asker, texts)
        return [each.value if each else {} for each in found]

    def _copy(self, asker: Asker, runs: list[tuple[Run, Mapping]], reader: Reader) -> Steps[Copied]:
        listing, items, texts = runs[0][1].listing, [], []
        for run, mapping in runs:
            for item in Copier(mapping, reader, run.rows).items():
                items.append(item)
                texts += [as_text(item.row, mapping.above)] if item.wanting else []
        answers = iter((yield from self._answers(asker, listing, texts)) if texts else ())
        lost = {id(each) for each in items if each.wanting and not completed(each, next(answers), listing)}
        items.sort(key=lambda each: each.row.span)
        missed = [each.row.span for each in items if id(each) in lost]
        # With nothing to tell it by, a table's first row may have been taken for its header.
        missed += (
            (line.start, line.end)
            for run, mapping in runs
            if _may_lack_header(run, mapping)
            for line in run.headers[:1]
        )
        missed += ((line.start, line.end) for run, mapping in runs for line in _sparse_rows(run, mapping))
        return Copied(
            listing,
            nested([each.values for each in items if id(each) not in lost], listing),
            [
                *(line for each in items for line in each.row.lines),
                *(line for run, _ in runs for line in run.headers),
            ],
            [(line, run.headings) for run, _ in runs for line in run.totals],
            missed,
            [
                mapping.described() | {"rows": len(run.rows), "start": run.rows[0].span[0]}
                for run, mapping in runs
            ],
            as_text(runs[0][0].rows[0], runs[0][1].above),
        )


def _is_worth_asking(run: Run, named: Mapping, best: float, length: int) -> bool:
    """With no heading that a field's name explains, only the table that the document mostly is."""
    if best >= _SOME:
        return named.evidence >= max(_STRONG if len(run.rows) == 1 else _SOME, best / 2)
    own = sum(end - start for start, end in (row.span for row in run.rows))
    return len(run.rows) >= _LEAST_UNNAMED[bool(run.headers)] and 4 * own >= length and len(run.headings) > 1


def _is_its_list(run: Run, mapping: Mapping) -> bool:
    fields = {each.key: each for each in mapping.listing.fields}
    lacking = [key for key in mapping.composed if fields[key].is_verbatim and fields[key].column is not False]
    if mapping.evidence >= _SOME:
        return not lacking or (mapping.evidence >= _STRONG and len(run.rows) > 1)
    is_typed = any(fields[key].kind != "string" for key in mapping.sources)
    return (
        not lacking
        and mapping.agreement >= 0.5
        and (is_typed or bool(run.headers))
        and 2 * len(mapping.sources) >= len(run.headings)
    )


def _sparse_rows(run: Run, mapping: Mapping) -> Iterator[Line]:
    """Those taken for headings or notes, though they have all that an item needs, and no field uses them."""
    needed = [
        mapping.sources.get(each.key, [HEADING])[0].heading
        for each in mapping.listing.fields
        if each.is_needed
    ]
    for line in run.asides if not mapping.above else ():
        filled = {heading for heading, cell in zip(run.headings, line.cells, strict=False) if cell.text}
        if filled >= set(needed):
            yield line


def _may_lack_header(run: Run, mapping: Mapping) -> bool:
    has_figures = any(cell.is_figure for row in run.rows[:5] for cell in row.lines[0].cells)
    return mapping.evidence < 0.15 and not has_figures and len(run.headers) == 1


def _taught(request: Request, listings: list[Listing]) -> dict[str, set[str]]:
    """For each key, the headings under which the worked examples have all its values."""
    found: dict[str, set[str]] = defaultdict(set)
    for text, answer in request.worked_examples:
        reader, values = (
            Reader(Readings(text, request.settings.locale)),
            list(scalars_in(as_written(answer, request))),
        )
        for key, heading in _explaining(runs_in(lines_in(text)), listings, reader, values):
            found[key].add(heading)
    return found


def _explaining(
    runs: list[Run], listings: list[Listing], reader: Reader, values: list[tuple[str, Any]]
) -> Iterator[tuple[str, str]]:
    for own in (each for listing in listings for each in listing.fields):
        wanted = {
            value for pointer, value in values if pointer.endswith(f"/{own.path[-1]}") and value is not None
        }
        for run in runs if wanted else ():
            for slot in run.rows[0].slots:
                read = (reader.read(own, cell) for row in run.rows if (cell := row.get(slot)) and cell.text)
                if wanted <= {each.value for each in read if each}:
                    yield own.key, slot.name
