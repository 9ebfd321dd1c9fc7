"""The keywords of the public calls, typed so that an editor completes them and mypy finds a misspelt one.

docs/api.md says what each means. They come in groups, since a call may name some as its own parameters.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from .penalty import Penalty


class ModelKeywords(TypedDict, total=False):
    device: Any
    dtype: Any
    kernel: str
    cache_tokens: int | None
    revision: str | None
    trust_remote_code: bool


class GrammarKeywords(TypedDict, total=False):
    key_order: Literal["schema", "any"]
    backend: Literal["llguidance", "fsm"]
    indent: int | None
    refs: Mapping[str, Any] | None
    limits: Mapping[str, int] | None
    grounded: bool | None
    extra_keys: bool | None


class DecoderKeywords(GrammarKeywords, total=False):
    on_budget: Literal["close", "error"] | None
    loop_guard: bool | None
    reasoning_end: str | None
    reasoning_tokens: int | None
    confidence: bool
    source: str | None
    locale: str | None
    allowance: float | Literal[False] | None


class _Asking(DecoderKeywords, total=False):
    show_schema: bool | None
    chat_template_kwargs: Mapping[str, Any] | None
    timeout: float | None
    max_error: float | None


class _Sampled(_Asking, total=False):
    penalty: Penalty | float | Mapping[str, Any] | None
    max_tokens: int | None
    temperature: float
    top_k: int | None
    top_p: float | None
    min_p: float | None


class JobKeywords(_Sampled, total=False):
    seed: int | None


class LongJobKeywords(JobKeywords, total=False):
    on_long: str
    chunk_tokens: int | None


class FitKeywords(GrammarKeywords, total=False):
    """Those that a fitted folder keeps."""

    penalty: Penalty | float | Mapping[str, Any] | None
    max_tokens: int | None
    loop_guard: bool | None
    show_schema: bool | None
    chat_template_kwargs: Mapping[str, Any] | None
    instruction: str | None
    locale: str | None
    allowance: float | Literal[False] | None


class ManyKeywords(_Sampled, total=False):
    instruction: str | None
    examples: Iterable[tuple[str, Any] | Mapping[str, Any]] | None


class Keywords(ManyKeywords, JobKeywords, total=False):
    """All those of `Engine.generate`."""


class TextGrammarKeywords(TypedDict, total=False):
    """At most one is given."""

    regex: str | re.Pattern[str] | None
    grammar: str | os.PathLike[str] | None
    choices: Iterable[str] | None


class TextDecoderKeywords(TextGrammarKeywords, total=False):
    loop_guard: bool | None
    reasoning_end: str | None
    reasoning_tokens: int | None
    source: str | None


class ManyTextKeywords(TextDecoderKeywords, total=False):
    penalty: Penalty | float | Mapping[str, Any] | None
    max_tokens: int | None
    timeout: float | None
    temperature: float
    top_k: int | None
    top_p: float | None
    min_p: float | None
    show_schema: bool | None
    instruction: str | None
    examples: Iterable[tuple[str, str] | Mapping[str, Any]] | None
    chat_template_kwargs: Mapping[str, Any] | None


class TextKeywords(ManyTextKeywords, total=False):
    """All those of `Engine.generate_text`."""

    seed: int | None
