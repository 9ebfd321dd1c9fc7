"""The parts of the settings that the compiler and the sampler take, small enough to be a cache's key."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .checks import Count, check_fields


class Sampling(NamedTuple):
    """How a token is chosen from the penalised scores. Temperature 0 takes the best one."""

    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None


@dataclass(frozen=True)
class Limits:
    """The sizes past which a schema is refused rather than left to exhaust time or memory."""

    schema_bytes: Count = 4_000_000
    depth: Count = 100
    ref_hops: Count = 100
    properties: Count = 1_000
    enum_values: Count = 20_000
    branches: Count = 1_000
    work: Count = 130_000
    digits: Count = 24
    fsm_seconds: Count = 10
    fsm_megabytes: Count = 1_000

    def __post_init__(self) -> None:
        check_fields(self)


@dataclass(frozen=True)
class GrammarOptions:
    """How a schema becomes a grammar."""

    key_order: Literal["schema", "any"] = "schema"
    backend: Literal["llguidance", "fsm"] = "llguidance"
    indent: int | None = None
    refs: Mapping[str, Any] | None = field(default=None, compare=False)
    limits: Limits = Limits()
    grounded: bool | None = False
    extra_keys: bool | None = None
    taught: frozenset[tuple[str, bool]] = frozenset()  # by a node's pointer, whether the examples quote it
    portable: bool = False  # see compile_for_writing
    may_be_idle: bool = False  # for conformance tests, whose schemas may constrain nothing on purpose
    partial: bool = False  # for one piece of a long document

    @property
    def writes_extra_keys(self) -> bool:
        return self.grounded is False if self.extra_keys is None else self.extra_keys
