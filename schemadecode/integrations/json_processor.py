"""`JsonLogitsProcessor`: a JSON Schema inside transformers' `generate`, and Outlines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typing_extensions import Unpack

from ..decoding.start import Form
from ..errors import SettingsError
from ..grammar.compiled import compile_for_writing
from ..schema.loading import load
from ..settings.keywords import DecoderKeywords
from ..settings.model import Settings
from ..settings.penalty import Penalty
from ..text.vocabulary import Vocabulary
from .masking_processor import MaskingProcessor, check_options

_NEED_GOING_BACK = ("grounded", "allowance")


def _is_set(value: Any) -> bool:
    return value is not None and value is not False


class JsonLogitsProcessor(MaskingProcessor):
    """Keeps every row of a `generate` call valid. It may be reused, by one call at a time.

    `schema` may be a list, with one for each prompt. `eos_token_id` adds to the tokenizer's own end token.
    The penalty spares what is copied from `source`, which by default is each row's whole prompt.

        processor = JsonLogitsProcessor(schema, tokenizer, penalty=1.3, max_tokens=200)
        sequences = model.generate(**inputs, logits_processor=[processor], **processor.generate_kwargs)
        processor.results(sequences)[0].value
    """

    def __init__(
        self,
        schema: Any,
        tokenizer: Any,
        penalty: Penalty | float | None = None,
        max_tokens: int | None = None,
        *,
        eos_token_id: int | Sequence[int] | None = None,
        **options: Unpack[DecoderKeywords],
    ) -> None:
        check_options(options)
        if misplaced := [name for name in _NEED_GOING_BACK if _is_set(options.get(name))]:
            raise SettingsError(
                f"a processor takes no {misplaced[0]}, since it cannot take tokens back: use Engine, "
                "or give `source` and mark fields as quotes"
            )
        options["allowance"] = False
        settings = Settings.of({"penalty": penalty, "max_tokens": max_tokens, **options})
        schemas = schema if isinstance(schema, list | tuple) and schema else [schema]
        self._schemas = [load(each, settings.limits) for each in schemas]
        super().__init__(tokenizer, settings, eos_token_id)

    def _forms(self, vocabulary: Vocabulary) -> list[Form]:
        options = self._settings.grammar
        return [
            Form(vocabulary, compile_for_writing(each, vocabulary, options), each.adapter, goes_back=False)
            for each in self._schemas
        ]
