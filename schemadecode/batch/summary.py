"""What `extract` returns: counts, and the way to the rows."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from .output.tables import Table, saved_rows
from .readers.documents import Document
from .review.page import notebook_view


@dataclass(frozen=True)
class Results:
    rows: Path | list[dict[str, Any]]  # the output, or the rows of a job that has none
    keys: list[str]  # that the schema declares
    preview: list[Document] | list[str]  # the first documents
    types: dict[str, str] = field(default_factory=dict)

    def read(self) -> Iterator[dict[str, Any]]:
        return saved_rows(self.rows) if isinstance(self.rows, Path) else map(copy.deepcopy, self.rows)


class _WithResults:
    # A slot and not a field, so that `asdict`, `vars` and equality see only the counts.
    __slots__ = ("_results",)
    _results: Results


@dataclass(frozen=True)
class Summary(_WithResults):
    """Counts over the whole output. `resumed` rows were there before this call, which took `seconds`.

    In a notebook it shows each document beside its record.
    """

    rows: int
    complete: int
    closed: int
    errors: int
    loops: int
    duplicates: int
    resumed: int
    seconds: float
    overruled: int = 0
    # With `max_error`. Nulls count as values, and a row has passed if all its values have.
    values: int = 0
    values_passed: int = 0
    rows_passed: int = 0

    def to_rows(self) -> list[dict[str, Any]]:
        """The output's rows, in the input's order. Each has its record in `value`."""
        return list(self._found().read())

    def to_arrow(self) -> Any:
        """The table that `convert` writes, as a `pyarrow.Table`."""
        results = self._found()
        return Table(results.read, results.keys, getattr(results, "types", {})).to_arrow()

    def to_pandas(self) -> Any:
        """The same table as a pandas `DataFrame`."""
        return self.to_arrow().to_pandas(integer_object_nulls=True)

    def _repr_html_(self) -> str | None:
        if not hasattr(self, "_results"):
            return None
        return notebook_view(self._results.read(), self._results.preview, self.rows)

    def _found(self) -> Results:
        if not hasattr(self, "_results"):
            raise InputError(
                "this summary has only counts: the rows come with the one that `extract` returns"
            )
        return self._results

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle and copy cannot set a frozen class's slot.
        return with_results, (astuple(self), getattr(self, "_results", None))


def with_results(counts: tuple[Any, ...], results: Results | None) -> Summary:
    summary = Summary(*counts)
    if results is not None:
        object.__setattr__(summary, "_results", results)
    return summary
