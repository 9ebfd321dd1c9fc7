"""A document as far as it is written. A cursor never changes, so going back is keeping an old one."""

from __future__ import annotations

from ...errors import GenerationError
from ...frozen import Frozen
from ...grammar.compiled import Compiled
from ...grammar.guide import Guide
from ...grammar.matcher.position import Position
from ...sampling.penalty import History
from ...settings.model import Settings
from ...text.vocabulary import Vocabulary
from ..copies import SourceCopy
from ..evidence.ledger import Ledger
from ..evidence.policy import Policy
from ..evidence.records import Step
from ..evidence.values import Assessor
from ..repetition.members import Repetition
from ..rules.budget import Budget
from ..rules.overruling import Note, Reason
from ..rules.spelling import ForcedText


class Task(Frozen, frozen=True):
    """What all the cursors of one document share."""

    compiled: Compiled
    settings: Settings
    policy: Policy
    assessor: Assessor
    abridges: bool  # whether the model is spared the punctuation that the grammar forces


class Cursor(Frozen, frozen=True):
    task: Task
    position: Position
    guide: Guide
    budget: Budget
    history: History
    copy: SourceCopy | None  # with a source
    repetition: Repetition | None  # with the loop guard
    ledger: Ledger | None  # where values need spans or evidence
    stream: list[int]
    text: bytes = b""
    notes: tuple[Note, ...] = ()
    unread: tuple[Step, ...] = ()  # the latest steps, until the model has seen the forced ones among them
    unseen: tuple[int, ...] = ()  # the indices of the punctuation that the model is spared
    forced: ForcedText | None = None
    is_over: bool = False

    @property
    def vocabulary(self) -> Vocabulary:
        return self.task.compiled.vocabulary

    @property
    def unchecked(self) -> list[int]:
        return [step.at for step in self.unread if step.needs_check]

    @property
    def settled(self) -> bytes:
        """The part of the text that no later value can change."""
        return self.text[: self.ledger.settled(len(self.text))] if self.ledger else self.text

    def noting(self, reason: Reason, pointer: str | None = None) -> Cursor:
        note = Note(reason, self.position.pointer() if pointer is None else pointer, len(self.text))
        return self._replace(notes=(*self.notes, note))

    def noted(self, reason: Reason) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note.pointer for note in self.notes if note.reason is reason))

    def afresh(self) -> Cursor:
        """As it stood before the model's wish for the next token was heard."""
        notes = tuple(each for each in self.notes if each.offset < len(self.text) or not each.is_overruling)
        return self._replace(notes=notes, forced=None)

    def failure(self, message: str) -> GenerationError:
        return GenerationError(message, self.text.decode(errors="replace"))
