"""What the decoder needs from a mask backend."""

from __future__ import annotations

from typing import Protocol


class MaskEngine(Protocol):
    def copy(self) -> MaskEngine: ...

    def fill(self, address: int, size: int) -> None:
        """Write the packed mask, `size` bytes of it, to `address`."""

    def consume(self, token: int) -> bool:
        """False, with nothing changed, if the token is not allowed."""

    def forced(self) -> bytes:
        """The text that must come next."""

    def is_accepting(self) -> bool: ...
