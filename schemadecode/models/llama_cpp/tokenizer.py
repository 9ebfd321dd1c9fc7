"""A GGUF file's tokenizer and chat template, as a `ChatTokenizer` and as a `Vocabulary`.

Added tokens are matched here and not by llama.cpp, which finds some of them even in a user's text.
"""

from __future__ import annotations

import ctypes
import datetime
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import llama_cpp as llama
import llguidance
import regex

from ...errors import ModelError
from ...text.vocabulary import Vocabulary
from ..chat import SEAM, is_control
from ..templates import dated
from .weights import open_vocabulary

_SPECIAL = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_UNKNOWN
_ADDED = _SPECIAL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED
_EXACT_KINDS = (
    llama.LLAMA_VOCAB_TYPE_BPE,
    llama.LLAMA_VOCAB_TYPE_SPM,
    llama.LLAMA_VOCAB_TYPE_RWKV,
    llama.LLAMA_VOCAB_TYPE_PLAMO2,
)
_BLANKS = " \t\n\v\f\r"
# llama.cpp splits words with std::regex, which recurses on each character and overflows its stack.
_LONG_RUN = regex.compile(r"[\p{L}\p{M}]{1000}|\p{N}{1000}|\s{1000}|[^\p{L}\p{N}\s]{1000}")
_NAMED_TOKENS = {
    "bos_token": llama.llama_vocab_bos,
    "eos_token": llama.llama_vocab_eos,
    "pad_token": llama.llama_vocab_pad,
}


