"""The body of a chat completion request, as OpenAI's clients send it."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import from_json

from ...models.images import inline_data

# The fields that stand for one term of `penalty` each.
PENALTY_TERMS = {
    **{f"{term}_penalty": term for term in ("repetition", "presence", "frequency")},
    **{term: term for term in ("logit_bias", "dry_multiplier", "dry_base", "dry_allowed_length")},
    **{term: term for term in ("dry_penalty_last_n", "dry_sequence_breakers")},
}
# The arguments of transformers' `apply_chat_template` and of its renderer, which take the variables too.
_RENDERING = {
    *("conversation", "conversations", "messages", "tools", "chat_template", "add_generation_prompt"),
    *("continue_final_message", "tokenize", "padding", "truncation", "max_length", "return_tensors"),
    *("return_dict", "return_assistant_tokens_mask", "tokenizer_kwargs", "self"),
}
_MOST_TOOLS, _MOST_BIASES, _MOST_BREAKERS = 128, 1024, 64
_FAIL_FAST = Field(fail_fast=True)  # a list of a million bad items should not cost a million errors


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Clients send null for what they leave at its default."""
        if not isinstance(given, dict):
            raise ValueError("it must be an object")
        return {name: value for name, value in given.items() if value is not None}


class Echoed(Shape):
    """Clients send replies back with fields of their own added, such as `parsed` and `index`."""

    model_config = ConfigDict(extra="ignore")


def shorthand(expand: Callable[[str], Any]) -> BeforeValidator:
    """For a field in which a string stands for a longer form."""
    return BeforeValidator(lambda given: expand(given) if isinstance(given, str) else given)


class File(Echoed):
    file_data: str  # nothing is stored or fetched, so neither an id nor an address will do
    filename: str = Field("", max_length=1000)


class Image(Echoed):
    url: Annotated[Any, BeforeValidator(lambda address: inline_data(str(address)))]  # its bytes: never a path
    detail: Literal["auto", "high"] = "auto"  # the model's own processor sets the size


class Part(Echoed):
    type: Literal["text", "file", "image_url"]
    text: str = ""
    file: File | None = None
    image_url: Annotated[Image, shorthand(lambda address: {"url": address})] | None = None

    @model_validator(mode="after")
    def _has_its_own(self) -> Part:
        if self.model_fields_set & {"text", "file", "image_url"} != {self.type}:
            raise ValueError(f"it needs `{self.type}`, and nothing else")
        return self


Content = Annotated[list[Part], _FAIL_FAST, shorthand(lambda text: [{"type": "text", "text": text}])]


class CalledFunction(Echoed):
    name: str
    arguments: str


class CalledCustom(Echoed):
    name: str
    input: str


class ToolCall(Echoed):
    id: str
    type: Literal["function", "custom"] = "function"
    function: CalledFunction

    @model_validator(mode="before")
    @classmethod
    def _as_function(cls, given: Any) -> Any:
        """The model knows a custom tool as a function of one string."""
        if not isinstance(given, dict) or given.get("type") != "custom":
            return given
        called = CalledCustom.model_validate(given.get("custom"))
        return given | {"function": {"name": called.name, "arguments": json.dumps({"input": called.input})}}


class Message(Echoed):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content | None = None
    name: str | None = None
    refusal: str | None = None
    tool_calls: Annotated[list[ToolCall], _FAIL_FAST] = []
    tool_call_id: str | None = None
    audio: None = None
    function_call: None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content or ()) or self.refusal or ""


class _Named(Shape):
    name: str = Field(pattern=r"^[A-Za-z0-9_.:-]{1,128}$")
    description: str = ""
    defer_loading: Literal[False] = False
    is_async: Literal[False] = Field(False, alias="async")
    allowed_callers: list[Literal["direct"]] = Field(["direct"], min_length=1, max_length=1)


class Function(_Named):
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    strict: bool = True  # arguments fit their schema either way


class Tagged(Shape):
    """Its settings stand under the name of its type."""

    type: str

    @model_validator(mode="after")
    def _has_its_own(self) -> Tagged:
        if self.model_fields_set - {"type"} != {self.type} & type(self).model_fields.keys():
            raise ValueError(f"its settings go under the name of its type, {self.type!r}, and nowhere else")
        return self


class Definition(Shape):
    syntax: Literal["lark", "regex"]
    definition: str


class InputFormat(Tagged):
    type: Literal["text", "grammar"] = "text"
    grammar: Definition | None = None


class Custom(_Named):
    format: InputFormat = InputFormat()


class Tool(Tagged):
    type: Literal["function", "custom"]
    function: Function | None = None
    custom: Custom | None = None


class FunctionName(Shape):
    name: str


class ToolName(Tagged):
    type: Literal["function", "custom"]
    function: FunctionName | None = None
    custom: FunctionName | None = None


class AllowedTools(Shape):
    mode: Literal["auto", "required"]
    tools: list[ToolName] = Field(min_length=1, max_length=_MOST_TOOLS, fail_fast=True)


class ToolChoice(Shape):
    type: Literal["auto", "required", "none", "function", "custom", "allowed_tools"]
    function: FunctionName | None = None
    custom: FunctionName | None = None
    allowed_tools: AllowedTools | None = None

    @property
    def names(self) -> list[str] | None:
        """Of the only tools that may be called. None stands for all."""
        tools: list[ToolName] | list[ToolChoice] = self.allowed_tools.tools if self.allowed_tools else [self]
        return [named.name for tool in tools if (named := tool.function or tool.custom)] or None

    @property
    def demands_call(self) -> bool:
        mode = self.allowed_tools.mode if self.allowed_tools else self.type
        return mode in ("required", "function", "custom")


