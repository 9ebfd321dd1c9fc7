"""Runs documents through a model and gives output rows. One process has one of these, under Ray or not."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from ..decoding.result import NOTES, Result
from ..engine import runtime_of
from ..errors import GenerationError, InputError, RefusalError, SchemaDecodeError
from ..models.prompts import Prompt
from ..scheduling.runtime import Prepared
from ..scheduling.sequence import Sequence, refused
from ..schema.validate.values import checked_value
from ..settings.model import Settings
from .chunking.chunks import Piece
from .chunking.merging import FLAGS, Found, merged
from .chunking.repair import completed, tidied
from .output.values import as_written, row_value
from .readers.documents import Document
from .task import Task

Row = dict[str, Any]

_NOTES = (*NOTES, "reasoning")
_SEAM_TOKENS = 4  # a text may take a few more tokens in its prompt than alone
_MOST_WHOLE_TRIES = 3  # pieces that are asked for a record that fits the whole schema


@dataclass
class _Progress:
    document: Document
    pieces: list[Piece]
    outcomes: dict[int, Result | SchemaDecodeError] = field(default_factory=dict)
    prompt_tokens: int = 0
    output_tokens: int = 0

    def outcome(self, sequence: Sequence) -> Result | SchemaDecodeError:
        self.prompt_tokens += len(sequence.prompt)
        self.output_tokens += len(sequence.decoder.stream)
        try:
            return sequence.result()
        except SchemaDecodeError as error:
            return error


class Worker:
    def __init__(self, task: Task, model: Any, device: Any, dtype: Any, revision: str | None = None) -> None:
        self._task, self._runtime = task, runtime_of(model, device, dtype, revision)
        request, settings = task.request, task.request.settings
        self._whole = self._partial = self._runtime.prepare(request)
        if task.chunking.on_long == "chunk":
            self._partial = self._runtime.prepare(replace(request.but(confidence=True), is_piece=True))
        try:
            self._room = self._runtime.room(self._whole, _prompt("", settings), settings)
        except SchemaDecodeError as error:  # what would fail every row fails the job instead
            raise InputError(f"even with no document, {error}") from error

    def rows(self, documents: Iterable[Document]) -> Iterator[Row]:
        """Each as soon as it is finished, so not in order."""
        work = (each for document in documents for each in self._work(document))
        with closing(self._runtime.run(work, self._task.batch_size, in_order=False)) as ended:
            for (progress, index), sequence in ended:
                progress.outcomes[index] = progress.outcome(sequence)
                if len(progress.outcomes) == len(progress.pieces):
                    yield self._row(progress)

    def _work(self, document: Document) -> Iterator[tuple[tuple[_Progress, int], Sequence]]:
        progress = _Progress(document, self._pieces(document))
        prepared = self._partial if len(progress.pieces) > 1 else self._whole
        for index, piece in enumerate(progress.pieces):
            yield (progress, index), self._sequence(prepared, document, piece)

    def _pieces(self, document: Document) -> list[Piece]:
        if not self._task.chunking.is_on:
            return [Piece(0, document.source)]

        def count(text: str) -> int:
            return len(self._runtime.model.chat.tokenize(text))

        room = min(self._room - count(document.around("")) - _SEAM_TOKENS, 1 << 30)
        share = 2 if self._task.chunking.on_long == "chunk" else 4  # what is truncated is lost
        for_answer = min(self._task.request.settings.max_tokens or room // share, room // 2)
        return self._task.chunking.pieces(document.source, max(int(room - for_answer), 1), count)

    def _sequence(self, prepared: Prepared, document: Document, piece: Piece) -> Sequence:
        if document.fault:
            return refused(InputError(document.fault))
        settings = prepared.request.settings
        settings = settings.but(source=piece.text) if settings.source is None else settings
        return self._runtime.sequence(prepared, _prompt(document.around(piece.text), settings), settings)

    def _row(self, progress: _Progress) -> Row:
        document = progress.document
        row: Row = {"id": document.id, "status": "error", "value": None, "error": None}
        try:
            notes = self._merge(progress) if len(progress.pieces) > 1 else self._notes(progress)
        except SchemaDecodeError as error:
            row["error"] = f"{document.place}: {error}"
            row |= {"written": error.text} if isinstance(error, GenerationError) and error.text else {}
        else:
            row |= {name: note for name, note in notes.items() if note or name in ("value", "draft")}
            row["status"] = _status(row)
            row["error"] = row["error"] and f"{document.place}: {row['error']}"
            if document.given and "spans" in row:
                row["spans"] = document.as_given(row["spans"])
        if document.duplicate_of is not None:
            row["duplicate_of"] = document.duplicate_of
        counts = {"prompt_tokens": progress.prompt_tokens, "output_tokens": progress.output_tokens}
        return row | counts | {"row": document.row, "line": document.line}

    def _notes(self, progress: _Progress) -> Row:
        outcome, (piece,) = progress.outcomes[0], progress.pieces
        if isinstance(outcome, RefusalError):
            result, notes = outcome.result, self._draft(outcome)
        elif isinstance(outcome, SchemaDecodeError):
            raise outcome
        else:
            result, notes = outcome, {"value": row_value(outcome.text, outcome.value, self._task.request)}
        notes |= {name: getattr(result, name) for name in _NOTES}
        notes["spans"] = {at: [piece.start + each for each in span] for at, span in result.spans.items()}
        return notes | {"truncated": bool(progress.document.source[piece.end :].strip())}

    def _draft(self, refusal: RefusalError) -> Row:
        return {"error": str(refusal), "draft": as_written(refusal.text, self._task.request)}

    def _loads(self, text: str) -> Any:
        return as_written(text, self._task.request)

    def _merge(self, progress: _Progress) -> Row:
        records, thoughts = [], []
        for index, piece in enumerate(progress.pieces):
            outcome = progress.outcomes.pop(index)
            if isinstance(outcome, SchemaDecodeError):
                raise InputError(f"characters {piece.start:,} to {piece.end:,}: {outcome}") from outcome
            records.append(Found.of(outcome, piece, self._loads))
            thoughts.append(outcome.reasoning)
        schema = self._whole.compiled.schema
        found = tidied(merged(records), [schema.root])
        if schema.validator.fault(found.plain):
            valid = self._valid_record(progress, records)
            found = completed(found, valid, lambda value: not schema.validator.fault(value))
        request, text = self._task.request, json.dumps(found.plain)
        notes = _merged_notes(found, request.settings.confidence)
        try:
            notes["value"] = row_value(
                text, checked_value(text, schema.validator, request.schema.adapter), request
            )
        except RefusalError as refusal:
            notes |= self._draft(refusal)
        return notes | {"reasoning": "\n\n".join(filter(None, thoughts))}

    def _valid_record(self, progress: _Progress, records: list[Found]) -> Found:
        """The pieces lack something that the schema requires, so the richest is asked for everything."""
        ranked = sorted(records, key=lambda record: -sum(each.value is not None for _, each in record.walk()))
        for piece in (record.piece for record in ranked[:_MOST_WHOLE_TRIES]):
            ((_, sequence),) = self._runtime.run(
                [(None, self._sequence(self._whole, progress.document, piece))], 1
            )
            outcome = progress.outcome(sequence)
            outcome = (
                outcome.result if isinstance(outcome, RefusalError) else outcome
            )  # the whole may yet pass
            if isinstance(outcome, Result):
                return Found.of(outcome, piece, self._loads)
        assert isinstance(outcome, SchemaDecodeError)
        raise outcome


def _status(row: Row) -> str:
    return (
        "error"
        if row["error"]
        else "closed"
        if "closed" in row
        else "flagged"
        if "ambiguous" in row
        else "complete"
    )


def _prompt(text: str, settings: Settings) -> Prompt:
    """Text gets the schema by default. With none, only a message is sure to be laid out as a chat."""
    return [{"role": "user", "content": text}] if settings.show_schema is False else text


def _merged_notes(found: Found, with_confidence: bool) -> Row:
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
