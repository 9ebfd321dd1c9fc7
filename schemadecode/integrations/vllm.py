"""Our penalty inside vLLM's Model Runner V2, beside vLLM's own mask.

    vllm serve MODEL --logits-processors schemadecode.integrations.vllm:PenaltyProcessor

There is no entry point, since vLLM loads all of those at start-up and stops at one of the wrong kind.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

from ..decoding.copies import SourceCopy, SpelledSource
from ..decoding.repetition.members import Repetition
from ..devices.memory import upload
from ..grammar.matcher.position import Position
from ..sampling.penalty import FACTOR, OFFSET, Adjustments, History
from ..text.vocabulary import vocabulary_of
from .external_mask import ExternalMask
from .penalty_processor import counted_tokens
from .vllm_params import Wanted, read_params

_log = logging.getLogger(__name__)

_MOST_COMMITTED = 64  # tokens in one step, with its accepted drafts
_LAST_SPACES = 4  # tokens that may follow the marker in a prompt


@dataclass(frozen=True)
class _Progress:
    """A request's reasoning, until `marker` ends it, and then its answer. Each has a history of its own."""

    phase: ExternalMask
    answer: ExternalMask | None = None
    marker: tuple[int, ...] = ()
    recent: tuple[int, ...] = ()

    def after(self, token: int) -> _Progress:
        if self.answer is None:
            return _Progress(self.phase.after(token))
        recent = (*self.recent, token)[-len(self.marker) :]
        if recent == self.marker:
            return _Progress(self.answer)
        return replace(self, phase=self.phase.after(token), recent=recent)


@dataclass
class _Slot:
    wanted: Wanted
    progress: _Progress | None = None  # None until the prompt can be read from the device
    read: int = 0  # of the committed tokens, the prompt's included


class PenaltyProcessor(LogitsProcessor):
    """Acts on the requests that have `schemadecode_penalty` among their extra arguments."""

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._states = req_states
        self._tokenizer = cached_tokenizer_from_config(vllm_config.model_config)
        self._vocabulary = vocabulary_of(self._tokenizer, req_states.vocab_size)
        self._slots: dict[int, _Slot] = {}

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        read_params(sampling_params)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """vLLM never says that a request has left. A preempted one comes back as new, with its output."""
        self._slots.pop(req_idx, None)
        wanted = read_params(sampling_params)
        if wanted:
            self._slots[req_idx] = _Slot(wanted)
        return wanted is not None

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        if self._slots.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return logits
        slots, offsets, fed = self._catch_up(ctx)

        rows: dict[int, tuple[Adjustments, bool]] = {}
        drafted: dict[int, _Progress] = {}
        for row, (index, offset, token) in enumerate(zip(slots, offsets, fed, strict=True)):
            if not (slot := self._slots.get(index)):
                continue
            with self._alone(index):
                # A request's later rows each follow one more draft token, which may yet be rejected.
                progress = drafted[index] if offset else slot.progress
                assert progress
                if offset and 0 <= token < self._vocabulary.size:  # a missing draft is -1
                    progress = progress.after(token)
                drafted[index] = progress
                rows[row] = progress.phase.adjustments(), slot.wanted.penalty.form == "ctrl"
        if rows:
            _penalise(logits, rows)
        return logits

    def _catch_up(self, ctx: Any) -> list[list[int]]:
        """Follows the tokens committed since the last step, and gives each row's slot, offset and fed token.

        All of that comes from the device in one transfer, so each slot is read past its likely end.
        """
        states, mapping = self._states, ctx.expanded_idx_mapping.long()
        ours = [index for index in ctx.idx_mapping_np.tolist() if index in self._slots]
        parts = [mapping, ctx.expanded_local_pos, ctx.input_ids, states.total_len.gpu[mapping]]
        for index in ours:
            read = self._slots[index].read
            end = max(read, int(states.prefill_len.np[index])) + _MOST_COMMITTED
            parts.append(states.all_token_ids.gpu[index, read:end])
        found = torch.cat([part.long() for part in parts]).cpu().split([len(part) for part in parts])
        slots, offsets, fed, totals, *unread = (part.tolist() for part in found)
        lengths = dict(zip(slots, totals, strict=True))
        for index, tokens in zip(ours, unread, strict=True):
            slot = self._slots[index]
            tokens = tokens[: lengths[index] - slot.read]
            slot.read += len(tokens)
            with self._alone(index):
                if slot.progress is None:
                    prompt = int(self._states.prompt_len.np[index])
                    slot.progress, tokens = self._start(slot.wanted, tokens[:prompt]), tokens[prompt:]
                for token in tokens:
                    slot.progress = slot.progress.after(token)
        return [slots, offsets, fed]

    @contextmanager
    def _alone(self, index: int) -> Iterator[None]:
        """Whatever `apply` raises fails every request, and vLLM has no way to fail only one."""
        try:
            yield
        except Exception:
            _log.exception("The penalty failed for one request, which goes on without it")
            del self._slots[index]

    def _start(self, wanted: Wanted, prompt: list[int]) -> _Progress:
        vocabulary, penalty = self._vocabulary, wanted.penalty
        history = History(
            penalty, counted_tokens(prompt, penalty, self._tokenizer, vocabulary), vocabulary.pieces
        )

        def phase(position: Position | None) -> ExternalMask:
            source = SpelledSource(wanted.source or "", in_json=position is not None)
            copy = SourceCopy(source) if source.text else None
            repetition = Repetition(source) if position and wanted.guards_loops else None
            return ExternalMask(vocabulary, penalty, history, position, copy, repetition=repetition)

        if wanted.reasoning_end is None:
            return _Progress(phase(wanted.start))
        marker = vocabulary.lexer.tokenize_str(wanted.reasoning_end, parse_special=True)
        tail = self._tokenizer.decode(prompt[-len(marker) - _LAST_SPACES :])
        if tail.rstrip().endswith(wanted.reasoning_end):  # the template has ended it, and vLLM masks at once
            return _Progress(phase(wanted.start))
        return _Progress(phase(None), phase(wanted.start), tuple(marker))


def _penalise(logits: torch.Tensor, rows: dict[int, tuple[Adjustments, bool]]) -> None:
    """Writes only the penalised tokens' logits. A row is then our scores, plus a constant of its own."""
    adjustments, forms = zip(*rows.values(), strict=True)
    counts = [len(each.tokens) for each in adjustments]
    if not any(counts):
        return
    arrays = [
        np.repeat(list(rows), counts),
        np.concatenate([each.tokens for each in adjustments]).astype(np.int64),
        np.concatenate([each.terms for each in adjustments]),
        np.repeat(forms, counts),
    ]
    owners, tokens, terms, is_ctrl = upload(arrays, logits.device)
    factor, offset = terms[:, FACTOR], terms[:, OFFSET]
    before = logits[owners, tokens]
    total = logits.logsumexp(1)[owners]  # among the allowed tokens, since vLLM's mask has run
    normalised = total + factor * (before - total)
    stock = torch.where(before > 0, before / factor, before * factor)
    after = torch.where(is_ctrl, stock, normalised) - offset
    logits[owners, tokens] = torch.where(before.isfinite(), after, before)
