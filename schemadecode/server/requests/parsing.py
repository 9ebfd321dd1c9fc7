"""From a request's bytes to its checked fields. What we would not honour is refused by name."""

from __future__ import annotations

import re
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from ..errors import ApiError, at_fault
from .shapes import ChatRequest, ResponseFormat, Shape

Shaped = TypeVar("Shaped", bound=Shape)

# No value of these can change the output.
_IMMATERIAL = frozenset(
    [
        "user",
        "metadata",
        "safety_identifier",
        "service_tier",
        "prediction",
        "prompt_cache_key",
        "prompt_cache_options",
        "prompt_cache_retention",
    ]
)
# These are accepted at their defaults only.
_DEFAULTS: dict[str, Any] = {
    "store": False,
    "modalities": ["text"],
    "verbosity": "medium",
    "functions": [],
    "function_call": "none",
    "grammar": "",
}
_FOR_JSON = ("grounded", "source", "on_budget", "loop_guard", "confidence", "allowance", "locale")
_FOR_ANSWER = ("examples", "key_order", "indent", "extra_keys", "refs")
_FOR_GRAMMARS = ("source", "loop_guard", "examples")
# A document is one line, with these escaped, so a stop string that holds one can never occur in it.
_CONTROL = re.compile(r"[\x00-\x1f]")


def fields_of(body: bytes, defaults: dict[str, Any] | None = None) -> dict[str, Any]:
    """Without those that can have no effect. `defaults` are one API's own."""
    defaults = _DEFAULTS | (defaults or {})
    try:
        given = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise ApiError(f"the body is not valid JSON: {error}") from error
    if not isinstance(given, dict):
        raise ApiError("the body must be a JSON object")
    return {
        name: value
        for name, value in given.items()
        if name not in _IMMATERIAL and value not in (None, defaults.get(name))
    }


def parse_fields(fields: dict[str, Any]) -> ChatRequest:
    for name in fields:
        if name not in ChatRequest.model_fields:
            raise _unsupported(name[:200])
    request = _with_one_form(validated(ChatRequest, fields))
    _check_pairs(request)
    return request


def validated(shape: type[Shaped], fields: dict[str, Any], *place: str | int) -> Shaped:
    """`place` is where the fields stand in the body."""
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise _refusal(error, place) from error


def _unsupported(param: str) -> ApiError:
    return at_fault(param, "this server does not support it, so leave it out", "unsupported_parameter")


def _refusal(error: ValidationError, place: tuple[str | int, ...]) -> ApiError:
    fault = error.errors(include_url=False, include_context=False, include_input=False)[0]
    steps = [
        f"[{step}]" if isinstance(step, int) else f".{step}"
        for step in (*place, *fault["loc"])
        if step != "[key]"
    ]
    param = "".join(steps).removeprefix(".")[:200]
    if fault["type"] in ("extra_forbidden", "none_required"):
        return _unsupported(param)
    if fault["type"] == "missing":
        return at_fault(param, "it is required", "missing_required_parameter")
    return at_fault(param, fault["msg"].removeprefix("Value error, "), "invalid_value")


def _with_one_form(request: ChatRequest) -> ChatRequest:
    """vLLM's way to ask for JSON becomes OpenAI's."""
    given = request.structured_outputs
    if sum([given is not None, request.grammar is not None, request.response_format.type != "text"]) > 1:
        reason = "give only one of response_format, structured_outputs and grammar"
        raise at_fault(request.form_param, reason, "invalid_value")
    if given is None or request.grammars:
        return request
    wanted: dict[str, Any] = {"type": "json_object"}
    if given.document is not None:
        wanted = {"type": "json_schema", "json_schema": {"schema": given.document}}
    return request.model_copy(update={"response_format": ResponseFormat.model_validate(wanted)})


def _check_pairs(request: ChatRequest) -> None:
    """Refuses a field that another would leave without effect."""
    limits = {request.max_tokens, request.max_completion_tokens} - {None}
    wanted, choice = request.response_format, request.tool_choice
    is_json = wanted.type != "text" or choice.demands_call
    is_prose = not is_json and (not request.tools or choice.type == "none")
    has_answer = wanted.type != "text" and not choice.demands_call

    def given(names: tuple[str, ...]) -> list[str]:
        fields, taken = ChatRequest.model_fields, _FOR_GRAMMARS if request.grammars else ()
        return [
            name for name in names if getattr(request, name) is not fields[name].default and name not in taken
        ]

    def variant(name: str, kind: str) -> tuple[str, bool, str]:
        shape = getattr(request, name)
        is_at_fault = (shape.type == kind) != (getattr(shape, kind) is not None)
        return f"{name}.{kind}", is_at_fault, f"it goes with the type {kind!r}, and only with that"

    faults = [
        ("max_tokens", len(limits) > 1, "it differs from max_completion_tokens, so give only one"),
        ("top_logprobs", request.top_logprobs and not request.logprobs, "it needs logprobs to be true"),
        variant("response_format", "json_schema"),
        variant("tool_choice", "function"),
        variant("tool_choice", "custom"),
        variant("tool_choice", "allowed_tools"),
        ("tool_choice", choice.type not in ("auto", "none") and not request.tools, "there are no tools"),
        (
            "stop",
            is_json and not all(_CONTROL.search(stop) for stop in request.stop),
            "it could cut the JSON short, and a document ends by itself, so leave it out",
        ),
        ("stop", request.stop and request.grammars, "it could cut the text short of its grammar's end"),
        (
            request.form_param,
            request.grammars and choice.demands_call,
            "tool_choice leaves it no answer to shape",
        ),
        ("stop", request.stop and request.indent is not None, "an indented document could hold it"),
        (
            "reasoning_tokens",
            request.reasoning_tokens is not None and request.reasoning_effort,
            "reasoning_effort sets it too, so give only one",
        ),
        *((name, is_prose, "it needs a JSON response_format, or tools") for name in given(_FOR_JSON)),
        *(
            (name, not has_answer, "it needs a JSON response_format to answer in")
            for name in given(_FOR_ANSWER)
        ),
    ]
    for param, is_at_fault, reason in faults:
        if is_at_fault:
            raise at_fault(param, reason, "invalid_value")
