"""The loss of a few rows. They share one sequence where the model allows: their prompts' start comes once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ..text.prefixes import common_length
from .targets import Target

_CPU_TOKENS, _GPU_TOKENS = 512, 4096  # of one pass; attention across rows is masked, but paid for
_ROUND = 16  # sizes are multiples of this, since oneDNN compiles code for each
_TOLERANCE = 0.1  # nats, for a token's loss


class Weighted(NamedTuple):
    target: Target
    weights: list[float]  # of its answer's tokens


class Passes:
    def __init__(self, module: Any, sample: Sequence[Target]) -> None:
        self._module, self._device = module, next(module.parameters()).device
        self._most = _GPU_TOKENS if self._device.type == "cuda" else _CPU_TOKENS
        if not self._can_share([Weighted(each, [1.0] * len(each.answer)) for each in sample]):
            self._most = 0

    def losses(self, rows: Sequence[Weighted]) -> Iterator[torch.Tensor]:
        """One weighted sum for each pass."""
        group: list[Weighted] = []
        for row in rows:
            if group and sum(each.target.size for each in (*group, row)) > self._most:
                yield self._token_losses(group).sum()
                group = []
            group.append(row)
        yield self._token_losses(group).sum()

    def _can_share(self, rows: list[Weighted]) -> bool:
        """Layers with a state or a window would see past the mask."""
        config = self._module.config.get_text_config()
        if min(getattr(config, "sliding_window", None) or self._most, self._most) < self._most:
            return False
        if set(getattr(config, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}:
            return False
        rows = [each for each in rows if each.target.size < self._most / 2][:2]
        try:
            with torch.no_grad():
                apart = torch.cat([self._token_losses([each]) for each in rows])
                return bool((self._token_losses(rows) - apart).abs().mean() < _TOLERANCE)
        except (TypeError, ValueError, RuntimeError):  # it takes no such mask, or no row is short
            return False

    def _token_losses(self, rows: list[Weighted]) -> torch.Tensor:
        shared = min(common_length(rows[0].target.prompt[:-1], each.target.prompt[:-1]) for each in rows)
        tokens, positions = rows[0].target.prompt[:shared], list(range(shared))
        owners, scored, labels, weights = [-1] * shared, [], [], []
        for index, (target, own_weights) in enumerate(rows):
            first = len(tokens) + len(target.prompt) - shared - 1
            for at, weight in enumerate(own_weights):
                if weight:
                    scored.append(first + at)
                    labels.append(target.answer[at])
                    weights.append(weight)
            own = target.prompt[shared:] + target.answer[:-1]
            tokens += own
            positions += range(shared, shared + len(own))
            owners += [index] * len(own)
        count = len(scored)
        tokens, positions, owners = (_padded(each, len(rows)) for each in (tokens, positions, owners))
        scored, labels, weights = (_padded(each, 0) for each in (scored, labels, weights))

        def tensor(values: list[Any]) -> torch.Tensor:
            return torch.tensor(values, device=self._device)

        inputs: dict[str, Any] = {"input_ids": tensor([tokens]), "logits_to_keep": tensor(scored).long()}
        if len(rows) > 1:
            owner = tensor(owners)
            sees = ((owner[:, None] == owner) | (owner < 0)).tril()
            mask = torch.zeros(sees.shape, dtype=self._module.dtype, device=self._device)
            inputs["attention_mask"] = mask.masked_fill(~sees, torch.finfo(mask.dtype).min)[None, None]
            inputs["position_ids"] = tensor([positions])
        logits = self._module(**inputs, use_cache=False).logits[0]
        logits = logits if len(logits) == len(scored) else logits[scored]  # some models give them all
        losses = torch.nn.functional.cross_entropy(logits.float(), tensor(labels).long(), reduction="none")
        return (losses * tensor(weights))[:count]


def _padded(values: list[Any], filler: int) -> list[Any]:
    return values + [filler] * (-len(values) % _ROUND)