class JsonSchema(Shape):
    name: str = ""  # a label, and never looked up
    description: str = ""
    document: dict[str, Any] = Field(alias="schema")  # never text, which the library would take for a path
    strict: bool = True


class ResponseFormat(Shape):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: JsonSchema | None = None


class StructuredOutputs(Shape):
    """vLLM's. No text in it is ever taken for a path."""

    document: Annotated[dict[str, Any] | None, shorthand(from_json)] = Field(None, alias="json")
    json_object: Literal[True] | None = None
    regex: str | None = None
    choice: Annotated[list[str], _FAIL_FAST] | None = None
    grammar: str | None = None

    @model_validator(mode="after")
    def _has_one(self) -> StructuredOutputs:
        if len(self.model_fields_set) != 1:
            raise ValueError("it needs exactly one of json, json_object, regex, choice and grammar")
        return self


class StreamOptions(Shape):
    include_usage: bool = False
    include_obfuscation: bool = False  # padding that clients drop


Stop = Annotated[str, Field(min_length=1, max_length=256)]
TokenId = Annotated[str, Field(pattern=r"^[0-9]{1,9}$")]
Breaker = Annotated[str, Field(min_length=1, max_length=1)]


def _only_variable(name: str) -> str:
    if name in _RENDERING or name.endswith("_token"):
        raise ValueError("it would change how the template is applied, and is not one of its variables")
    return name


Variable = Annotated[str, Field(max_length=64), AfterValidator(_only_variable)]


def _bounded_penalty(penalty: Any) -> Any:
    if not isinstance(penalty, dict | int | float):
        raise ValueError("it must be a number, or an object with the terms of a Penalty")
    for name, most in (("logit_bias", _MOST_BIASES), ("dry_sequence_breakers", _MOST_BREAKERS)):
        term = penalty.get(name) if isinstance(penalty, dict) else None
        if isinstance(term, dict | list) and len(term) > most:
            raise ValueError(f"its {name} may have at most {most} entries")
    return penalty


class ChatRequest(Shape):
    model: str
    messages: list[Message] = Field(min_length=1, max_length=4096, fail_fast=True)
    response_format: ResponseFormat = ResponseFormat()
    tools: list[Tool] = Field([], max_length=_MOST_TOOLS, fail_fast=True)
    tool_choice: Annotated[ToolChoice, shorthand(lambda kind: {"type": kind})] = ToolChoice(type="auto")
    parallel_tool_calls: bool = True
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    n: int = Field(1, ge=1, le=16)
    seed: int | None = Field(None, ge=-(2**63), lt=2**64)
    stop: Annotated[list[Stop], Field(max_length=16, fail_fast=True), shorthand(lambda stop: [stop])] = []
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float = Field(1.0, ge=0, le=2)
    top_p: float = Field(1.0, ge=0, le=1)
    frequency_penalty: float = Field(0.0, ge=-2, le=2)
    presence_penalty: float = Field(0.0, ge=-2, le=2)
    logit_bias: dict[TokenId, Annotated[float, Field(ge=-100, le=100)]] = Field({}, max_length=_MOST_BIASES)
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=20)
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None

    # Not OpenAI's.
    structured_outputs: StructuredOutputs | None = None
    grammar: str | None = None  # llama.cpp's
    top_k: int = Field(0, ge=-1)  # other servers turn it off with 0 or -1
    min_p: float = Field(0.0, ge=0, le=1)
    repetition_penalty: float = Field(1.0, ge=0.01, le=100)
    dry_multiplier: float = Field(0.0, ge=0, le=100)
    dry_base: float = Field(1.75, ge=1, le=100)
    dry_allowed_length: int = Field(2, ge=1, le=2**20)
    dry_penalty_last_n: int = Field(64, ge=1, le=2**20)
    dry_sequence_breakers: (
        Annotated[list[Breaker], Field(max_length=_MOST_BREAKERS, fail_fast=True)] | None
    ) = None
    penalty: Annotated[Any, AfterValidator(_bounded_penalty)] = None
    on_budget: Literal["close", "error"] | None = None
    loop_guard: bool | None = None
    reasoning_end: Stop | None = None
    reasoning_tokens: int | None = Field(None, ge=0)
    confidence: bool = False
    chat_template_kwargs: dict[Variable, Any] | None = Field(None, max_length=32)
    timeout: float | None = Field(None, gt=0)
    instruction: str | None = None
    examples: list[Any] | None = Field(None, max_length=256)
    allowance: Any = None
    max_error: float | None = None
    locale: str | None = Field(None, max_length=32)
    key_order: Literal["schema", "any"] | None = None
    indent: int | None = None
    extra_keys: bool | None = None
    refs: dict[str, dict[str, Any]] | None = Field(None, max_length=64)  # never text, which could be a path
    show_schema: bool | None = None
    grounded: bool = False
    source: str | None = None
    closed_finish_reason: Literal["stop", "length"] | None = None

    @property
    def grammars(self) -> dict[str, Any]:
        """The library's keyword for a text's grammar, if there is one."""
        given = self.structured_outputs
        named = {"regex": given.regex, "choices": given.choice, "grammar": given.grammar} if given else {}
        return {name: each for name, each in ({"grammar": self.grammar} | named).items() if each is not None}

    @property
    def form_param(self) -> str:
        """The parameter that holds the answer's schema or grammar."""
        if self.structured_outputs:
            (name,) = self.structured_outputs.model_dump(by_alias=True, exclude_unset=True)
            return f"structured_outputs.{name}"
        return "response_format.json_schema.schema" if self.grammar is None else "grammar"
