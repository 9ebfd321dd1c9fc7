"""From what a user gives as a prompt to chat messages, and on to token ids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import InputError
from ..requests.request import Tools
from ..settings.model import Settings
from ..text.passages import BREAK, flattened
from ..text.spelling import SURROGATE
from .protocol import Model

Prompt = str | Sequence[Mapping[str, Any]] | None
Messages = list[dict[str, Any]]


class Encoded(NamedTuple):
    tokens: list[int]
    counted: list[int]  # by the penalty


def encode(
    model: Model,
    prompt: Prompt,
    schema_text: str | None,
    settings: Settings,
    examples: Sequence[tuple[str, str]] = (),
    tools: Tools | None = None,
    is_json: bool = True,
) -> Encoded:
    """`examples` are texts with their answers."""
    penalty = settings.penalty
    prompt = settings.source or None if prompt is None else prompt
    is_text = prompt is None or isinstance(prompt, str)
    shows_schema = is_text if settings.show_schema is None else settings.show_schema
    shows_schema &= is_json or schema_text is not None
    messages = as_messages(prompt, schema_text if shows_schema else None, settings.instruction, examples)
    is_alone = not (shows_schema or settings.instruction or examples)
    if is_alone and isinstance(prompt, str) and not model.chat.has_template:
        tokens = model.chat.encode_raw(prompt)
        return Encoded(tokens, tokens if penalty.count_prompt else [])
    if messages[-1]["role"] == "assistant":
        raise InputError(
            "the last message is the assistant's, and an answer cannot be continued: leave it out"
        )

    form = tools and tools.form
    tokens = model.chat.encode(
        messages,
        tools.shown if tools and form else None,
        settings.chat_template_kwargs,
        thinks=bool(settings.reasoning_end),
        skips_lead=bool(form and form.skips_lead),
        cue="JSON" if is_json else "Answer",
    )
    if not penalty.count_prompt:
        return Encoded(tokens, [])
    if penalty.exempt == "none":
        return Encoded(tokens, tokens)
    return Encoded(
        tokens, [token for message in messages for token in model.chat.tokenize(message["content"])]
    )


def source_of(prompt: Prompt) -> str:
    """The document that a prompt is about: its text, or its last user message."""
    messages = [] if prompt is None else as_messages(prompt, None)
    return next((message["content"] for message in reversed(messages) if message["role"] == "user"), "")


def with_source(prompt: Prompt, source: str) -> Prompt:
    """A model cannot quote what it has not seen, so a source that the prompt lacks is put at its end."""
    messages = as_messages(prompt, None)
    shown = flattened(" ".join(message["content"] for message in messages))
    if all(flattened(part).strip() in shown for part in source.split(BREAK)):
        return prompt
    messages[-1]["content"] += f"\n\n{source}"
    return messages[-1]["content"] if isinstance(prompt, str) else messages


def as_messages(
    prompt: Prompt,
    schema_text: str | None,
    instruction: str | None = None,
    examples: Sequence[tuple[str, str]] = (),
) -> Messages:
    """Checked copies, each with a `content` that is text. What all rows share comes first, as a prefix."""
    if prompt is None or isinstance(prompt, str):
        prompt = [{"role": "user", "content": "Write one realistic example." if prompt is None else prompt}]
    if not isinstance(prompt, Sequence) or isinstance(prompt, bytes) or not prompt:
        raise InputError(f"a prompt is text, a list of chat messages, or None, not {prompt!r:.100}")
    messages = [_checked(message, index) for index, message in enumerate(prompt)]
    start = next((at for at, each in enumerate(messages) if each["role"] not in ("system", "developer")), 0)
    turns = [part for example in examples for part in zip(("user", "assistant"), example, strict=True)]
    messages[start:start] = [_checked({"role": role, "content": text}, start) for role, text in turns]
    if instruction:
        messages[start]["content"] = f"{instruction}\n\n{messages[start]['content']}"
    if schema_text is not None:
        # Not as a system message of its own, which some templates refuse.
        first = next((each for each in messages if each["role"] != "assistant"), messages[0])
        first["content"] = f"{schema_text}\n\n{first['content']}"
    return messages


def _checked(message: Any, index: int) -> dict[str, Any]:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        raise InputError(
            f"message {index} needs a 'role' and a 'content' that are text, not {message!r:.100}"
        )
    content = message.get("content")
    if content is None and message.get("tool_calls"):
        content = ""
    if isinstance(content, list | tuple):
        content = "\n".join(_text_of(part, index) for part in content)
    if not isinstance(content, str):
        raise InputError(
            f"message {index} needs a 'content' that is text or text parts, not {content!r:.100}"
        )
    if SURROGATE.search(content):
        raise InputError(f"message {index} holds half of a surrogate pair, which is not a character")
    return {**message, "content": content}


def _text_of(part: Any, index: int) -> str:
    text = part.get("text") if isinstance(part, Mapping) else part
    if not isinstance(text, str):
        kind = part.get("type") if isinstance(part, Mapping) else type(part).__name__
        raise InputError(f"message {index} has a part of the type {kind!r}, and only text can be used")
    return text
