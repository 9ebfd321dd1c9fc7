"""Continuous batching: any number of tokens from each line go through the model as one sequence, unpadded."""

from __future__ import annotations

import copy
import itertools
import logging
import os
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from . import attention
from .attention import Cache, Group, Pass, UnsupportedModelError
from .plain import PlainRunner
from .runner import Line, private_copy

_log = logging.getLogger(__name__)

_CHUNK = 512  # the most tokens of one line in one pass
_PASS_TOKENS = 1024  # lines stop joining once a pass holds this many
_SHORT = 16  # lines with more tokens than this are padded apart from the rest
_LEAST_PREFIX = 16
_NARROW = 8  # a mask is narrow if it allows under one token in this many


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
        self._allowed: np.ndarray | None = None
        head = self._model.get_output_embeddings()
        if type(head) is torch.nn.Linear and "forward" not in head.__dict__:
            head.__dict__["forward"] = _NarrowHead(head.weight, head.bias)
        self._head = head.__dict__.get("forward")

    def has_room(self) -> bool:
        return sum(line.pending for line in self._lines) < _PASS_TOKENS

    def add(self, lines: list[Line]) -> None:
        if self._prefix is None and len(lines) > 1 and not self._lines:
            self._compute_prefix(os.path.commonprefix([line.tokens[:-1] for line in lines]))  # type: ignore[arg-type]
        for line in lines:
            line.fed = self._shares[line] = len(os.path.commonprefix([self._prefix or [], line.tokens[:-1]]))  # type: ignore[type-var]
        self._lines += lines

    def remove(self, line: Line) -> None:
        slot, last = self._lines.index(line), self._lines.pop()
        self.cache.move(len(self._lines), slot)
        if last is not line:
            self._lines[slot] = last
        del self._shares[line]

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
        if isinstance(self._head, _NarrowHead):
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
            counts.append(min(line.pending, _CHUNK) if line.pending <= _SHORT or total < _PASS_TOKENS else 0)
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


class _NarrowHead:
    """The output layer, which computes only the allowed tokens' logits for the rows with a narrow mask."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        self._weight, self._bias = weight, bias
        self.allowed: np.ndarray | None = None

    def __call__(self, hidden: torch.Tensor) -> torch.Tensor:
        linear, size = torch.nn.functional.linear, len(self._weight)
        if self.allowed is not None and len(self.allowed):
            narrow = np.count_nonzero(self.allowed.view(np.uint8), axis=1) * _NARROW * 8 < size
            union = np.bitwise_or.reduce(self.allowed[narrow], axis=0).view(np.uint8)
            columns = torch.from_numpy(np.flatnonzero(np.unpackbits(union, count=size, bitorder="little")))
            if 0 < len(columns) * _NARROW < size:
                rows, wide = (
                    torch.from_numpy(np.flatnonzero(narrow)),
                    torch.from_numpy(np.flatnonzero(~narrow)),
                )
                bias = None if self._bias is None else self._bias[columns]
                logits = hidden.new_empty(len(narrow), size)
                logits[rows[:, None], columns] = linear(hidden[0, rows], self._weight[columns], bias)
                if len(wide):
                    logits[wide] = linear(hidden[0, wide], self._weight, self._bias)
                return logits[None]
        return linear(hidden, self._weight, self._bias)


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
