"""A schema as a prompt shows it: what its author wrote, less what tells a model nothing."""

from __future__ import annotations

import json
import re
from typing import Any

from .. import quote
from ..load import versions

_UNSHOWN = ("$schema", "$comment", quote.KEYWORD, versions.CAVEAT, versions.COLUMN)


def brief(text: str) -> str:
    schema = json.loads(text)
    if isinstance(schema, dict):
        for inner, path in versions.walk(schema):
            for keyword in _UNSHOWN:
                inner.pop(keyword, None)
            if len(path) >= 2 and _letters(inner.get("title")) == _letters(path[-1]):
                del inner["title"]  # generators repeat each field's name there
    return json.dumps(schema, ensure_ascii=False)


def _letters(name: Any) -> str | None:
    return None if name is None else re.sub(r"[ _-]", "", str(name)).casefold()
