"""A reply in the form of the Responses API. The whole is the last event of the stream."""

from __future__ import annotations

import copy
import secrets
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from itertools import count

from ..errors import ApiError
from .choices import Json
from .reply import Reply

# By an item's type: the start of its id, and the type of its one part.
_KINDS = {
    "reasoning": ("rs", "reasoning_text"),
    "message": ("msg", "output_text"),
    "function_call": ("fc", ""),
    "custom_tool_call": ("ctc", ""),
}
_CALLS_TEXT = {"function_call": "arguments", "custom_tool_call": "input"}


class ResponseReply:
    def __init__(self, reply: Reply, repeated: Json, origins: list[int | None]) -> None:
        """`repeated` has the request's fields that a response shows, and `origins` each message's place."""
        self._reply, self._origins, self._numbers = reply, origins, count()
        self._output: list[Json] = []
        head = {"id": f"resp_{secrets.token_hex(12)}", "object": "response", "created_at": int(time.time())}
        self._response = (
            head | repeated | {"model": reply.model, "status": "in_progress", "output": self._output}
        )
        self._response |= {"error": None, "incomplete_details": None, "usage": None, "store": False}

    async def whole(self) -> Json:
        async with aclosing(self.chunks()) as events:
            async for _ in events:
                pass
        return self._response

    async def chunks(self) -> AsyncGenerator[Json]:
        for kind in ("created", "in_progress"):
            yield self._event(kind, response=self._response)
        async with aclosing(self._reply.parts()) as parts:
            async for part in parts:
                for event in self._news(part["delta"]):
                    yield event
                for event in self._ending(part) if part["finish_reason"] else ():
                    yield event

    def failure(self, error: ApiError) -> Json:
        """The event for an error. The SDK raises on its `error`."""
        fields = {name: error.body["error"][name] for name in ("code", "message", "param")}
        return {"type": "error", "sequence_number": next(self._numbers), **fields, **error.body}

    def _news(self, delta: Json) -> Iterator[Json]:
        for kind, text in (("reasoning", delta.get("reasoning_content")), ("message", delta.get("content"))):
            if text:
                yield from () if self._output and self._output[-1]["type"] == kind else self._open(kind)
                self._output[-1]["content"][0]["text"] += text
                yield self._event(f"{_KINDS[kind][1]}.delta", **self._in_part(), delta=text, logprobs=[])
        for call in delta.get("tool_calls", ()):
            kind = "custom_tool_call" if "custom" in call else "function_call"
            called, field = call.get("custom") or call["function"], _CALLS_TEXT[kind]
            if "id" in call:
                yield from self._open(kind, call_id=call["id"], name=called["name"], **{field: ""})
            self._output[-1][field] += called[field]
            yield self._event(f"{kind}_{field}.delta", **self._in_item(), delta=called[field])

    def _open(self, kind: str, **fields: object) -> Iterator[Json]:
        yield from self._close("completed")
        prefix, part_type = _KINDS[kind]
        item: Json = {
            "id": f"{prefix}_{secrets.token_hex(12)}",
            "type": kind,
            "status": "in_progress",
            **fields,
        }
        if part_type:
            own: Json = {"role": "assistant"} if kind == "message" else {"summary": []}
            item |= {"content": [], **own}
        self._output.append(item)
        yield self._event("output_item.added", output_index=len(self._output) - 1, item=item)
        if part_type:
            item["content"].append(
                {"type": part_type, "text": ""} | ({"annotations": []} if kind == "message" else {})
            )
            yield self._event("content_part.added", **self._in_part(), part=item["content"][0])

    def _close(self, status: str) -> Iterator[Json]:
        for item in self._output[-1:]:
            item["status"], part_type = status, _KINDS[item["type"]][1]
            if part_type:
                (part,) = item["content"]
                yield self._event(f"{part_type}.done", **self._in_part(), text=part["text"], logprobs=[])
                yield self._event("content_part.done", **self._in_part(), part=part)
            else:
                field = _CALLS_TEXT[item["type"]]
                fields = {"name": item["name"], field: item[field]}
                yield self._event(f"{item['type']}_{field}.done", **self._in_item(), **fields)
            yield self._event("output_item.done", output_index=len(self._output) - 1, item=item)

    def _ending(self, part: Json) -> Iterator[Json]:
        status = "incomplete" if part["finish_reason"] == "length" else "completed"
        if all(item["type"] == "reasoning" for item in self._output):
            yield from self._open("message")
        yield from self._close(status)
        usage, ours = self._reply.usage, part["schemadecode"]
        self._response |= {
            "status": status,
            "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
            "usage": {
                "input_tokens": usage["prompt_tokens"],
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": usage["completion_tokens"],
                "output_tokens_details": usage["completion_tokens_details"],
                "total_tokens": usage["total_tokens"],
            },
            "schemadecode": ours
            | {"span_messages": {at: self._origins[each] for at, each in ours["span_messages"].items()}},
        }
        yield self._event(status, response=self._response)

    def _in_item(self) -> Json:
        return {"item_id": self._output[-1]["id"], "output_index": len(self._output) - 1}

    def _in_part(self) -> Json:
        return self._in_item() | {"content_index": 0}

    def _event(self, kind: str, **fields: object) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **copy.deepcopy(fields)}
