"""The whitespace between JSON tokens. It is fixed, so a model can neither pad nor pay for it."""

from __future__ import annotations

from dataclasses import dataclass

COLON = b": "
# Indentation stops growing here, since a grammar needs a rule for each depth.
_DEEPEST_INDENT = 16


@dataclass(frozen=True)
class Layout:
    """json.dumps's layout. `depth` counts the containers round the one that is being written."""

    indent: int | None = None

    def inner(self, depth: int) -> int:
        return depth if self.indent is None else min(depth + 1, _DEEPEST_INDENT)

    def before_member(self, depth: int, first: bool) -> bytes:
        if self.indent is None:
            return b"" if first else b", "
        return (b"\n" if first else b",\n") + b" " * (self.indent * self.inner(depth))

    def closing(self, depth: int, first: bool, bracket: bytes) -> bytes:
        return bracket if first or self.indent is None else b"\n" + b" " * (self.indent * depth) + bracket
