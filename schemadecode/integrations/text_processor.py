"""`TextLogitsProcessor`: a regular expression, a grammar or choices inside transformers' `generate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typing_extensions import Unpack

from ..decoding.start import Form
from ..errors import SettingsError
from ..requests.request import parse_text_request
from ..settings.keywords import TextDecoderKeywords
from ..settings.penalty import Penalty
from ..text.vocabulary import Vocabulary
from .masking_processor import MaskingProcessor, check_options


class TextLogitsProcessor(MaskingProcessor):
    """As `JsonLogitsProcessor`, with one of `regex`, `grammar` and `choices` in place of a schema.

    processor = TextLogitsProcessor(tokenizer, penalty=1.3, max_tokens=200, grammar="sql")
    sequences = model.generate(**inputs, logits_processor=[processor], **processor.generate_kwargs)
    processor.results(sequences)[0].text
    """

    def __init__(
        self,
        tokenizer: Any,
        penalty: Penalty | float | None = None,
        max_tokens: int | None = None,
        *,
        eos_token_id: int | Sequence[int] | None = None,
        **options: Unpack[TextDecoderKeywords],
    ) -> None:
        check_options(options)
        request = parse_text_request({"penalty": penalty, "max_tokens": max_tokens, **options})
        if request.grammar is None:
            raise SettingsError("give regex, grammar or choices; for free text, use PenaltyLogitsProcessor")
        self._grammar = request.grammar
        super().__init__(tokenizer, request.settings, eos_token_id)

    def _forms(self, vocabulary: Vocabulary) -> list[Form]:
        return [Form(vocabulary, None, goes_back=False, grammar=self._grammar)]
