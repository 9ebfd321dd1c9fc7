"""The plain way to give a model images: one sequence at a time, through its own forward and its own cache."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch

from ...media import Media
from ...protocol import Feed, Runner, Traits
from ..copies import private_copy
from ..vision.sight import on_device
from .padded import CACHE_NAMES

_TRIAL = [11, 12]
_TOLERANCE = 0.02  # of the logits' spread


class _State(NamedTuple):
    tokens: list[int]  # that the cache holds
    cache: dict[str, Any]
    logits: torch.Tensor  # after the last of them
    shifts: list[Any]  # of rotary positions, which some models keep as an attribute


class PicturedRunner:
    """Passes other feeds on. It works only when logits are wanted, from the longest state that it has."""

    def __init__(self, inner: Runner, module: Any) -> None:
        self._inner, self._model = inner, private_copy(module)
        self._shifting = [part for part in self._model.modules() if hasattr(part, "rope_deltas")]
        self._accepted = inspect.signature(type(module).forward).parameters.keys()
        self._prompts: WeakKeyDictionary[Media, _State] = WeakKeyDictionary()  # to go back to
        self._states: dict[int, _State] = {}
        self._resumes: bool | None = None  # whether tokens alone go on from the cache as they should

    @property
    def traits(self) -> Traits:
        return self._inner.traits

    def forward(self, feeds: Sequence[Feed]) -> torch.Tensor:
        is_own = [bool(feed.media and feed.media.inputs) for feed in feeds]
        if not any(is_own):
            return self._inner.forward(feeds)
        others = [feed for feed, own in zip(feeds, is_own, strict=True) if not own]
        theirs = iter(self._inner.forward(others) if others else ())
        rows = [
            self._logits(feed, at) if own else next(theirs)
            for feed, own in zip(feeds, is_own, strict=True)
            for at in feed.logits
        ]
        return torch.stack([row.float() for row in rows]) if rows else torch.empty(0, 0)

    def release(self, sequence: int, keep: int = 0) -> None:
        self._states.pop(sequence, None)
        self._inner.release(sequence, keep)

    def _logits(self, feed: Feed, at: int) -> torch.Tensor:
        media = feed.media
        assert media
        tokens = media.tokens + feed.tokens[len(media.tokens) : at + 1]
        if media not in self._prompts:
            self._prompts[media] = self._whole(media, [])
        prompt = self._prompts[media]
        if tokens == prompt.tokens:
            return prompt.logits
        if self._resumes is None:
            self._resumes = self._agrees(media, prompt)
        if not self._resumes:
            return self._whole(media, tokens[len(prompt.tokens) :]).logits
        state = self._states.get(feed.sequence)
        if not state or state.tokens != tokens[: min(len(state.tokens), at)]:
            state = copy.deepcopy(prompt)
        state = self._states[feed.sequence] = self._after(state, tokens[len(state.tokens) :])
        return state.logits

    def _agrees(self, media: Media, prompt: _State) -> bool:
        expected = self._whole(media, _TRIAL).logits.float()
        try:
            found = self._after(copy.deepcopy(prompt), _TRIAL).logits.float()
        except Exception:  # an unfamiliar model can fail in any way
            return False
        return bool((found - expected).abs().mean() <= _TOLERANCE * expected.std())

    def _whole(self, media: Media, answer: list[int]) -> _State:
        inputs = on_device(media.inputs or {}, self._model)
        ids = inputs.pop("input_ids")
        for name, each in inputs.items():
            if name.endswith(("token_type_ids", "attention_mask")) and each.shape[:2] == ids.shape:
                inputs[name] = torch.cat([each, *[each[:, -1:]] * len(answer)], 1)
        return self._run(media.tokens + answer, 0, inputs, [None] * len(self._shifting))

    def _after(self, state: _State, tokens: list[int]) -> _State:
        return self._run(state.tokens + tokens, len(state.tokens), state.cache, state.shifts)

    def _run(self, tokens: list[int], start: int, inputs: dict[str, Any], shifts: list[Any]) -> _State:
        for part, shift in zip(self._shifting, shifts, strict=True):
            part.rope_deltas = shift
        ids = on_device({"input_ids": torch.tensor([tokens[start:]])}, self._model)
        last = {"logits_to_keep": 1} if "logits_to_keep" in self._accepted else {}
        output = self._model(**ids, **inputs, **last, use_cache=True)
        cache = {name: output[name] for name in output.keys() & CACHE_NAMES}
        return _State(
            tokens, cache, output.logits[0, -1].clone(), [each.rope_deltas for each in self._shifting]
        )
