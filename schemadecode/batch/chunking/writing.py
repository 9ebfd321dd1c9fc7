"""The record that the model itself writes of a text: at once if that fits, or else piece by piece."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from ...decoding.result import Result
from ...errors import InputError, RefusalError, SchemaDecodeError
from ...requests.request import Request
from ...scheduling.runtime import Prepared, Runtime
from ..asking import Asker, Steps, as_prompt
from ..output.values import as_written
from ..pages import with_pages
from .chunks import Chunking, Piece
from .merging import Found, merged
from .repair import completed, tidied

_SEAM_TOKENS = 4  # a text may take a few more tokens in its prompt than alone
_MOST_WHOLE_TRIES = 3  # pieces that are asked for a record that fits the whole schema


class Written(NamedTuple):
    found: Found
    reasoning: str


class Writer:
    def __init__(self, runtime: Runtime, request: Request, chunking: Chunking) -> None:
        self._runtime, self._request, self._chunking = runtime, request, chunking
        self.whole = runtime.prepare(request)
        try:
            self._room = runtime.room(self.whole, as_prompt("", request.settings), request.settings)
        except SchemaDecodeError as error:  # what would fail every row fails the job instead
            raise InputError(f"even with no document, {error}") from error

    @cached_property
    def _partial(self) -> Prepared:
        return self._runtime.prepare(replace(self._request.but(confidence=True), is_piece=True))

    def pieces(self, asker: Asker, text: str) -> list[Piece]:
        chunking, settings, document = self._chunking, self._request.settings, asker.document
        if chunking.on_long == "error" or settings.source is not None or settings.max_error:
            return [Piece(0, text, images=tuple(each.image for each in document.pages))]
        if not document.pages:
            return self._split(asker, text, 0)
        pieces = with_pages(self._runtime.model, document, text, self._room, partial(self._split, asker))
        return pieces[:1] if chunking.on_long == "truncate" else pieces

    def _split(self, asker: Asker, text: str, taken: int) -> list[Piece]:
        chunking, settings = self._chunking, self._request.settings

        def count(text: str) -> int:
            return len(self._runtime.model.chat.tokenize(text))

        share = 2 if chunking.on_long == "chunk" else 4  # otherwise a cut is the last resort
        frame = asker.document.around("")
        if not chunking.is_on and 2 * len(f"{frame}{text}".encode()) < self._room - taken:
            return [Piece(0, text)]  # no token is shorter than a byte
        room = min(self._room - taken - count(frame) - _SEAM_TOKENS, 1 << 30)
        for_answer = min(settings.max_tokens or room // share, room // 2)
        return chunking.pieces(text, max(int(room - for_answer), 1), count, _has_only_lists(self.whole))

    def found(self, result: Result, piece: Piece) -> Found:
        return Found.of(result, piece, self.loads)

    def loads(self, text: str) -> Any:
        return as_written(text, self._request)

    def written(self, asker: Asker, pieces: list[Piece]) -> Steps[Written]:
        prepared = self._partial if len(pieces) > 1 else self.whole
        outcomes = yield (asker.sequence(prepared, each.shown, images=each.images) for each in pieces)
        records, thoughts = [], []
        for piece, outcome in zip(pieces, outcomes, strict=True):
            if isinstance(outcome, SchemaDecodeError):
                place = f"characters {piece.start:,} to {piece.end:,}: " * (len(pieces) > 1)
                raise InputError(f"{place}{outcome}") from outcome
            records.append(self.found(outcome, piece))
            thoughts.append(outcome.reasoning)
        schema = self.whole.compiled.schema
        found = tidied(merged(records), [schema.root]) if len(records) > 1 else records[0]
        if schema.validator.fault(found.plain):
            valid = yield from self._valid_record(asker, records)
            found = completed(found, valid, lambda value: not schema.validator.fault(value))
        return Written(found, "\n\n".join(filter(None, thoughts)))

    def _valid_record(self, asker: Asker, records: list[Found]) -> Steps[Found]:
        """The pieces lack something that the schema requires, so the richest is asked for everything."""
        ranked = sorted(records, key=lambda record: -sum(each.value is not None for _, each in record.walk()))
        for piece in (record.piece for record in ranked[:_MOST_WHOLE_TRIES]):
            (outcome,) = yield [asker.sequence(self.whole, piece.shown, images=piece.images)]
            if isinstance(outcome, RefusalError):  # the whole may yet pass
                outcome = outcome.result
            if isinstance(outcome, Result):
                return self.found(outcome, piece)
        assert isinstance(outcome, SchemaDecodeError)
        raise outcome


def _has_only_lists(prepared: Prepared) -> bool:
    root = prepared.compiled.schema.root
    nodes = [member.value for machine in root.objects for member in machine.named] or [root]
    return all(each.arrays for each in nodes)
