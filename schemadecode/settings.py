"""Settings, checked when they are made so that no bad value reaches the model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, NamedTuple

from . import dialects
from .checks import check_choice, check_count, check_names, check_number, check_text
from .errors import SettingsError

DEFAULT_BATCH_SIZE = 64
DEFAULT_MAX_TOKENS = 512
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
USUAL_REASONING_END = "</think>"  # it stands for the model's own, where its chat template shows another

# Keeps every product of a setting and a logit finite in float32.
_LARGEST = 1e6
_LEAST_ERROR = 1e-6


@dataclass(frozen=True)
class Penalty:
    """How repeated tokens are discouraged.

    A token seen `c` times scores `repetition * l - presence - frequency * c`, where `l` is its
    log-probability among the allowed tokens, after `logit_bias`. DRY subtracts
    `dry_multiplier * dry_base ** (n - dry_allowed_length)` from a token that would extend a repeat of `n`
    tokens. Only free text is counted and penalised.

        Penalty(repetition=1.3, frequency=0.2, window=64)
    """

    repetition: float = 1.0
    presence: float = 0.0
    frequency: float = 0.0
    window: int | None = None
    logit_bias: Mapping[int, float] | None = field(default=None, hash=False)
    count_prompt: bool | Literal["repetition"] = False
    exempt: Literal["structure", "none"] = "structure"
    form: Literal["normalized", "ctrl"] = "normalized"
    dry_multiplier: float = 0.0
    dry_base: float = 1.75
    dry_allowed_length: int = 2
    dry_penalty_last_n: int | None = 64
    dry_sequence_breakers: Sequence[str | int] | None = None

    def __post_init__(self) -> None:
        check_number("repetition", self.repetition, 1 / _LARGEST, _LARGEST)
        check_number("presence", self.presence, -_LARGEST, _LARGEST)
        check_number("frequency", self.frequency, -_LARGEST, _LARGEST)
        if self.window is not None:
            check_count("window", self.window)
        check_choice("count_prompt", self.count_prompt, True, False, "repetition")
        if self.count_prompt == "repetition" and self.window is not None:
            raise SettingsError("count_prompt='repetition' cannot go with a window")
        check_choice("exempt", self.exempt, "structure", "none")
        check_choice("form", self.form, "normalized", "ctrl")
        self._check_dry()
        if self.logit_bias is not None:
            if not isinstance(self.logit_bias, Mapping):
                raise SettingsError(f"logit_bias must map token ids to numbers, not {self.logit_bias!r}")
            for token, bias in self.logit_bias.items():
                check_count("a token id in logit_bias", token, 0)
                check_number(f"logit_bias[{token}]", bias, -_LARGEST, _LARGEST)
            object.__setattr__(self, "logit_bias", dict(self.logit_bias))

    @classmethod
    def from_params(cls, dialect: str, params: Mapping[str, Any], *, drop: bool = False) -> Penalty:
        """The penalty that another system's parameters describe.

        What has no equal raises, or with `drop` is left out and named in a `PenaltyWarning`.

            Penalty.from_params("openai", {"frequency_penalty": 0.5})
        """
        return cls(**dialects.read(dialect, params, drop))

    def to_params(self, dialect: str, *, drop: bool = False) -> dict[str, Any]:
        """The reverse of `from_params`. No other system has `exempt`, so that is never carried."""
        return dialects.write(dialect, asdict(self), drop)

    def _check_dry(self) -> None:
        check_number("dry_multiplier", self.dry_multiplier, 0, _LARGEST)
        check_number("dry_base", self.dry_base, 1, _LARGEST)
        check_count("dry_allowed_length", self.dry_allowed_length)
        if self.dry_penalty_last_n is not None:
            check_count("dry_penalty_last_n", self.dry_penalty_last_n)
        breakers = self.dry_sequence_breakers
        if breakers is not None:
            if not isinstance(breakers, list | tuple) or not all(
                len(each) == 1 if isinstance(each, str) else type(each) is int and each >= 0
                for each in breakers
            ):
                raise SettingsError(
                    f"dry_sequence_breakers must list characters or token ids, not {breakers!r}"
                )
            object.__setattr__(self, "dry_sequence_breakers", tuple(breakers))


def discourages_repeats(penalty: Penalty) -> bool:
    return (penalty.repetition, penalty.presence, penalty.frequency, penalty.dry_multiplier) != (1, 0, 0, 0)


def as_penalty(penalty: Any) -> Penalty:
    if isinstance(penalty, Mapping):  # as files hold it, with token ids as text
        check_names("penalty setting", penalty, [each.name for each in fields(Penalty)])
        penalty = Penalty(**{**penalty, "logit_bias": dialects.with_token_ids(penalty.get("logit_bias"))})
    if not isinstance(penalty, Penalty):
        return Penalty() if penalty is None else Penalty(repetition=penalty)
    return penalty


def check_token_ids(penalty: Penalty, vocabulary_size: int) -> None:
    if penalty.logit_bias and max(penalty.logit_bias) >= vocabulary_size:
        raise SettingsError(
            f"logit_bias names token {max(penalty.logit_bias)}, but the ids end at {vocabulary_size - 1}"
        )


@dataclass(frozen=True)
class Sampling:
    """How a token is chosen from the penalised scores. Temperature 0 takes the best one."""

    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None

    def __post_init__(self) -> None:
        check_number("temperature", self.temperature, 0, _LARGEST)
        if self.top_k is not None:
            check_count("top_k", self.top_k)
        if self.top_p is not None:
            check_number("top_p", self.top_p, 0, 1, above=True)
        if self.min_p is not None:
            check_number("min_p", self.min_p, 0, 1)


@dataclass(frozen=True)
class Limits:
    """The sizes past which a schema is refused rather than left to exhaust time or memory."""

    schema_bytes: int = 4_000_000
    depth: int = 100
    ref_hops: int = 100
    properties: int = 1_000
    enum_values: int = 20_000
    branches: int = 1_000
    work: int = 130_000
    digits: int = 24
    fsm_seconds: int = 10
    fsm_megabytes: int = 1_000


@dataclass(frozen=True)
class Options:
    """How a schema becomes a grammar."""

    key_order: Literal["schema", "any"] = "schema"
    backend: Literal["auto", "llguidance", "fsm"] = "auto"
    indent: int | None = None
    refs: Mapping[str, Any] | None = field(default=None, compare=False)
    limits: Limits = Limits()
    portable: bool = False  # not a user's option: see compile_for_writing
    partial: bool = False  # nor is this: it is for one piece of a long document
    grounded: bool = False
    extra_keys: bool | None = None

    @property
    def writes_extra_keys(self) -> bool:
        return not self.grounded if self.extra_keys is None else self.extra_keys

    def __post_init__(self) -> None:
        check_choice("grounded", self.grounded, True, False)
        check_choice("extra_keys", self.extra_keys, None, True, False)
        check_choice("key_order", self.key_order, "schema", "any")
        check_choice("backend", self.backend, "auto", "llguidance", "fsm")
        if self.indent is not None:
            check_count("indent", self.indent, 0)
            check_number("indent", self.indent, 0, 16)
        if self.refs is not None and not (
            isinstance(self.refs, Mapping) and all(isinstance(uri, str) for uri in self.refs)
        ):
            raise SettingsError(f"refs must map URIs to schemas, not {self.refs!r}")


class Example(NamedTuple):
    text: str
    value: Any
    place: str  # for errors


def _as_examples(given: Any) -> tuple[Example, ...]:
    if given is not None and (isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable)):
        raise SettingsError(f"examples must be a list of (text, value) pairs, not {given!r:.100}")
    return tuple(_as_example(each, f"example {index}") for index, each in enumerate(given or (), 1))


def _as_example(given: Any, place: str) -> Example:
    if isinstance(given, Example):
        return given
    if isinstance(given, Mapping) and {"text", "expected"} <= given.keys():  # a row of an examples file
        given = given["text"], given["expected"]
    if not isinstance(given, list | tuple) or len(given) != 2 or not isinstance(given[0], str):
        raise SettingsError(f"{place} must be a (text, value) pair, not {given!r:.100}")
    return Example(given[0], given[1], place)


@dataclass(frozen=True)
class Generation:
    """Everything about one request but its schema and prompt."""

    penalty: Penalty = Penalty()
    max_tokens: int = DEFAULT_MAX_TOKENS
    sampling: Sampling = Sampling()
    seed: int | None = None
    on_budget: Literal["close", "error"] = "close"
    loop_guard: bool | None = None
    show_schema: bool | None = None
    reasoning_end: str | None = None
    reasoning_tokens: int | None = None
    confidence: bool = False
    chat_template_kwargs: Mapping[str, Any] | None = field(default=None, hash=False)
    timeout: float | None = None
    source: str | None = None
    instruction: str | None = None
    examples: tuple[Example, ...] = field(default=(), hash=False)
    allowance: float | Literal[False] | None = None
    locale: str | None = None
    max_error: float | None = None

    def __post_init__(self) -> None:
        check_count("max_tokens", self.max_tokens)
        if self.seed is not None:
            check_count("seed", self.seed, 0)
        check_choice("on_budget", self.on_budget, "close", "error")
        check_choice("loop_guard", self.loop_guard, None, True, False)
        check_choice("show_schema", self.show_schema, None, True, False)
        check_choice("confidence", self.confidence, True, False)
        if self.max_error is not None:
            check_number("max_error", self.max_error, _LEAST_ERROR, 1 - _LEAST_ERROR)
            object.__setattr__(self, "confidence", True)
        if self.timeout is not None:
            check_number("timeout", self.timeout, 0, math.inf, above=True)
        self._check_template_variables()
        check_text("source", self.source)
        check_text("instruction", self.instruction)
        check_text("locale", self.locale)
        if self.locale is not None:
            from .locales import parse_locale  # it imports Babel

            parse_locale(self.locale)
        object.__setattr__(self, "examples", _as_examples(self.examples))
        if self.allowance is not None and self.allowance is not False:
            check_number("allowance", self.allowance, -_LARGEST, _LARGEST)
        if self.reasoning_end is not None and not (
            isinstance(self.reasoning_end, str) and self.reasoning_end
        ):
            raise SettingsError(f"reasoning_end must be text such as '</think>', not {self.reasoning_end!r}")
        if self.reasoning_tokens is not None:
            check_count("reasoning_tokens", self.reasoning_tokens, 0)
            if self.reasoning_end is None:
                raise SettingsError(
                    "reasoning_tokens needs reasoning_end, the marker that ends the reasoning"
                )

    def _check_template_variables(self) -> None:
        variables = self.chat_template_kwargs
        if variables is None:
            return
        if not isinstance(variables, Mapping) or not all(isinstance(name, str) for name in variables):
            raise SettingsError(f"chat_template_kwargs must map names to values, not {variables!r}")
        object.__setattr__(self, "chat_template_kwargs", dict(variables))
        if variables.get("enable_thinking") and self.reasoning_end is None:
            object.__setattr__(self, "reasoning_end", USUAL_REASONING_END)

    @property
    def guards_loops(self) -> bool:
        by_default = discourages_repeats(self.penalty) or bool(self.penalty.logit_bias)
        return by_default if self.loop_guard is None else self.loop_guard


_OPTION_NAMES = [option.name for option in fields(Options) if option.name not in ("portable", "partial")]
_LIMIT_NAMES = [limit.name for limit in fields(Limits)]
_SAMPLING_NAMES = [each.name for each in fields(Sampling)]
_GENERATION_NAMES = [each.name for each in fields(Generation) if each.name != "sampling"]
KEYWORDS = _GENERATION_NAMES + _SAMPLING_NAMES + _OPTION_NAMES


def as_settings(given: Mapping[str, Any]) -> tuple[Generation, Options]:
    """Sorts the keywords of `generate` into their two groups."""
    check_names("option", given, KEYWORDS)

    def among(names: list[str]) -> dict[str, Any]:
        return {name: given[name] for name in names if name in given}

    penalty = as_penalty(given.get("penalty"))
    checked: dict[str, Any] = {"penalty": penalty, "sampling": Sampling(**among(_SAMPLING_NAMES))}
    return Generation(**among(_GENERATION_NAMES) | checked), as_options(among(_OPTION_NAMES))


def as_options(given: Mapping[str, Any]) -> Options:
    check_names("option", given, _OPTION_NAMES)
    limits = given.get("limits") or {}
    if not isinstance(limits, Mapping):
        raise SettingsError(f"limits must map names to numbers, not {limits!r}")
    check_names("limit", limits, _LIMIT_NAMES)
    for name, value in limits.items():
        check_count(f"the limit {name}", value)
    return Options(**{**given, "limits": Limits(**limits)})
