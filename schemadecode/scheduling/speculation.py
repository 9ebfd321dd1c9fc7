"""Guesses a sequence's next tokens, so that one pass can check several. No second model is needed.

A guess comes from earlier answers or from the prompt, and the grammar adds what must follow it.
Every token is still picked from its own logits, so a draft changes only how many passes an answer takes.
"""

from __future__ import annotations

import math
import re
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..decoding.protocol import Decoder
from ..sampling.row import Pick
from ..text.vocabulary import Vocabulary, holds
from .sequence import Sequence

_CONTEXT = 3  # tokens by which a habit is known
_MOST_HABITS, _MOST_FOLLOWERS, _MOST_UNREAD = 4096, 8, 8
_MOST_GUESSES = 6  # in one draft: each later one is less likely to be reached
_LONG_COPY = 6  # tokens of the prompt in a row, after which as many again are likely to follow
_ENDS_COPY = re.compile(rb'["\n]')
_LOOK_AHEAD, _LONGEST_RUN = 32, 64  # bytes
# Below this share of right first guesses, only one step in so many has drafts, to see if they pay again.
_LEAST_HITS, _RESTING_STEPS = 0.2, 8


class Draft(NamedTuple):
    tokens: list[int]  # to follow the stream
    wanted: list[int]  # indices in the stream, past its end, of the tokens whose logits will be needed


class Drafter:
    def __init__(self, vocabulary: Vocabulary, context: float = math.inf) -> None:
        self._vocabulary, self._context = vocabulary, context
        self._tokens: WeakKeyDictionary[Sequence, str] = WeakKeyDictionary()  # a character for each
        self._habits: OrderedDict[tuple[int, ...], Counter[int]] = OrderedDict()
        self._prompts: WeakKeyDictionary[Sequence, bytes] = WeakKeyDictionary()
        self._unread: deque[list[int]] = deque(maxlen=_MOST_UNREAD)
        self._hits = 1.0

    def pays(self, step: int) -> bool:
        return self._hits >= _LEAST_HITS or not step % _RESTING_STEPS

    def note(self, is_hit: bool) -> None:
        """Whether a draft's first token was the one picked."""
        self._hits += (is_hit - self._hits) / 16

    def learn(self, stream: list[int]) -> None:
        """From a finished answer. A large batch has no drafts, so the work waits until one is wanted."""
        self._unread.append(stream)

    def _catch_up(self) -> None:
        while self._unread:
            stream = self._unread.popleft()
            for at, token in enumerate(stream):
                context = tuple(stream[max(at - _CONTEXT, 0) : at])
                followers = self._habits.pop(context, None) or Counter()
                self._habits[context] = followers
                if token not in followers and len(followers) == _MOST_FOLLOWERS:
                    del followers[min(followers, key=followers.__getitem__)]
                followers[token] += 1
        while len(self._habits) > _MOST_HABITS:
            self._habits.popitem(last=False)

    def rest_of_copy(self, sequence: Sequence, most: int) -> Draft | None:
        """It is likely enough to pay in a batch of any size, and needs no trial with the grammar."""
        prompt, stream = sequence.prompt, sequence.shown.stream
        if len(stream) < _LONG_COPY or not all(map(self._is_plain, stream[: -_LONG_COPY - 1 : -1])):
            return None
        if sequence not in self._tokens:
            self._tokens[sequence] = "".join(map(chr, prompt))
        at = self._tokens[sequence].rfind("".join(map(chr, stream[-_LONG_COPY:]))) + _LONG_COPY
        most = int(min(most, _LONG_COPY, self._context - len(prompt) - len(stream)))
        tokens = list(takewhile(self._is_plain, prompt[at : at + most])) if at >= _LONG_COPY else []
        return Draft(tokens, list(range(len(stream) + 1, len(stream) + len(tokens) + 1))) if tokens else None

    def _is_plain(self, token: int) -> bool:
        pieces = self._vocabulary.pieces
        return token < len(pieces) and bool(pieces[token]) and not _ENDS_COPY.search(pieces[token])

    def draft(self, sequence: Sequence, most: int) -> Draft:
        """Of at most so many tokens."""
        self._catch_up()
        if sequence not in self._prompts:
            self._prompts[sequence] = self._spelled(sequence.prompt)
        known, twin = len(sequence.shown.stream), sequence.shown.copy()
        stream, wanted = list(twin.stream), []
        for _ in range(_MOST_GUESSES):
            if twin.is_done or not self._advance(twin, self._prompts[sequence]):
                break
            is_longer = len(twin.stream) > len(stream) and twin.stream[: len(stream)] == stream
            if not is_longer or len(twin.stream) > known + most:
                break
            wanted += [index for index in twin.unchecked if index > len(stream)]
            stream = list(twin.stream)
            wanted += [len(stream)] * (not twin.is_done)
        return Draft(stream[known : max(wanted, default=known)], wanted)

    def _advance(self, twin: Decoder, prompt: bytes) -> bool:
        mask = twin.mask()
        token = next((token for token in self._guesses(twin.stream, prompt) if holds(mask, token)), None)
        return token is not None and twin.offer(Pick(token))

    def _guesses(self, stream: list[int], prompt: bytes) -> Iterator[int]:
        """The likeliest first."""
        habits = self._habits.get(tuple(stream[-_CONTEXT:]), Counter()).most_common()
        # What is being written is likely to be a copy from the document, which comes last in the prompt.
        run = self._spelled(stream[-_LONGEST_RUN:]).rpartition(b'"')[2][-_LONGEST_RUN:]
        copied = self._after(run, prompt) if run[:1].isalnum() else []
        if copied:
            yield from (token for token, _ in habits if token in copied or self._vocabulary.has_quote[token])
        yield from copied
        yield from (token for token, _ in habits)
        for length in range(min(_CONTEXT, len(stream)), 0, -1):
            yield from self._after(self._spelled(stream[-length:]), prompt)

    def _after(self, text: bytes, prompt: bytes) -> list[int]:
        """The token that follows the last place at which the prompt has a text."""
        at = prompt.rfind(text)
        end = at + len(text)
        following = prompt[end : end + _LOOK_AHEAD].partition(b"\0")[0] if at >= 0 else b""
        return self._vocabulary.lexer.tokenize_bytes(following)[:1] if following else []

    def _spelled(self, tokens: list[int]) -> bytes:
        pieces = self._vocabulary.pieces
        return b"".join([pieces[token] or b"\0" for token in tokens if token < len(pieces)])
