"""Errors in OpenAI's shape."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import (
    BudgetError,
    DeadlineError,
    GenerationError,
    LoopError,
    SchemaDecodeError,
    TextBudgetError,
    subject_of,
)

_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}
# The library's advice on keywords that a client cannot set.
_ADVICE = re.compile(r": pass it in refs=|, or raise limits=\{.*?\}|: raise cache_tokens")


class ApiError(Exception):
    def __init__(
        self,
        message: str,
        param: str | None = None,
        code: str | None = None,
        status: int = 400,
        text: str = "",
    ) -> None:
        super().__init__(message)
        self.param, self.code, self.status, self.text = param, code, status, text

    @property
    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error")
        error = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return {"error": error | ({"text": self.text} if self.text else {})}


def at_fault(param: str, reason: str, code: str | None = None) -> ApiError:
    """A 400 that names a parameter."""
    return ApiError(f"{param}: {reason}", param, code)


def blamed(error: SchemaDecodeError, param: str, code: str) -> ApiError:
    """One of the library's refusals, as a 400 that names a parameter."""
    return ApiError(f"{param}: {_ADVICE.sub('', str(error))}", param, code, text=getattr(error, "text", ""))


@contextmanager
def blaming(param: str) -> Iterator[None]:
    """For the parameter that holds a schema."""
    try:
        yield
    except SchemaDecodeError as error:
        raise blamed(error, param, "invalid_schema") from error


def as_api_error(error: Exception) -> ApiError:
    """The text of an error that we did not foresee stays in the operator's log."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, BudgetError):
        if subject_of(error) == "context":
            return blamed(error, "messages", "context_length_exceeded")
        return blamed(
            error, "max_tokens" if isinstance(error, TextBudgetError) else "on_budget", "max_tokens_exceeded"
        )
    if isinstance(error, LoopError):  # not a 500, which clients would send again
        return ApiError(str(error), "penalty", "model_loops", 422, error.text)
    if isinstance(error, GenerationError) and subject_of(error) == "grammar":
        return ApiError(str(error), None, "grammar_failed", 400, error.text)
    if isinstance(error, DeadlineError):
        return ApiError(str(error), "timeout", "timeout", 408)
    if isinstance(error, SchemaDecodeError):
        return ApiError(str(error), code="generation_failed", status=500)
    return ApiError("the server failed on this request; its log has the cause", status=500)


def unknown_model(name: str, served: str) -> ApiError:
    message = f"model: {name!r:.200} is not served here; this server has {served!r}"
    return ApiError(message, "model", "model_not_found", 404)
