"""What the model itself thinks of a pick, before any mask: the signal for weighing and for `overruled`."""

from __future__ import annotations

import torch

from .row import Pick


class RawLogprobs:
    def __init__(self, logits: torch.Tensor) -> None:
        """`logits`: [rows, vocabulary]."""
        self._logprobs = logprobs = logits.log_softmax(1, dtype=torch.float32)
        # NumPy's argmax is vectorised, and torch's on the CPU is not.
        self._favourites = (
            torch.from_numpy(logprobs.numpy().argmax(1)) if logits.is_cpu else logprobs.argmax(1)
        )

    def picks(
        self, rows: torch.Tensor, tokens: torch.Tensor, logprobs: torch.Tensor, tops: list[int]
    ) -> list[Pick]:
        """`logprobs` are those of `tokens` among the allowed ones. `tops` is each pick's `Row.top`."""
        favourites = self._favourites[rows]
        own = self._logprobs[rows[:, None], torch.stack([tokens.long(), favourites], 1)]
        columns = [torch.stack([tokens.float(), logprobs, favourites.float()], 1), own]
        if most := min(max(tops), self._logprobs.shape[1]):
            likeliest = self._logprobs[rows].topk(most)
            columns += [likeliest.indices.float(), likeliest.values]
        # One transfer, and so one wait for the device. float32 holds every token id exactly.
        found = torch.cat(columns, 1).tolist()
        return [_pick(values, most, top) for values, top in zip(found, tops, strict=True)]


def _pick(values: list[float], most: int, top: int) -> Pick:
    token, logprob, favourite, raw, best, *listed = values
    allowed = raw - logprob  # the log-probability of all allowed tokens together
    unmasked_top = int(favourite) if best > allowed and favourite != token else None
    pairs = zip(map(int, listed[: min(top, most)]), listed[most:], strict=False)
    return Pick(int(token), logprob, raw, unmasked_top, tuple(pairs))
