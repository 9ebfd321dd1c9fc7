"""Says which schema and settings made a stored result, so that a later run can tell if they changed."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..schema.examples import plain_value
from ..settings.model import Settings
from ..storage import digest
from .request import Request

# They change no answer, or have entries of their own.
_LEFT_OUT = ("timeout", "backend", "limits", "refs", "instruction", "examples")


def schema_identity(request: Request) -> str:
    """It covers the files and `refs` that the schema uses, and raises if the schema cannot be used."""
    return digest(request.check().documents.identity())


def settings_identity(request: Request, defaults: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Only what differs from the defaults, so that a setting added later does not count as a change."""
    return _unusual(_stored(request.settings), _stored(Settings.of({}, defaults)))


def examples_identity(request: Request) -> str | None:
    indent = request.options.indent
    pairs = [
        (example.text, json.dumps(plain_value(example), ensure_ascii=False, indent=indent))
        for example in request.settings.examples
    ]
    return digest(pairs) if pairs else None


def _stored(settings: Settings) -> dict[str, Any]:
    sampling = settings.sampling._asdict()
    plain = {name: each for name, each in settings if name not in (*_LEFT_OUT, *sampling)}
    source = None if settings.source is None else digest(settings.source)
    parts = {"penalty": asdict(settings.penalty), "sampling": sampling, "digits": settings.limits.digits}
    return plain | parts | {"source": source}


def _unusual(given: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _unusual(value, usual[name]) if isinstance(usual[name], dict) else value
        for name, value in given.items()
        if value != usual[name]
    }
