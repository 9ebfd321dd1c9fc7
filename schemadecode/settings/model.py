"""`Settings`: every keyword of a request. The API, flags, suites, jobs and the server all make one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, Field, PlainValidator

from ..errors import SettingsError, concerning
from .checks import (
    LARGEST,
    STRICT,
    Count,
    Natural,
    Number,
    Positive,
    Share,
    Whole,
    check,
    check_names,
    in_our_words,
)
from .defaults import USUAL_REASONING_END
from .extras import require
from .parts import GrammarOptions, Limits, Sampling
from .penalty import Penalty, as_penalty, discourages_repeats

if TYPE_CHECKING:
    from babel import Locale

_LEAST_ERROR = 1e-6


class Example(NamedTuple):
    text: str
    value: Any
    place: str  # for errors


def _as_examples(given: Any) -> tuple[Example, ...]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise SettingsError(f"examples must be a list of (text, value) pairs, not {given!r:.100}")
    return tuple(_as_example(each, f"example {index}") for index, each in enumerate(given, 1))


def _as_example(given: Any, place: str) -> Example:
    if isinstance(given, Example):
        return given
    if isinstance(given, Mapping) and {"text", "expected"} <= given.keys():  # a row of an examples file
        given = given["text"], given["expected"]
    if not isinstance(given, list | tuple) or len(given) != 2 or not isinstance(given[0], str):
        raise SettingsError(f"{place} must be a (text, value) pair, not {given!r:.100}")
    return Example(given[0], given[1], place)


def _as_limits(given: Any) -> Limits:
    if isinstance(given, Limits):
        return given
    check_names("limit", check("limits", given, Mapping[str, Any]), [each.name for each in fields(Limits)])
    return Limits(**given)


@lru_cache(64)
def parse_locale(name: str) -> Locale:
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError) as error:
        raise SettingsError(f"locale must be one such as 'de_DE' or 'en-GB', not {name!r:.100}") from error


class Settings(BaseModel):
    """docs/api.md says what each means. A keyword that is None counts as not given."""

    model_config = STRICT | {"frozen": True}

    penalty: Annotated[Penalty, PlainValidator(as_penalty)] = Penalty()
    loop_guard: bool | None = None
    max_tokens: Count | None = None
    on_budget: Literal["close", "error"] | None = None
    timeout: Positive | None = None

    temperature: Annotated[Number, Field(ge=0, le=LARGEST)] = 0.0
    top_k: Count | None = None
    top_p: Annotated[Positive, Field(le=1)] | None = None
    min_p: Share | None = None
    seed: Natural | None = None

    show_schema: bool | None = None
    instruction: str | None = None
    examples: Annotated[tuple[Example, ...], PlainValidator(_as_examples)] = ()
    chat_template_kwargs: Annotated[Mapping[str, Any], AfterValidator(dict)] | None = None
    reasoning_end: Annotated[str, Field(min_length=1)] | None = None
    reasoning_tokens: Natural | None = None

    grounded: bool | None = False
    source: str | None = None
    locale: Annotated[str, AfterValidator(lambda name: parse_locale(name) and name)] | None = None
    allowance: Annotated[Number, Field(ge=-LARGEST, le=LARGEST)] | Literal[False] | None = Field(
        default=None, union_mode="left_to_right"
    )
    confidence: bool = False
    max_error: Annotated[Number, Field(ge=_LEAST_ERROR, le=1 - _LEAST_ERROR)] | None = None

    key_order: Literal["schema", "any"] = "schema"
    extra_keys: bool | None = None
    indent: Annotated[Whole, Field(ge=0, le=16)] | None = None
    refs: Mapping[str, Any] | None = None
    backend: Literal["llguidance", "fsm"] = "llguidance"
    limits: Annotated[Limits, PlainValidator(_as_limits)] = Limits()

    @classmethod
    def of(cls, given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Settings:
        """`defaults` stand in for what is not given, and do not count as given themselves."""
        check_names("option", given, cls.model_fields)
        own = {name: value for name, value in given.items() if value is not None}
        chosen: dict[str, Any] = (
            {"grounded": None} if "grounded" in given else {}
        )  # the one None that means something else
        chosen |= {name: each for name, each in (defaults or {}).items() if name in cls.model_fields} | own
        chosen |= {"confidence": True} if chosen.get("max_error") else {}
        with in_our_words():
            settings = cls(**chosen)
        if (settings.chat_template_kwargs or {}).get("enable_thinking") and not settings.reasoning_end:
            settings = settings.but(reasoning_end=USUAL_REASONING_END)
        if "reasoning_tokens" in own and not settings.reasoning_end:
            with concerning("reasoning_tokens"):
                raise SettingsError(
                    "reasoning_tokens needs reasoning_end, the marker that ends the reasoning"
                )
        if settings.backend == "fsm":
            with concerning("backend"):
                require("fsm", "the backend fsm")
        return cls.model_construct(set(own), **vars(settings))

    def but(self, **changes: Any) -> Settings:
        """For values that need no check."""
        return self.model_copy(update=changes)

    def was_given(self, name: str) -> bool:
        return name in self.model_fields_set

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.temperature, self.top_k, self.top_p, self.min_p)

    @property
    def grammar(self) -> GrammarOptions:
        shared = self.key_order, self.backend, self.indent, self.refs, self.limits
        return GrammarOptions(*shared, self.grounded, self.extra_keys)

    @property
    def guards_loops(self) -> bool:
        by_default = discourages_repeats(self.penalty) or bool(self.penalty.logit_bias)
        return by_default if self.loop_guard is None else self.loop_guard

    @property
    def watches_loops(self) -> bool:
        """Whether a loop is an error, since nothing else would end it."""
        return self.max_tokens is None and not self.closes and self.loop_guard is not False

    @property
    def budget(self) -> float:
        return self.max_tokens or math.inf

    @property
    def closes(self) -> bool:
        """Whether a document is steered to an end that fits its tokens."""
        return self.max_tokens is not None if self.on_budget is None else self.on_budget == "close"


def grammar_options(given: Mapping[str, Any]) -> GrammarOptions:
    """For a call that takes no other keyword."""
    check_names(
        "option", given, [each.name for each in fields(GrammarOptions) if each.name in Settings.model_fields]
    )
    return Settings.of(given).grammar
