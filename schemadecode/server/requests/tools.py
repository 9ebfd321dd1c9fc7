"""Tools as the schemas of their calls, and as the prompt shows them.

A model writes calls in its own form where its chat template has one with JSON arguments. Every other model
writes `[{"name": ..., "arguments": {...}}]`. A custom tool is shown as a function of one string. Once the
model has named it, a further turn asks for that string, which it writes under the grammar with no escapes.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from textwrap import shorten
from typing import Any

from ...models.chat import Chat
from ...requests.request import Request, Tools
from ...schema.grammars.load import TextGrammar, load_grammar
from ...schema.load import versions
from ...schema.load.schema_text import SchemaText, to_text
from ...settings.model import Settings
from ...settings.parts import GrammarOptions, Limits
from ...text.call_form import CallForm
from ..errors import at_fault, blaming
from .shapes import ChatRequest, Custom, Definition, Function

_MOST_CALLS = 32
_PURPOSE = 200  # characters of a description that are said again, at the cost of the reply's tokens
_FORM = '[{"name": <tool name>, "arguments": <object of arguments>}]'
_WITHOUT_PARAMETERS = {"type": "object", "properties": {}, "required": []}
_ONE_STRING = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_AS_LIST = CallForm("[", ", ", "]", "arguments", False)


def tools_for(request: ChatRequest, chat: Chat, settings: Settings) -> tuple[Tools | None, list[str]]:
    """None if the reply may call nothing. With them come warnings about keywords that have no effect."""
    choice = request.tool_choice
    offered = _offered(request)
    if not offered or choice.type == "none":
        return None, []
    _check_ids(offered)
    texts = {param: _parameters(param, function) for param, function in offered.items()}
    schemas, warnings = _checked(tuple(texts.items()))
    names = tuple(function.name for function in offered.values())
    shown = tuple(_shown(*pair) for pair in zip(offered.values(), schemas, strict=True))
    wrapped = tuple({"type": "function", "function": each} for each in shown)
    form = chat.call_form(wrapped, settings.chat_template_kwargs)
    # A thought ends by leading into an answer.
    is_sure = choice.demands_call and not settings.reasoning_end
    form = form if form and (form.is_told_from_text or is_sure) else None
    most = _MOST_CALLS if request.parallel_tool_calls and not (choice.function or choice.custom) else 1
    inputs = {
        tool.custom.name: _text_input(tool.custom, f"tools[{index}].custom", chat, settings)
        for index, tool in enumerate(request.tools)
        if tool.custom and tool.custom.name in names
    }
    frames = (form or _AS_LIST).with_names_apart() if inputs else form
    documents = tuple(
        # A function fails on an argument that it does not declare.
        (
            SchemaText(json.dumps(schema)),
            GrammarOptions(refs=refs, grounded=request.grounded, extra_keys=False),
        )
        for schema, refs in _documents(names, schemas, frames, most)
    )
    instruction = None if form else _instruction(shown, is_optional=not choice.demands_call)
    prose_is_answer = not form and request.messages[-1].role == "tool"
    tools = Tools(
        documents,
        names,
        wrapped,
        instruction,
        choice.demands_call,
        most,
        form,
        prose_is_answer,
        frames,
        inputs,
    )
    return tools, list(warnings)


def _text_input(
    tool: Custom, place: str, chat: Chat, settings: Settings
) -> tuple[tuple[int, ...], TextGrammar]:
    given = tool.format.grammar or Definition(syntax="regex", definition="(?s:.*)")
    with blaming(f"{place}.format.grammar.definition"):
        grammar = load_grammar({"regex" if given.syntax == "regex" else "grammar": given.definition}, False)
    assert grammar
    asked = (
        f"Now write the input for {tool.name} that does what I asked. {shorten(tool.description, _PURPOSE)}"
    )
    asked += "\nReply with only that input, and no JSON."
    return chat.next_turn(asked, settings.chat_template_kwargs), grammar


def _documents(
    names: Sequence[str], schemas: list[SchemaText], form: CallForm | None, most: int
) -> list[tuple[dict[str, Any], dict[str, SchemaText]]]:
    """Each with its refs. A tool's parameters are a document apart, so that its own $refs hold."""
    refs = {f"tools/{index}": schema for index, schema in enumerate(schemas)}
    if form and not form.key:
        return [({"type": "object", "$ref": uri}, {uri: schema}) for uri, schema in refs.items()]
    key = form.key if form and form.key else "arguments"
    call = {"anyOf": [_call_schema(name, key, uri) for name, uri in zip(names, refs, strict=True)]}
    return [(call if form else {"type": "array", "items": call, "minItems": 1, "maxItems": most}, refs)]


