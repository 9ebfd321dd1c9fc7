"""Learns a model's own form of tool calls, by having its chat template show some."""

from __future__ import annotations

import json
import re
from typing import Any

from ..errors import InputError
from ..text.call_form import NAME, CallForm
from .templates import Render, shape_for

_ASKED = {"role": "user", "content": "mark0krams"}
_PURPOSE = "mark4krams"
_ARGUMENTS = {"text": 'a "b"', "list": [1, {"c": True}]}
_WHOLE_CALL = re.compile(rf'\{{"name": "{NAME}", "(\w+)": \Z')

TRIAL_TOOL = {
    "type": "function",
    "function": {"name": NAME, "description": _PURPOSE, "parameters": {"type": "object", "properties": {}}},
}


def call_form_of(render: Render, lead: str) -> CallForm | None:
    """None unless the template lists tools, and writes arguments as JSON.

    `render` has `TRIAL_TOOL`. `lead` is what stands between the prompt and an answer.
    """
    try:
        shape = shape_for([_ASKED], render)
        prompt = render(shape([_ASKED]), True)
    except InputError:
        return None
    opening = prompt.partition(_ASKED["content"])[2]

    def texts_round(count: int) -> list[str]:
        calls = [_call(index) for index in range(count)]
        try:
            text = render(shape([_ASKED, {"role": "assistant", "content": "", "tool_calls": calls}]), False)
        except InputError:
            return []
        turn = text.partition(_ASKED["content"])[2]
        return turn[len(opening) :].split(json.dumps(_ARGUMENTS)) if turn.startswith(opening) else []

    one, two = texts_round(1), texts_round(2)
    if _PURPOSE not in prompt or len(one) != 2:
        return None
    first, between, end = one[0].removeprefix(lead), two[1] if len(two) == 3 else None, one[1]
    skips_lead = not one[0].startswith(lead)
    if (call := _WHOLE_CALL.search(first)) and end.startswith("}"):
        between = between and between[1:].removesuffix(call[0])
        return CallForm(first.removesuffix(call[0]), between, end[1:], call[1], skips_lead)
    # A last space would belong to the document's first token. And one name may begin another.
    is_apart = NAME in first and not first.endswith((" ", NAME))
    return CallForm(first, between, end, None, skips_lead) if is_apart else None


def _call(index: int) -> dict[str, Any]:
    return {"id": f"call{index:05}", "type": "function", "function": {"name": NAME, "arguments": _ARGUMENTS}}
