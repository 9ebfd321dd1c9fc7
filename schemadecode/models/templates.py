"""Learns what a chat template does by rendering it: which messages it takes, and how an answer begins."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from ..errors import InputError

Messages = list[dict[str, Any]]
Render = Callable[[Messages, bool], str]  # True ends with the prompt for an answer
Shape = Callable[[Messages], Messages]

_ASKED, _THOUGHT, _ANSWER = "mark0krams", "mark1krams", "mark2krams"
_OPEN_THOUGHT = re.compile(r"<(\w*:?think(?:ing)?|thought|reasoning)>\s*\Z")
# For templates that name these, and never show an earlier thought.
_KNOWN_THOUGHTS = {"<channel|>": "<|channel>thought\n", "</think>": "<think>", "[/THINK]": "[THINK]"}
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")


def _joined(messages: Messages, role: str) -> dict[str, Any]:
    return {"role": role, "content": "\n\n".join(message["content"] for message in messages)}


def _as_given(messages: Messages) -> Messages:
    return messages


def _one_system(messages: Messages) -> Messages:
    rules = [message for message in messages if message["role"] in ("system", "developer")]
    return [_joined(rules, "system")] * bool(rules) + [
        each for each in messages if each["role"] not in ("system", "developer")
    ]


def _alternating(messages: Messages) -> Messages:
    shaped = []
    for (role, is_plain), run in groupby(_one_system(messages), lambda each: (each["role"], _is_plain(each))):
        alike = list(run)
        shaped += [_joined(alike, role)] if is_plain and len(alike) > 1 else alike
    return shaped


def _two_roles(messages: Messages) -> Messages:
    """A system's or a tool's words become the user's, and a call becomes text."""
    turns = [
        {
            "role": "assistant" if each["role"] == "assistant" else "user",
            "content": each["content"] + calls_as_text(each),
        }
        for each in _one_system(messages)
    ]
    return _alternating([{"role": "user", "content": ""}] * (turns[0]["role"] != "user") + turns)


def _is_plain(message: Mapping[str, Any]) -> bool:
    return message["role"] != "tool" and not message.get("tool_calls")


def calls_as_text(message: Mapping[str, Any]) -> str:
    return json.dumps(message["tool_calls"], ensure_ascii=False) if message.get("tool_calls") else ""


def _in_parts(messages: Messages) -> Messages:
    return [message | {"content": [{"type": "text", "text": message["content"]}]} for message in messages]


def _shapes() -> Iterator[Shape]:
    """The least changed first. Some templates read only text, and some only a list of parts."""
    for shape in (_as_given, _one_system, _alternating, _two_roles):
        yield shape
        yield lambda messages, shape=shape: _in_parts(shape(messages))  # type: ignore[misc]


def shape_for(messages: Messages, render: Render) -> Shape:
    """A form of the messages in which the template shows them all."""
    marks = [
        f"mark{index}krams" if each["content"] or _is_plain(each) else ""
        for index, each in enumerate(messages)
    ]
    marked = [message | {"content": mark} for message, mark in zip(messages, marks, strict=True)]
    failure, lost = None, None
    for shape in _shapes():
        try:
            text = render(shape(marked), True)
        except InputError as error:
            failure = failure or error
            continue
        shown = {*re.findall(r"mark\d+krams", text), ""}
        missing = [index for index, mark in enumerate(marks) if mark not in shown]
        if not missing and "'text': 'mark" not in text:  # as when parts are shown as Python writes them
            return shape
        lost = missing[0] if missing and lost is None else lost
    if lost is None and failure:
        raise failure
    role = messages[lost or 0]["role"]
    raise InputError(f"the model's chat template leaves out message {lost or 0}, which is the {role}'s")


class Opening(NamedTuple):
    """What follows the template's prompt for an answer."""

    lead: str  # before the answer, or before the thought
    thought_end: str | None = None  # between the two, where the model has a form for that


def opening_of(render: Render, source: str, thinks: bool) -> Opening:
    """`source` is the template's."""
    asked = [{"role": "user", "content": _ASKED}]
    answer = {"role": "assistant", "content": _ANSWER}
    if thinks:
        answer |= dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
    prompt = shown = ""
    with suppress(InputError):
        shape = shape_for(asked, render)
        prompt = render(shape(asked), True).partition(_ASKED)[2]
        before, mark, _ = render(shape([*asked, answer]), False).partition(_ASKED)[2].partition(_ANSWER)
        shown = before[len(prompt) :] if mark and before.startswith(prompt) else ""
    lead, thought, end = shown.partition(_THOUGHT)
    opened = _OPEN_THOUGHT.search(prompt[-100:])
    if not thinks:
        # White space alone is left to the tokenizer, which joins it to the answer's first token.
        return Opening(
            lead if lead.strip() or lead.endswith("\n") else f"</{opened[1]}>\n\n" if opened else ""
        )
    if thought and end.strip():
        return Opening(lead, end)
    if opened:
        return Opening("", f"</{opened[1]}>\n\n")
    known = (
        Opening(start, end) for end, start in _KNOWN_THOUGHTS.items() if end in source and end not in prompt
    )
    return next(known, Opening(lead if lead.strip() else ""))


def dated(template: str, today: datetime.date | None) -> str:
    """With a fixed day wherever it asks the clock. transformers lets no function be passed in its place."""
    return _CLOCK.sub(lambda call: json.dumps(today.strftime(call[2])), template) if today else template
