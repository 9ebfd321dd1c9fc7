"""How a model was trained to write tool calls: a JSON document for each, with fixed text round them."""

from __future__ import annotations

from typing import NamedTuple

NAME = "mark3krams"  # stands for a tool's name in those texts


class CallForm(NamedTuple):
    first: str  # before the first document
    between: str | None  # two documents; None if a turn has only one call
    end: str  # after the last
    key: str | None  # of the arguments, where the document holds the name too
    skips_lead: bool  # whether a call begins before the text that leads into an answer

    def with_names_apart(self) -> CallForm:
        """The same text, with each document holding only arguments."""
        if not self.key:
            return self
        head = f'{{"name": "{NAME}", "{self.key}":'
        between = None if self.between is None else f"}}{self.between}{head}"
        return CallForm(self.first + head, between, "}" + self.end, None, self.skips_lead)

    @property
    def marker(self) -> str:
        return self.first.partition(NAME)[0].strip()

    @property
    def is_told_from_text(self) -> bool:
        """Whether the model can be left to choose between a call and an answer."""
        return not self.skips_lead and bool(self.marker or self.key)
