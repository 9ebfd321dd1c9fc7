"""Make a language model write JSON that fits a JSON Schema, with penalties that do not damage it.

The names in `__all__`, here and in `schemadecode.evaluation`, are the public surface. The rest is private.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .errors import (
    AmbiguityWarning,
    BudgetError,
    BudgetWarning,
    GenerationError,
    InputError,
    ModelError,
    OverruledWarning,
    PenaltyWarning,
    SchemaDecodeError,
    SchemaError,
    SchemaWarning,
    SettingsError,
    StorageError,
)
from .schema.quote import Quote
from .settings.penalty import Penalty

if TYPE_CHECKING:
    from .batch.job import Summary, extract
    from .batch.output.tables import convert
    from .decoding.result import Result, Update
    from .engine import AsyncEngine, Engine, generate_json, generate_text
    from .evaluation.calibration import Calibration, calibrate
    from .fitting.fit import fit
    from .grammar.compiled import compile_schema
    from .integrations.apply import apply_penalty
    from .integrations.hosted import generate_hosted
    from .integrations.json_processor import JsonLogitsProcessor
    from .integrations.penalty_processor import PenaltyLogitsProcessor
    from .integrations.text_processor import TextLogitsProcessor

__all__ = [
    "AmbiguityWarning",
    "AsyncEngine",
    "BudgetError",
    "BudgetWarning",
    "Calibration",
    "Engine",
    "GenerationError",
    "InputError",
    "JsonLogitsProcessor",
    "ModelError",
    "OverruledWarning",
    "Penalty",
    "PenaltyLogitsProcessor",
    "PenaltyWarning",
    "Quote",
    "Result",
    "SchemaDecodeError",
    "SchemaError",
    "SchemaWarning",
    "SettingsError",
    "StorageError",
    "Summary",
    "TextLogitsProcessor",
    "Update",
    "apply_penalty",
    "calibrate",
    "compile_schema",
    "convert",
    "extract",
    "fit",
    "generate_hosted",
    "generate_json",
    "generate_text",
]

# Loaded on first use: torch takes seconds to import, and `schemadecode check` does not need it.
_LAZY = {
    "AsyncEngine": ".engine",
    "Calibration": ".evaluation.calibration",
    "Engine": ".engine",
    "JsonLogitsProcessor": ".integrations.json_processor",
    "PenaltyLogitsProcessor": ".integrations.penalty_processor",
    "Result": ".decoding.result",
    "Summary": ".batch.job",
    "TextLogitsProcessor": ".integrations.text_processor",
    "Update": ".decoding.result",
    "apply_penalty": ".integrations.apply",
    "calibrate": ".evaluation.calibration",
    "compile_schema": ".grammar.compiled",
    "convert": ".batch.output.tables",
    "extract": ".batch.job",
    "fit": ".fitting.fit",
    "generate_hosted": ".integrations.hosted",
    "generate_json": ".engine",
    "generate_text": ".engine",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
