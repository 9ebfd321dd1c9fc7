"""A request's fields as the library's settings."""

from __future__ import annotations

import sys

from ...settings import Generation, Penalty, Sampling
from ..config import Config
from ..errors import ApiError
from .shapes import ChatRequest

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


def settings_for(request: ChatRequest, config: Config) -> Generation:
    top_k = request.top_k if request.top_k > 0 else None
    reasoning_tokens = _reasoning_tokens(request, config)
    return Generation(
        _penalty(request),
        request.max_completion_tokens or request.max_tokens or config.max_tokens or _NO_LIMIT,
        Sampling(request.temperature, top_k, max(request.top_p, _LEAST_TOP_P), request.min_p),
        show_schema=False,  # it is among the instructions, beside the tools
        reasoning_end=None if reasoning_tokens is None else config.reasoning_end,
        reasoning_tokens=reasoning_tokens,
    )


def seed_for(request: ChatRequest, choice: int) -> int | None:
    """No two choices or seeds share one, and the first choice's is the library's for the same `seed`."""
    return None if request.seed is None else request.seed % 2**64 + choice * 2**64


def _penalty(request: ChatRequest) -> Penalty:
    return Penalty(
        repetition=request.repetition_penalty,
        presence=request.presence_penalty,
        frequency=request.frequency_penalty,
        logit_bias={int(token): bias for token, bias in request.logit_bias.items()},
        dry_multiplier=request.dry_multiplier,
        dry_base=request.dry_base,
        dry_allowed_length=request.dry_allowed_length,
        dry_penalty_last_n=request.dry_penalty_last_n,
        dry_sequence_breakers=request.dry_sequence_breakers,
    )


def _reasoning_tokens(request: ChatRequest, config: Config) -> int | None:
    effort = request.reasoning_effort
    if config.reasoning_end is None and effort not in (None, "none"):
        message = "reasoning_effort: the model does not reason, since the server has no --reasoning-end"
        raise ApiError(message, "reasoning_effort", "unsupported_parameter")
    if config.reasoning_end is None or effort == "none":
        return None
    return _REASONING_TOKENS[effort or "medium"]
