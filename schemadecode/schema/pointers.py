"""JSON pointers (RFC 6901), and walks over a value that give them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def child_pointer(pointer: str, key: str | int) -> str:
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def pointer_of(steps: Iterable[str | int]) -> str:
    return "".join(child_pointer("", step) for step in steps)


def steps_of(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def existing_part(pointer: str, value: Any) -> str:
    """As much of a pointer as names something in the value."""
    found = ""
    for step in steps_of(pointer):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            break
        found = child_pointer(found, step)
    return found


def scalars_in(value: Any, pointer: str = "", index: str | None = None) -> Iterator[tuple[str, Any]]:
    """Each with its pointer. `index` stands in for every list's."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from scalars_in(item, child_pointer(pointer, key), index)
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from scalars_in(item, child_pointer(pointer, index or at), index)
    else:
        yield pointer, value


def with_scalars(value: Any, change: Callable[[str, Any], Any], pointer: str = "") -> Any:
    """A copy, with `change(pointer, scalar)` in the place of each scalar."""
    if isinstance(value, dict):
        return {key: with_scalars(item, change, child_pointer(pointer, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [with_scalars(item, change, child_pointer(pointer, at)) for at, item in enumerate(value)]
    return change(pointer, value)
