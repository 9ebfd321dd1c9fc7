"""Splits a list of tool calls into names and arguments, while it is still being written."""

from __future__ import annotations

import json
import secrets
from collections.abc import Collection
from typing import Any

from ...decoding.result import partial_value

_IN_CALL, _IN_ARGUMENTS = 2, 3  # depths of nesting


class CallReader:
    """It reads only text that the tools' schema has shaped, where each name comes before its arguments."""

    def __init__(self, customs: Collection[str] = ()) -> None:
        """`customs` names the tools that take a text, which their calls hold as the argument `input`."""
        self._customs = customs
        self._arguments, self._sent = "", 0  # of such a call; how much of its text has been given
        self._is_custom = False
        self._depth = self._count = 0
        self._in_string = self._is_escaped = False
        self._head = ""  # the open call, up to its arguments

    def read(self, text: str) -> list[dict[str, Any]]:
        """OpenAI's deltas for the next part of the text. A call's first one has its id and name."""
        deltas: list[dict[str, Any]] = []
        for character in text:
            before = self._depth
            self._follow(character)
            if (before, self._depth) == (_IN_CALL, _IN_ARGUMENTS):
                deltas.append(self._open_call())
            if max(before, self._depth) >= _IN_ARGUMENTS:
                if not deltas:
                    deltas.append({"index": self._count - 1, "function": {"arguments": ""}})
                deltas[-1]["function"]["arguments"] += character
            elif self._depth == _IN_CALL:
                self._head += character
        # Such a call is the last of its reply.
        return [*deltas[:-1], self._as_custom(deltas[-1])] if deltas and self._is_custom else deltas

    def _as_custom(self, delta: dict[str, Any]) -> dict[str, Any]:
        called = delta.pop("function")
        self._arguments += called.pop("arguments")
        text = (partial_value(self._arguments) or {}).get("input", "")
        news, self._sent = text[self._sent :], max(len(text), self._sent)
        return delta | {"custom": called | {"input": news}}

    def _follow(self, character: str) -> None:
        if self._is_escaped:
            self._is_escaped = False
        elif character == '"':
            self._in_string = not self._in_string
        elif self._in_string:
            self._is_escaped = character == "\\"
        elif character in "[{":
            self._depth += 1
        elif character in "]}":
            self._depth -= 1

    def _open_call(self) -> dict[str, Any]:
        name = json.loads(self._head + "null}")["name"]
        self._head, self._count = "", self._count + 1
        self._is_custom = name in self._customs
        return {
            "index": self._count - 1,
            "id": f"call_{secrets.token_hex(12)}",
            "type": "custom" if self._is_custom else "function",
            "function": {"name": name, "arguments": ""},
        }
