"""The file beside a job's output: which job it is, the table's columns, and where the input lies."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ... import storage
from ...errors import InputError
from ...schema.load.places import Documents, Place
from ..readers.documents import Reading

# Version 1 held only `job`, and 2 had no `types`. Without these, a table goes by its rows.
_ADDED: dict[str, Any] = {"keys": [], "paths": [], "reading": {}, "types": {}}


def job_file(output: Path) -> Path:
    return output.with_name(output.name + ".job.json")


def describe_job(
    job: dict[str, Any], schema: Documents, paths: list[Path], reading: Reading, output: Path
) -> dict[str, Any]:
    """Only `job` must stay the same for a resume."""
    return {
        "job": job,
        "keys": list(declared := _declared(schema)),
        "types": {key: kind for key, places in declared.items() if (kind := _column_type(schema, places))},
        "paths": [_from_folder(path, output.parent) for path in paths],
        "reading": {name: value for name, value in asdict(reading).items() if value},
    }


def read_job(output: Path) -> dict[str, Any]:
    """In today's version. An output that has lost this file gives an empty job."""
    if not job_file(output).exists():
        return _ADDED | {"job": {}}
    stored = _ADDED | storage.read(job_file(output), "job", "job")
    for name, usual in _ADDED.items():
        if not isinstance(stored[name], type(usual)):
            raise InputError(f"{job_file(output)} is damaged at {name!r}")
    return stored


def _from_folder(path: Path, folder: Path) -> str:
    """Relative, so that the input and the output can move together."""
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return os.path.abspath(path)


def _declared(schema: Documents) -> dict[str, list[Place]]:
    """The root's properties, and those of every schema that may apply to the root."""
    found: dict[str, list[Place]] = {}
    for place, own in _applying(schema, [schema.root]):
        for key in (key for key, each in own.get("properties", {}).items() if each is not False):
            found.setdefault(key, []).append(schema.child(place, "properties", key))
    return found


def _column_type(schema: Documents, places: list[Place]) -> str | None:
    formats = {own.get("format") for _, own in _applying(schema, places)}
    return next((kind for kind in ("decimal", "date") if kind in formats), None)


def _applying(schema: Documents, start: list[Place]) -> Iterator[tuple[Place, dict[str, Any]]]:
    places = list(start)
    for place in places:
        own = place.schema if isinstance(place.schema, dict) else {}
        yield place, own
        applied = [schema.follow(place, name) for name in ("$ref", "$dynamicRef") if name in own]
        applied += [schema.child(place, name) for name in ("then", "else") if name in own]
        for name in ("allOf", "anyOf", "oneOf"):
            applied += [schema.child(place, name, index) for index in range(len(own.get(name, [])))]
        for name in ("dependentSchemas", "dependencies"):
            applied += [schema.child(place, name, key) for key in own.get(name, {})]
        places += [each for each in applied if each not in places]
