"""The labelled rows that the review page saves, and a job's rows with those applied."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, NonNegativeInt, ValidationError

from ... import storage
from ...decoding.result import NOTES
from ...errors import InputError
from ...schema.comparison import comparable, compare
from ...schema.load.flat import whole
from ...schema.load.places import Documents, Place
from ...schema.load.schema_text import SchemaText
from ...schema.pointers import child_pointer
from ...schema.validate.validator import Validator
from ...settings.parts import Limits
from ...storage.versions import upgraded
from ..readers.files import Files
from ..readers.records import Columns
from .status import valid_status

Row = dict[str, Any]
KEY = "correction"  # the member of a saved row that says where it comes from
FAIR_ORDER = "random"
_BY_POINTER = (*NOTES, "pages", "boxes", "disagreements")
_DOUBTS = ("needs_review", "ambiguous")  # which a person settles by a look, whatever they change


class Correction(NamedTuple):
    value: Any
    is_accepted: bool  # whether the whole row was looked at
    checked: frozenset[str]  # what else was: the pointers of the model's values, "missed N" and "unread N"
    origins: dict[str, list[int | None]] | None  # by list: each item's index in the model's

    def is_open(self, doubt: str) -> bool:
        return not self.is_accepted and doubt not in self.checked


def job_key(header: dict[str, Any]) -> str:
    """The same for a job whose input has grown."""
    job = {name: each for name, each in header["job"].items() if name not in ("rows", "input")}
    return storage.digest(job)


def row_key(row: Row) -> str:
    return row.get("first_digest") or row.get("input_digest") or f"row {row['row']}"


def is_fair(correction: Any) -> bool:
    """Whether a label may stand for the documents to come. A row that was picked for its doubt may not."""
    return not isinstance(correction, dict) or correction.get("order") == FAIR_ORDER


def stored_schema(header: dict[str, Any]) -> tuple[Documents, list[Place]] | None:
    """With all its places, for a validator. A job of an early release has none."""
    if not header["schema"]:
        return None
    documents = Documents(SchemaText(json.dumps(whole(header["schema"]))), {}, Limits())
    return documents, list(documents.walk(documents.root))


class Corrections:
    def __init__(self, path: Path, header: dict[str, Any], rows: Iterator[Row]) -> None:
        self._flat, schema = header["schema"], stored_schema(header)
        validator = schema and Validator(*schema)
        self._found: dict[str, Correction] = {}
        keys = {row_key(row) for row in rows}
        for record in Files([path]).records(Columns("expected", optional=(KEY,))):
            try:
                note = _checked(record.fault, record.get(KEY), job_key(header), keys)
                own = Correction(record.get("expected"), note.accepted, frozenset(note.checked), note.origins)
                if validator and (fault := validator.fault(own.value)):
                    raise InputError(f"'expected' does not fit the schema: {fault}")
                if self._found.setdefault(note.row, own).value != own.value:
                    raise InputError("an earlier line corrects the same row in another way")
            except InputError as error:
                raise InputError(f"{path}, line {record.line}: {error}") from error
        if not self._found:
            raise InputError(f"{path} holds no corrections")

    def applied(self, row: Row) -> Row:
        """`reviewed` says whether a person saw it, and `corrected` has the fields that they changed."""
        if not (own := self._found.get(row_key(row))):
            return row | {"reviewed": False, "corrected": None}
        new, old = (comparable(each, self._flat) for each in (own.value, row.get("draft", row.get("value"))))
        verdicts = compare(new, old if row["status"] != "error" else None)
        changed = [at for at, is_same in verdicts.items() if not is_same]
        moves = dict(_unchanged(old, new, own.origins))
        row = {name: each for name, each in row.items() if name != "draft"}
        for name in (name for name in _BY_POINTER if name in row):
            kept = [at for at in row[name] if at in moves and (name not in _DOUBTS or own.is_open(at))]
            is_mapping = isinstance(row[name], dict)
            row[name] = (
                {moves[at]: row[name][at] for at in kept} if is_mapping else [moves[at] for at in kept]
            ) or None
        row |= _still_lacking(row, own) | {"value": own.value}
        if row["status"] in ("error", "flagged"):
            row |= {"status": valid_status(row, own.is_accepted), "error": None}
        return row | {"reviewed": True, "corrected": changed or None}


class _Note(BaseModel):
    row: str
    accepted: bool
    checked: list[str]
    origins: dict[str, list[NonNegativeInt | None]] | None


def _checked(fault: str | None, note: Any, job: str, keys: set[str]) -> _Note:
    if fault or not isinstance(note, dict) or note.get("format") != "schemadecode-corrections":
        raise InputError(fault or "it is not a row that the review page saved")
    if note.get("version") not in range(1, storage.VERSIONS["corrections"] + 1):
        raise InputError(f"it has format version {note.get('version')!r}: upgrade schemadecode to read it")
    if note.get("job") != job:
        raise InputError("it was made for another job")
    try:
        found = _Note.model_validate(upgraded(note, "corrections"))
    except ValidationError as error:
        raise InputError(f"its {KEY!r} is damaged at {error.errors()[0]['loc'][0]!r}") from error
    if found.row not in keys:
        raise InputError("it was made for a document that this output does not have")
    return found


def _still_lacking(row: Row, own: Correction) -> Row:
    missed: dict[str, list[Any]] = defaultdict(list)
    passages = ((at, span) for at, spans in row.get("missed", {}).items() for span in spans)
    for index, (at, span) in enumerate(passages):
        if own.is_open(f"missed {index}"):
            missed[at].append(span)
    unread = [each for index, each in enumerate(row.get("unread", ())) if own.is_open(f"unread {index}")]
    return {
        name: each or None for name, each in (("missed", dict(missed)), ("unread", unread)) if name in row
    }


def _unchanged(
    old: Any, new: Any, origins: dict[str, list[int | None]] | None, was: str = "", now: str = ""
) -> Iterator[tuple[str, str]]:
    """The pointer of each value that was left as it is: in the model's record, and in the corrected one."""
    pairs: list[tuple[Any, Any]] = []
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(key, key) for key in new if key in old]
    elif isinstance(old, list) and isinstance(new, list):
        own = _guessed(old, new) if origins is None else origins.get(now, range(len(new)))
        pairs = [(first, at) for at, first in enumerate(own[: len(new)]) if first in range(len(old))]
    if old == new and isinstance(old, bool) == isinstance(new, bool):
        yield was, now
    for first, key in pairs:
        yield from _unchanged(
            old[first], new[key], origins, child_pointer(was, first), child_pointer(now, key)
        )


def _guessed(old: list[Any], new: list[Any]) -> list[int | None]:
    """The first version has no origins. Items are in their places, or else known by being equal."""
    places: dict[str, list[int]] = defaultdict(list)
    for at in reversed(range(len(old))):
        places[repr(old[at])].append(at)
    equal = [own.pop() if (own := places[repr(each)]) else None for each in new]
    return list(range(len(new))) if len(old) == len(new) else equal
