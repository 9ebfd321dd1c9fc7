"""A transformers tokenizer, as a `ChatTokenizer`."""

from __future__ import annotations

import copy
import datetime
import json
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from ..chat import SEAM
from ..templates import dated

# Fast tokenizers change their own settings on each call, and fail if two threads do so at once.
_tokenizing = threading.Lock()


class TransformersTokenizer:
    def __init__(self, tokenizer: Any, template: Any = None) -> None:
        """`template` stands in for its own."""
        self._tokenizer = copy.copy(tokenizer) if template else tokenizer
        if template:
            self._tokenizer.chat_template = template

    @property
    def template(self) -> str:
        return str(self._tokenizer.chat_template or "")

    @property
    def start(self) -> int:
        start = self._tokenizer.bos_token_id
        return self._tokenizer.eos_token_id if start is None else start

    def added_tokens(self) -> Iterable[str]:
        return self._tokenizer.get_added_vocab()

    def render(
        self,
        messages: list[dict[str, Any]],
        variables: Mapping[str, Any],
        asks: bool,
        today: datetime.date | None,
    ) -> str:
        template = dated(self._tokenizer.get_chat_template(tools=variables.get("tools")), today)
        return self._tokenizer.apply_chat_template(
            messages, chat_template=template, tokenize=False, add_generation_prompt=asks, **variables
        )

    def chat_ids(self, text: str) -> list[int]:
        return self.ids(text, False)

    def ids(self, text: str, with_start: bool) -> list[int]:
        if SEAM in text:
            tokens = self._seamless.encode(text, add_special_tokens=with_start).ids
        else:
            with _tokenizing:
                tokens = self._tokenizer.encode(text, add_special_tokens=with_start, verbose=False)
        is_closed = with_start and len(tokens) > 1 and tokens[-1] == self._tokenizer.eos_token_id
        if is_closed and not text.endswith(self._tokenizer.eos_token):
            tokens.pop()  # some tokenizers close every text
        return tokens

    def without_seams(self) -> Any:
        """A copy of the transformers tokenizer that does as `ids` does."""
        with _tokenizing:
            twin = copy.deepcopy(self._tokenizer)
        twin.backend_tokenizer.__setstate__(self._seamless.__getstate__())
        return twin

    @cached_property
    def _seamless(self) -> Any:
        """A copy of the tokenizer that matches its control tokens first, and then drops the seams."""
        from tokenizers import Tokenizer

        with _tokenizing:
            parts = json.loads(self._tokenizer.backend_tokenizer.to_str())
        for token in parts["added_tokens"]:
            token["normalized"] = False
        dropping = {"type": "Replace", "pattern": {"String": SEAM}, "content": ""}
        normalizers = [dropping, *filter(None, [parts["normalizer"]])]
        parts |= {"normalizer": {"type": "Sequence", "normalizers": normalizers}}
        return Tokenizer.from_str(json.dumps(parts | {"truncation": None, "padding": None}))
