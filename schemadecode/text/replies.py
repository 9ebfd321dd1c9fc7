"""Reads what a model wrote with no mask."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

_FENCE = re.compile(r"```[a-z]*\s*(.*?)\s*(?:```|$)", re.DOTALL)


def json_in(reply: str) -> str:
    """The reply if it is JSON, or else the first object or array in it, without a fence or words round it."""
    text = reply.strip()
    if not text.startswith(("{", "[", '"')) and (fenced := _FENCE.search(text)):
        text = fenced[1]
    start = None if text.startswith('"') else re.search(r"[{\[]", text)
    text = text[start.start() :] if start else text
    try:
        return text[: json.JSONDecoder().raw_decode(text)[1]] if start else text
    except (ValueError, RecursionError):
        return text


def repetition_rate(tokens: Sequence[int]) -> float:
    """The share of its runs of four tokens that it has already used."""
    runs = [tuple(tokens[start : start + 4]) for start in range(len(tokens) - 3)]
    return 1 - len(set(runs)) / len(runs) if runs else 0.0
