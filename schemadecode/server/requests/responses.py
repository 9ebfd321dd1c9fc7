"""A request to the Responses API, as the chat request that means the same."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from ..errors import ApiError, at_fault
from .parsing import fields_of, parse_fields, validated
from .shapes import ChatRequest, Echoed, Shape, shorthand

_STATE = ("store", "previous_response_id", "conversation", "background", "prompt")
_TOOLS = ("function", "custom")
_DEFAULTS = {"background": False, "truncation": "disabled", "top_logprobs": 0}
# Thoughts are sent as they are, and there are no built-in tools, so these would add nothing.
_NOTHING_TO_INCLUDE = (
    *("reasoning.encrypted_content", "file_search_call.results", "code_interpreter_call.outputs"),
    *("web_search_call.results", "web_search_call.action.sources", "message.input_image.image_url"),
    "computer_call_output.output.image_url",
)
# By the start of a chat's parameter, this API's.
_PARAMS = {
    r"messages\S*": "input",
    r"response_format(\.json_schema)?": "text.format",
    r"max_(completion_)?tokens": "max_output_tokens",
    r"reasoning_effort": "reasoning.effort",
    r"(tools\[\d+\])\.custom\.format\.grammar": r"\1.format",
    r"(tools\[\d+\]|tool_choice)\.(function|custom)": r"\1",
}
_ONLY_IN_CHAT = {
    "messages",
    "response_format",
    "n",
    "max_tokens",
    "max_completion_tokens",
    "reasoning_effort",
}
_ONLY_IN_CHAT |= {"logprobs", "top_logprobs"}


class _Part(Echoed):
    type: Literal["input_text", "output_text", "refusal", "input_file", "input_image"]
    text: str = ""
    refusal: str = ""
    file_data: str | None = None
    filename: str | None = None
    image_url: str | None = None
    detail: str | None = None


_Content = Annotated[
    list[_Part], Field(fail_fast=True), shorthand(lambda text: [{"type": "input_text", "text": text}])
]


class _Item(Echoed):
    type: Literal[
        "message",
        "function_call",
        "function_call_output",
        "custom_tool_call",
        "custom_tool_call_output",
        "reasoning",
    ] = "message"
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Any = None  # a thought's parts are of other types
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    input: str | None = None
    output: _Content | None = None


class _Text(Shape):
    format: dict[str, Any] = {"type": "text"}  # noqa: RUF012
    verbosity: Literal["medium"] = "medium"


_Summary = Literal["auto", "concise", "detailed"]


class _Reasoning(Shape):
    effort: str | None = None
    summary: _Summary | None = None  # a thought comes whole instead
    generate_summary: _Summary | None = None
    context: Literal["auto"] = "auto"
    mode: Literal["standard"] = "standard"


class _Message(Echoed):
    content: _Content


class _Request(Shape):
    """The fields that a chat request has in another form. The others are the same in both."""

    model_config = ConfigDict(extra="allow")

    input: Annotated[
        list[_Item],
        Field(min_length=1, max_length=4096, fail_fast=True),
        shorthand(lambda text: [{"role": "user", "content": text}]),
    ]
    instructions: str | None = None
    text: _Text = _Text()
    reasoning: _Reasoning = _Reasoning()
    max_output_tokens: int | None = Field(None, ge=1)
    tools: list[dict[str, Any]] = Field([], max_length=128, fail_fast=True)
    tool_choice: str | dict[str, Any] = "auto"
    include: list[Literal[_NOTHING_TO_INCLUDE]] = Field([], max_length=16)  # type: ignore[valid-type]


def parse_response_body(body: bytes) -> tuple[ChatRequest, dict[str, Any], list[int | None]]:
    """With the fields that a response repeats, and for each message its index in `input`."""
    fields = fields_of(body, _DEFAULTS)
    for name in fields:
        if name in _STATE:
            reason = "this server stores nothing, so send the whole conversation in `input`"
            raise at_fault(name, reason, "unsupported_parameter")
        if name in _ONLY_IN_CHAT:
            raise at_fault(name, "only chat completions have it", "unknown_parameter")
    given = validated(_Request, fields)
    messages, origins = _messages(given)
    chat = {
        "messages": messages,
        "max_completion_tokens": given.max_output_tokens,
        "reasoning_effort": given.reasoning.effort,
        "tools": [_tool(tool, index) for index, tool in enumerate(given.tools)],
        "tool_choice": _tool_choice(given.tool_choice),
    }
    if "format" in given.text.model_fields_set:  # with none, a fitted model brings its own
        chat["response_format"] = _nested(given.text.format, "json_schema")
    request = parse_fields((given.model_extra or {}) | chat)
    repeated = given.model_dump(include={"instructions", "text", "max_output_tokens", "tools", "tool_choice"})
    return (
        request,
        repeated | request.model_dump(include={"parallel_tool_calls", "temperature", "top_p"}),
        origins,
    )


def in_own_terms(error: ApiError) -> ApiError:
    """An error about the chat request, naming the parameter that the client sent."""
    if error.code == "unknown_parameter":
        return error
    for pattern, own in _PARAMS.items():
        if error.param and (match := re.match(pattern, error.param)):
            param = match.expand(own) + error.param[match.end() :]
            return ApiError(
                str(error).replace(error.param, param, 1), param, error.code, error.status, error.text
            )
    return error


def _messages(given: _Request) -> tuple[list[dict[str, Any]], list[int | None]]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": given.instructions}] * bool(
        given.instructions
    )
    origins: list[int | None] = [None] * len(messages)
    needed = {"message": ("role", "content"), "function_call": ("call_id", "name", "arguments")}
    needed |= {"function_call_output": ("call_id", "output"), "reasoning": ()}
    needed |= {
        "custom_tool_call": ("call_id", "name", "input"),
        "custom_tool_call_output": ("call_id", "output"),
    }
    for index, item in enumerate(given.input):
        for param in (f"input[{index}].{name}" for name in needed[item.type] if getattr(item, name) is None):
            raise at_fault(param, "it is required", "missing_required_parameter")
        if item.type == "message":
            parts = validated(_Message, {"content": item.content}, "input", index).content
            messages.append({"role": item.role, "content": _in_chat(parts)})
        elif item.type.endswith("_output"):
            messages.append(
                {"role": "tool", "tool_call_id": item.call_id, "content": _in_chat(item.output or [])}
            )
        elif item.type.endswith("_call"):
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant"})
            kind, called = (
                item.type.partition("_")[0],
                item.model_dump(include={"name", "arguments", "input"}),
            )
            call = {"id": item.call_id, "type": kind, kind: called}
            messages[-1].setdefault("tool_calls", []).append(call)
        origins += [index] * (len(messages) - len(origins))
    return messages, origins


def _in_chat(parts: list[_Part]) -> list[dict[str, Any]]:
    return [
        {"type": "file", "file": part.model_dump(include={"file_data", "filename"})}
        if part.type == "input_file"
        else {"type": "image_url", "image_url": {"url": part.image_url, "detail": part.detail}}
        if part.type == "input_image"
        else {"type": "text", "text": part.text or part.refusal}
        for part in parts
    ]


def _nested(flat: Any, *kinds: str) -> Any:
    """A chat has a format's or a tool's settings under the name of its type."""
    if not isinstance(flat, dict) or (kind := flat.get("type")) not in kinds:
        return flat
    return {"type": kind, kind: {name: value for name, value in flat.items() if name != "type"}}


def _tool(tool: dict[str, Any], index: int) -> dict[str, Any]:
    if tool.get("type") not in _TOOLS:
        reason = f"this server has no built-in tools, such as {tool.get('type')!r:.100}: give functions"
        raise at_fault(f"tools[{index}].type", reason, "unsupported_parameter")
    return _nested(tool | {"format": _nested(tool.get("format"), "grammar")}, *_TOOLS)


def _tool_choice(choice: str | dict[str, Any]) -> Any:
    if isinstance(choice, dict) and isinstance(choice.get("tools"), list):
        choice = choice | {"tools": [_nested(each, *_TOOLS) for each in choice["tools"]]}
    return _nested(choice, "allowed_tools", *_TOOLS)