class GgufTokenizer:
    """Any thread may use it. It holds none of the model's weights."""

    def __init__(self, path: str) -> None:
        self._name = f"of {path}"
        self._file = file = open_vocabulary(path)
        self._vocab = vocab = llama.llama_model_get_vocab(file.handle)
        tokens = range(llama.llama_vocab_n_tokens(vocab))
        self._attributes = [llama.llama_vocab_get_attr(vocab, token) for token in tokens]
        self._pieces = list(self._read_pieces())
        self._ends = tuple(token for token in tokens if llama.llama_vocab_is_eog(vocab, token))
        self._check()

        self._added = {self._text(token): token for token in tokens if self._attributes[token] & _ADDED}
        self._added.pop("", None)
        self._any_added = re.compile(f"({_one_of(self._added)})")
        user_defined = [text for text, token in self._added.items() if not self._attributes[token] & _SPECIAL]
        self._before_user_defined = re.compile(f"(?={_one_of(filter(is_control, user_defined))})")

        # Where a file names no such token, llama.cpp makes up an ordinary one.
        named = {name: find(vocab) for name, find in _NAMED_TOKENS.items()}
        self._named = {name: token for name, token in named.items() if token in self._added.values()}
        self.start: int = self._named.get("bos_token", self._ends[0])
        self._opening = [self.start] if llama.llama_vocab_get_add_bos(vocab) else []
        is_sentencepiece = llama.llama_vocab_type(vocab) == llama.LLAMA_VOCAB_TYPE_SPM
        has_space = is_sentencepiece and file.setting("tokenizer.ggml.add_space_prefix") != "false"
        self._space = " " if has_space else ""

        self._usual_template = file.setting("tokenizer.chat_template")
        self._tool_template = file.setting("tokenizer.chat_template.tool_use") or self._usual_template
        self.template = self._usual_template and self._usual_template + self._tool_template

    def vocabulary(self) -> Vocabulary:
        special = [token for token in range(len(self._pieces)) if self._is_special(token)]
        ends = sorted(self._ends, key=lambda token: token != self._named.get("eos_token"))
        described = _Described(self, self._pieces, special, ends[0])
        lexer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(described), eos_token=ends)
        return Vocabulary(self._name, lexer, len(self._pieces), tuple(ends), special)

    def added_tokens(self) -> Iterable[str]:
        return self._added

    def render(
        self,
        messages: list[dict[str, Any]],
        variables: Mapping[str, Any],
        asks: bool,
        today: datetime.date | None,
    ) -> str:
        from transformers.utils.chat_template_utils import render_jinja_template

        template = dated(self._tool_template if variables.get("tools") else self._usual_template, today)
        given: dict[str, Any] = {name: self._text(token) for name, token in self._named.items()}
        given |= variables
        return render_jinja_template([messages], chat_template=template, add_generation_prompt=asks, **given)[
            0
        ][0]

    def chat_ids(self, text: str) -> list[int]:
        return self.ids(text, True)  # a file's template may count on llama.cpp for the first token

    def ids(self, text: str, with_start: bool) -> list[int]:
        parts = self._any_added.split(text)
        plain, added = parts[::2], [self._added[part] for part in parts[1::2]]
        for index, token in enumerate(added):
            if self._attributes[token] & llama.LLAMA_TOKEN_ATTR_LSTRIP:
                plain[index] = plain[index].rstrip(_BLANKS)
            if self._attributes[token] & llama.LLAMA_TOKEN_ATTR_RSTRIP:
                plain[index + 1] = plain[index + 1].lstrip(_BLANKS)
        tokens = []
        for index, part in enumerate(plain):
            tokens += self.exact_ids(self._space + part.replace(SEAM, "")) if part else []
            tokens += added[index : index + 1]
        return self._opening + tokens if with_start and tokens[:1] != self._opening else tokens

    def exact_ids(self, text: str) -> list[int]:
        """Tokens that spell just this text, none of them an added one."""
        cuts = {found.start() + 1 for found in self._before_user_defined.finditer(text)}
        cuts |= {found.end() for found in _LONG_RUN.finditer(text)}
        bounds = pairwise([0, *sorted(cuts), len(text)])
        return [token for start, end in bounds for token in self._tokenize(text[start:end].encode())]

    def _check(self) -> None:
        kind = llama.llama_vocab_type(self._vocab)
        # Without a byte to fall back on, SentencePiece aborts the process at an unknown character.
        single_bytes = {piece for piece in self._pieces if len(piece) == 1}
        if kind not in _EXACT_KINDS or (kind == llama.LLAMA_VOCAB_TYPE_SPM and len(single_bytes) < 256):
            raise ModelError(
                f"the tokenizer {self._name} cannot be used: its tokens must stand for exact bytes, "
                "as those of byte-level and byte-fallback tokenizers do"
            )
        if not self._ends:
            raise ModelError(f"the tokenizer {self._name} has no end-of-sequence token")

    def _tokenize(self, text: bytes) -> list[int]:
        room = len(text)
        while True:
            tokens = (llama.llama_token * room)()
            count = llama.llama_tokenize(self._vocab, text, len(text), tokens, room, False, False)
            if count >= 0:
                return tokens[:count]
            room = -count

    def _read_pieces(self) -> Iterator[bytes]:
        buffer = ctypes.create_string_buffer(256)
        for token in range(len(self._attributes)):
            while (
                length := llama.llama_token_to_piece(self._vocab, token, buffer, len(buffer), 0, True)
            ) < 0:
                buffer = ctypes.create_string_buffer(-length)
            yield ctypes.string_at(buffer, length)

    def _text(self, token: int) -> str:
        return self._pieces[token].decode(errors="replace")

    def _is_special(self, token: int) -> bool:
        attributes, piece = self._attributes[token], self._pieces[token]
        looks_special = attributes & _ADDED and piece.startswith(b"<") and piece.endswith(b">")
        return bool(attributes & _SPECIAL or looks_special)


class _Described:
    """What llguidance asks of a tokenizer. Its own adapter would keep a bare pointer to llama.cpp's."""

    bos_token_id = None

    def __init__(self, tokenizer: GgufTokenizer, pieces: list[bytes], special: list[int], eos: int) -> None:
        self._tokenizer = tokenizer
        self.tokens, self.special_token_ids, self.eos_token_id = pieces, special, eos

    def __call__(self, text: bytes) -> list[int]:
        return self._tokenizer.exact_ids(text.decode())


def _one_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
