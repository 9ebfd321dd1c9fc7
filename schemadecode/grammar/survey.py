"""What a schema's grammar holds and what it leaves to guards. No tokenizer is needed."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..schema.compiled import CompiledSchema, compile_cached
from ..schema.load import versions
from ..schema.loading import load
from ..schema.normalise.formats import format_names
from ..schema.validate.quoting import has_quotes
from ..settings.model import grammar_options
from ..text.layout import Layout
from .backends.guidance import check_grammar
from .backends.lark import LarkWriter

Entry = tuple[str, str]  # JSON pointer, keyword

_ENFORCED = versions.CONSTRAINTS | {"discriminator"}


class Survey(NamedTuple):
    draft: str
    grammar: list[Entry]
    guard: list[Entry]
    also_guarded: list[str]  # rules of JSON itself
    annotations: list[Entry]
    warnings: list[str]


def _lowered(schema: Any, keywords: Mapping[str, Any]) -> tuple[CompiledSchema, LarkWriter]:
    options = grammar_options(keywords)
    compiled = compile_cached(load(schema, options.limits), options)
    compiled.validator  # noqa: B018  (generation would refuse a schema that it refuses)
    writer = LarkWriter(compiled.root, Layout(options.indent))
    check_grammar(writer.text)
    return compiled, writer


def _also_guarded(writer: LarkWriter) -> list[str]:
    return ["no key stands twice in an object"] if writer.may_repeat_keys else []


def survey(schema: Any, options: Mapping[str, Any]) -> Survey:
    compiled, writer = _lowered(schema, options)
    idle = {(each.pointer, each.keyword) for each in compiled.warnings}
    warnings = list(dict.fromkeys(map(str, compiled.warnings)))
    found = Survey(versions.NAMES[compiled.documents.root.draft], [], [], _also_guarded(writer), [], warnings)
    for place in compiled.places:
        for keyword, value in place.schema.items():
            entry = place.pointer, keyword
            if keyword in versions.PLUMBING or entry in idle:
                continue
            if entry in writer.guarded:
                found.guard.append(entry)
            elif keyword not in _ENFORCED or (keyword == "format" and value not in format_names()):
                found.annotations.append(entry)
            else:
                found.grammar.append(entry)
    return found


def exported(schema: Any, options: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The grammar, and notes on what a host will not enforce, which it also holds as comments."""
    compiled, writer = _lowered(schema, options)
    lost = [f"{keyword} at {pointer or 'the root'}" for pointer, keyword in writer.guarded]
    notes = [f"this grammar does not enforce {each}" for each in lost]
    notes += [f"this grammar does not enforce that {each}" for each in _also_guarded(writer)]
    if has_quotes(compiled.nodes):
        notes.append("this grammar does not enforce that quotes stand in the source, since it has no source")
    notes += map(str, compiled.warnings)
    # Hosts know the dialect by its first line.
    header, _, rules = writer.text.partition("\n")
    comments = [f"// {json.dumps(note, ensure_ascii=False)[1:-1]}" for note in notes]
    return "\n".join([header, *comments, rules, ""]), notes
