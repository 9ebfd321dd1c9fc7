"""One row's scores for a loop that picks the token itself, and so cannot be asked to pick again."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from ..decoding.request import Request
from ..errors import GenerationError
from ..sampling.reference import score
from ..sampling.step import Row, pack

# Each candidate is tried against the guards and the budget. The tail past these is cut.
_MOST_CANDIDATES, _REACH = 64, 12.0


class Following(NamedTuple):
    """A request runs ahead over forced tokens, which the host writes one by one. It has written `taken`."""

    request: Request
    taken: int = 0

    def after(self, refused: list[int], token: int) -> Following | None:
        request = self.request
        if self.taken < len(request.stream):
            return Following(request, self.taken + 1) if token == request.stream[self.taken] else None
        if request.is_done:
            return self  # padding
        if not request.mask()[token >> 3] >> (token & 7) & 1:
            return None
        request = request.copy()
        for each in refused:
            request.offer(each)
        return Following(request, min(self.taken + 1, len(request.stream))) if request.insist(token) else None

    @property
    def is_over(self) -> bool:
        return self.request.is_done and self.taken == len(self.request.stream)

    def certain_tokens(self) -> list[int]:
        """The tokens between which there is nothing to choose, or none."""
        ends = list(self.request.vocabulary.eos)
        return ends if self.is_over else self.request.stream[self.taken : self.taken + 1]


def vetted_scores(request: Request, logits: torch.Tensor) -> tuple[torch.Tensor, list[int]]:
    """Scores that are finite only for tokens that would be taken, and the better ones that were refused."""
    refused: list[int] = []
    scores = _scores(request, logits)
    if request.is_reasoning:
        return scores, refused
    # As in our own loop, each refusal narrows the set over which the scores are normalised.
    while not request.judge(best := int(scores.argmax())).position:
        request = request if refused else request.copy()
        request.offer(best)
        refused.append(best)
        scores = _scores(request, logits)

    top = scores.topk(min(_MOST_CANDIDATES, len(scores)))
    candidates = [best, *top.indices[top.values > top.values[0] - _REACH].tolist()]
    verdicts = [request.judge(token).position is not None for token in candidates]
    plain = request.vocabulary.unpacked(request.vocabulary.whole_characters)
    passes_plain = request.plain_tokens_end_alike() and plain[candidates][verdicts].any()
    kept = plain.copy() if passes_plain else np.zeros(len(scores), bool)
    kept[candidates] = verdicts
    return scores.masked_fill_(torch.from_numpy(~kept).to(scores.device), -torch.inf), refused


def _scores(request: Request, logits: torch.Tensor) -> torch.Tensor:
    row = Row(request.adjustments(), ctrl=request.settings.penalty.form == "ctrl")
    step = pack(request.mask().view(np.int32)[None].copy(), [row]).to(logits.device)
    logprobs, scores = score(logits[None], step)
    if logprobs.isnan().any():
        # A ban by one of the host's own processors may have left nothing that the schema allows.
        logprobs, scores = score(logits.masked_fill(logits == -torch.inf, 0)[None], step)
    if logprobs.isnan().any():
        raise GenerationError("the model's logits hold NaN or +inf; try another dtype", request.written)
    return scores[0]
