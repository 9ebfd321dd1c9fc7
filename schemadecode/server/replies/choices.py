"""Follows each choice of a reply through the batch, and gives what it adds as OpenAI's deltas."""

from __future__ import annotations

import asyncio
import codecs
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ...decoding.result import NOTES, Result, Snapshot, TokenLogprob
from ...scheduling import calls
from ...scheduling.runtime import Runtime
from ..requests.files import file_notes
from ..requests.planning import Plan
from .call_reader import CallReader

Json = dict[str, Any]

_LEAST_LOGPROB = -9999.0  # OpenAI's stand-in for minus infinity, which JSON lacks


class _Growing:
    """Decodes bytes that only grow, without splitting a character."""

    def __init__(self) -> None:
        self._decoder, self._read = codecs.getincrementaldecoder("utf-8")("replace"), 0

    def news(self, whole: bytes, is_final: bool) -> str:
        added = whole[self._read :]
        self._read += len(added)
        return self._decoder.decode(added, is_final)


class Choice:
    """While its sequence runs, this reads only snapshots of it."""

    def __init__(self, index: int, plan: Plan, runtime: Runtime) -> None:
        self._index, self._plan, self._runtime = index, plan, runtime
        self._sequence = plan.sequences[index]
        self._reasoning, self._content, self._calls = _Growing(), _Growing(), _Growing()
        self._reader = CallReader([tool.custom.name for tool in plan.request.tools if tool.custom])
        self._sent_logprobs = 0
        self.is_closed = False
        self.tokens = self.reasoning_tokens = 0  # once it has ended

    async def chunks(self) -> AsyncGenerator[Json]:
        """The last one has the finish reason, and comes only once the answer has passed the last check."""
        async with aclosing(calls.follow_async(self._runtime.loop, self._sequence)) as snapshots:
            async for snapshot in snapshots:
                chunk = self._chunk(snapshot, is_final=False)
                if chunk["delta"] or chunk["logprobs"]:
                    yield chunk
        result = await asyncio.to_thread(self._sequence.result)
        last = self._sequence.decoder.snapshot()
        if last.is_document:  # its result may leave out a quote that was written, but not yet settled
            last = last._replace(text=last.text[: last.calls_at or 0] + result.text.encode())
        self.tokens, self.reasoning_tokens = len(self._sequence.decoder.stream), last.reasoning_tokens
        yield self._chunk(last, is_final=True) | self._ending(last, result)

    def _chunk(self, snapshot: Snapshot, is_final: bool) -> Json:
        text, split = snapshot.text, snapshot.calls_at
        content, calls = (text, b"") if split is None else (text[:split], text[split:])
        delta: Json = {
            "reasoning_content": self._reasoning.news(snapshot.reasoning, is_final or bool(text)),
            "content": self._content.news(content, is_final),
            "tool_calls": self._reader.read(self._calls.news(calls, is_final)),
        }
        delta = {name: value for name, value in delta.items() if value}
        logprobs = self._new_logprobs(snapshot, is_final)
        return {"index": self._index, "delta": delta, "logprobs": logprobs, "finish_reason": None}

    def _new_logprobs(self, snapshot: Snapshot, is_final: bool) -> Json | None:
        entries, length = list(snapshot.logprobs[self._sent_logprobs :]), len(snapshot.text)
        if not is_final:
            entries = [entry for entry in entries if entry.end <= length]
        elif not snapshot.is_document:  # a stop string may have cut the text
            entries = [entry for entry in entries if entry.start < length]
        self._sent_logprobs += len(entries)
        return {"content": [self._entry(entry) for entry in entries]} if entries else None

    def _entry(self, entry: TokenLogprob) -> Json:
        top = [self._token(token, logprob) for token, logprob in entry.top]
        return self._token(entry.token, entry.logprob) | {"top_logprobs": top}

    def _token(self, token: int, logprob: float) -> Json:
        vocabulary = self._runtime.vocabulary
        piece = vocabulary.pieces[token]
        shown = piece.decode(errors="replace") if piece else vocabulary.lexer.decode_str([token])
        return {"token": shown, "logprob": max(_LEAST_LOGPROB, logprob), "bytes": list(piece) or None}

    def _ending(self, last: Snapshot, result: Result) -> Json:
        is_calling, is_document = last.calls_at is not None, last.is_document
        ran_out = result.finish == "closed"
        self.is_closed = ran_out and is_document
        reason = "tool_calls" if is_calling else "stop"
        if ran_out and (not is_document or self._plan.closed_finish_reason == "length"):
            reason = "length"
        ours = {name: getattr(result, name) for name in NOTES}
        ours |= self._plan.source.located(result.spans)
        ours |= file_notes(self._plan.files, ours)
        ours |= {"closed": self.is_closed, "closed_at": result.closed, "warnings": self._plan.warnings}
        return {"finish_reason": reason, "schemadecode": ours}
