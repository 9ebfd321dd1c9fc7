"""The step in plain torch: the definition that the kernels are held to, and the path for other devices."""

from __future__ import annotations

import torch

from .step import CTRL, NO_TOKEN, Choice, Step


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
