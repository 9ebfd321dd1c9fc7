"""The stored formats' versions. A file is brought up to date as it is opened, so no reader knows another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Stored = dict[str, Any]

_FIRST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _first_defaults(settings: Any) -> Stored:
    """A run goes on with the defaults that it began with, and its stored settings are those that differ."""
    defaults = {"model": _FIRST_MODEL, "max_tokens": 512, "on_budget": "close", "grounded": False}
    thinks = isinstance(settings, dict) and "reasoning_end" in settings and "reasoning_tokens" not in settings
    return defaults | ({"reasoning_tokens": 512} if thinks else {})


def _job_2(stored: Stored) -> Stored:
    return {"keys": [], "paths": [], "reading": {}} | stored


def _job_3(stored: Stored) -> Stored:
    return {"types": {}, "schema": []} | stored


def _job_4(stored: Stored) -> Stored:
    """`rows_version` stays until the job runs again, since its rows can be mended only beside their input."""
    reading = stored["reading"]
    is_raw = stored["version"] < 3 or reading.get("raw", False)
    return stored | {
        "reading": {name: each for name, each in reading.items() if name != "raw"},
        "defaults": _first_defaults(stored["job"].get("settings")),
        "rows_version": 2 if is_raw else 3,
    }


def _job_5(stored: Stored) -> Stored:
    return {"rows_version": 4} | stored


def _progress_2(stored: Stored) -> Stored:
    return stored | {"defaults": _first_defaults(stored["settings"].get("settings"))}


def _baseline_2(stored: Stored) -> Stored:
    return {"scores": {}, "tallies": {}} | stored


def _baseline_3(stored: Stored) -> Stored:
    return stored | {"defaults": _first_defaults(None)}


def _fitted_2(stored: Stored) -> Stored:
    settings = {
        name: each for name, each in stored["settings"].items() if (name, each) != ("backend", "auto")
    }
    return stored | {"settings": settings, "pin": None, "date": None, "planning": stored.get("checked")}


def _fitted_3(stored: Stored) -> Stored:
    return stored | {"features": 1}


def _fitted_4(stored: Stored) -> Stored:
    return stored | {"is_abridged": False}


def _corrections_2(stored: Stored) -> Stored:
    """The first version did not say whether a row that was changed had been accepted too."""
    return stored | {"accepted": not stored.get("changed"), "checked": [], "origins": None}


# Each leads to the version in its name.
_STEPS: dict[str, list[Callable[[Stored], Stored]]] = {
    "job": [_job_2, _job_3, _job_4, _job_5],
    "report": [],
    "progress": [_progress_2],
    "baseline": [_baseline_2, _baseline_3],
    "fitted": [_fitted_2, _fitted_3, _fitted_4],
    "corrections": [_corrections_2],
}
VERSIONS = {kind: len(steps) + 1 for kind, steps in _STEPS.items()}


def upgraded(stored: Stored, kind: str) -> Stored:
    for step in _STEPS[kind][int(stored["version"]) - 1 :]:
        stored = step(stored)
    return stored | {"version": VERSIONS[kind]}
