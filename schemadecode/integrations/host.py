"""What a logits processor needs to know of transformers' `generate`, which tells it nothing.

It is read from the calling frames. Under any other host there is none, and a processor goes by its arguments.
"""

from __future__ import annotations

import inspect
import math
import traceback
from typing import Any, NamedTuple

import torch

from ..errors import SettingsError

# transformers takes these from the model's generation config, unless they are passed.
NO_STOCK_PENALTY: dict[str, Any] = {
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
}


class Host(NamedTuple):
    call: object = None  # the same object for all the steps of one call
    max_length: float = math.inf  # of a row with its prompt
    is_limit_given: bool = True  # False for the 20 tokens that `generate` writes if nobody says
    ends: tuple[int, ...] = ()
    stock_penalty: Any = None  # the model's own, which has run before us

    def unpenalised(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """The stock rule keeps a score's sign, so its inverse undoes it."""
        return scores if self.stock_penalty is None else self.stock_penalty(input_ids, scores)


def current_host() -> Host:
    callers = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    frames = [each for each in callers if each.f_globals.get("__name__") == "transformers.generation.utils"]
    calls = [frame.f_locals for frame in frames if "prepared_logits_processor" in frame.f_locals]
    if not calls:
        return Host()
    # A draft model's call stands inside the real one.
    config, ends = calls[-1]["generation_config"], calls[-1]["generation_config"].eos_token_id
    is_given = config.max_new_tokens is not None or not calls[-1].get("has_default_max_length")
    ends = tuple(ends if isinstance(ends, list) else [] if ends is None else [ends])
    return Host(config, config.max_length, is_given, ends, _inverse_penalty(calls[-1]))


def _inverse_penalty(call: dict[str, Any]) -> Any:
    """A penalty that the caller passed to `generate` is meant, and stays."""
    from transformers import RepetitionPenaltyLogitsProcessor

    config, usual = call["generation_config"], call["self"].generation_config
    inherited = {
        name: value
        for name, neutral in NO_STOCK_PENALTY.items()
        if (value := getattr(config, name, None)) not in (None, neutral)
        and value == getattr(usual, name, None)
    }
    factor = inherited.pop("repetition_penalty", None)
    for name, value in inherited.items():
        raise SettingsError(
            f"the model's own {name}={value} cannot be undone: pass the processor's generate_kwargs"
        )
    return factor and RepetitionPenaltyLogitsProcessor(1 / factor)
