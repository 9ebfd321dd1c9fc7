"""Takes a schema in any of the forms that users hold."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import SchemaError
from ..settings.parts import GrammarOptions, Limits
from .load.bundled import ready_made
from .load.files import parse_json, read_file
from .load.schema_text import SchemaText, to_text
from .load.wrappers import constrains, lower_types, unwrapped

_UPPER_CASE_TYPE = re.compile('"type": "[A-Z]+"')


def load(schema: Any, limits: Limits) -> SchemaText:
    if isinstance(schema, SchemaText):
        return schema
    if isinstance(schema, bytes):
        schema = schema.decode(json.detect_encoding(schema), "replace")
    if isinstance(schema, str):
        if re.match(r'\ufeff?\s*([{\["]|(true|false)\s*$|$)', schema):
            return _pasted(parse_json(schema, "the schema"), limits)
        if not os.path.exists(schema):
            if schema not in ready_made():
                raise SchemaError(
                    f"{schema[:200]!r} is not JSON, a file, or a ready-made schema "
                    f"({', '.join(ready_made())})"
                )
            schema = ready_made()[schema]
    if isinstance(schema, str | os.PathLike):
        return _pasted(read_file(Path(schema), limits), limits, Path(schema).resolve().as_uri())
    if schema is None or isinstance(schema, Mapping | bool | list | int | float):
        return _pasted(schema, limits)
    from .python.pydantic_types import describe

    tight, plain, identity, adapter = describe(schema)
    return SchemaText(to_text(tight, limits), "", adapter, json.dumps(plain), json.dumps(identity))


def _pasted(given: Any, limits: Limits, uri: str = "") -> SchemaText:
    """Checks it, and takes off what a provider put round it."""
    is_list = isinstance(given, list)
    text = to_text({"tools": given} if is_list else given, limits)
    if not isinstance(given, Mapping) or not constrains(given) or _UPPER_CASE_TYPE.search(text):
        copy = json.loads(text)
        schema = unwrapped(copy["tools"] if is_list else copy)
        if isinstance(schema, dict):
            lower_types(schema)
        text = to_text(schema, limits)
    return SchemaText(text, uri)


def load_refs(options: GrammarOptions) -> dict[str, SchemaText]:
    return {uri: load(schema, options.limits) for uri, schema in (options.refs or {}).items()}
