"""OpenAI's messages as turns for a chat template."""

from __future__ import annotations

import json
from itertools import groupby, takewhile
from typing import Any

from pydantic_core import from_json

from ...models.prompts import as_messages
from ..errors import at_fault
from .shapes import Message, ToolCall

Turn = dict[str, Any]

# Without this a small model makes the same call again. It does so too if the sentence speaks of tools.
_GO_ON = "If that settles my request, tell me the answer in plain words."


def as_turns(messages: list[Message], may_answer: bool = False) -> list[Turn]:
    """For any template: calls are shown as a JSON list, and their results as the user's turn.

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
            asking = added.pop(0)
            turns[-1] = asking | {"content": f"{turns[-1]['content']}\n\n{asking['content']}"}
        turns += added
        follows_results = are_results
    if follows_results and may_answer:
        turns[-1]["content"] += f"\n\n{_GO_ON}"
    return turns


def as_own_turns(messages: list[Message], is_parallel: bool) -> list[Turn] | None:
    """For a template that shows calls itself. Most pair by order, so None unless each has its result."""
    answered = _calls_answered(messages)
    turns: list[Turn] = []
    count = 0
    for index, message in enumerate(messages):
        if message.role == "tool":
            continue
        following = range(index + 1, len(messages))
        results = sorted((answered[at][0], at) for at in takewhile(answered.__contains__, following))
        if [place for place, _ in results] != [count + 1 + each for each in range(len(message.tool_calls))]:
            return None
        count += len(results)
        said = _turn(message.model_copy(update={"tool_calls": []}))
        groups = [results] if is_parallel or not results else [[each] for each in results]
        for group in groups:
            pairs = [_own_pair(place, answered[at][1], messages[at]) for place, at in group]
            turns.append(said | {"tool_calls": [call for call, _ in pairs]} if pairs else said)
            turns += [result for _, result in pairs]
            said = said | {"content": ""}
    return turns


def _own_pair(place: int, call: ToolCall, result: Message) -> tuple[Turn, Turn]:
    key = f"call{place:05}"  # clients reuse ids, and Mistral's templates want nine letters or digits
    return (
        {"id": key, "type": "function", "function": _call(call)},
        {"role": "tool", "tool_call_id": key, "name": call.function.name, "content": result.text},
    )


def _calls_answered(messages: list[Message]) -> dict[int, tuple[int, ToolCall]]:
    """For each result's index, its call and that call's place. An id means the latest turn that has it."""
    waiting: dict[str, list[tuple[int, ToolCall]]] = {}
    answered, count = {}, 0
    for index, message in enumerate(messages):
        place = f"messages[{index}]"
        if message.content is None and message.role != "assistant":
            raise at_fault(f"{place}.content", "it is required")
        if message.role != "user" and any(part.image_url for part in message.content or ()):
            raise at_fault(f"{place}.content", "only a user's message can hold an image")
        if message.tool_calls and message.role != "assistant":
            raise at_fault(f"{place}.tool_calls", "only the assistant calls tools")
        if message.role == "tool":
            if not (calls := waiting.get(message.tool_call_id or "")):
                raise at_fault(f"{place}.tool_call_id", "it must be the id of a call in an earlier message")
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
    if any(part.image_url for part in message.content or ()):
        content = [
            {"type": "image", "image": part.image_url.url} if part.image_url else part.text
            for part in message.content or ()
        ]
        (turn,) = as_messages([{"role": role, "content": content}], None)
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
