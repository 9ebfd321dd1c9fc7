"""Compiles what a reply may be, and words it for the prompt."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...grammar.compiled import Compiled, compile_for_writing
from ...schema.load.schema_text import SchemaText
from ...schema.loading import load
from ...settings import Limits, Options
from ...text.vocabulary import Vocabulary
from ..errors import blaming
from .history import last_user_text
from .shapes import ChatRequest
from .tools import toolbox_for

SCHEMA_PARAM = "response_format.json_schema.schema"

_ANY_OBJECT = SchemaText('{"type": "object"}')


@dataclass
class Grammars:
    """With no `answer`, a reply that calls no tool is free text."""

    source: str  # the text that quotes come from, and whose copies the penalty spares
    answer: Compiled | None = None
    calls: Compiled | None = None
    tool_names: list[str] = field(default_factory=list)
    must_call: bool = False
    instructions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # about keywords that have no effect


def grammars_for(request: ChatRequest, vocabulary: Vocabulary) -> Grammars:
    grammars = Grammars(last_user_text(request.messages) if request.source is None else request.source)
    if toolbox := toolbox_for(request):
        # A function fails on an argument that it does not declare.
        options = Options(refs=toolbox.refs, grounded=request.grounded, extra_keys=False)
        with blaming("tools", "invalid_schema"):
            calls = compile_for_writing(load(toolbox.schema, Limits()), vocabulary, options)
        grammars.calls = _bound(calls, grammars.source)
        grammars.tool_names, grammars.must_call = toolbox.names, not toolbox.is_optional
        grammars.instructions.append(toolbox.instruction)
        grammars.warnings += toolbox.warnings
    if request.response_format.type == "text":
        return grammars

    given = request.response_format.json_schema
    with blaming(SCHEMA_PARAM, "invalid_schema"):
        schema = load(given.document, Limits()) if given else _ANY_OBJECT
        answer = compile_for_writing(schema, vocabulary, Options(grounded=request.grounded))
    grammars.warnings += [f"{SCHEMA_PARAM}: {finding}" for finding in answer.schema.warnings]
    if not grammars.must_call:
        grammars.answer = _bound(answer, grammars.source)
        if request.show_schema and given:
            grammars.instructions.append("\n".join(filter(None, [given.description, schema.outline])))
        elif request.show_schema:
            grammars.instructions.append("Answer with a JSON object.")
    return grammars


def _bound(compiled: Compiled, source: str) -> Compiled:
    with blaming("source"):
        return compiled.bound(source)
