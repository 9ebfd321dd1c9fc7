"""Continuous batching: any number of tokens from each line go through the model as one sequence, unpadded."""

from __future__ import annotations

import copy
import itertools
import logging
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from . import attention
from .attention import Cache, Group, Pass, UnsupportedModelError
from .head import narrow_head
from .plain import PlainRunner
from .runner import Line, common_prefix, private_copy

_log = logging.getLogger(__name__)

_SHORT = 16  # lines with more tokens than this are padded apart from the rest
_LEAST_PREFIX = 16


class PackedRunner:
    def __init__(self, module: Any) -> None:
        from transformers import AttentionInterface

        AttentionInterface.register(attention.NAME, attention.packed_attention)
        config = module.config.get_text_config()
        own_config = copy.deepcopy(config)
        own_config._attn_implementation = attention.NAME
        self._model = private_copy(module, config, own_config)
        self._device = next(module.parameters()).device
        self._lines: list[Line] = []  # by slot
        self._shares: dict[Line, int] = {}
        self._prefix: list[int] | None = None
        self.cache = Cache()
        self._head = narrow_head(self._model)
        # On CPU a small pass keeps its activations in cache, and leaves prompt work for later steps to carry.
        self._pass_tokens = 512 if self._device.type == "cpu" else 4096

    def has_room(self) -> bool:
        return sum(line.pending for line in self._lines) < self._pass_tokens

    def add(self, lines: list[Line]) -> None:
        if self._prefix is None and len(lines) > 1 and not self._lines:
            self._compute_prefix(common_prefix([line.tokens[:-1] for line in lines]))
        for line in lines:
            line.fed = self._shares[line] = len(common_prefix([self._prefix or [], line.tokens[:-1]]))
        self._lines += lines

    def remove(self, line: Line) -> None:
        slot, last = self._lines.index(line), self._lines.pop()
        self.cache.move(len(self._lines), slot)
        if last is not line:
            self._lines[slot] = last
        del self._shares[line]

    def fork(self, line: Line) -> Line:
        twin = Line(list(line.tokens), line.fed)
        self.cache.copy(self._lines.index(line), len(self._lines))
        self._shares[twin] = self._shares[line]
        self._lines.append(twin)
        return twin

    def due(self) -> list[Line]:
        return [
            line for line, count in zip(self._lines, self._counts(), strict=True) if count == line.pending
        ]

    def forward(self, allowed: np.ndarray | None) -> torch.Tensor:
        lines, counts = self._lines, np.array(self._counts())
        ends = counts.cumsum()
        slots = np.repeat(np.arange(len(lines)), counts)
        fed, shares = np.array([line.fed for line in lines]), np.array([self._shares[line] for line in lines])
        positions = np.arange(ends[-1]) + (fed - ends + counts)[slots]
        ids = [
            token
            for line, count in zip(lines, counts, strict=True)
            for token in line.tokens[line.fed : line.fed + count]
        ]
        groups = []
        for size, run in itertools.groupby(
            range(len(lines)), lambda slot: (counts[slot] > 0) + int(counts[slot] > _SHORT)
        ):
            members = list(run)
            span = slice(members[0], members[-1] + 1)
            if size:
                steps = np.arange(counts[span].max())
                queries = np.minimum((ends - counts)[span, None] + steps, ends[span, None] - 1)
                real = np.flatnonzero(steps < counts[span, None])
                groups.append(
                    Group(
                        span,
                        self._tensor(queries),
                        self._tensor(real),
                        int((fed - shares + counts)[span].max()),
                    )
                )
        shares_all = bool((shares == len(self._prefix or [])).all())
        per_token = map(self._tensor, (slots, positions - shares[slots], shares[slots]))
        packed = Pass(
            self.cache, next(per_token), next(per_token), next(per_token), groups, len(lines), shares_all
        )
        if self._head:
            self._head.allowed = allowed
        output = self._model(
            input_ids=self._tensor([ids]),
            position_ids=self._tensor(positions[None]),
            use_cache=False,
            logits_to_keep=self._tensor((ends - 1)[counts == [line.pending for line in lines]]),
            packed=packed,
        )
        if not packed.layer:
            raise UnsupportedModelError("it has an attention of its own")
        for line, count in zip(lines, counts.tolist(), strict=True):
            line.fed += count
        return output.logits[0]

    def _counts(self) -> list[int]:
        """How many tokens each line feeds next. Long ones wait their turn, which bounds a pass's memory."""
        counts, total = [], 0
        for line in self._lines:
            counts.append(
                min(line.pending, self._pass_tokens)
                if line.pending <= _SHORT or total < self._pass_tokens
                else 0
            )
            total += counts[-1]
        return counts

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self._device)

    def _compute_prefix(self, tokens: Any) -> None:
        if len(tokens) < _LEAST_PREFIX:
            return
        line = Line(list(tokens))
        self._lines, self._shares = [line], {line: 0}
        while line.pending:
            self.forward(None)
        self.cache.prefix = [[each[:1, :, : len(tokens)].clone() for each in pair] for pair in self.cache.own]
        self._prefix, self._lines, self._shares, self.cache.own = line.tokens, [], {}, []


_verdicts: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


def can_pack(module: Any) -> bool:
    """Tries it: two short lines in two steps must give what the model gives by itself."""
    if module not in _verdicts:
        try:
            with torch.inference_mode():
                _probe(module)
            _verdicts[module] = True
        except Exception as error:  # an unfamiliar model can fail in any way
            _log.debug("Using plain batches for this model: %r", error)
            _verdicts[module] = False
    return _verdicts[module]


def _probe(module: Any) -> None:
    config, results = module.config.get_text_config(), []
    kinds = set(getattr(config, "layer_types", None) or ())
    if kinds - {"full_attention", "sliding_attention"}:
        raise UnsupportedModelError(f"layers of the kinds {kinds}")
    packed = PackedRunner(module)
    for runner in (packed, PlainRunner(module)):
        lines = [Line([11, 25, 38, 17, 42]), Line([30, 19, 27])]
        runner.add(lines)
        first = runner.forward(None)
        for line in lines:
            line.tokens.append(33)
        results.append(torch.cat([first, runner.forward(None)]).float().log_softmax(-1))
    is_sliding = "sliding_attention" in kinds if kinds else getattr(config, "sliding_window", None)
    if is_sliding and not any(packed.cache.windows):
        raise UnsupportedModelError("its sliding window is in its mask alone")
    tolerance = 1e-3 if next(module.parameters()).dtype == torch.float32 else 0.1
    if not (results[0] - results[1]).abs().mean() <= tolerance * results[1].std():
        raise UnsupportedModelError("its logits differ")
