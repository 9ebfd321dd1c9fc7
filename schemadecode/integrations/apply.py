"""`apply_penalty`: one row's scores, for a loop of the user's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from typing_extensions import Unpack

from ..decoding.content import Content
from ..errors import InputError, SettingsError
from ..grammar.text_guide import TextGuide
from ..sampling.penalty import Adjustments, History
from ..sampling.reference import score
from ..sampling.row import Row
from ..sampling.step import pack, pack_mask
from ..schema.grammars.load import KINDS, TextGrammar, load_grammar
from ..settings.checks import check, check_names
from ..settings.keywords import TextGrammarKeywords
from ..settings.penalty import Penalty, as_penalty, check_token_ids
from ..text.vocabulary import Vocabulary, vocabulary_of


def apply_penalty(
    logits: torch.Tensor | np.ndarray | Sequence[float],
    history: torch.Tensor | np.ndarray | Sequence[int],
    penalty: Penalty | float | None,
    allowed: torch.Tensor | np.ndarray | None = None,
    *,
    tokenizer: Any = None,
    source: str | None = None,
    **grammars: Unpack[TextGrammarKeywords],
) -> torch.Tensor:
    """Score one row of logits: float32 [vocabulary], and -inf outside the bool mask `allowed`.

    Every token of `history` inside the window is counted and penalised, so leave out the exempt ones.
    The scores are log-probabilities among the allowed tokens, or raw logits under `form="ctrl"`.
    With a `tokenizer` and `regex`, `grammar` or `choices`, `history` is the whole answer so far. The grammar
    then masks the row too, and what it spells out is spared, as are copies of `source`.

        apply_penalty(torch.tensor([2.0, 1.0, 0.0]), [0, 0], Penalty(repetition=1.3))
    """
    check_names("option", grammars, KINDS)
    grammar, row = load_grammar(grammars), torch.as_tensor(logits)
    if (grammar is None) != (tokenizer is None) or (check("source", source, str | None) and not grammar):
        raise SettingsError(
            "regex, grammar and choices need a tokenizer, and tokenizer and source need one of them"
        )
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

    if grammar:
        own, adjustments = _followed(
            grammar, vocabulary_of(tokenizer, len(row)), tokens.tolist(), penalty, source
        )
        if not (mask := mask & own).any():
            raise InputError("the grammar allows no token here")
    else:
        adjustments = History(penalty, tokens.tolist(), is_prompt=False).adjustments()
    step = pack(pack_mask(mask[None]), [Row(adjustments, ctrl=penalty.form == "ctrl")], row.device)
    logprobs, scores = score(row[None], step)
    if logprobs.isnan().any():
        raise InputError("the allowed logits hold NaN or +inf, or are all -inf")
    return scores[0]


def _followed(
    grammar: TextGrammar, vocabulary: Vocabulary, history: list[int], penalty: Penalty, source: str | None
) -> tuple[np.ndarray, Adjustments]:
    guide = TextGuide.start(grammar, vocabulary)
    content = Content.of(vocabulary, grammar.keywords, penalty, [], source or "")
    for index, token in enumerate(history):
        if not guide.take(token):
            raise InputError(f"the grammar does not allow history[{index}], which is token {token}")
        content = content.after(token)
    return vocabulary.unpacked(guide.mask()), content.adjustments()


def _as_numpy(values: torch.Tensor | np.ndarray | Sequence[int]) -> np.ndarray:
    return values.cpu().numpy() if isinstance(values, torch.Tensor) else np.asarray(values)
