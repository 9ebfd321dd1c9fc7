"""Puts the tokens of a pass end to end."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch

from ...protocol import Feed


class Layout(NamedTuple):
    starts: list[int]  # each feed's first index, and then the number of tokens
    ids: np.ndarray
    positions: np.ndarray
    slots: np.ndarray  # where each token's key and value go in the cache
    wanted: np.ndarray  # the indices whose logits are needed
    rotary: np.ndarray  # the positions that the model is told: [tokens], or [3, tokens] among images
    seen: np.ndarray  # the indices of images' tokens
    features: torch.Tensor | None  # of those, as a `Picture` has them


def lay_out(feeds: Sequence[Feed], block_size: int) -> Layout:
    starts = [0, *accumulate(feed.stop - feed.start for feed in feeds)]
    ids = [token for feed in feeds for token in _ids(feed)]
    positions = [at for feed in feeds for at in range(feed.start, feed.stop)]
    slots = [
        feed.blocks[at // block_size] * block_size + at % block_size
        for feed in feeds
        for at in range(feed.start, feed.stop)
    ]
    wanted = [
        first + at - feed.start for feed, first in zip(feeds, starts, strict=False) for at in feed.logits
    ]
    tokens, indices, places, rows = (np.array(each, np.int64) for each in (ids, positions, slots, wanted))
    layout = Layout(starts, tokens, indices, places, rows, indices, indices[:0], None)
    return _with_images(layout, feeds) if any(feed.media for feed in feeds) else layout


def _ids(feed: Feed) -> list[int]:
    if feed.media and feed.start < (length := len(feed.media.tokens)):
        return feed.media.tokens[feed.start : feed.stop] + feed.tokens[length : feed.stop]
    return feed.tokens[feed.start : feed.stop]


def _with_images(layout: Layout, feeds: Sequence[Feed]) -> Layout:
    rotary, seen, features = np.tile(layout.positions, (3, 1)), [layout.seen], []
    for feed, first in zip(feeds, layout.starts, strict=False):
        if not (media := feed.media):
            continue
        if media.positions is not None:  # the answer counts on from the prompt's last
            at = np.arange(feed.start, feed.stop)
            inside = at.clip(max=len(media.tokens) - 1)
            rotary[:, first : first + len(at)] = media.positions[:, inside] + at - inside
        for picture, places in zip(media.pictures, media.places, strict=True):
            low, high = places.searchsorted([feed.start, feed.stop])
            if low < high:
                assert picture.features is not None
                seen.append(first + places[low:high] - feed.start)
                features.append(picture.features[:, low:high])
    return layout._replace(
        rotary=rotary[0] if (rotary == rotary[0]).all() else rotary,
        seen=np.concatenate(seen),
        features=torch.cat(features, 1) if features else None,
    )
