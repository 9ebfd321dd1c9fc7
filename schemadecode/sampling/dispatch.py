"""Picks the implementation of the step for a device, and imports only that one."""

from __future__ import annotations

import importlib
import importlib.util

import torch

from ..checks import check_choice
from ..errors import SettingsError
from .step import Kernel

_MODULES = {"torch": "reference", "numba": "cpu", "triton": "gpu"}
_DEVICES = {"numba": "cpu", "triton": "cuda"}


def kernel_name(device: torch.device, wanted: str = "auto") -> str:
    check_choice("kernel", wanted, "auto", *_MODULES)
    if wanted == "auto":
        fitting = (name for name, kind in _DEVICES.items() if kind == device.type)
        return next((name for name in fitting if importlib.util.find_spec(name)), "torch")
    if _DEVICES.get(wanted, device.type) != device.type:
        raise SettingsError(
            f"kernel={wanted!r} runs on {_DEVICES[wanted]}, but the model is on {device.type}"
        )
    if not importlib.util.find_spec(wanted):
        raise SettingsError(f"kernel={wanted!r} needs the package {wanted}, which is not installed")
    return wanted


def load_kernel(name: str) -> Kernel:
    return importlib.import_module(f".{_MODULES[name]}", __package__).choose
