"""Puts the tokens of a pass end to end."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ...protocol import Feed


class Layout(NamedTuple):
    starts: list[int]  # each feed's first index, and then the number of tokens
    ids: np.ndarray
    positions: np.ndarray
    slots: np.ndarray  # where each token's key and value go in the cache
    wanted: np.ndarray  # the indices whose logits are needed


def lay_out(feeds: Sequence[Feed], block_size: int) -> Layout:
    starts = [0, *accumulate(feed.stop - feed.start for feed in feeds)]
    ids = [token for feed in feeds for token in feed.tokens[feed.start : feed.stop]]
    positions = [at for feed in feeds for at in range(feed.start, feed.stop)]
    slots = [
        feed.blocks[at // block_size] * block_size + at % block_size
        for feed in feeds
        for at in range(feed.start, feed.stop)
    ]
    wanted = [
        first + at - feed.start for feed, first in zip(feeds, starts, strict=False) for at in feed.logits
    ]
    return Layout(starts, *(np.array(each, np.int64) for each in (ids, positions, slots, wanted)))
