"""OpenAI's messages as plain turns, which any chat template can show."""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any

from pydantic_core import from_json

from ..errors import ApiError
from .shapes import Message, ToolCall

Turn = dict[str, str]

# The tools' instruction asks for calls, so without this a small model makes the same one again.
_GO_ON = "Use these results to answer in plain words. Call a tool only for something that is still missing."


def as_turns(messages: list[Message], may_answer: bool = False) -> list[Turn]:
    """Calls are shown in the form that the model is to write, and their results as the user's turn.

    `may_answer`: whether the reply may be free text.
    """
    answered = _calls_answered(messages)
    turns: list[Turn] = []
    follows_results = False
    for are_results, run in groupby(range(len(messages)), lambda index: messages[index].role == "tool"):
        indices = list(run)
        if are_results:
            indices.sort(key=lambda index: answered[index][0])
            added = [_results([(answered[index][1], messages[index]) for index in indices])]
        else:
            added = [_turn(messages[index]) for index in indices]
        if follows_results and added[0]["role"] == "user":  # many templates want the roles to alternate
            turns[-1]["content"] += "\n\n" + added.pop(0)["content"]
        turns += added
        follows_results = are_results
    if follows_results and may_answer:
        turns[-1]["content"] += f"\n\n{_GO_ON}"
    return turns


def _calls_answered(messages: list[Message]) -> dict[int, tuple[int, ToolCall]]:
    """For each result's index, its call and that call's place. An id means the latest turn that has it."""
    waiting: dict[str, list[tuple[int, ToolCall]]] = {}
    answered, count = {}, 0
    for index, message in enumerate(messages):
        place = f"messages[{index}]"
        if message.content is None and message.role != "assistant":
            raise ApiError(f"{place}.content: it is required", f"{place}.content")
        if message.tool_calls and message.role != "assistant":
            raise ApiError(f"{place}.tool_calls: only the assistant calls tools", f"{place}.tool_calls")
        if message.role == "tool":
            if not (calls := waiting.get(message.tool_call_id or "")):
                param = f"{place}.tool_call_id"
                raise ApiError(f"{param}: it must be the id of a call in an earlier message", param)
            answered[index] = calls.pop(0) if len(calls) > 1 else calls[0]
        waiting |= {call.id: [] for call in message.tool_calls}
        for call in message.tool_calls:
            waiting[call.id].append((count := count + 1, call))
    return answered


def _turn(message: Message) -> Turn:
    parts = [message.text]
    if message.tool_calls:
        parts.append(json.dumps([_call(call) for call in message.tool_calls], ensure_ascii=False))
    role = "system" if message.role == "developer" else message.role
    turn = {"role": role, "content": "\n".join(filter(None, parts))}
    return turn | {"name": message.name} if message.name else turn


def _call(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = from_json(call.function.arguments or "{}")
    except ValueError:  # another server's model may have written it
        arguments = call.function.arguments
    return {"name": call.function.name, "arguments": arguments}


def _results(results: list[tuple[ToolCall, Message]]) -> Turn:
    # As JSON strings, so that one result cannot pose as another.
    shown = [_call(call) | {"result": message.text} for call, message in results]
    return {"role": "user", "content": f"The tools returned:\n{json.dumps(shown, ensure_ascii=False)}"}
