"""What `extract` returns: counts, and the way to the rows."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from .output.tables import Table, saved_rows, table_of
from .readers.entries import Document
from .review.page import notebook_view


@dataclass(frozen=True)
class Results:
    rows: Path | list[dict[str, Any]]  # the output, or the rows of a job that has none
    header: dict[str, Any]  # the content of the job's file
    preview: list[Document]  # the first documents
    index: Any  # of an input from pandas

    def read(self) -> Iterator[dict[str, Any]]:
        return saved_rows(self.rows) if isinstance(self.rows, Path) else map(copy.deepcopy, self.rows)

    def table(self, explode: str | None) -> Table:
        return table_of(self.read, self.header, explode)


class _WithResults:
    __slots__ = ("_results",)  # no field, so that `asdict`, `vars` and equality see only the counts
    _results: Results


@dataclass(kw_only=True)
class Summary(_WithResults):
    """Counts over the whole output. `resumed` rows were there before this call, which took `seconds`.

    In a notebook it shows each document beside its record.
    """

    rows: int
    complete: int
    flagged: int
    closed: int
    errors: int
    # Rows that have such a note.
    ambiguous: int
    unread: int
    missed: int
    drafts: int
    loops: int
    overruled: int
    ungrounded: int
    duplicates: int
    resumed: int
    seconds: float
    # With `max_error`. Nulls count as values, and a row has passed if all its values have.
    values: int
    values_passed: int
    rows_passed: int

    def to_rows(self) -> list[dict[str, Any]]:
        """The output's rows, in the input's order. Each has its record in `value`."""
        return list(self._found().read())

    def to_arrow(self, explode: str | None = None) -> Any:
        """The table that `convert` writes, as a `pyarrow.Table`."""
        return self._found().table(explode).to_arrow()

    def to_pandas(self, explode: str | None = None) -> Any:
        """The same table as a pandas `DataFrame`. Unless exploded, it has the index of a pandas input."""
        frame, index = self._found().table(explode).to_pandas(), self._found().index
        return frame if index is None or explode is not None else frame.set_axis(index)

    def _repr_html_(self) -> str | None:
        if not hasattr(self, "_results"):
            return None
        return notebook_view(self._found().read(), self._found().preview, self.rows)

    def _found(self) -> Results:
        if not hasattr(self, "_results"):
            raise InputError(
                "this summary has only counts: the rows come with the one that `extract` returns"
            )
        return self._results


def with_results(summary: Summary, results: Results) -> Summary:
    summary._results = results
    return summary
