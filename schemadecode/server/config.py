"""What the operator sets. Each field is a flag of `schemadecode serve`."""

from __future__ import annotations

from dataclasses import dataclass

from ..checks import check_choice, check_count
from ..errors import SettingsError


@dataclass(frozen=True)
class Config:
    served_name: str
    api_key: str | None = None
    max_tokens: int | None = None  # for requests that give no limit
    max_requests: int = 128
    max_body_bytes: int = 2_000_000
    reasoning_end: str | None = None
    closed_finish_reason: str = "stop"
    shutdown_seconds: int = 30

    def __post_init__(self) -> None:
        if self.max_tokens is not None:
            check_count("--max-tokens", self.max_tokens)
        check_count("--max-requests", self.max_requests)
        check_count("--max-body-bytes", self.max_body_bytes)
        check_count("--shutdown-seconds", self.shutdown_seconds, 0)
        check_choice("--closed-finish-reason", self.closed_finish_reason, "stop", "length")
        for name in ("served_name", "api_key", "reasoning_end"):
            # An unset shell variable must not leave the server open.
            if getattr(self, name) == "":
                raise SettingsError(f"--{name.replace('_', '-')} is empty: give a value, or leave it out")
