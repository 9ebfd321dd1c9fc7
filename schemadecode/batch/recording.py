"""From one document to its record and the notes on it: lists are copied, and the model writes the rest."""

from __future__ import annotations

import json
from bisect import bisect_left
from typing import Any

from ..decoding.result import NOTES, Result
from ..errors import InputError, RefusalError, SchemaDecodeError
from ..requests.request import Request
from ..scheduling.runtime import Runtime
from ..schema.validate.values import checked_value
from .asking import Asker, Steps
from .chunking.chunks import NOWHERE, Chunking
from .chunking.excerpts import Span
from .chunking.merging import FLAGS, Found
from .chunking.repair import tidied
from .chunking.writing import Writer, Written
from .lists.copying import Copied, Copying
from .lists.finding.leads import with_leads
from .lists.finding.lines import Line, lines_in
from .lists.items import put
from .lists.rest import rest_of, rest_request
from .lists.shapes import Path, inlined, listings_in
from .lists.written.second_look import SecondLook
from .output.values import row_value

Row = dict[str, Any]
Missed = dict[str, list[list[int]]]


class Recorder:
    def __init__(self, runtime: Runtime, request: Request, chunking: Chunking) -> None:
        self._runtime, self._request, self._chunking = runtime, request, chunking
        self._writer = Writer(runtime, request, chunking)
        settings = request.settings
        self._schema = (
            inlined(request.flat) if settings.grounded is not False and settings.source is None else {}
        )
        self._listings = listings_in(self._schema)
        self._copying = Copying(runtime, request, self._listings)
        # A fitted model has learnt which lines are items.
        self._second_look = SecondLook(runtime, request, [] if request.fitted else self._listings)
        self._for_rest: dict[tuple[Path, ...], Writer | None] = {}

    def notes(self, asker: Asker) -> Steps[Row]:
        document = asker.document
        if document.fault:
            raise InputError(document.fault)
        lines = lines_in(document.source, document.layout) if self._listings else []
        may_copy = not self._request.fitted and self._chunking.on_long != "truncate"
        copies = yield from self._copying.copied(asker, lines, may_copy)
        notes = (yield from self._with_copies(asker, lines, copies.lists)) if copies.lists else None
        notes = notes or (yield from self._as_written(asker, lines))
        if not notes.get("truncated"):
            notes["missed"] = _with_uncovered(notes.get("missed", {}), copies.suspects, notes)
        return notes

    def _as_written(self, asker: Asker, lines: list[Line]) -> Steps[Row]:
        source, notes = asker.document.source, {}
        pieces = with_leads(source, self._writer.pieces(asker, source))
        if len(pieces) > 1:
            found, reasoning = yield from self._writer.written(asker, pieces)
        else:
            (outcome,) = yield [asker.sequence(self._writer.whole, pieces[0].text, images=pieces[0].images)]
            result = outcome.result if isinstance(outcome, RefusalError) else outcome
            if isinstance(result, SchemaDecodeError):
                raise result
            is_cut = source[pieces[0].end :].strip() or len(pieces[0].images) < len(asker.document.pages)
            notes = self._own_notes(result, outcome) | {"truncated": bool(is_cut)}
            if not lines or result.closed or notes["truncated"]:
                return notes
            found, reasoning = self._writer.found(result, pieces[0]), result.reasoning or ""
        mended, missed, changes = yield from self._second_look.taken(asker, lines, found)
        if changes and not self._is_valid(mended := self._tidied(mended)):
            missed |= {each["list"]: each["added"] for each in changes if "added" in each}
            mended, changes = found, []
        if changes or not notes:
            notes = self._notes(Written(mended, reasoning))
        return notes | {"missed": missed, "second_look": changes}

    def _tidied(self, found: Found) -> Found:
        return tidied(found, [self._writer.whole.compiled.schema.root])

    def _is_valid(self, found: Found) -> bool:
        return not self._writer.whole.compiled.schema.validator.fault(found.plain)

    def _with_copies(self, asker: Asker, lines: list[Line], copied: list[Copied]) -> Steps[Row | None]:
        """None if the record breaks a rule that holds for a list as a whole, such as its least length."""
        paths = tuple(each.listing.paths[0] for each in copied)
        if paths not in self._for_rest:
            request = rest_request(self._request, self._schema, list(paths))
            self._for_rest[paths] = Writer(self._runtime, request, self._chunking) if request else None
        found, reasoning = Found({}, NOWHERE), ""
        if writer := self._for_rest[paths]:
            rest = rest_of(asker.document.source, lines, copied)
            found, reasoning = yield from writer.written(asker, writer.pieces(asker, rest.text))
            found = found.moved(rest.locate)
        for each in copied:
            found = put(found, each.listing.paths[0], each.found)
        if not self._is_valid(found := self._tidied(found)):
            return None
        missed = {
            each.listing.outermost: sorted(map(list, set(each.missed))) for each in copied if each.missed
        }
        return self._notes(Written(found, reasoning)) | {
            "missed": missed,
            "mappings": [own for each in copied for own in each.mappings],
        }

    def _own_notes(self, result: Result, outcome: Result | SchemaDecodeError) -> Row:
        notes = {name: getattr(result, name) for name in (*NOTES, "reasoning")}
        notes["spans"] = {at: list(span) for at, span in result.spans.items()}
        if isinstance(outcome, RefusalError):
            return self._draft(outcome) | notes
        return {"value": row_value(result.text, result.value, self._request)} | notes

    def _draft(self, refusal: RefusalError) -> Row:
        return {"error": str(refusal), "draft": self._writer.loads(refusal.text)}

    def _notes(self, written: Written) -> Row:
        request, text = self._request, json.dumps(written.found.plain)
        notes = _by_pointer(written.found, request.settings.confidence)
        try:
            value = checked_value(text, self._writer.whole.compiled.schema.validator, request.schema.adapter)
            notes["value"] = row_value(text, value, request)
        except RefusalError as refusal:
            notes |= self._draft(refusal)
        return notes | {"reasoning": written.reasoning}


def _with_uncovered(missed: Missed, suspects: dict[str, list[Span]], notes: Row) -> Missed:
    """With the rows in which no value stands."""
    starts = sorted(span[0] for span in notes["spans"].values())
    for pointer, rows in suspects.items():
        is_cut = pointer in notes.get("disagreements", ())  # to its `maxItems`, which that note tells
        bare = [list(row) for row in rows if bisect_left(starts, row[0]) == bisect_left(starts, row[1])]
        if bare and not is_cut:
            missed[pointer] = sorted(map(list, {*map(tuple, missed.get(pointer, ())), *map(tuple, bare)}))
    return missed


def _by_pointer(found: Found, with_confidence: bool) -> Row:
    places = dict(found.walk())
    leaves = {
        at: each for at, each in places.items() if not (isinstance(each.value, dict | list) and each.value)
    }
    return {
        **{name: [at for at, each in places.items() if name in each.flags] for name in FLAGS},
        "confidence": with_confidence and {at: each.confidence for at, each in leaves.items()},
        "alternatives": with_confidence
        and {at: each.alternatives for at, each in leaves.items() if each.alternatives},
        "spans": {at: list(each.span) for at, each in places.items() if each.span},
        "ambiguous": {at: list(each.readings) for at, each in places.items() if each.readings},
        "disagreements": {at: list(each.others) for at, each in places.items() if each.others},
    }
