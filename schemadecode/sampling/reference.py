"""The step in plain torch: the definition that the kernels are held to, and the path for other devices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from ..errors import InputError
from ..settings.penalty import Penalty, as_penalty, check_token_ids
from .penalty import History
from .row import Row
from .step import CTRL, NO_TOKEN, Choice, Step, pack, pack_mask


def choose(logits: torch.Tensor, step: Step) -> Choice:
    logits = logits.index_select(0, step.rows).float()
    biased, logprobs, scores = _scored(logits, step)
    inverse_temperature, *_, draw, ctrl = step.settings.unbind(1)
    tokens = scores.argmax(1, keepdim=True)
    if inverse_temperature.any():
        cumulative = weights(scores, step).cumsum(1)
        drawn = (cumulative <= draw[:, None] * cumulative[:, -1:]).sum(1).clamp(max=logits.shape[1] - 1)
        tokens = torch.where(inverse_temperature[:, None] > 0, drawn[:, None], tokens)
    chosen = logprobs.gather(1, tokens)

    allowed, total = biased.logsumexp(1, keepdim=True), logits.logsumexp(1, keepdim=True)
    top = torch.where(total.isfinite(), logits.argmax(1, keepdim=True), tokens)
    total = torch.where(total.isfinite(), total, allowed)
    raw = logits - total
    scores = scores + torch.where(ctrl[:, None] > 0, 0, allowed) - total
    scores = torch.where(biased > -torch.inf, scores, -torch.inf)
    listed = _listed(step)
    entries = torch.stack([scores[listed], raw[listed]], 1)
    biased[listed] = -torch.inf
    best, unlisted = biased.max(1, keepdim=True)
    columns = [
        *(torch.where(chosen.isnan(), NO_TOKEN, tokens), chosen, raw.gather(1, tokens), allowed - total),
        *(top, raw.gather(1, top), torch.where(best > -torch.inf, unlisted, NO_TOKEN), best - total),
    ]
    found = torch.cat([column.float() for column in columns], 1)
    return Choice(torch.cat([found.flatten(), entries.flatten()]), len(found))


def score(logits: torch.Tensor, step: Step) -> tuple[torch.Tensor, torch.Tensor]:
    """The log-probabilities among the allowed tokens, and the scores after the penalty, row for row."""
    return _scored(logits, step)[1:]


def _listed(step: Step) -> tuple[torch.Tensor, torch.Tensor]:
    """Each entry's row and token."""
    return torch.repeat_interleave(
        step.starts.diff().long(), output_size=len(step.tokens)
    ), step.tokens.long()


def _scored(logits: torch.Tensor, step: Step) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    device = logits.device
    bits = step.mask[:, :, None] >> torch.arange(32, device=device, dtype=torch.int32)
    allowed = (bits & 1).bool().flatten(1)[:, : logits.shape[1]]
    listed = rows, _ = _listed(step)
    bias, factor, offset = step.terms.unbind(1)
    ctrl = step.settings[:, CTRL] > 0

    biased = logits.float().masked_fill(~allowed, -torch.inf)
    biased[listed] += bias
    logprobs = biased.log_softmax(1)
    scores = torch.where(ctrl[:, None], biased, logprobs)
    before = scores[listed]
    scores[listed] = torch.where(ctrl[rows] & (before > 0), before / factor, before * factor) - offset
    return biased, logprobs, scores


def weights(scores: torch.Tensor, step: Step) -> torch.Tensor:
    """Unnormalised probabilities after temperature, top-k, top-p and min-p. Ties at a cut all stay."""
    inverse_temperature, top_k, top_p, min_p, *_ = step.settings[:, :, None].unbind(1)
    weight = ((scores - scores.amax(1, keepdim=True)) * inverse_temperature).exp()
    cut = min_p
    if ((top_k > 0) | (top_p < 1)).any():
        last = scores.shape[1] - 1
        ranked = weight.sort(1, descending=True).values
        kth = ranked.gather(1, (top_k.long() - 1).clamp(0, last)) * (top_k > 0)
        mass = (ranked * (ranked >= kth)).cumsum(1)
        nucleus = (mass < top_p * mass[:, -1:]).sum(1, keepdim=True).clamp(max=last)
        cut = cut.maximum(kth).maximum(ranked.gather(1, nucleus) * (top_p < 1))
    return weight * (weight >= cut)


def apply_penalty(
    logits: torch.Tensor | np.ndarray | Sequence[float],
    history: torch.Tensor | np.ndarray | Sequence[int],
    penalty: Penalty | float | None,
    allowed: torch.Tensor | np.ndarray | None = None,
) -> torch.Tensor:
    """Score one row of logits: float32 [vocabulary], and -inf outside the bool mask `allowed`.

    Every token of `history` inside the window is counted and penalised, so leave out the exempt ones.
    The scores are log-probabilities among the allowed tokens, or raw logits under `form="ctrl"`.

        apply_penalty(torch.tensor([2.0, 1.0, 0.0]), [0, 0], Penalty(repetition=1.3))
    """
    row = torch.as_tensor(logits)
    if row.ndim != 1 or not len(row):
        raise InputError(f"logits must be one row, of shape [vocabulary], not {list(row.shape)}")
    penalty = as_penalty(penalty)
    check_token_ids(penalty, len(row))
    mask = np.ones(len(row), bool) if allowed is None else _as_numpy(allowed)
    if mask.dtype != bool or mask.shape != row.shape:
        raise InputError(f"allowed must be bool of shape [{len(row)}], not {mask.dtype} {list(mask.shape)}")
    if not mask.any():
        raise InputError("allowed admits no token")
    tokens = _as_numpy(history)
    if tokens.ndim != 1 or (tokens.size and tokens.dtype.kind not in "iu"):
        raise InputError(f"history must be a flat list of token ids, not {tokens.dtype} {list(tokens.shape)}")
    if (outside := tokens[(tokens < 0) | (tokens >= len(row))]).size:
        raise InputError(f"history holds token {outside[0]}, but the ids run from 0 to {len(row) - 1}")

    adjustments = History(penalty, tokens.tolist(), is_prompt=False).adjustments()
    step = pack(pack_mask(mask[None]), [Row(adjustments, ctrl=penalty.form == "ctrl")], row.device)
    logprobs, scores = score(row[None], step)
    if logprobs.isnan().any():
        raise InputError("the allowed logits hold NaN or +inf, or are all -inf")
    return scores[0]


def _as_numpy(values: torch.Tensor | np.ndarray | Sequence[int]) -> np.ndarray:
    return values.cpu().numpy() if isinstance(values, torch.Tensor) else np.asarray(values)
