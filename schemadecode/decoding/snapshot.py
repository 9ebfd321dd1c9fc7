"""An answer as far as it is settled, which other threads may read while it goes on."""

from __future__ import annotations

from typing import NamedTuple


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
