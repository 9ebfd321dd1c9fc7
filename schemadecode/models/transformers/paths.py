"""Chooses how to run a model. A faster way is taken only once it has given what a plainer one gives."""

from __future__ import annotations

import importlib.util
import logging
import math
from collections.abc import Callable
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch

from ...devices.facts import Path
from ..protocol import Feed, Runner
from .attention.interface import UnsupportedModelError
from .attention.paged import PagedAttention
from .facts import has_hooks, input_device, is_dispatched, layer_kinds, short_length, token_bytes
from .runners.captured import CapturedRunner
from .runners.graphs import waits_for_device
from .runners.mixers import mixers_of
from .runners.packed import PackedRunner
from .runners.padded import PaddedRunner

_log = logging.getLogger(__name__)

TRIAL_TOKENS = 2048
PACKED = "tiled", "triton", "captured"
_LOOSE = 0.1  # of the logits' spread: more than half precision's rounding

RUNNERS: dict[str, Callable[[Any, int], Runner]] = {
    "uncached": lambda module, _: PaddedRunner(module, pads=False, caches=False),
    "unpadded": lambda module, _: PaddedRunner(module, pads=False),
    "padded": lambda module, _: PaddedRunner(module),
    "tiled": PackedRunner,
    "triton": lambda module, cache_tokens: PackedRunner(module, cache_tokens, PagedAttention),
    "captured": CapturedRunner,
}


class MismatchError(Exception):
    """A way of running a model works, but gives other logits."""


_paths: WeakKeyDictionary[Any, dict[Any, Path]] = WeakKeyDictionary()


def path_for(module: Any) -> Path:
    device = input_device(module)
    key = device, next(module.parameters()).dtype, is_card(device) and has_hooks(module)
    known = _paths.setdefault(module, {})
    if key not in known:
        with torch.inference_mode():
            known[key] = path = _choose(module)
        if path.name != ("captured" if is_card(device) else "tiled"):
            _log.warning("This model runs on the much slower %s path, since %s", path.name, path.reason)
    return known[key]


def cache_bytes(module: Any, path: Path) -> int:
    """What one token takes."""
    if path.name not in PACKED:
        return token_bytes(module)
    runner = PackedRunner(module, TRIAL_TOKENS)
    runner.forward([Feed(0, [11], 0, 1, [0], (0,))])
    return runner.pool.token_bytes


def is_card(device: torch.device) -> bool:
    return device.type == "cuda"


def _choose(module: Any) -> Path:
    try:
        _check_tiled(module)
    except Exception as error:  # an unfamiliar model can fail in any way
        return _choose_lockstep(module, error)
    if not is_card(input_device(module)):
        return Path("tiled", "it agrees with the model's own attention")
    if not importlib.util.find_spec("triton"):
        return Path("tiled", "Triton is not installed; it comes with the extra `gpu`")
    try:
        eager = RUNNERS["triton"](module, TRIAL_TOKENS)
        compare(module, eager, trial(PackedRunner(module, TRIAL_TOKENS), 100), 100)
    except Exception as error:  # so can an old card, or Triton with no C compiler
        return _fall_back("tiled", "the attention in Triton", error)
    try:
        _check_captured(module, eager)
    except Exception as error:
        return _fall_back("triton", "CUDA graphs", error)
    return Path("captured", "CUDA graphs with the attention in Triton agree with the model's own passes")


def _check_captured(module: Any, eager: Runner) -> None:
    if has_hooks(module) or mixers_of(module) or short_length(module) < math.inf:
        raise UnsupportedModelError("the model has hooks, layers with a state, or LongRoPE")
    if waits_for_device(lambda: trial(eager, 100)):
        raise UnsupportedModelError("the model's layers wait for the device")
    runner = CapturedRunner(module, TRIAL_TOKENS)
    trial(runner, 70)  # records the graphs, which must then serve other inputs
    compare(module, runner, trial(eager, 100), 100)


def _choose_lockstep(module: Any, unpackable: Exception) -> Path:
    """Some models, such as RWKV, take padding for text."""
    reference = cache(lambda: trial(RUNNERS["uncached"](module, 0), 21))
    try:
        compare(module, RUNNERS["padded"](module, 0), reference(), 21)
        return _fall_back("padded", "packed batches", unpackable)
    except Exception as error:
        path = _fall_back("unpadded", "padding", error)
    try:
        compare(module, RUNNERS["unpadded"](module, 0), reference(), 21, _LOOSE)
    except Exception as error:
        path = _fall_back("uncached", "the model's own cache", error)
    return path._replace(is_mismatch=False)  # it lies in the model, and not in this installation


def cause_of(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def _fall_back(name: str, wanted: str, error: Exception) -> Path:
    return Path(name, f"{wanted} cannot be used: {cause_of(error)}", isinstance(error, MismatchError))


def _check_tiled(module: Any) -> None:
    if is_dispatched(module):
        raise UnsupportedModelError("accelerate moves this model's parts between devices")
    config, kinds = module.config.get_text_config(), layer_kinds(module)
    if kinds - {
        "full_attention",
        "sliding_attention",
        *(("linear_attention", "conv") if mixers_of(module) else ()),
    }:
        raise UnsupportedModelError(f"it has layers of the kinds {', '.join(sorted(kinds))}")
    packed = PackedRunner(module, TRIAL_TOKENS)
    compare(module, packed, trial(PaddedRunner(module), 5), 5)
    if mixers_of(module):
        _check_resuming(module)
    is_sliding = "sliding_attention" in kinds if kinds else getattr(config, "sliding_window", None)
    if is_sliding and not any(packed.pool.windows):
        raise UnsupportedModelError("its sliding window is in its mask alone")


def _check_resuming(module: Any) -> None:
    """A layer with a state must take several tokens after it, which its authors may never have tried."""
    tokens, runner = list(range(11, 23)), PackedRunner(module, TRIAL_TOKENS)
    whole, resumed = (runner.forward([Feed(0, tokens, start, 12, [0], (11,))]) for start in (0, 5))
    _check_close(module, resumed.float().log_softmax(-1), whole.float().log_softmax(-1))


def compare(
    module: Any, runner: Runner, expected: torch.Tensor, length: int, tolerance: float | None = None
) -> float:
    """How far a runner's `trial` is from another's, as a share of the spread.

    Raises past `tolerance`, or the dtype's.
    """
    return _check_close(module, trial(runner, length), expected, tolerance)


def _check_close(
    module: Any, found: torch.Tensor, expected: torch.Tensor, tolerance: float | None = None
) -> float:
    if tolerance is None:
        tolerance = 1e-3 if next(module.parameters()).dtype == torch.float32 else _LOOSE
    difference = float((found - expected).abs().mean() / expected.std().clamp(min=1e-6))
    if not difference <= tolerance:
        raise MismatchError(f"its logits differ by {difference:.2g} of their spread")
    return difference


def trial(runner: Runner, length: int) -> torch.Tensor:
    """Log-probabilities of a long and a short sequence in two steps, on blocks that are out of order."""
    long = [11 + 7 * index % 31 for index in range(length + 1)]
    short = [30, 19, 27, 33]
    blocks = list(range(1 + length // runner.traits.block_size, 0, -1))
    first = runner.forward(
        [Feed(0, long[:-1], 0, length, blocks, (length - 1,)), Feed(1, short[:-1], 0, 3, [0], (2,))]
    )
    second = runner.forward(
        [Feed(0, long, length, length + 1, blocks, (length,)), Feed(1, short, 3, 4, [0], (3,))]
    )
    return torch.cat([first, second]).float().log_softmax(-1)
