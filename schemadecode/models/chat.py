"""Applies a tokenizer and its chat template so that the model reads just what was meant."""

from __future__ import annotations

import datetime
import json
import logging
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from ..errors import InputError
from ..text.call_form import NAME, CallForm
from ..text.prefixes import common_length
from .call_forms import TRIAL_TOOL, call_form_of
from .images import MARK, in_parts
from .templates import Opening, Render, calls_as_text, opening_of, shape_for

_log = logging.getLogger(__name__)

Message = Mapping[str, object]  # `role` and `content` are text

# Put inside any text that spells a control token, and taken out again once those have been matched.
SEAM = "\U0010fffd\U0010fffc"
_MOST_WARNINGS = 100  # a server's clients can send any number of names
_MOST_REMEMBERED, _LONGEST_HEAD = 256, 200_000


class ChatTokenizer(Protocol):
    @property
    def template(self) -> str:
        """The source of its chat templates, or nothing."""

    @property
    def start(self) -> int:
        """The token that stands for an empty prompt."""

    def added_tokens(self) -> Iterable[str]: ...

    def render(
        self,
        messages: list[dict[str, Any]],
        variables: Mapping[str, Any],
        asks: bool,
        today: datetime.date | None,
    ) -> str:
        """`asks`: whether it ends with the prompt for an answer."""

    def ids(self, text: str, with_start: bool) -> list[int]:
        """Matches added tokens first, and then drops each `SEAM`."""

    def chat_ids(self, text: str) -> list[int]:
        """As `ids`, for what `render` gave."""


