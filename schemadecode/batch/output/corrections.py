"""The labelled rows that the review page saves, and a job's rows with those applied."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ... import storage
from ...decoding.result import NOTES
from ...errors import InputError
from ...schema.comparison import comparable, compare
from ...schema.compiled import compile_cached
from ...schema.load.flat import whole
from ...schema.load.schema_text import SchemaText
from ...settings.parts import GrammarOptions
from ..readers.files import Files
from ..readers.records import Columns

Row = dict[str, Any]
KEY = "correction"  # the member of a saved row that says where it comes from
FAIR_ORDER = "random"
# They point into the model's own value, so after a change they may name something else.
_BY_POINTER = (*NOTES, "pages", "boxes", "disagreements")
_SETTLED = ("needs_review", "ambiguous", "missed", "draft")  # by a person's look, whatever they changed


def job_key(header: dict[str, Any]) -> str:
    """The same for a job whose input has grown."""
    job = {name: each for name, each in header["job"].items() if name not in ("rows", "input")}
    return storage.digest(job)


def row_key(row: Row) -> str:
    return row.get("first_digest") or row.get("input_digest") or f"row {row['row']}"


def is_fair(correction: Any) -> bool:
    """Whether a label may stand for the documents to come. A row that was picked for its doubt may not."""
    return not isinstance(correction, dict) or correction.get("order") == FAIR_ORDER


class Corrections:
    def __init__(self, path: Path, header: dict[str, Any], rows: Iterator[Row]) -> None:
        self._flat = header["schema"]
        self._schema = self._flat and compile_cached(
            SchemaText(json.dumps(whole(self._flat))), GrammarOptions()
        )
        self._values: dict[str, Any] = {}
        keys = {row_key(row) for row in rows}
        for record in Files([path]).records(Columns("expected", optional=(KEY,))):
            try:
                key = self._checked(record.fault, record.get(KEY), job_key(header), keys)
                self._check_value(value := record.get("expected"))
                if self._values.setdefault(key, value) != value:
                    raise InputError("an earlier line corrects the same row in another way")
            except InputError as error:
                raise InputError(f"{path}, line {record.line}: {error}") from error
        if not self._values:
            raise InputError(f"{path} holds no corrections")

    def applied(self, row: Row) -> Row:
        """`reviewed` says whether a person saw it, and `corrected` has the fields that they changed."""
        if row_key(row) not in self._values:
            return row | {"reviewed": False, "corrected": None}
        value = self._values[row_key(row)]
        verdicts = compare(*(comparable(each, self._flat) for each in (value, row.get("value"))))
        changed = [at for at, is_same in verdicts.items() if not is_same]
        row = {name: each for name, each in row.items() if name not in _SETTLED}
        for name in (name for name in _BY_POINTER if name in row):
            kept = [at for at in row[name] if not any(f"{at}/".startswith(f"{each}/") for each in changed)]
            is_mapping = isinstance(row[name], dict)
            row[name] = ({at: row[name][at] for at in kept} if is_mapping else kept) or None
        mended = {"status": "complete", "error": None} if row["status"] in ("error", "flagged") else {}
        return row | mended | {"value": value, "reviewed": True, "corrected": changed or None}

    @staticmethod
    def _checked(fault: str | None, note: Any, job: str, keys: set[str]) -> str:
        if fault or not isinstance(note, dict) or note.get("format") != "schemadecode-corrections":
            raise InputError(fault or "it is not a row that the review page saved")
        if note.get("version") not in range(1, storage.VERSIONS["corrections"] + 1):
            raise InputError(
                f"it has format version {note.get('version')!r}: upgrade schemadecode to read it"
            )
        if note.get("job") != job:
            raise InputError("it was made for another job")
        if not isinstance(note.get("row"), str) or note["row"] not in keys:
            raise InputError("it was made for a document that this output does not have")
        return note["row"]

    def _check_value(self, value: Any) -> None:
        """The page checks most keywords, and a file may have been edited since."""
        if self._schema and (fault := self._schema.validator.fault(value)):
            raise InputError(f"'expected' does not fit the schema: {fault}")
