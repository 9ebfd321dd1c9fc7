"""What the operator sets. Each field is a flag of `schemadecode serve`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from ..settings.checks import Count, Natural, check_fields

_Text = Annotated[str, Field(min_length=1)]  # an unset shell variable must not leave the server open


@dataclass(frozen=True)
class Config:
    served_name: _Text
    api_key: _Text | None = None
    max_tokens: Count | None = None  # for requests that give no limit
    max_requests: Count = 128
    max_body_bytes: Count | None = None  # by whether the model sees
    reasoning_end: _Text | None = None
    closed_finish_reason: Literal["stop", "length"] = "length"
    shutdown_seconds: Natural = 30

    def __post_init__(self) -> None:
        check_fields(self, are_flags=True)
