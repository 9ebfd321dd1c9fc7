"""One document's questions to the model. They are yielded, so that those of many documents share a batch."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import TypeVar

from ..decoding.result import Result
from ..errors import SchemaDecodeError
from ..models.prompts import Prompt, with_images
from ..scheduling.runtime import Prepared, Runtime
from ..scheduling.sequence import Sequence
from ..settings.defaults import DEFAULT_BATCH_SIZE
from ..settings.model import Settings
from .readers.entries import Document

Outcome = Result | SchemaDecodeError
Returned = TypeVar("Returned")
Steps = Generator[Iterable[Sequence], list[Outcome], Returned]


class Asker:
    def __init__(self, runtime: Runtime, document: Document, batch_size: int = DEFAULT_BATCH_SIZE) -> None:
        self._runtime, self.document, self._batch_size = runtime, document, batch_size
        self.prompt_tokens = self.output_tokens = 0

    def sequence(
        self, prepared: Prepared, text: str, most: int | None = None, images: tuple[bytes, ...] = ()
    ) -> Sequence:
        """About a text that takes the source's place."""
        request = prepared.request
        if images and not text.strip() and request.settings.grounded is None:  # there is nothing to prefer
            plain = request.but(grounded=False, extra_keys=request.options.writes_extra_keys)
            prepared = self._runtime.prepare(replace(plain, is_part=True))
        settings = prepared.request.settings
        settings = settings.but(source=text) if settings.source is None else settings
        settings = settings.but(max_tokens=most) if most and not settings.reasoning_end else settings
        prompt = with_images(as_prompt(self.document.around(text), settings), images)
        return self._runtime.sequence(prepared, prompt, settings)

    def outcome(self, sequence: Sequence) -> Outcome:
        self.prompt_tokens += len(sequence.prompt)
        self.output_tokens += len(sequence.decoder.stream)
        try:
            return sequence.result()
        except SchemaDecodeError as error:
            return error

    def now(self, steps: Steps[Returned]) -> Returned:
        """For an answer that later documents will need too."""
        try:
            sequences = next(steps)
            while True:
                ended = self._runtime.run(((None, each) for each in sequences), self._batch_size)
                sequences = steps.send([self.outcome(sequence) for _, sequence in ended])
        except StopIteration as end:
            return end.value


def as_prompt(text: str, settings: Settings) -> Prompt:
    """Text gets the schema by default. With none, only a message is sure to be laid out as a chat."""
    return [{"role": "user", "content": text}] if settings.show_schema is False else text
