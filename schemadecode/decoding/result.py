"""What a caller gets back."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ..errors import RefusalError
from ..schema.validate.validator import Validator
from ..schema.validate.values import instance_of


@dataclass(frozen=True)
class Result:
    """A valid document. `finish` is "closed" if the budget, and not only the model, shaped its end."""

    value: Any
    text: str
    tokens: list[int]
    finish: Literal["complete", "closed"]
    closed: tuple[str, ...] = ()  # JSON pointers of the values that were cut or filled in
    loops: tuple[str, ...] = ()  # JSON pointers of the values in which a loop was broken
    reasoning: str | None = None
    confidence: dict[str, float] | None = None  # by JSON pointer
    prompt_tokens: int = 0
    spans: dict[str, tuple[int, int]] = field(
        default_factory=dict, hash=False
    )  # in the source, by JSON pointer
    overruled: tuple[str, ...] = ()  # JSON pointers of the values in which the schema overruled the model
    # By JSON pointer, the runners-up with their chances.
    alternatives: dict[str, list[tuple[Any, float]]] | None = field(default=None, hash=False)
    ungrounded: tuple[str, ...] = ()  # JSON pointers of the numbers and dates that the source does not have
    needs_review: tuple[
        str, ...
    ] = ()  # with `max_error`: JSON pointers of the values that a person should check
    # By JSON pointer, the other values that a number or a date of the source may mean.
    ambiguous: dict[str, list[Any]] = field(default_factory=dict, hash=False)


# What a result says about its values, by JSON pointer. Jobs' rows and the server's replies carry each.
NOTES = (
    "closed",
    "loops",
    "overruled",
    "confidence",
    "alternatives",
    "spans",
    "ungrounded",
    "needs_review",
    "ambiguous",
)


def typed(result: Result, validator: Validator, adapter: Any) -> Result:
    """With an instance as its value, if the schema came from a type. A refusal keeps the draft."""
    try:
        return (
            result if adapter is None else replace(result, value=instance_of(result.text, validator, adapter))
        )
    except RefusalError as error:
        error.result = result
        if result.closed:
            error.args = (f"{error}. It had been closed early to fit its budget: raise max_tokens",)
        raise


class TokenLogprob(NamedTuple):
    token: int
    logprob: float
    top: tuple[tuple[int, float], ...]
    start: int  # of the token's bytes in the answer's text
    end: int


class Snapshot(NamedTuple):
    """`text`, `reasoning` and `logprobs` only grow from one snapshot to the next."""

    text: bytes
    is_document: bool = False  # whether JSON is being written: the answer, or tool calls
    calls_at: int | None = None  # the offset in `text` at which tool calls begin
    reasoning: bytes = b""
    reasoning_tokens: int = 0
    logprobs: tuple[TokenLogprob, ...] = ()


@dataclass(frozen=True)
class Update:
    """One step of a stream: the new text, the value so far, and in the last update the result."""

    text: str
    value: Any
    result: Result | None = None


class Updates:
    """Turns a text that grows into the updates of a stream."""

    def __init__(self, is_json: bool = True) -> None:
        self._text, self._is_json = "", is_json

    def after(self, snapshot: Snapshot) -> Update | None:
        text = snapshot.text.decode(errors="ignore")  # the last character may be unfinished
        new, self._text = text[len(self._text) :], text
        return Update(new, partial_value(text) if self._is_json else text) if new else None

    def last(self, result: Result) -> Update:
        return Update(result.text[len(self._text) :], result.value, result)


def partial_value(text: str) -> Any:
    """The value so far, without what could still change: an open key, number or escape."""
    from pydantic_core import from_json

    def parse(prefix: str) -> Any:
        try:
            return from_json(prefix, allow_partial="trailing-strings")
        except ValueError:
            return None

    in_string = text.replace("\\\\", "").replace('\\"', "").count('"') % 2
    return parse(text if in_string else text.rstrip("+-.0123456789Ee"))
