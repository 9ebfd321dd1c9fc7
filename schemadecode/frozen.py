"""The base of the small immutable objects that are made for every token."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import Struct
from typing_extensions import Self


class Frozen(Struct, frozen=True, gc=False):
    """Like a named tuple that cannot be unpacked. It is made three times as fast, and changed eight.

    The garbage collector does not see it, which spares a job most collections. One that could be part of a
    cycle must say `gc=True`.
    """

    if TYPE_CHECKING:

        def _replace(self, **changes: Any) -> Self: ...

    else:
        _replace = Struct.__replace__
