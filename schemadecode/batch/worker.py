"""Runs documents through a model and gives output rows. One process has one of these, under Ray or not."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any

from ..engine import runtime_of
from ..errors import GenerationError, InputError, SchemaDecodeError
from ..scheduling.sequence import Sequence, refused
from .asking import Asker, Outcome, Steps
from .output.status import valid_status
from .readers.entries import Document
from .recording import Recorder
from .task import Task

Row = dict[str, Any]


@dataclass
class _Progress:
    """Of one document."""

    asker: Asker
    steps: Steps[Row]
    questions: Iterator[Sequence] = field(default_factory=lambda: iter(()))
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    count: int | None = None  # of its questions, once the last is asked
    row: Row | None = None

    def go_on(self, outcomes: list[Outcome] | None) -> None:
        """To its next questions, or to its row."""
        self.outcomes, self.count = {}, None
        try:
            while True:
                questions = iter(self.steps.send(outcomes))  # type: ignore[arg-type]
                if first := next(questions, None):
                    self.questions = chain([first], questions)
                    return
                outcomes = []
        except StopIteration as end:
            self.row = _row(self.asker, end.value)
        except SchemaDecodeError as error:
            written = error.text if isinstance(error, GenerationError) else None
            self.row = _row(self.asker, {"error": str(error), "written": written})

    def work(self) -> Iterator[Work]:
        """A row that needs no more passes through the batch as a question that is over."""
        if self.row:
            yield (self, 0), refused(InputError("there is nothing to ask"))
            return
        for index, (question, following) in enumerate(pairwise(chain(self.questions, [None]))):
            self.count = None if following else index + 1
            yield (self, index), question


Work = tuple[tuple[_Progress, int], Any]


class Worker:
    def __init__(self, task: Task, model: Any, device: Any, dtype: Any, revision: str | None = None) -> None:
        self._task, self._runtime = task, runtime_of(model, device, dtype, revision)
        self._recorder = Recorder(self._runtime, task.request, task.chunking)

    def rows(self, documents: Iterable[Document | None]) -> Iterator[Row]:
        """Each as soon as it is finished, so not in order. None says that the next document is late."""
        remaining, answered = iter(documents), deque[_Progress]()

        def work() -> Iterator[Work | None]:
            for document in chain(remaining, [None]):
                while answered:
                    yield from answered.popleft().work()
                if document:
                    asker = Asker(self._runtime, document, self._task.batch_size)
                    (progress := _Progress(asker, self._recorder.notes(asker))).go_on(None)
                yield from progress.work() if document else [None]

        while True:
            with closing(self._runtime.run(work(), self._task.batch_size, in_order=False)) as ended:
                for (progress, index), sequence in ended:
                    if not progress.row:
                        progress.outcomes[index] = progress.asker.outcome(sequence)
                        if len(progress.outcomes) == progress.count:
                            progress.go_on([progress.outcomes[at] for at in range(len(progress.outcomes))])
                            answered += [] if progress.row else [progress]
                    yield from [progress.row] if progress.row else ()
            if not answered:  # the last documents may have further questions
                return


def _row(asker: Asker, notes: Row) -> Row:
    document = asker.document
    row: Row = {"id": document.id, "status": "error", "value": None, "error": None}
    row |= {name: note for name, note in notes.items() if note or name in ("value", "draft")}
    row["status"] = _status(row)
    row["error"] = row["error"] and f"{document.place}: {row['error']}"
    if document.given and "spans" in row:
        row["spans"] = document.as_given(row["spans"])
    if document.given and "missed" in row:
        row["missed"] = {
            at: list(document.as_given(dict(enumerate(spans))).values())
            for at, spans in row["missed"].items()
        }
    if document.duplicate_of is not None:
        row["duplicate_of"] = document.duplicate_of
    counts = {"prompt_tokens": asker.prompt_tokens, "output_tokens": asker.output_tokens}
    return row | counts | {"row": document.row, "line": document.line}


def _status(row: Row) -> str:
    if row["error"] or "closed" in row:
        return "error" if row["error"] else "closed"
    return valid_status(row)
