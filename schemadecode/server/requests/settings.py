"""A request's fields as the library's keywords."""

from __future__ import annotations

import sys
from typing import Any

from ...fitted.folder import Fitted
from ...request import with_fitted
from ...settings import USUAL_REASONING_END, Generation, Options, as_settings
from ..config import Config
from ..errors import ApiError, blaming
from .shapes import PENALTY_TERMS, ChatRequest

_NO_LIMIT = sys.maxsize
_REASONING_TOKENS = {
    "minimal": 64,
    "low": 256,
    "medium": 1024,
    "high": 4096,
    "xhigh": 16_384,
    "max": _NO_LIMIT,
}
_LEAST_TOP_P = 1e-9  # OpenAI takes 0, which leaves only the best token
# The library takes these as they come.
_PASSED_ON = (
    *("temperature", "min_p", "on_budget", "loop_guard", "show_schema", "confidence", "chat_template_kwargs"),
    *(
        "timeout",
        "instruction",
        "examples",
        "allowance",
        "locale",
        "max_error",
        "grounded",
        "key_order",
        "indent",
        "extra_keys",
        "refs",
    ),
)


def settings_for(
    request: ChatRequest, config: Config, fitted: Fitted | None = None
) -> tuple[Generation, Options]:
    """`fitted`: the model's folder, whose settings and greedy decoding then replace OpenAI's defaults."""
    keywords = {name: value for name in _PASSED_ON if (value := getattr(request, name)) is not None}
    keywords |= {
        "penalty": _penalty(request),
        "max_tokens": request.max_completion_tokens or request.max_tokens or config.max_tokens or _NO_LIMIT,
        "top_k": request.top_k if request.top_k > 0 else None,
        "top_p": max(request.top_p, _LEAST_TOP_P),
    }
    for name in request.model_fields_set & keywords.keys():
        with blaming(name):
            as_settings({name: keywords[name]})
    if fitted:
        given = {name for name in request.model_fields_set if getattr(request, name) is not None}
        given |= {"max_tokens"} | ({"penalty"} if keywords["penalty"] else set())
        keywords = with_fitted({name: each for name, each in keywords.items() if name in given}, fitted)
    return as_settings(keywords | _reasoning(request, config))


def seed_for(request: ChatRequest, choice: int) -> int | None:
    """No two choices or seeds share one, and the first choice's is the library's for the same `seed`."""
    return None if request.seed is None else request.seed % 2**64 + choice * 2**64


def _penalty(request: ChatRequest) -> dict[str, Any]:
    given = request.penalty
    terms = {"repetition": given} if isinstance(given, int | float) else dict(given or {})
    for field, term in PENALTY_TERMS.items():
        value = getattr(request, field)
        if value == ChatRequest.model_fields[field].default:
            continue
        if terms.setdefault(term, value) != value:
            raise ApiError(
                f"{field}: `penalty` gives it another value, so give only one", field, "invalid_value"
            )
    return terms


def _reasoning(request: ChatRequest, config: Config) -> dict[str, Any]:
    effort, thinks = request.reasoning_effort, (request.chat_template_kwargs or {}).get("enable_thinking")
    marker = request.reasoning_end or config.reasoning_end or (USUAL_REASONING_END if thinks else None)
    wishes = {
        "reasoning_effort": effort not in (None, "none"),
        "reasoning_tokens": request.reasoning_tokens is not None,
        "reasoning_end": request.reasoning_end is not None,
        "chat_template_kwargs": bool(thinks),
    }
    is_off = effort == "none" or (thinks is not None and not thinks)
    for param in filter(wishes.get, wishes):
        if marker is None:
            message = f"{param}: the model does not reason, since the server has no --reasoning-end"
            raise ApiError(message, param, "unsupported_parameter")
        if is_off:
            raise ApiError(f"{param}: another field turns reasoning off", param, "invalid_value")
    if marker is None or is_off:
        return {}
    tokens = (
        _REASONING_TOKENS[effort or "medium"]
        if request.reasoning_tokens is None
        else request.reasoning_tokens
    )
    return {"reasoning_end": marker, "reasoning_tokens": tokens}
