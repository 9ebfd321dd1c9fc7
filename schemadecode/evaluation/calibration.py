"""`calibrate`: the settings of ours that suppress as much repetition as a user's stock penalty does."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..engine import runtime_of
from ..errors import InputError
from ..models.prompts import Prompt, encode
from ..settings.checks import Count, between, check
from ..settings.defaults import DEFAULT_BATCH_SIZE
from ..settings.model import Settings
from ..settings.penalty import Penalty
from ..text.replies import repetition_rate

# Past these, a penalty garbles the text sooner than it ends a loop.
_LARGEST_FACTOR, _LARGEST_FREQUENCY = 8.0, 8.0
_HALVINGS = 4
_TOLERANCE = 0.005


@dataclass(frozen=True)
class Calibration:
    """A rate is the mean share of an output's runs of four tokens that it had already used."""

    penalty: Penalty
    factor_suffices: bool  # whether `repetition` alone does it
    matches: bool  # whether `penalty` does it
    rate: float
    stock_rate: float
    unpenalised_rate: float


def calibrate(
    model: Any,
    prompts: Iterable[Prompt],
    stock: float,
    *,
    max_tokens: int = 128,
    device: Any = None,
    dtype: Any = None,
) -> Calibration:
    """Continues the prompts greedily, with no schema. `stock` is today's `repetition_penalty`.

    calibrate("openai-community/gpt2", ["The harbour was"], stock=1.1).penalty
    """
    check("stock", stock, between(1, 100))
    check("max_tokens", max_tokens, Count)
    given = [] if isinstance(prompts, str) else list(prompts)
    if not given or None in given:
        raise InputError("prompts must be a list of prompts, and not an empty one")
    runtime = runtime_of(model, device, dtype)

    @cache
    def rate(penalty: Penalty) -> float:
        settings = Settings(penalty=penalty, max_tokens=max_tokens, show_schema=False)
        sequences = [
            runtime.text_sequence(encode(runtime.model, each, "", settings), settings) for each in given
        ]
        ended = runtime.run(enumerate(sequences), DEFAULT_BATCH_SIZE)
        return sum(repetition_rate(sequence.result().tokens) for _, sequence in ended) / len(given)

    target = rate(Penalty(stock, form="ctrl", exempt="none", count_prompt=True))

    def suffices(penalty: Penalty) -> bool:
        return rate(penalty) <= target + _TOLERANCE

    if suffices(Penalty()):
        found = Penalty()
    elif suffices(Penalty(_LARGEST_FACTOR)):
        found = _least(Penalty, 1, _LARGEST_FACTOR, suffices)
    else:
        found = _least(lambda amount: Penalty(stock, frequency=amount), 0.03, _LARGEST_FREQUENCY, suffices)
    return Calibration(found, not found.frequency, suffices(found), rate(found), target, rate(Penalty()))


def _least(
    make: Callable[[float], Penalty], low: float, high: float, suffices: Callable[[Penalty], bool]
) -> Penalty:
    for _ in range(_HALVINGS):
        middle = round(math.sqrt(low * high), 2)
        low, high = (low, middle) if suffices(make(middle)) else (middle, high)
    return make(high)
