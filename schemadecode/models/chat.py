"""Applies a tokenizer and its chat template so that the model reads just what was meant."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from ..errors import InputError

_log = logging.getLogger(__name__)

Message = Mapping[str, object]  # `role` and `content` are text

# Put inside any text that spells a control token, and taken out again once those have been matched.
SEAM = "\U0010fffd\U0010fffc"
_MOST_WARNINGS = 100  # a server's clients can send any number of names
_OPEN_THOUGHT = re.compile(r"<(\w*:?think(?:ing)?|thought|reasoning)>\s*\Z")


class ChatTokenizer(Protocol):
    @property
    def template(self) -> str:
        """The source of its chat templates, or nothing."""

    @property
    def start(self) -> int:
        """The token that stands for an empty prompt."""

    def added_tokens(self) -> Iterable[str]: ...

    def render(self, messages: list[dict[str, Any]], variables: Mapping[str, Any]) -> str: ...

    def ids(self, text: str, with_start: bool) -> list[int]:
        """Matches added tokens first, and then drops each `SEAM`."""

    def chat_ids(self, text: str) -> list[int]:
        """As `ids`, for what `render` gave."""


class Chat:
    def __init__(self, tokenizer: ChatTokenizer) -> None:
        self._tokenizer = tokenizer
        controls = filter(is_control, tokenizer.added_tokens())
        self._controls = re.compile(f"(?={'|'.join(map(re.escape, controls)) or '(?!)'})(.)", re.DOTALL)
        self._wants_parts: dict[frozenset[str], bool] = {}  # by the roles in a chat
        self._unread: set[str] = set()

    @property
    def has_template(self) -> bool:
        return bool(self._tokenizer.template)

    def tokenize(self, text: str, *, with_start: bool = False) -> list[int]:
        """As plain text: nothing in it becomes a control token."""
        return self._tokenizer.ids(self.defused(text), with_start)

    def encode_raw(self, text: str) -> list[int]:
        """A prompt that its author has formatted, control tokens and all."""
        return self._tokenizer.ids(text, True) or [self._tokenizer.start]

    def encode(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, object]] | None = None,
        variables: Mapping[str, Any] | None = None,
        *,
        thinks: bool = False,
    ) -> list[int]:
        """A chat, up to where the answer begins. `variables` go to the chat template."""
        variables = variables or {}
        self._warn_of_unread(variables)
        safe = [self.defused(_with_parsed_arguments(message)) for message in messages]
        if not self._tokenizer.template:
            return self._tokenizer.ids("".join(map(_plain_turn, safe)), True)
        variables = {"enable_thinking": thinks, "tools": self.defused(tools), **variables}
        text = self._render(_in_parts(safe) if self._needs_parts(safe, variables) else safe, variables)
        opened = _OPEN_THOUGHT.search(text[-100:])
        if opened and not thinks:
            text += f"</{opened[1]}>\n\n"
        return self._tokenizer.chat_ids(text)

    def defused(self, value: Any) -> Any:
        """With no text in it that would become a control token."""
        if isinstance(value, str):
            return self._controls.sub(rf"\1{SEAM}", value)
        if isinstance(value, Mapping):
            return {self.defused(key): self.defused(item) for key, item in value.items()}
        return [self.defused(item) for item in value] if isinstance(value, list | tuple) else value

    def _render(self, messages: list[dict[str, Any]], variables: Mapping[str, Any]) -> str:
        try:
            return self._tokenizer.render(messages, variables)
        except Exception as error:  # a template raises whatever its author chose
            raise InputError(f"the model's chat template refuses these messages: {error}") from error

    def _needs_parts(self, messages: list[dict[str, Any]], variables: Mapping[str, Any]) -> bool:
        """Some templates read only text, and some only a list of parts. The other form vanishes."""
        roles = frozenset(message["role"] for message in messages)
        if roles not in self._wants_parts:
            marked = [message | {"content": f"mark{index}krams"} for index, message in enumerate(messages)]
            lost = self._lost_roles(marked, marked, variables)
            lost_in_parts = self._lost_roles(marked, _in_parts(marked), variables) if lost else lost
            if lost == roles and lost_in_parts == roles:
                self._render(marked, variables)  # raises, if that is why
            if "user" in lost & lost_in_parts:
                raise InputError("the model's chat template leaves out the user's messages")
            for role in lost & lost_in_parts - {"assistant"}:
                _log.warning("The model's chat template leaves out messages with the role %r", role)
            self._wants_parts[roles] = len(lost_in_parts) < len(lost)
        return self._wants_parts[roles]

    def _lost_roles(
        self, marked: list[dict[str, Any]], given: list[dict[str, Any]], variables: Mapping[str, Any]
    ) -> set[str]:
        text = ""
        with suppress(InputError):
            text = self._render(given, variables)
        kept = {message["role"] for message in marked if message["content"] in text}
        return {message["role"] for message in marked} - kept

    def _warn_of_unread(self, variables: Mapping[str, Any]) -> None:
        template = self._tokenizer.template
        for name in variables.keys() - self._unread:
            if len(self._unread) < _MOST_WARNINGS and not re.search(rf"\b{re.escape(name)}\b", template):
                self._unread.add(name)
                _log.warning("chat_template_kwargs has %r, which the model's chat template never reads", name)


def is_control(added_token: str) -> bool:
    """The other added tokens, such as runs of spaces, are ordinary text."""
    return len(added_token.strip()) > 1


def _in_parts(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [message | {"content": [{"type": "text", "text": message["content"]}]} for message in messages]


def _with_parsed_arguments(message: Any) -> Any:
    """OpenAI's clients send a call's arguments as JSON text, and templates expect them as a mapping."""
    if not isinstance(message.get("tool_calls"), list):
        return message
    calls = []
    for call in message["tool_calls"]:
        with suppress(KeyError, TypeError, ValueError):
            function = call["function"]
            call = {**call, "function": {**function, "arguments": json.loads(function["arguments"])}}
        calls.append(call)
    return {**message, "tool_calls": calls}


def _plain_turn(message: dict[str, Any]) -> str:
    calls = json.dumps(message["tool_calls"], ensure_ascii=False) if message.get("tool_calls") else ""
    return message["content"] + calls + ("\nJSON:\n" if message["role"] == "user" else "\n\n")
