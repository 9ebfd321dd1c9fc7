"""The file beside a job's output: which job it is, the table's columns, and where the input lies."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ... import storage
from ...errors import InputError
from ...schema.load.flat import applying, flattened
from ...schema.load.places import Documents
from ..readers.documents import Reading

_EMPTY: dict[str, Any] = {
    "job": {},
    "defaults": {},
    "keys": [],
    "paths": [],
    "reading": {},
    "types": {},
    "schema": [],
}


def job_file(output: Path) -> Path:
    return output.with_name(output.name + ".job.json")


def describe_job(
    job: dict[str, Any], schema: Documents, paths: list[Path], reading: Reading, output: Path
) -> dict[str, Any]:
    """Only `job` must stay the same for a resume."""
    flat = flattened(schema)
    return {
        "job": job,
        "keys": list(members := declared(flat)),
        "types": {key: kind for key, places in members.items() if (kind := column_type(flat, places))},
        "schema": flat,
        "paths": [_from_folder(path, output.parent) for path in paths],
        "reading": {name: value for name, value in asdict(reading).items() if value},
    }


def read_job(output: Path) -> dict[str, Any]:
    """An output that has lost this file gives an empty job."""
    stored = storage.read(job_file(output), "job", "job") if job_file(output).exists() else _EMPTY
    for name, usual in _EMPTY.items():
        if not isinstance(stored.get(name), type(usual)):
            raise InputError(f"{job_file(output)} is damaged at {name!r}")
    return stored


def input_paths(output: Path, header: dict[str, Any]) -> list[Path]:
    return [output.parent / path for path in header["paths"]]


def _from_folder(path: Path, folder: Path) -> str:
    """Relative, so that the input and the output can move together."""
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return os.path.abspath(path)


def declared(flat: list[Any], schemas: list[Any] | None = None) -> dict[str, list[Any]]:
    """The properties of these schemas, or of the root, and those of every one that may apply with them."""
    found: dict[str, list[Any]] = {}
    for schema in applying(flat, flat[:1] if schemas is None else schemas):
        for key, each in schema.get("properties", {}).items():
            if each is not False:
                found.setdefault(key, []).append(each)
    return found


def column_type(flat: list[Any], schemas: list[Any]) -> str | None:
    formats = {each.get("format") for each in applying(flat, schemas)}
    return next((kind for kind in ("decimal", "date") if kind in formats), None)
