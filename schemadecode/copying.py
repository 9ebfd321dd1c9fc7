"""Decoders are copied at every fork, where `copy.copy` takes five times as long as this."""

from typing import TypeVar

Plain = TypeVar("Plain")


def shallow_copy(original: Plain) -> Plain:
    twin = object.__new__(type(original))
    vars(twin).update(vars(original))
    return twin
