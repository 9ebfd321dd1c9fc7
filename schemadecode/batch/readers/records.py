"""What every reader is asked for, and what it gives."""

from __future__ import annotations

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from ...errors import InputError
from .unopened import Unopened

_log = logging.getLogger(__name__)


class Record(NamedTuple):
    line: int  # where there are no lines, the record's number
    fields: Mapping[str, Any]
    fault: str | None = None
    file: str | None = None  # the shard's name, where the input has several
    unopened: Unopened | None = None  # the file whose digest stands in for the text
    name: str | None = None  # of the file, if that is one document
    is_composed: bool = False  # whether the text was made of the other cells

    def has(self, name: str) -> bool:
        return name in self.fields or folded(name) in map(folded, self.fields)

    def get(self, name: str) -> Any:
        if name in self.fields:
            return self.fields[name]
        return {folded(each): value for each, value in self.fields.items()}.get(folded(name))


@dataclass(frozen=True)
class Columns:
    """The fields to read."""

    key: str  # marks a table's header, and is the field that a bare text goes in
    required: tuple[str, ...] = ()  # a table must have these too
    optional: tuple[str, ...] = ()
    may_compose: bool = False  # whether a sheet that lacks the key gets it from its other columns

    def among(self, names: Sequence[Any], place: object) -> list[Any]:
        """Those of a table's columns that are wanted."""
        found = [folded(name) for name in names]
        for name in (self.key, *self.required):
            if folded(name) not in found:
                raise InputError(f"{place} has no column {name!r}; it has {listed(names)}")
            if found.count(folded(name)) > 1 and list(names).count(name) != 1:
                raise InputError(f"{place}: two columns are named {name!r}")
        return [name for name in names if self.wants(name)]

    def wants(self, name: Any) -> bool:
        return folded(name) in map(folded, (self.key, *self.required, *self.optional))


class Input(ABC):
    """Records that can be read more than once. Its `str` is its name in messages."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    @abstractmethod
    def records(self, columns: Columns) -> Iterator[Record]: ...

    def stamp(self) -> object:
        """Quick to take, and different once the records may be."""
        return None

    def warn(self, message: str) -> None:
        """Once, however often the records are read."""
        if message not in self._warned:
            self._warned.add(message)
            _log.warning("%s", message)


@lru_cache(maxsize=4096, typed=True)
def folded(name: Any) -> str:
    """A field's name as it is compared: `Review Text` is `review_text`."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def listed(names: Iterable[Any]) -> str:
    return f"{', '.join(map(repr, names)):.200}"


def record_of(line: int, value: Any, key: str) -> Record:
    if isinstance(value, Mapping):
        return Record(line, value)
    if isinstance(value, str):
        return Record(line, {key: value})
    return Record(line, {}, f"a row must be an object or a string, not {value!r:.40}")
