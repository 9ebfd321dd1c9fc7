"""Everything that schemadecode raises or warns of."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class SchemaDecodeError(Exception):
    """The base of every error that schemadecode raises."""

    _subject: str | None = None


@contextmanager
def concerning(subject: str, kind: type[SchemaDecodeError] = SchemaDecodeError) -> Iterator[None]:
    """Notes which part of a request is at fault, unless that is known already. The server names it."""
    try:
        yield
    except kind as error:
        error._subject = error._subject or subject
        raise


def subject_of(error: SchemaDecodeError) -> str | None:
    return error._subject


class SettingsError(SchemaDecodeError, ValueError):
    """An option is unknown, or its value is out of range."""


class InputError(SchemaDecodeError, ValueError):
    """A prompt or an input file cannot be used."""


class StorageError(SchemaDecodeError):
    """An output cannot be written. What was saved before stays usable."""


class ModelError(SchemaDecodeError):
    """A model or its tokenizer cannot be loaded or used."""


class SchemaError(SchemaDecodeError, ValueError):
    """A schema is malformed, unsatisfiable or over a limit. `pointer` is the JSON pointer of the place."""

    def __init__(self, message: str, pointer: str = "") -> None:
        super().__init__(message)
        self.pointer = pointer

    def __str__(self) -> str:
        return f"{self.args[0]} (at {self.pointer or 'the root'} of the schema)"


class GrammarError(SchemaError):
    """For a regular expression, a grammar or a list of choices. The message has the place."""

    def __str__(self) -> str:
        return str(self.args[0])


class GenerationError(SchemaDecodeError):
    """Generation could not give a valid document. `text` is what had been written.

    `draft` is the record, if it fits the schema and only a type's own validator refused it.
    """

    draft: Any = None

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self.text = text


class LoopError(GenerationError):
    """The model repeated itself, and there was no budget to end the document."""


class RefusalError(GenerationError):
    """A type's own validator refused the record. `result` has the notes on the draft."""

    result: Any = None


class BudgetError(GenerationError):
    """The document does not fit in `max_tokens`, or in the model's context window.

    `needed` is a budget that would do, where that is known.
    """

    def __init__(self, message: str, text: str = "", needed: int | None = None) -> None:
        super().__init__(message, text)
        self.needed = needed


class TextBudgetError(BudgetError):
    """A grammar's text does not fit, and no `on_budget` could close it."""


class DeadlineError(GenerationError, TimeoutError):
    """A request took longer than its `timeout`."""


class BudgetWarning(UserWarning):
    """A document was steered to an early end, so that it would fit its budget."""


class OverruledWarning(UserWarning):
    """A value is not what the model meant to write, since the schema does not allow that."""


class AmbiguityWarning(UserWarning):
    """A number or a date could be read in another way, and nothing in its source decides."""


class PenaltyWarning(UserWarning):
    """Part of a penalty was dropped, since the other system has no equal for it."""


class SchemaWarning(UserWarning):
    """A schema holds a keyword that has no effect, though its author probably meant it to."""
