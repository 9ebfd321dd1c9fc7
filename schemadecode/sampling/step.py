"""The inputs and outputs that the three implementations of the step share.

A row lists the tokens that it biases, penalises or watches. From one read of its logits the step gives the
pick, the model's own total and top token, each listed token's score, and the best token that is not listed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np
import torch

from ..devices.memory import upload
from ..settings.parts import Sampling
from .penalty import Adjustments
from .row import Row

# Columns of Step.settings.
INVERSE_TEMPERATURE, TOP_K, TOP_P, MIN_P, DRAW, CTRL = range(6)
# Columns of Choice.rows. LOGPROB is among the allowed tokens, after the bias and before the penalty.
# The others are the model's own log-probabilities: of the pick, of all allowed tokens (after the bias),
# of the top token with no mask, and of the best allowed token that is not listed.
TOKEN, LOGPROB, RAW, ALLOWED, TOP, TOP_RAW, UNLISTED, UNLISTED_RAW = range(8)
COLUMNS = 8

# The token of a row whose allowed logits hold NaN or +inf, or nothing above -inf.
NO_TOKEN = -1

_CPU = torch.device("cpu")


class Step(NamedTuple):
    rows: torch.Tensor  # int32 [rows]; the row of the logits that each reads
    mask: torch.Tensor  # int32 [rows, ceil(vocabulary / 32)]; bit i % 32 of word i // 32 allows token i
    starts: torch.Tensor  # int32 [rows + 1]; row r owns the entries from starts[r] to starts[r + 1]
    tokens: torch.Tensor  # int32 [entries], ascending within a row
    terms: torch.Tensor  # float32 [entries, 3]
    settings: torch.Tensor  # float32 [rows, 6]; 0 turns sampling, top-k and min-p off, and 1 top-p


class Choice(NamedTuple):
    """In one tensor, so that one transfer brings it back. float32 holds every token id exactly.

    If a masked logit is NaN or +inf, the allowed tokens stand for all.
    """

    values: torch.Tensor  # float32 [rows * COLUMNS + entries * 2]
    size: int  # rows

    @property
    def rows(self) -> torch.Tensor:
        return self.values[: self.size * COLUMNS].view(-1, COLUMNS)

    @property
    def listed(self) -> torch.Tensor:
        """[entries, 2]: the score on the scale of RAW, which is -inf if the token is masked, and its RAW."""
        return self.values[self.size * COLUMNS :].view(-1, 2)

    @property
    def tokens(self) -> torch.Tensor:
        return self.rows[:, TOKEN].int()

    @property
    def logprobs(self) -> torch.Tensor:
        return self.rows[:, LOGPROB]


class RowSource(Protocol):
    def mask(self) -> np.ndarray: ...

    def row(self) -> Row: ...


Kernel = Callable[[torch.Tensor, Step], Choice]


def arrange(mask: np.ndarray, rows: Sequence[Row], indices: Sequence[int] | None = None) -> list[np.ndarray]:
    """The fields of a `Step`, on the host. By default row `i` reads row `i` of the logits."""
    tokens, terms = zip(*map(_entries, rows), strict=True)
    starts = np.array([0, *accumulate(map(len, tokens))], np.int32)
    settings = np.frombuffer(
        bytearray().join([_settings(row.sampling, row.draw, row.ctrl) for row in rows]), np.float32
    )
    reads = np.array(range(len(rows)) if indices is None else indices, np.int32)
    return [
        reads,
        mask,
        starts,
        np.concatenate(tokens),
        np.concatenate(terms),
        settings.reshape(len(rows), -1),
    ]


def pack(
    mask: np.ndarray, rows: Sequence[Row], device: torch.device = _CPU, indices: Sequence[int] | None = None
) -> Step:
    return Step(*upload(arrange(mask, rows, indices), device))


def pack_rows(sources: Sequence[RowSource], device: torch.device = _CPU) -> Step:
    masks = np.stack([source.mask() for source in sources]).view(np.int32)
    return pack(masks, [source.row() for source in sources], device)


def pack_mask(allowed: np.ndarray) -> np.ndarray:
    """bool [..., vocabulary] to int32 [..., words]."""
    padding = [(0, 0)] * (allowed.ndim - 1) + [(0, -allowed.shape[-1] % 32)]
    return np.packbits(np.pad(allowed, padding), axis=-1, bitorder="little").view(np.int32)


def _entries(row: Row) -> Adjustments:
    return row.adjustments if row.watched is None else row.adjustments.listing(row.watched)


@lru_cache(256)
def _settings(sampling: Sampling, draw: float, ctrl: bool) -> bytes:
    # The bounds keep each value on the right side of 0, 1 and infinity in float32.
    inverse_temperature = 1 / max(sampling.temperature, 1e-20) if sampling.temperature else 0.0
    top_k = min(sampling.top_k or 0, 2**24)
    top_p = max(sampling.top_p or 1.0, 1e-20)
    columns = inverse_temperature, top_k, top_p, sampling.min_p or 0.0, min(draw, 1 - 2**-24), ctrl
    return np.array(columns, np.float32).tobytes()
