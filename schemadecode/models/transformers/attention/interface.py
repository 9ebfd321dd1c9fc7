"""Attention for sequences that are packed end to end, over a cache of blocks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import torch

NAME = "schemadecode_packed"
_HARMLESS = frozenset(
    [
        "dropout",
        "position_ids",
        "use_cache",
        "is_causal",
        "cache_position",
        "output_attentions",
        "return_dict",
        "logits_to_keep",
    ]
)


class UnsupportedModelError(Exception):
    """The model's attention does something that ours does not."""


@dataclass
class Pool:
    """The keys and values of all blocks. It grows with the highest block in use, by an eighth at a time."""

    block_size: int
    most_blocks: int
    layers: list[torch.Tensor] = field(default_factory=list)  # [slots, key heads, key dim + value dim]
    windows: set[int | None] = field(default_factory=set)

    @property
    def token_bytes(self) -> int:
        return sum(each.shape[1:].numel() * each.element_size() for each in self.layers)

    def layer(self, index: int, like: torch.Tensor, blocks: int) -> torch.Tensor:
        if index == len(self.layers):
            self.layers.append(like.new_empty(0, *like.shape[1:]))
        old = self.layers[index]
        if len(old) < blocks * self.block_size:
            blocks = max(blocks, min(blocks + blocks // 8 + 2, self.most_blocks))
            self.layers[index] = old.new_empty(blocks * self.block_size, *old.shape[1:])
            self.layers[index][: len(old)] = old
        return self.layers[index]


class Scoring(NamedTuple):
    """How a layer turns queries and keys into weights."""

    scale: float
    window: int | None = None
    cap: float | None = None  # scores are squashed to within this
    sinks: torch.Tensor | None = None  # [heads]: a further score, whose weight goes to no value


class Attend(Protocol):
    def __call__(self, query: torch.Tensor, cache: torch.Tensor, scoring: Scoring) -> torch.Tensor:
        """Queries [tokens, heads, dim] over one layer of the pool, which already holds their own keys."""


@dataclass
class Pass:
    """What the layers of one forward pass share."""

    pool: Pool
    blocks: int  # one more than the highest block in use
    slots: torch.Tensor  # [tokens] where each token's key and value go
    copies: torch.Tensor  # [2, count] slots to copy first: from, and to
    attend: Attend
    layer: int = 0

    def stored(self, fresh: torch.Tensor) -> torch.Tensor:
        """The next layer of the pool, with this pass's tokens in it."""
        cache = self.pool.layer(self.layer, fresh, self.blocks)
        self.layer += 1
        if self.copies.numel():
            cache.index_copy_(0, self.copies[1], cache.index_select(0, self.copies[0]))
        return cache.index_copy_(0, self.slots, fresh)


def packed_attention(
    module: Any,
    query: torch.Tensor,  # [1, heads, tokens, dim]
    key: torch.Tensor,  # [1, key heads, tokens, dim]
    value: torch.Tensor,
    attention_mask: Any,
    *,
    packed: Pass,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **others: Any,
) -> tuple[torch.Tensor, None]:
    unknown = [
        name
        for name, each in others.items()
        if name not in _HARMLESS and each is not None and each is not False
    ]
    if unknown or attention_mask is not None:
        raise UnsupportedModelError(", ".join(unknown) or "a mask of its own")
    packed.pool.windows.add(sliding_window)
    tokens = len(packed.slots)
    cache = packed.stored(torch.cat([key, value], -1)[0, :, :tokens].transpose(0, 1))
    scoring = Scoring(scaling or query.shape[-1] ** -0.5, sliding_window, softcap, s_aux)
    output = packed.attend(query[0, :, :tokens].transpose(0, 1), cache, scoring)
    if tokens < query.shape[2]:  # a token that stands there for its position alone
        output = torch.cat([output, torch.zeros_like(output[:1])])
    return output[None], None
