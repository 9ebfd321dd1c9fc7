"""Scores for a loop that picks the token itself, and so cannot be asked to pick again."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
import torch

from ..decoding.decoders.json_decoder import JsonDecoder
from ..decoding.protocol import Decoder
from ..decoding.roles import plain_tokens_end_alike
from ..decoding.steps.vetoes import judge
from ..devices.memory import upload
from ..errors import GenerationError
from ..sampling.picks import Ask, picks_for
from ..sampling.reference import choose, score
from ..sampling.row import Pick
from ..sampling.step import pack_rows

# Each candidate is tried against the guards and the budget. The tail past these is cut.
_MOST_CANDIDATES, _REACH = 64, 12.0


@dataclass
class Candidates:
    """One row at one step. With no decoder, only the `certain` tokens are allowed."""

    decoder: Decoder | None = None
    certain: list[int] = field(default_factory=list)
    is_checked: bool = False  # whether the unmasked top token is wanted beside the certain token
    heard: list[Pick] = field(default_factory=list)  # the model's best choices, up to one that would be taken


def filtered_scores(rows: list[Candidates], logits: torch.Tensor) -> torch.Tensor:
    """Finite only for tokens that would be taken. The tensor operations do not depend on the number of rows.

    The best tokens of all rows are fetched at once, and judged on the host.
    """
    kept = np.zeros(tuple(logits.shape), bool)
    for row, allowed in zip(rows, kept, strict=True):
        allowed[row.certain] = True
    undecided = {index: row.decoder for index, row in enumerate(rows) if row.decoder}
    result = torch.zeros_like(logits, dtype=torch.float32)
    _hear_forced(rows, logits)
    while undecided:
        (indices,) = upload([np.array(list(undecided))], logits.device)
        picks, scores = _scores(list(undecided.values()), logits.index_select(0, indices))
        result.index_copy_(0, indices, scores)
        top = scores.topk(min(_MOST_CANDIDATES, scores.shape[1]))
        for index, pick, tokens, values in zip(
            list(undecided), picks, top.indices.tolist(), top.values.tolist(), strict=True
        ):
            ranked = [pick.token, *(token for token in tokens if token != pick.token)]
            rows[index].heard.append(pick)
            # As in our own loop, the scores are normalised again after a refusal.
            narrowed = _filter(rows[index], undecided.pop(index), ranked, values, kept[index])
            if narrowed:
                undecided[index] = narrowed
    (hidden,) = upload([~kept], logits.device)
    return result.masked_fill_(hidden, -torch.inf)


def _filter(
    row: Candidates, decoder: Decoder, ranked: list[int], values: list[float], kept: np.ndarray
) -> Decoder | None:
    """Fills `kept` if the best token would be taken. If not, gives a decoder with a narrower mask."""
    if math.isnan(values[0]):
        written = decoder.text.decode(errors="replace")
        raise GenerationError("the model's logits hold NaN or +inf; try another dtype", written)
    if not isinstance(decoder, JsonDecoder):
        kept[:] = True
        return None
    decoder = decoder.copy() if decoder is row.decoder else decoder
    if not decoder.question.screen(row.heard[-1]):
        return decoder
    near = [token for token, value in zip(ranked[1:], values[1:], strict=False) if value > values[0] - _REACH]
    candidates = [ranked[0], *near]
    verdicts = [True, *(not judge(decoder.cursor, Pick(token)).refusal for token in near)]
    vocabulary = decoder.cursor.vocabulary
    plain = vocabulary.unpacked(vocabulary.whole_characters)
    if plain_tokens_end_alike(decoder.cursor.position) and plain[candidates][verdicts].any():
        kept[:] = plain
    kept[candidates] = verdicts
    kept &= vocabulary.unpacked(decoder.mask())  # the pick may begin a text that is now forced
    return None


def _hear_forced(rows: list[Candidates], logits: torch.Tensor) -> None:
    checked = {index: row for index, row in enumerate(rows) if row.is_checked}
    if checked:
        asks = [Ask.forced(index, row.certain[0]) for index, row in checked.items()]
        for row, pick in zip(checked.values(), picks_for(asks, logits, choose), strict=True):
            row.heard.append(pick)


def _scores(decoders: list[Decoder], logits: torch.Tensor) -> tuple[list[Pick], torch.Tensor]:
    """Each pick is the best token, and of equal ones the one that the host will take."""
    step = pack_rows(decoders, logits.device)
    logprobs, scores = score(logits, step)
    is_empty = logprobs[:, :1].isnan()
    if is_empty.any():
        # A ban by one of the host's own processors may have left nothing that the schema allows.
        logits = logits.masked_fill(is_empty & (logits == -torch.inf), 0)
        scores = score(logits, step)[1]
    asks = [Ask(index, each.mask(), each.row()) for index, each in enumerate(decoders)]
    return picks_for(asks, logits, choose), scores
