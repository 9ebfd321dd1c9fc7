"""One reply, as a stream of chunks or as a whole completion. The whole is the sum of the same chunks."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from ...scheduling.runtime import Runtime
from ..errors import ApiError
from ..requests.planning import Plan
from .choices import Choice, Json


class Reply:
    def __init__(self, plan: Plan, runtime: Runtime) -> None:
        self._plan, self.model = plan, plan.request.model
        self.choices = [Choice(index, plan, runtime) for index in range(len(plan.sequences))]
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": plan.request.model,
        }

    @property
    def usage(self) -> Json:
        prompt = len(self._plan.sequences[0].prompt)
        completion = sum(choice.tokens for choice in self.choices)
        reasoning = sum(choice.reasoning_tokens for choice in self.choices)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "completion_tokens_details": {"reasoning_tokens": reasoning},
            # LangChain drops a choice's own fields, and keeps these.
            "closed_documents": sum(choice.is_closed for choice in self.choices),
        }

    async def chunks(self) -> AsyncGenerator[Json]:
        head = self._head | {"object": "chat.completion.chunk"}
        for index in range(len(self.choices)):
            opening = {
                "index": index,
                "delta": {"role": "assistant"},
                "logprobs": None,
                "finish_reason": None,
            }
            yield head | {"choices": [opening]}
        async with aclosing(self.parts()) as parts:
            async for part in parts:
                yield head | {"choices": [part]}
        if self._plan.request.stream_options.include_usage:
            yield head | {"choices": [], "usage": self.usage}

    async def whole(self) -> Json:
        parts: list[list[Json]] = [[] for _ in self.choices]
        async with aclosing(self.parts()) as merged:
            async for part in merged:
                parts[part["index"]].append(part)
        choices = [_joined(own, self._plan.request.logprobs) for own in parts]
        return self._head | {"object": "chat.completion", "choices": choices, "usage": self.usage}

    def failure(self, error: ApiError) -> Json:
        """The event for an error."""
        return error.body

    async def parts(self) -> AsyncGenerator[Json]:
        """The chunks of all choices as they come. Leaving it frees their rows."""
        queue: asyncio.Queue[Json | Exception] = asyncio.Queue()

        async def pump(choice: Choice) -> None:
            try:
                async for chunk in choice.chunks():
                    queue.put_nowait(chunk)
            except Exception as error:
                queue.put_nowait(error)

        tasks = [asyncio.create_task(pump(choice)) for choice in self.choices]
        try:
            running = len(tasks)
            while running:
                item = await queue.get()
                if isinstance(item, Exception):
                    raise item
                running -= item["finish_reason"] is not None
                yield item
        finally:
            for task in tasks:
                task.cancel()


def _joined(parts: list[Json], has_logprobs: bool) -> Json:
    deltas = [part["delta"] for part in parts]
    message: Json = {"role": "assistant", "content": _text(deltas, "content"), "refusal": None}
    if reasoning := _text(deltas, "reasoning_content"):
        message["reasoning_content"] = reasoning
    if calls := _calls(deltas):
        message |= {"content": message["content"] or None, "tool_calls": calls}
    entries = [entry for part in parts if part["logprobs"] for entry in part["logprobs"]["content"]]
    logprobs = {"content": entries, "refusal": None} if has_logprobs else None
    ending = {name: parts[-1][name] for name in ("index", "finish_reason", "schemadecode")}
    return ending | {"message": message, "logprobs": logprobs}


def _text(deltas: list[Json], field: str) -> str:
    return "".join(delta.get(field, "") for delta in deltas)


def _calls(deltas: list[Json]) -> list[Json]:
    calls: list[Json] = []
    for delta in deltas:
        for piece in delta.get("tool_calls", ()):
            kind, field = ("custom", "input") if "custom" in piece else ("function", "arguments")
            if "id" in piece:
                calls.append({name: piece[name] for name in ("id", "type", kind)})
            else:
                calls[-1][kind][field] += piece[kind][field]
    return calls
