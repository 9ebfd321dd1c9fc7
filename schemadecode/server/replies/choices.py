"""Follows each choice of a reply through the batch, and gives what it adds as OpenAI's deltas."""

from __future__ import annotations

import asyncio
import codecs
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ...decoding.decoders.logprobs import LogprobDecoder, TokenLogprob
from ...decoding.decoders.reasoning import ReasoningDecoder
from ...decoding.decoders.stops import before_stops
from ...decoding.decoders.tool_calls import ToolCallDecoder
from ...decoding.result import Result
from ...runtime import Runtime
from ...scheduling import calls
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
    """While its sequence runs, this reads only a snapshot of the text, and parts that never change back."""

    def __init__(self, index: int, plan: Plan, runtime: Runtime) -> None:
        self._index, self._plan, self._runtime = index, plan, runtime
        self._sequence = plan.sequences[index]
        decoder = self._sequence.decoder
        self._thought = self._scored = None
        if isinstance(decoder, ReasoningDecoder):
            self._thought, decoder = decoder.thought, decoder.answer
        if isinstance(decoder, LogprobDecoder):
            self._scored, decoder = decoder, decoder.inner
        self._answer = decoder
        self._reasoning, self._content, self._calls = _Growing(), _Growing(), _Growing()
        self._reader = CallReader()
        self._sent_logprobs = 0
        self.is_closed = False

    @property
    def tokens(self) -> int:
        return len(self._sequence.decoder.stream)

    @property
    def reasoning_tokens(self) -> int:
        return len(self._thought.stream) if self._thought else 0

    async def chunks(self) -> AsyncGenerator[Json]:
        """The last one has the finish reason, and comes only once the answer has passed the last check."""
        async with aclosing(calls.follow_async(self._runtime.loop, self._sequence)) as texts:
            async for text in texts:
                chunk = self._chunk(text, is_final=False)
                if chunk["delta"] or chunk["logprobs"]:
                    yield chunk
        result = await asyncio.to_thread(self._sequence.result)
        yield self._chunk(self._final_text(result), is_final=True) | self._ending(result)

    @property
    def _calls_at(self) -> int | None:
        """The offset in the text at which tool calls begin, if they have."""
        if isinstance(self._answer, ToolCallDecoder):
            return self._answer.calls_at
        return 0 if self._plan.grammars.must_call else None

    @property
    def _is_document(self) -> bool:
        return self._calls_at is not None or self._plan.grammars.answer is not None

    def _final_text(self, result: Result) -> bytes:
        """A document's result may leave out a quote that was written, but not yet settled."""
        text = bytes(self._sequence.decoder.text)
        return text[: self._calls_at or 0] + result.text.encode() if self._is_document else text

    def _chunk(self, text: bytes, is_final: bool) -> Json:
        split = self._calls_at
        content, calls = (text, b"") if split is None else (text[:split], text[split:])
        delta: Json = {
            "reasoning_content": self._new_reasoning(is_final or bool(text)),
            "content": self._content.news(content, is_final),
            "tool_calls": self._reader.read(self._calls.news(calls, is_final)),
        }
        delta = {name: value for name, value in delta.items() if value}
        logprobs = self._new_logprobs(len(text), is_final)
        return {"index": self._index, "delta": delta, "logprobs": logprobs, "finish_reason": None}

    def _new_reasoning(self, has_ended: bool) -> str:
        if self._thought is None:
            return ""
        text = bytes(self._thought.text)
        if not has_ended:
            marker = (self._thought.settings.reasoning_end or "").encode()
            text = text[: before_stops(text, [marker])[0]]
        return self._reasoning.news(text, has_ended)

    def _new_logprobs(self, length: int, is_final: bool) -> Json | None:
        if self._scored is None:
            return None
        entries = self._scored.settled[self._sent_logprobs :]
        if not is_final:
            entries = [entry for entry in entries if entry.end <= length]
        elif not self._is_document:  # a stop string may have cut the text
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

    def _ending(self, result: Result) -> Json:
        is_calling, is_document = self._calls_at is not None, self._is_document
        ran_out = result.finish == "closed"
        self.is_closed = ran_out and is_document
        reason = "tool_calls" if is_calling else "stop"
        if ran_out and (not is_document or self._plan.closed_finish_reason == "length"):
            reason = "length"
        ours = {
            "closed": self.is_closed,
            "closed_at": result.closed,
            "loops": result.loops,
            "spans": result.spans,
            "overruled": result.overruled,
            "warnings": self._plan.grammars.warnings,
        }
        return {"finish_reason": reason, "schemadecode": ours}