def _offered(request: ChatRequest) -> dict[str, Function]:
    """By their place in the request."""
    places: dict[str, tuple[str, Function]] = {}
    for index, tool in enumerate(request.tools):
        function = tool.function
        if custom := tool.custom:
            function = Function.model_validate(
                custom.model_dump(include={"name", "description"}) | {"parameters": _ONE_STRING}
            )
        assert function
        place, name = f"tools[{index}].{tool.type}", function.name
        if name in places:
            raise at_fault(f"{place}.name", f"there is already a tool named {name!r}")
        places[name] = f"{place}.parameters", function
    chosen = request.tool_choice.names or list(places)
    for name in chosen:
        if name not in places:
            raise at_fault("tool_choice", f"{name!r:.200} is not among the tools ({', '.join(places)})")
    return dict(places[name] for name in chosen)


def _check_ids(offered: dict[str, Function]) -> None:
    """The tools are compiled together, so one `$id` cannot stand for two schemas."""
    seen: dict[str, Any] = {}
    for param, function in offered.items():
        for schema, _ in versions.walk(function.parameters):
            own = schema.get("$id", schema.get("id"))
            if isinstance(own, str) and seen.setdefault(own, schema) != schema:
                raise at_fault(param, f"the id {own!r:.200} already names another schema")


def _parameters(param: str, function: Function) -> str:
    schema = function.parameters
    if schema.get("type", "object") != "object":
        raise at_fault(param, "arguments are an object, so the type must be 'object'")
    if _takes_nothing(schema):
        schema = schema | {"additionalProperties": False}
    with blaming(param):
        return to_text(schema, Limits())


def _takes_nothing(schema: dict[str, Any]) -> bool:
    """As clients write a function with no parameters. A bare `{"type": "object"}` takes any."""
    constraints = {name: value for name, value in schema.items() if name not in versions.ANNOTATIONS}
    is_bare_object = constraints == {"type": "object"}
    return not is_bare_object and _WITHOUT_PARAMETERS | constraints == _WITHOUT_PARAMETERS


@lru_cache(64)
def _checked(texts: tuple[tuple[str, str], ...]) -> tuple[list[SchemaText], list[str]]:
    """Each is tried alone, since a union would just drop a tool that no arguments fit."""
    schemas, warnings = [], []
    for param, text in texts:
        with blaming(param):
            compiled = Request(SchemaText(text)).check()
        warnings += [f"{param}: {finding}" for finding in compiled.warnings]
        draft = compiled.documents.root.draft
        schemas.append(SchemaText(json.dumps(json.loads(text) | {"$schema": versions.URIS[draft]})))
    return schemas, warnings


def _call_schema(name: str, key: str, uri: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"name": {"const": name}, key: {"type": "object", "$ref": uri}},
        "required": ["name", key],
        "additionalProperties": False,
    }


def _shown(function: Function, schema: SchemaText) -> dict[str, Any]:
    return {
        "name": function.name,
        "description": function.description,
        "parameters": json.loads(schema.shown),
    }


def _instruction(tools: Sequence[dict[str, Any]], is_optional: bool) -> str:
    rule = f"Reply with only a JSON list of calls: {_FORM}"
    if is_optional:
        rule = f"To use tools, reply with only a JSON list of calls: {_FORM}\nIf none is needed, just answer."
    return "\n".join(
        ["You have these tools:", *(json.dumps(each, ensure_ascii=False) for each in tools), "", rule]
    )
