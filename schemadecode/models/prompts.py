"""From what a user gives as a prompt to chat messages, and on to token ids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import InputError
from ..requests.request import Tools
from ..settings.model import Settings
from ..text.passages import BREAK, flattened
from ..text.spelling import SURROGATE
from .images import MARK, MOST_IMAGES, as_list, image_of, is_image
from .media import Media
from .protocol import Model, Sight

Prompt = str | Sequence[Mapping[str, Any]] | None
Messages = list[dict[str, Any]]


class Encoded(NamedTuple):
    tokens: list[int]
    counted: list[int]  # by the penalty
    media: Media | None = None


class Pictured(str):
    """A prompt that is text, and has a mark for each of its images."""

    images: list[Any]

    @staticmethod
    def of(text: str, images: list[Any]) -> str:
        pictured = Pictured(text)
        pictured.images = images
        return pictured if images else text


def with_images(prompt: Prompt, given: Any) -> Prompt:
    """They fill the parts that only keep a place, or else stand at the start of the last user message."""
    if not (images := as_list(given)):
        return prompt
    if prompt is None or isinstance(prompt, str):
        return Pictured.of(MARK * len(images) + (prompt or ""), images)
    messages = as_messages(prompt, None)
    if places := sum(each is None for message in messages for each in message.get("images", ())):
        if places != len(images):
            raise InputError(f"the messages keep a place for {places} images, and {len(images)} are given")
        for message in (each for each in messages if "images" in each):
            message["images"] = [images.pop(0) if each is None else each for each in message["images"]]
        return messages
    last = next((each for each in reversed(messages) if each["role"] == "user"), messages[-1])
    last.update(content=MARK * len(images) + last["content"], images=[*images, *last.get("images", ())])
    return messages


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
    images = [image for message in messages for image in message.pop("images", ())]
    is_alone = not (shows_schema or settings.instruction or examples or images)
    if is_alone and isinstance(prompt, str) and not model.chat.has_template:
        tokens = model.chat.encode_raw(prompt)
        return Encoded(tokens, tokens if penalty.count_prompt else [])
    if messages[-1]["role"] == "assistant":
        raise InputError(
            "the last message is the assistant's, and an answer cannot be continued: leave it out"
        )

    form = tools and tools.form
    chat = messages, tools.shown if tools and form else None, settings.chat_template_kwargs
    options: dict[str, Any] = {"thinks": bool(settings.reasoning_end), "cue": "JSON" if is_json else "Answer"}
    options["skips_lead"] = bool(form and form.skips_lead)
    sight = sight_for(model, len(images)) if images else None
    media = sight.media(sight.chat.text(*chat, **options), images) if sight else None
    tokens = media.tokens if media else model.chat.encode(*chat, **options)
    if not penalty.count_prompt:
        return Encoded(tokens, [], media)
    if penalty.exempt == "none":
        return Encoded(tokens, [each for each in tokens if each < model.vocabulary.size], media)
    texts = (message["content"].replace(MARK, "") for message in messages)
    return Encoded(tokens, [token for text in texts for token in model.chat.tokenize(text)], media)


def sight_for(model: Model, count: int) -> Sight:
    if not (sight := model.sight):
        raise InputError(f"the prompt has an image, and {model.name or 'this model'} takes only text here")
    if count > MOST_IMAGES:
        raise InputError(f"the prompt has {count} images: the limit is {MOST_IMAGES}")
    return sight


def source_of(prompt: Prompt) -> str:
    """The document that a prompt is about: its text, or its last user message."""
    messages = [] if prompt is None else as_messages(prompt, None)
    last = next((message["content"] for message in reversed(messages) if message["role"] == "user"), "")
    return last.replace(MARK, "")


def with_source(prompt: Prompt, source: str) -> Prompt:
    """A model cannot quote what it has not seen, so a source that the prompt lacks is put at its end."""
    messages = as_messages(prompt, None)
    shown = flattened(" ".join(message["content"] for message in messages).replace(MARK, " "))
    if all(flattened(part).strip() in shown for part in source.split(BREAK)):
        return prompt
    messages[-1]["content"] += f"\n\n{source}"
    return (
        Pictured.of(messages[-1]["content"], messages[-1].get("images", []))
        if isinstance(prompt, str)
        else messages
    )


def as_messages(
    prompt: Prompt,
    schema_text: str | None,
    instruction: str | None = None,
    examples: Sequence[tuple[str, str]] = (),
) -> Messages:
    """Checked copies, each with a `content` that is text. What all rows share comes first, as a prefix."""
    if prompt is None or isinstance(prompt, str):
        text = "Write one realistic example." if prompt is None else str(prompt)
        prompt = [{"role": "user", "content": text, "images": getattr(prompt, "images", None)}]
    if not isinstance(prompt, Sequence) or isinstance(prompt, bytes) or not prompt:
        raise InputError(f"a prompt is text, a list of chat messages, or None, not {prompt!r:.100}")
    messages = [_checked(message, index) for index, message in enumerate(prompt)]
    start = next((at for at, each in enumerate(messages) if each["role"] not in ("system", "developer")), 0)
    turns = [part for example in examples for part in zip(("user", "assistant"), example, strict=True)]
    messages[start:start] = [_checked({"role": role, "content": text}, start) for role, text in turns]
    if instruction:
        _lead_with(instruction, messages[start])
    if schema_text is not None:
        # Not as a system message of its own, which some templates refuse.
        first = next((each for each in messages if each["role"] != "assistant"), messages[0])
        _lead_with(schema_text, first)
    return messages


def _lead_with(text: str, message: dict[str, Any]) -> None:
    """Images at the start stay there, so that all questions about them share that prefix."""
    rest = message["content"]
    while rest.startswith(MARK):
        rest = rest.removeprefix(MARK)
    message["content"] = f"{message['content'].removesuffix(rest)}{text}\n\n{rest}"


def _checked(message: Any, index: int) -> dict[str, Any]:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        raise InputError(
            f"message {index} needs a 'role' and a 'content' that are text, not {message!r:.100}"
        )
    content = message.get("content")
    if content is None and message.get("tool_calls"):
        content = ""
    images = as_list(message.get("images"))
    if isinstance(content, list | tuple):
        images += [image_of(part) for part in content if is_image(part)]
        joined = "\n".join(MARK if is_image(part) else _text_of(part, index) for part in content)
        content = joined.replace(f"\n{MARK}", MARK).replace(f"{MARK}\n", MARK)
    if not isinstance(content, str):
        raise InputError(
            f"message {index} needs a 'content' that is text or text parts, not {content!r:.100}"
        )
    if SURROGATE.search(content):
        raise InputError(f"message {index} holds half of a surrogate pair, which is not a character")
    rest = {name: each for name, each in message.items() if name != "images"}
    if not images:
        return rest | {"content": content}
    return rest | {"content": MARK * (len(images) - content.count(MARK)) + content, "images": images}


def _text_of(part: Any, index: int) -> str:
    text = part.get("text") if isinstance(part, Mapping) else part
    if not isinstance(text, str):
        kind = part.get("type") if isinstance(part, Mapping) else type(part).__name__
        raise InputError(
            f"message {index} has a part of the type {kind!r}, and only text and images can be used"
        )
    return text
