"""Make a language model write JSON that fits a JSON Schema, with penalties that do not damage it.

The names in `__all__` are the public surface. Every module below this one is private.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .errors import (
    BudgetError,
    BudgetWarning,
    GenerationError,
    InputError,
    ModelError,
    SchemaDecodeError,
    SchemaError,
    SchemaWarning,
    SettingsError,
)
from .settings import Penalty

if TYPE_CHECKING:
    from .api import Engine, generate_json
    from .decoding.grammar import compile_schema
    from .runtime.results import Result
    from .sampling.reference import apply_penalty

__all__ = [
    "BudgetError",
    "BudgetWarning",
    "Engine",
    "GenerationError",
    "InputError",
    "ModelError",
    "Penalty",
    "Result",
    "SchemaDecodeError",
    "SchemaError",
    "SchemaWarning",
    "SettingsError",
    "apply_penalty",
    "compile_schema",
    "generate_json",
]

# Loaded on first use: torch takes seconds to import, and `schemadecode check` does not need it.
_LAZY = {
    "Engine": ".api",
    "Result": ".runtime.results",
    "generate_json": ".api",
    "compile_schema": ".decoding.grammar",
    "apply_penalty": ".sampling.reference",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
