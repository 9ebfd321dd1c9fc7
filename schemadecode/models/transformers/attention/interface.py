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
    """The keys and values of all blocks, and a spare one. It grows with the highest block in use."""

    block_size: int
    most_blocks: int
    least_blocks: int = 0  # if set, it begins with so many, and doubles; otherwise it grows by eighths
    spare: int = 0  # the last block, which no sequence holds
    layers: list[torch.Tensor] = field(default_factory=list)  # [slots, key heads, key dim + value dim]
    windows: set[int | None] = field(default_factory=set)

    @property
    def token_bytes(self) -> int:
        return sum(each.shape[1:].numel() * each.element_size() for each in self.layers)

    def hold(self, blocks: int) -> bool:
        """Makes room for so many. Says whether the layers have moved."""
        if blocks <= self.spare:
            return False
        ample = max(self.least_blocks, 2 * self.spare) if self.least_blocks else blocks + blocks // 8 + 2
        self.spare = max(blocks, min(ample, self.most_blocks))
        for index, old in enumerate(self.layers):
            self.layers[index] = self._new_layer(old)
            self.layers[index][: len(old)] = old
        return True

    def layer(self, index: int, like: torch.Tensor) -> torch.Tensor:
        if index == len(self.layers):
            self.layers.append(self._new_layer(like))
        return self.layers[index]

    def copy(self, pairs: torch.Tensor) -> None:
        """Blocks [count, 2]: from, and to."""
        sources, targets = pairs.unbind(1)
        for layer in self.layers:
            blocks = layer.view(self.spare + 1, -1)
            blocks.index_copy_(0, targets, blocks.index_select(0, sources))

    def _new_layer(self, like: torch.Tensor) -> torch.Tensor:
        return like.new_empty((self.spare + 1) * self.block_size, *like.shape[1:])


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
    slots: torch.Tensor  # [tokens] where each token's key and value go
    attend: Attend
    layer: int = 0

    def stored(self, fresh: torch.Tensor) -> torch.Tensor:
        """The next layer of the pool, with this pass's tokens in it."""
        cache = self.pool.layer(self.layer, fresh)
        self.layer += 1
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
