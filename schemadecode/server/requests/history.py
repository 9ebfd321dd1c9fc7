"""OpenAI's messages as plain turns, which any chat template can show."""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any

from pydantic_core import from_json

from ..errors import ApiError
from .shapes import Message, ToolCall

Turn = dict[str, str]


def as_turns(messages: list[Message]) -> list[Turn]:
    """Calls are shown in the form that the model is to write, and their results as the user's turn."""
    _check(messages)
    names = {call.id: call.function.name for message in messages for call in message.tool_calls}
    turns: list[Turn] = []
    follows_results = False
    for are_results, run in groupby(messages, lambda message: message.role == "tool"):
        alike = list(run)
        added = [_results(alike, names)] if are_results else [_turn(message) for message in alike]
        if follows_results and added[0]["role"] == "user":  # many templates want the roles to alternate
            turns[-1]["content"] += "\n\n" + added.pop(0)["content"]
        turns += added
        follows_results = are_results
    return turns


def last_user_text(messages: list[Message]) -> str:
    return next((message.text for message in reversed(messages) if message.role == "user"), "")


def _check(messages: list[Message]) -> None:
    called: set[str] = set()
    for index, message in enumerate(messages):
        place = f"messages[{index}]"
        if message.content is None and message.role != "assistant":
            raise ApiError(f"{place}.content: it is required", f"{place}.content")
        if message.tool_calls and message.role != "assistant":
            raise ApiError(f"{place}.tool_calls: only the assistant calls tools", f"{place}.tool_calls")
        if message.role == "tool" and message.tool_call_id not in called:
            param = f"{place}.tool_call_id"
            raise ApiError(f"{param}: it must be the id of a call in an earlier message", param)
        called.update(call.id for call in message.tool_calls)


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


def _results(messages: list[Message], names: dict[str, str]) -> Turn:
    # As JSON strings, so that one result cannot pose as another.
    results = [{"name": names[message.tool_call_id or ""], "result": message.text} for message in messages]
    return {"role": "user", "content": f"The tools returned:\n{json.dumps(results, ensure_ascii=False)}"}
