"""Pydantic checks every setting against its annotation. This puts its refusals in our words."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from ..errors import SettingsError, concerning

LARGEST = 1e6  # keeps every product of a setting and a logit finite in float32
STRICT = ConfigDict(strict=True, arbitrary_types_allowed=True)

_FromNumPy = BeforeValidator(lambda value: value.item() if getattr(value, "shape", None) == () else value)
Whole = Annotated[int, _FromNumPy]
Number = Annotated[float, _FromNumPy]
Count = Annotated[int, Field(ge=1), _FromNumPy]
Natural = Annotated[int, Field(ge=0), _FromNumPy]
Positive = Annotated[float, Field(gt=0), _FromNumPy]
Share = Annotated[float, Field(ge=0, le=1), _FromNumPy]


def between(low: float, high: float) -> Any:
    return Annotated[float, Field(ge=low, le=high), _FromNumPy]


def check(name: str, value: Any, kind: Any) -> Any:
    """The value as its type has it."""
    with in_our_words(name):
        return _adapter(kind).validate_python(value)


def check_fields(settings: Any, are_flags: bool = False) -> None:
    """For the `__post_init__` of a frozen dataclass."""
    for name, kind in _hints(settings.__class__).items():
        shown = "--" + name.replace("_", "-") if are_flags else name
        object.__setattr__(settings, name, check(shown, getattr(settings, name), kind))


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    """For choices that are known only at run time."""
    if value not in list(choices):
        raise SettingsError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_names(kind: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
            raise SettingsError(f"unknown {kind} {name!r}: {hint}")


@contextmanager
def in_our_words(name: str | None = None) -> Iterator[None]:
    """`name` is that of a value which is checked by itself, and not as a model's field."""
    try:
        yield
    except ValidationError as error:
        first, *others = error.errors(include_url=False)
        subject = name or str(first["loc"][0])
        with concerning(subject):
            if own := first.get("ctx", {}).get("error"):
                raise SettingsError(str(own)) from None
            alike = [
                each
                for each in others
                if each["input"] is first["input"] and (name or subject in each["loc"])
            ]
            wanted = " or ".join(dict.fromkeys(map(_wanted, [first, *alike])))
            raise SettingsError(f"{subject} must {wanted}, not {first['input']!r:.100}") from None


def _wanted(fault: Any) -> str:
    words = fault["msg"].partition(" should ")[2].replace("a valid integer", "a whole number")
    return (
        words.replace("a valid ", "a ")
        .replace("greater than or equal to", "at least")
        .replace("less than or equal to", "at most")
        or "be another value"
    )


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=STRICT)


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)