class Chat:
    def __init__(self, tokenizer: ChatTokenizer) -> None:
        self._tokenizer = tokenizer
        controls = "|".join(map(re.escape, filter(is_control, tokenizer.added_tokens()))) or "(?!)"
        self._any_control, self._controls = re.compile(controls), re.compile(f"(?={controls})(.)", re.DOTALL)
        self._learnt: dict[Hashable, Any] = {}  # about the template
        self._last = ""  # prompt
        self._head: tuple[str, list[int]] = "", []
        self._unread: set[str] = set()
        self.today: datetime.date | None = None  # what the template is told, in place of the clock's

    @property
    def has_template(self) -> bool:
        return bool(self._tokenizer.template)

    def tokenize(self, text: str, *, with_start: bool = False) -> list[int]:
        """As plain text: nothing in it becomes a control token."""
        return self._tokenizer.ids(self.defused(text), with_start)

    def encode_raw(self, text: str) -> list[int]:
        """A prompt that its author has formatted, control tokens and all."""
        return self._tokenizer.ids(text, True) or [self._tokenizer.start]

    def encode(self, *chat: Any, **options: Any) -> list[int]:
        """What `text` gives, as tokens."""
        text = self.text(*chat, **options)
        return self.ids_of(text) if self.has_template else self._tokenizer.ids(text, True)

    def text(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, object]] | None = None,
        variables: Mapping[str, Any] | None = None,
        *,
        thinks: bool = False,
        skips_lead: bool = False,
        cue: str = "JSON",
    ) -> str:
        """A chat, up to where the answer begins. `variables` go to the template; with none, `cue` asks."""
        variables = variables or {}
        self._warn_of_unread(variables)
        safe = [self.defused(_with_parsed_arguments(message)) for message in messages]
        if not self._tokenizer.template:
            return "".join(_plain_turn(each, cue) for each in safe)
        variables = {"enable_thinking": thinks, "tools": self.defused(tools), **variables}
        render = self._renderer(variables)
        outline = tuple((each["role"], bool(each["content"]), bool(each.get("tool_calls"))) for each in safe)
        shape = self._remembered((outline, bool(tools)), lambda: shape_for(safe, render))
        lead = "" if skips_lead else self._opening(variables, thinks).lead
        return render(list(map(_with_image_parts, shape(safe))), True) + lead

    def call_form(
        self, tools: Sequence[Mapping[str, object]], variables: Mapping[str, Any] | None
    ) -> CallForm | None:
        """The model's own, if it has one that we can write, and its template can show these tools."""
        variables = {"enable_thinking": False, **(variables or {})}

        def learn() -> tuple[CallForm | None]:
            render = self._renderer(variables | {"tools": [TRIAL_TOOL]})
            return (call_form_of(render, self._opening(variables, False).lead),)

        if not self.has_template or not (
            form := self._remembered(("calls", hash(repr(variables))), learn)[0]
        ):
            return None
        try:
            shape_for([{"role": "user", "content": ""}], self._renderer(variables | {"tools": list(tools)}))
        except InputError:
            return None
        return form

    def next_turn(self, asked: str, variables: Mapping[str, Any] | None) -> tuple[int, ...]:
        """The tokens that end an answer, say `asked` as the user, and lead into the next answer."""
        if not self.has_template:
            return tuple(self.tokenize("\n\n" + _plain_turn({"role": "user", "content": asked}, "Answer")))
        variables = {"enable_thinking": False, "tools": None, **(variables or {})}
        render = self._renderer(variables)
        turns = [("user", "?"), ("assistant", NAME), ("user", self.defused(asked))]
        messages = [{"role": role, "content": text} for role, text in turns]
        text = render(shape_for(messages, render)(messages), True)
        return tuple(
            self._tokenizer.ids(text.partition(NAME)[2] + self._opening(variables, False).lead, False)
        )

    def thought_end(self, variables: Mapping[str, Any] | None) -> str | None:
        """What the model writes between its thought and its answer, if its template shows that."""
        variables = {"enable_thinking": True, "tools": None, **(variables or {})}
        return self._opening(variables, True).thought_end if self.has_template else None

    def defused(self, value: Any) -> Any:
        """With no text in it that would become a control token."""
        if isinstance(value, str):
            return self._controls.sub(rf"\1{SEAM}", value) if self._any_control.search(value) else value
        if isinstance(value, dict | Mapping):
            return {self.defused(key): self.defused(item) for key, item in value.items()}
        return [self.defused(item) for item in value] if isinstance(value, list | tuple) else value

    def ids_of(self, text: str) -> list[int]:
        """A job's prompts begin alike, and tokenising starts afresh at a control token."""
        head, head_ids = self._head
        if (
            head
            and len(head) > len(text) // 4
            and text.startswith(head)
            and self._controls.match(text, len(head))
        ):
            return head_ids + self._tokenizer.chat_ids(text[len(head) :])
        ids, shared, self._last = (
            self._tokenizer.chat_ids(text),
            text[: common_length(self._last, text)],
            text[:_LONGEST_HEAD],
        )
        cut = max((match.start() for match in self._any_control.finditer(shared)), default=0)
        if cut > len(text) // 4:
            tail = self._tokenizer.chat_ids(text[cut:])
            if ids[-len(tail) :] == tail:
                self._head = text[:cut], ids[: -len(tail)]
        return ids

    def _renderer(self, variables: Mapping[str, Any]) -> Render:
        def render(messages: list[dict[str, Any]], asks: bool) -> str:
            try:
                return self._tokenizer.render(messages, variables, asks, self.today)
            except Exception as error:  # a template raises whatever its author chose
                raise InputError(f"the model's chat template refuses these messages: {error}") from error

        return render

    def _opening(self, variables: Mapping[str, Any], thinks: bool) -> Opening:
        variables = {**variables, "tools": None}
        key = hash(repr(variables)), thinks
        return self._remembered(
            key, lambda: opening_of(self._renderer(variables), self._tokenizer.template, thinks)
        )

    def _remembered(self, key: Hashable, learn: Callable[[], Any]) -> Any:
        if (found := self._learnt.get(key)) is None:
            if len(self._learnt) >= _MOST_REMEMBERED:
                self._learnt.clear()
            found = self._learnt[key] = learn()
        return found

    def _warn_of_unread(self, variables: Mapping[str, Any]) -> None:
        template = self._tokenizer.template
        for name in variables.keys() - self._unread:
            if len(self._unread) < _MOST_WARNINGS and not re.search(rf"\b{re.escape(name)}\b", template):
                self._unread.add(name)
                _log.warning("chat_template_kwargs has %r, which the model's chat template never reads", name)


def is_control(added_token: str) -> bool:
    """The other added tokens, such as runs of spaces, are ordinary text."""
    return len(added_token.strip()) > 1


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


def _with_image_parts(message: dict[str, Any]) -> dict[str, Any]:
    content = message["content"]
    text = content if isinstance(content, str) else content[0]["text"]
    return message | {"content": in_parts(text)} if MARK in text else message


def _plain_turn(message: dict[str, Any], cue: str) -> str:
    return (
        message["content"] + calls_as_text(message) + (f"\n{cue}:\n" if message["role"] == "user" else "\n\n")
    )
