"""Picks the implementation of the step for a device, and imports only that one."""

from __future__ import annotations

import importlib
import importlib.util
import logging
from functools import cache

import numpy as np
import torch

from ..devices.facts import Path
from ..errors import SettingsError
from ..settings.checks import check_choice
from ..settings.parts import Sampling
from ..settings.penalty import Penalty
from .penalty import History
from .row import Row
from .step import Choice, Kernel, Step, pack, pack_mask

_log = logging.getLogger(__name__)

_MODULES = {"torch": "reference", "numba": "cpu", "triton": "gpu"}
_DEVICES = {"numba": "cpu", "triton": "cuda"}
_HALVES = {"float16": torch.float16, "bfloat16": torch.bfloat16}
_WIDTH = 5000


def choose_kernel(
    device: torch.device, wanted: str = "auto", width: int = _WIDTH, precision: str = "float32"
) -> Path:
    """For the logits of a model in this precision."""
    check_choice("kernel", wanted, ["auto", *_MODULES])
    if wanted == "auto":
        return _best_kernel(device, width, _HALVES.get(precision, torch.float32))
    if _DEVICES.get(wanted, device.type) != device.type:
        raise SettingsError(
            f"kernel={wanted!r} runs on {_DEVICES[wanted]}, but the model is on {device.type}"
        )
    if not importlib.util.find_spec(wanted):
        raise SettingsError(f"kernel={wanted!r} needs the package {wanted}, which is not installed")
    return Path(wanted, "it was asked for")


def load_kernel(name: str, may_fall_back: bool = False) -> Kernel:
    if name == "triton" and may_fall_back:
        return _choose_checked
    return importlib.import_module(f".{_MODULES[name]}", __package__).choose


def _choose_checked(logits: torch.Tensor, step: Step) -> Choice:
    """Triton compiles for each width and dtype, and logits need not have the dtype of their model."""
    return load_kernel(_best_kernel(logits.device, logits.shape[1], logits.dtype).name)(logits, step)


def agrees_with_reference(
    kernel: Kernel, device: torch.device, width: int = _WIDTH, dtype: torch.dtype = torch.float32
) -> bool:
    """On a few rows that between them use a mask, a penalty and every way of choosing."""
    random = np.random.default_rng(0)
    ways = [
        Sampling(),
        Sampling(0.8),
        Sampling(1.0, top_k=20),
        Sampling(1.0, top_p=0.8),
        Sampling(1.0, min_p=0.1),
    ]
    # Spread widely, or rounding would decide between a large vocabulary's many unlikely tokens.
    logits = torch.from_numpy(6 * random.standard_normal((len(ways), width), np.float32)).to(dtype)
    masks = pack_mask(random.random(tuple(logits.shape)) < 0.7)
    histories = [
        History(Penalty(1.3, frequency=0.5), row.topk(min(8, width)).indices.tolist()) for row in logits
    ]
    rows = [Row(each.adjustments(), way, random.random()) for each, way in zip(histories, ways, strict=True)]
    found = kernel(logits.to(device), pack(masks, rows, device))
    expected = load_kernel("torch")(logits, pack(masks, rows))
    return torch.allclose(found.values.cpu(), expected.values, rtol=0, atol=1e-3)


@cache
def _best_kernel(device: torch.device, width: int, dtype: torch.dtype) -> Path:
    if device.type == "cpu":
        return Path("numba", "the model is on the CPU")
    if device.type != "cuda":
        return Path("torch", f"there is no fused kernel for {device.type}")
    if not importlib.util.find_spec("triton"):
        return Path("torch", "Triton is not installed; it comes with the extra `gpu`")
    try:
        if agrees_with_reference(load_kernel("triton"), device, width, dtype):
            return Path("triton", "the model is on CUDA")
        fallback = Path("torch", "the Triton kernel chose other tokens than the reference", True)
    except Exception as error:  # an old card, an old Triton, or no C compiler
        fallback = Path("torch", f"the Triton kernel does not run: {error!r:.200}")
    _log.warning("Using the slower torch kernel, since %s", fallback.reason)
    return fallback
