"""Reads what one of vLLM's requests asks of our penalty. Every refusal is a ValueError, as vLLM expects."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ..errors import SettingsError
from ..grammar.matcher.position import Position
from ..schema.compiled import CompiledSchema
from ..schema.load.files import parse_json
from ..schema.load.schema_text import SchemaText, to_text
from ..settings.checks import check, check_names
from ..settings.parts import GrammarOptions, Limits
from ..settings.penalty import Penalty, as_penalty, discourages_repeats
from ..text.layout import Layout
from ..text.spelling import SURROGATE

_LOOP_GUARD = "schemadecode_loop_guard"
_PENALTY, _SOURCE, _REASONING_END = (
    "schemadecode_penalty",
    "schemadecode_source",
    "schemadecode_reasoning_end",
)
# vLLM applies these before us, to structure too, and they cannot be undone.
_STOCK = {"repetition_penalty": 1.0, "frequency_penalty": 0.0, "presence_penalty": 0.0}


class Wanted(NamedTuple):
    penalty: Penalty
    start: Position | None  # of the document; None for free text, and if nothing is exempt
    source: str | None
    reasoning_end: str | None
    guards_loops: bool


def read_params(params: Any) -> Wanted | None:
    """None if the request does not ask for our penalty."""
    extras = {name: value for name, value in (params.extra_args or {}).items() if value is not None}
    ours = [name for name in extras if name.startswith("schemadecode")]
    if not ours:
        return None
    check_names("argument", ours, [_PENALTY, _SOURCE, _REASONING_END, _LOOP_GUARD])
    if _PENALTY not in ours:
        raise SettingsError(f"{ours[0]} needs {_PENALTY}")
    source, marker = extras.get(_SOURCE), extras.get(_REASONING_END)
    for name, text in ((_SOURCE, source), (_REASONING_END, marker)):
        check(name, text, str | None)
        if SURROGATE.search(text or ""):
            raise SettingsError(f"{name} holds half of a surrogate pair, which is not a character")
    if marker == "":
        raise SettingsError(f"{_REASONING_END} must be text such as '</think>', and is empty")
    for name, neutral in _STOCK.items():
        if getattr(params, name) != neutral:
            raise SettingsError(
                f"{name} is {getattr(params, name)}, perhaps from the model's generation config, and would "
                f"penalise structure too: set it to {neutral} beside {_PENALTY}"
            )
    penalty = _penalty(extras[_PENALTY])
    start = _start(params.structured_outputs) if penalty.exempt == "structure" else None
    guard = extras.get(_LOOP_GUARD, discourages_repeats(penalty))
    if guard not in (0, 1):  # over HTTP, vLLM turns a boolean into a number
        raise SettingsError(f"{_LOOP_GUARD} must be true or false, not {guard!r}")
    return Wanted(penalty, start, source, marker, bool(guard))


def _penalty(given: Any) -> Penalty:
    if isinstance(given, str):  # over HTTP, vLLM takes flat values only
        try:
            given = json.loads(given)
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{_PENALTY} must be a number or a JSON object: {error}") from error
    penalty = as_penalty(given)
    if penalty.logit_bias:
        raise SettingsError(f"{_PENALTY} takes no logit_bias: use vLLM's own")
    return penalty


def _start(structured: Any) -> Position | None:
    if structured is None:
        return None
    schema = {"type": "object"} if structured.json_object else structured.json
    if schema is None:
        raise SettingsError(f"{_PENALTY} can spare structure only under a JSON schema, or json_object")
    # Text is parsed here, and so is never taken for a file's name.
    document = schema if isinstance(schema, Mapping) else parse_json(schema, "the schema")
    return Position.start(_compiled(to_text(document, Limits())).root, Layout())


@lru_cache(64)
def _compiled(text: str) -> CompiledSchema:
    return CompiledSchema(SchemaText(text), {}, GrammarOptions(key_order="any"))
