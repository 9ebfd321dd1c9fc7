"""Other systems' penalty parameters, to and from the fields of `Penalty`."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..errors import PenaltyWarning, SettingsError
from .checks import between, check, check_choice

Fields = dict[str, Any]


class _Dialect(NamedTuple):
    names: dict[str, str]  # their name for each of our fields
    largest: float = 1e6  # presence or frequency penalty, either way
    largest_bias: float = 1e6
    counts_prompt: bool | str = False
    window: int | None = None
    takes_largest: bool = True  # whether the top of the range is itself allowed


_SUBTRACTIVE = {"presence": "presence_penalty", "frequency": "frequency_penalty"}
_BIAS = {"logit_bias": "logit_bias"}
_DRY = ("dry_multiplier", "dry_base", "dry_allowed_length", "dry_penalty_last_n", "dry_sequence_breakers")
_LLAMA = _BIAS | {name: name for name in _DRY}
_LLAMA_C = {"repetition": "penalty_repeat", "presence": "penalty_present", "frequency": "penalty_freq"}
_LLAMA_HTTP = _SUBTRACTIVE | {"repetition": "repeat_penalty", "window": "repeat_last_n"}
_DIALECTS = {
    "openai": _Dialect(_SUBTRACTIVE | _BIAS, 2, 100),
    "gemini": _Dialect(_SUBTRACTIVE, 2, takes_largest=False),
    "anthropic": _Dialect({}),
    "vllm": _Dialect(_SUBTRACTIVE | _BIAS | {"repetition": "repetition_penalty"}, 2, 100, "repetition"),
    "llama.cpp": _Dialect(_LLAMA | _LLAMA_C | {"window": "penalty_last_n"}, counts_prompt=True, window=64),
    "llama.cpp-server": _Dialect(_LLAMA | _LLAMA_HTTP, counts_prompt=True, window=64),
    "transformers": _Dialect(
        {"repetition": "repetition_penalty", "logit_bias": "sequence_bias"}, counts_prompt=True
    ),
}
# llama.cpp turns a window of -1 into 0, which is off, so "no window" is written as one that no context fills.
_WHOLE_CONTEXT = 1 << 20
_BAN = -1e6
_NEUTRAL = {"repetition": 1, "presence": 0, "frequency": 0}
_IDLE = {"no_repeat_ngram_size": 0, "encoder_repetition_penalty": 1}


def with_token_ids(bias: Any) -> Any:
    if not isinstance(bias, Mapping):
        return bias
    return {int(key) if isinstance(key, str) and key.isdecimal() else key: each for key, each in bias.items()}


def read(name: str, params: Mapping[str, Any], drop: bool) -> Fields:
    check_choice("dialect", name, _DIALECTS)
    if not isinstance(params, Mapping):
        raise SettingsError(f"params must map names to values, not {params!r}")
    dialect, fields, lost = _DIALECTS[name], {}, []
    ours = {theirs: field for field, theirs in dialect.names.items()}
    for key, value in params.items():
        if key in ours and value is not None:
            fields[ours[key]] = value
        elif value is not None and value != _IDLE.get(key):
            lost.append(f"{key}={value!r}")
    if "logit_bias" in fields:
        fields["logit_bias"] = _read_bias(fields["logit_bias"], lost)
    for field, limit, value in _bounded(dialect, fields):
        check(dialect.names[field], value, between(-limit, limit))
        if not _in_range(dialect, limit, value):
            raise SettingsError(f"{dialect.names[field]} must be below {limit:g} for {name}, not {value!r}")

    # In llama.cpp a window of 0 turns its terms off, and -1 is meant as the whole context.
    for window, terms in (("window", _NEUTRAL), ("dry_penalty_last_n", _DRY)):
        if fields.get(window) == 0:
            fields = {field: value for field, value in fields.items() if field not in (window, *terms)}
        elif fields.get(window) in (-1, _WHOLE_CONTEXT):
            fields[window] = None
    active = _active(fields)
    if active and dialect.window:
        fields.setdefault("window", dialect.window)
    if "repetition" in active:
        fields["form"] = "ctrl"
    if active or fields.get("dry_multiplier"):
        fields["count_prompt"] = _counting(dialect.counts_prompt, active)
    _report(lost, f"{name}'s", "Penalty", drop)
    return fields


def write(name: str, fields: Fields, drop: bool) -> Fields:
    check_choice("dialect", name, _DIALECTS)
    dialect, lost = _DIALECTS[name], []
    wanted = {field: fields[field] for field in _active(fields)}
    if fields["dry_multiplier"]:
        wanted |= {
            field: fields[field]
            for field in _DRY
            if field != "dry_sequence_breakers" or fields[field] is not None
        }
    if fields["logit_bias"]:
        wanted["logit_bias"] = fields["logit_bias"]
    if "repetition" in wanted and "repetition" in dialect.names and fields["form"] != "ctrl":
        lost.append(f"repetition={wanted.pop('repetition')} on log-probabilities (form='ctrl' is their rule)")
    unfit = [field for field in wanted if field not in dialect.names]
    unfit += [
        field for field, limit, value in _bounded(dialect, wanted) if not _in_range(dialect, limit, value)
    ]
    if any(isinstance(each, int) for each in wanted.get("dry_sequence_breakers", ())):
        unfit.append("dry_sequence_breakers")
    if name == "llama.cpp-server" and wanted.get("dry_sequence_breakers") == ():  # it refuses an empty list
        unfit.append("dry_sequence_breakers")
    lost += [f"{field}={wanted.pop(field)!r}" for field in dict.fromkeys(unfit)]

    active = _active(wanted)
    if active and "window" in dialect.names:
        wanted["window"] = fields["window"]
    elif active and fields["window"]:
        lost.append(f"window={fields['window']}")
    differs = _counting(fields["count_prompt"], active) != _counting(dialect.counts_prompt, active)
    if differs and (active or "dry_multiplier" in wanted):
        lost.append(f"count_prompt={fields['count_prompt']!r} (theirs is {dialect.counts_prompt!r})")
    _report(lost, "this penalty's", name, drop)
    return {dialect.names[field]: _written(name, field, value) for field, value in wanted.items()}


def _active(fields: Fields) -> list[str]:
    return [field for field, neutral in _NEUTRAL.items() if fields.get(field, neutral) != neutral]


def _counting(counts_prompt: bool | str, active: list[str]) -> bool | str:
    """The plainest `count_prompt` that has the same effect on these terms."""
    if counts_prompt == "repetition" and (len(active) == 1 or "repetition" not in active):
        return "repetition" in active
    return counts_prompt


def _bounded(dialect: _Dialect, fields: Fields) -> list[tuple[str, float, Any]]:
    found = [(field, dialect.largest, fields[field]) for field in _SUBTRACTIVE if field in fields]
    return found + [
        ("logit_bias", dialect.largest_bias, bias) for bias in fields.get("logit_bias", {}).values()
    ]


def _in_range(dialect: _Dialect, limit: float, value: float) -> bool:
    return -limit <= value < limit or (value == limit and dialect.takes_largest)


def _read_bias(given: Any, lost: list[str]) -> dict[Any, Any]:
    try:
        pairs = [
            (key, bias)
            for key, bias in (with_token_ids(given).items() if isinstance(given, Mapping) else given)
        ]
    except (TypeError, ValueError):
        raise SettingsError(f"a bias must be a mapping or a list of pairs, not {given!r}") from None
    biases = {}
    for key, bias in pairs:
        tokens = key if isinstance(key, list | tuple) else [key]
        if len(tokens) == 1 and not isinstance(tokens[0], str):
            biases[tokens[0]] = _BAN if bias is False or bias == -math.inf else bias
        else:
            lost.append(f"the bias on {key!r}, which is not one token id")
    return biases


def _written(name: str, field: str, value: Any) -> Any:
    if value is None:
        return _WHOLE_CONTEXT
    if field != "logit_bias":
        return list(value) if isinstance(value, tuple) else value
    if name == "transformers":
        return [[[token], float(bias)] for token, bias in value.items()]
    if name.startswith("llama.cpp"):
        return [list(pair) for pair in value.items()]
    return {str(token) if name == "openai" else token: bias for token, bias in value.items()}


def _report(lost: list[str], whose: str, target: str, drop: bool) -> None:
    message = f"{target} has no equal for {whose} {'; '.join(lost)}"
    if lost and not drop:
        raise SettingsError(f"{message}. Pass drop=True to go on without")
    if lost:
        warnings.warn(f"{message}: dropped", PenaltyWarning, stacklevel=4)
