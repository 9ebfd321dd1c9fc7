"""DRY ("don't repeat yourself"): a penalty on the tokens that would extend a repeated sequence."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import SettingsError
from ..settings.penalty import Penalty

DEFAULT_BREAKERS = ("\n", ":", '"', "*")
_AS_IN_JSON = {"\n": b"\\n", "\t": b"\\t", "\r": b"\\r"}
_LARGEST_LOG = math.log(1e9)


class Repeats(NamedTuple):
    penalty: Penalty
    is_breaker: Callable[[int], bool]
    tokens: np.ndarray = np.zeros(0, np.int32)  # the window
    lengths: np.ndarray = np.zeros(
        0, np.int32
    )  # of the longest run that ends both at each token and at the last

    @staticmethod
    def over(tokens: list[int], penalty: Penalty, pieces: Sequence[bytes] | None) -> Repeats:
        breakers = penalty.dry_sequence_breakers
        if pieces is None and any(isinstance(each, str) for each in breakers or ()):
            raise SettingsError("without a tokenizer, dry_sequence_breakers must be token ids")
        texts = [
            each for each in (DEFAULT_BREAKERS if breakers is None else breakers) if isinstance(each, str)
        ]
        marks = [each.encode() for each in texts] + [
            _AS_IN_JSON[each] for each in texts if each in _AS_IN_JSON
        ]

        def is_breaker(token: int) -> bool:
            return token in (breakers or ()) or (
                pieces is not None and any(mark in pieces[token] for mark in marks)
            )

        repeats = Repeats(penalty, is_breaker)
        for token in tokens[-(penalty.dry_penalty_last_n or len(tokens)) :]:
            repeats = repeats.plus(token)
        return repeats

    def plus(self, token: int) -> Repeats:
        tokens = np.append(self.tokens, np.int32(token))
        lengths = (np.insert(self.lengths, 0, 0) + 1) * (tokens == token) * (not self.is_breaker(token))
        kept = slice(-(self.penalty.dry_penalty_last_n or len(tokens)), None)
        return self._replace(tokens=tokens[kept], lengths=lengths[kept])

    def penalties(self) -> tuple[list[int], list[float]]:
        penalty = self.penalty
        inside_window = np.minimum(self.lengths[:-1], np.arange(1, len(self.tokens)))
        longest: dict[int, int] = {}
        for index in np.flatnonzero(inside_window >= penalty.dry_allowed_length):
            token = int(self.tokens[index + 1])
            longest[token] = max(longest.get(token, 0), inside_window[index] - penalty.dry_allowed_length)
        tokens = [token for token in longest if not self.is_breaker(token)]
        logs = (min(longest[token] * math.log(penalty.dry_base), _LARGEST_LOG) for token in tokens)
        return tokens, [penalty.dry_multiplier * math.exp(log) for log in logs]
