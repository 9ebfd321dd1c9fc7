"""Everything between the logits and the picks: one upload, one run of the kernel, and one wait for it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch

from ..devices.memory import upload
from ..frozen import Frozen
from .penalty import Adjustments
from .row import Pick, Rival, Row
from .step import COLUMNS, NO_TOKEN, Kernel, Step, arrange


class Ask(Frozen, frozen=True):
    logits: int  # the row to read
    mask: np.ndarray | None  # packed bits
    row: Row

    @staticmethod
    def forced(logits: int, token: int) -> Ask:
        """Nothing is to be picked. The answer has `token`, and what the model thinks of it."""
        return Ask(logits, None, _watching(token))


@lru_cache(4096)
def _watching(token: int) -> Row:
    return Row(Adjustments().listing(np.array([token], np.int32)))


def picks_for(asks: Sequence[Ask], logits: torch.Tensor, kernel: Kernel) -> list[Pick]:
    nothing = np.zeros(4 * -(-logits.shape[1] // 32), np.uint8)
    each = [nothing if ask.mask is None else ask.mask[: len(nothing)] for ask in asks]
    masks = np.concatenate(each).view(np.int32).reshape(len(asks), -1)
    arrays = arrange(masks, [ask.row for ask in asks], [ask.logits for ask in asks])
    values = kernel(logits, Step(*upload(arrays, logits.device))).values.cpu().numpy()
    found = values[: len(asks) * COLUMNS].reshape(-1, COLUMNS).tolist()
    listed, starts, tokens = values[len(asks) * COLUMNS :].tolist(), arrays[2].tolist(), arrays[3].tolist()
    picks = []
    for ask, columns, start, end in zip(asks, found, starts, starts[1:], strict=False):
        token, logprob, raw, allowed, top, top_raw, unlisted, unlisted_raw = columns
        rivals: list[Rival] = []
        if ask.mask is None:
            token, logprob, raw = tokens[start], 0.0, listed[2 * start + 1]
            allowed = raw
        elif ask.row.watched is not None and token != NO_TOKEN:
            own = listed[2 * start : 2 * end]
            rivals = [
                each for each in map(Rival, own[::2], own[1::2], tokens[start:end]) if each.score > -math.inf
            ]
            rivals += [Rival(unlisted_raw, unlisted_raw, int(unlisted))] * (unlisted != NO_TOKEN)
            rivals.sort(reverse=True)
        unmasked_top = int(top) if top_raw > allowed and top != token else None
        picks.append(
            Pick(int(token), logprob, raw, unmasked_top, (), allowed, top_raw, tuple(rivals), int(top))
        )
    return _with_likeliest(picks, asks, logits) if any(ask.row.top for ask in asks) else picks


def _with_likeliest(picks: list[Pick], asks: Sequence[Ask], logits: torch.Tensor) -> list[Pick]:
    """This alone reads a row again."""
    wanting = [index for index, ask in enumerate(asks) if ask.row.top]
    most = min(max(ask.row.top for ask in asks), logits.shape[1])
    (rows,) = upload([np.array([asks[index].logits for index in wanting])], logits.device)
    likeliest = logits.index_select(0, rows).log_softmax(1, dtype=torch.float32).topk(most)
    found = torch.stack([likeliest.indices.float(), likeliest.values], 2).tolist()
    for index, pairs in zip(wanting, found, strict=True):
        top = tuple((int(token), logprob) for token, logprob in pairs[: asks[index].row.top])
        picks[index] = picks[index]._replace(top=top)
    return picks
