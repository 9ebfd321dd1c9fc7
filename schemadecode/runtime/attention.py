"""Attention for lines that are packed end to end, over a cache with a slot per line and one shared prefix."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

NAME = "schemadecode_packed"
_HARMLESS = frozenset(
    ["dropout", "position_ids", "use_cache", "is_causal", "cache_position", "output_attentions"]
)


class UnsupportedModelError(Exception):
    """The model's attention does something that ours does not."""


class Group(NamedTuple):
    """Neighbouring slots whose queries are padded to one length."""

    slots: slice
    queries: torch.Tensor  # [slots, longest] index into the packed tokens
    real: torch.Tensor  # index of the entries of `queries`, flattened, that are not padding
    keys: int  # how much of each slot is in use


@dataclass
class Cache:
    own: list[list[torch.Tensor]] = field(
        default_factory=list
    )  # per layer, keys and values [slot, head, place, dim]
    prefix: list[list[torch.Tensor]] = field(default_factory=list)  # the same, with one slot
    windows: set[int | None] = field(default_factory=set)

    def reserve(self, layer: int, like: list[torch.Tensor], slots: int, places: int) -> list[torch.Tensor]:
        if layer == len(self.own):
            self.own.append([each.new_zeros(0, each.shape[1], 0, each.shape[3]) for each in like])
        for index, old in enumerate(self.own[layer]):
            if old.shape[0] < slots or old.shape[2] < places:
                room = old.shape[2] if old.shape[2] >= places else places + max(64, places // 4)
                new = self.own[layer][index] = old.new_zeros(
                    len(old) if len(old) >= slots else slots + slots // 8, old.shape[1], room, old.shape[3]
                )
                new[: old.shape[0], :, : old.shape[2]] = old
        return self.own[layer]

    def copy(self, source: int, target: int) -> None:
        for layer, pair in enumerate(self.own):
            for tensor in self.reserve(layer, pair, target + 1, 0):
                tensor[target] = tensor[source]

    def move(self, source: int, target: int) -> None:
        """Also clears the source: a mask does not hide a NaN that a failed line left behind."""
        for pair in self.own:
            for tensor in pair:
                tensor[target : target + 1] = tensor[source] if source < len(tensor) else 0
                tensor[source : source + 1] = 0


@dataclass
class Pass:
    """One forward pass. Each tensor has an entry per packed token."""

    cache: Cache
    slots: torch.Tensor
    places: torch.Tensor  # in the slot, which starts after the line's share of the prefix
    shares: torch.Tensor  # how much of the prefix the token's line starts with
    groups: list[Group]
    slot_count: int
    shares_all: bool
    layer: int = 0
    masks: dict[Any, torch.Tensor] = field(default_factory=dict)

    def own_mask(self, group: Group, window: int | None, fold: int, dtype: torch.dtype) -> torch.Tensor:
        key = group.slots.start, window, fold
        if key not in self.masks:
            distance = self.places[group.queries][:, None, :, None] - torch.arange(
                group.keys, device=self.places.device
            )
            self.masks[key] = _additive(distance >= 0, distance, window, dtype).repeat(1, 1, fold, 1)
        return self.masks[key]

    def prefix_mask(
        self, length: int, window: int | None, fold: int, dtype: torch.dtype
    ) -> torch.Tensor | None:
        if self.shares_all and window is None:
            return None
        key = "prefix", window, fold
        if key not in self.masks:
            keys = torch.arange(length, device=self.places.device)
            distance = (self.places + self.shares)[:, None] - keys
            self.masks[key] = _additive(keys < self.shares[:, None], distance, window, dtype).repeat(
                1, 1, fold, 1
            )
        return self.masks[key]


def _additive(
    visible: torch.Tensor, distance: torch.Tensor, window: int | None, dtype: torch.dtype
) -> torch.Tensor:
    # Finite, so that a query which sees none of these keys gets weight 0 and not NaN.
    return torch.where(visible & (distance < window) if window else visible, 0.0, -3e4).to(dtype)


def attend_plainly(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, scale: float
) -> tuple[torch.Tensor, torch.Tensor]:
    scores = query.float() @ key.float().mT * scale
    scores = scores if mask is None else scores + mask
    log_sum = scores.logsumexp(-1)
    return (scores - log_sum[..., None]).exp().to(value.dtype) @ value, log_sum


def _attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, scale: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """The output, and the log-sum of the weights, by which two parts are merged."""
    fused = getattr(torch.ops.aten, "_scaled_dot_product_flash_attention_for_cpu", None)
    if fused is not None and query.is_cpu and key.shape[-1] == value.shape[-1]:
        return fused(query, key, value, attn_mask=mask, scale=scale)
    return attend_plainly(query, key, value, mask, scale)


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
    **others: Any,
) -> tuple[torch.Tensor, None]:
    unknown = [
        name
        for name, each in others.items()
        if name not in _HARMLESS and each is not None and each is not False
    ]
    if unknown or attention_mask is not None:
        raise UnsupportedModelError(", ".join(unknown) or "a mask of its own")
    (_, heads, tokens, dim), key_heads = query.shape, key.shape[1]
    fold, scale, cache = heads // key_heads, scaling or dim**-0.5, packed.cache
    cache.windows.add(sliding_window)
    longest = max(group.keys for group in packed.groups)
    keys, values = cache.reserve(packed.layer, [key, value], packed.slot_count, longest)
    keys[packed.slots, :, packed.places] = key[0].transpose(0, 1)
    values[packed.slots, :, packed.places] = value[0].transpose(0, 1)

    # The query heads that share a key head are folded into the length, so the cache is never repeated.
    outputs, log_sums = [], []
    for group in packed.groups:
        rows, width = group.queries.shape
        folded = query[0][:, group.queries].transpose(0, 1).reshape(rows, key_heads, fold * width, dim)
        own_keys, own_values = keys[group.slots, :, : group.keys], values[group.slots, :, : group.keys]
        mask = packed.own_mask(group, sliding_window, fold, query.dtype)
        if cache.prefix:
            output, log_sum = _attend(folded, own_keys, own_values, mask, scale)
            log_sums.append(log_sum.reshape(rows, heads, width).transpose(1, 2).flatten(0, 1)[group.real])
        else:
            output = torch.nn.functional.scaled_dot_product_attention(
                folded, own_keys, own_values, mask, scale=scale
            )
        outputs.append(output.reshape(rows, heads, width, -1).transpose(1, 2).flatten(0, 1)[group.real])
    output = torch.cat(outputs)  # [tokens, heads, dim]

    if cache.prefix:
        keys, values = cache.prefix[packed.layer]
        prefix_mask = packed.prefix_mask(keys.shape[2], sliding_window, fold, query.dtype)
        shared, log_sum = _attend(
            query.reshape(1, key_heads, fold * tokens, dim), keys, values, prefix_mask, scale
        )
        weight = torch.sigmoid(log_sum.reshape(heads, tokens).T - torch.cat(log_sums))[..., None]
        output = output.lerp(shared.reshape(heads, tokens, -1).transpose(0, 1), weight.to(output.dtype))
    packed.layer += 1
    return output[None], None
