"""A request's fields as the library's keywords."""

from __future__ import annotations

import sys
from typing import Any

from ...calibration.folder import Fitted
from ...errors import SettingsError, subject_of
from ...settings.defaults import USUAL_REASONING_END
from ...settings.model import Settings
from ..config import Config
from ..errors import at_fault, blamed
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
_TRANSLATED = ("penalty", "seed", "source", "max_tokens", "reasoning_end", "reasoning_tokens")


def settings_for(request: ChatRequest, config: Config, fitted: Fitted | None) -> Settings:
    """`fitted`: the model's folder, whose settings and greedy decoding then replace OpenAI's defaults."""
    passed_on = (request.model_fields_set & Settings.model_fields.keys()).difference(_TRANSLATED)
    given = {name: getattr(request, name) for name in passed_on} | _reasoning(request, config)
    given |= {
        "penalty": _penalty(request) or None,
        "max_tokens": request.max_completion_tokens or request.max_tokens or config.max_tokens,
        "top_k": request.top_k if request.top_k > 0 else None,
        "top_p": max(request.top_p, _LEAST_TOP_P) if "top_p" in given else None,
    }
    try:
        return Settings.of(given, fitted.defaults if fitted else {"temperature": request.temperature})
    except SettingsError as error:
        raise blamed(error, subject_of(error) or "penalty", "invalid_value") from error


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
            raise at_fault(field, "`penalty` gives it another value, so give only one", "invalid_value")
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
            reason = "the model does not reason, since the server has no --reasoning-end"
            raise at_fault(param, reason, "unsupported_parameter")
        if is_off:
            raise at_fault(param, "another field turns reasoning off", "invalid_value")
    if marker is None or is_off:
        return {}
    tokens = (
        _REASONING_TOKENS[effort or "medium"]
        if request.reasoning_tokens is None
        else request.reasoning_tokens
    )
    return {"reasoning_end": marker, "reasoning_tokens": tokens}
