"""Layers that carry a state from token to token, such as convolutions and linear attention, in a packed pass.

A state belongs to a prefix. We keep the latest ones, and the pool keeps what went into each such layer. So a
sequence can begin anywhere: the layer alone goes over the tokens since the nearest state that is known.
"""

from __future__ import annotations

import copy
import inspect
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ...protocol import Feed
from ..attention.interface import Pass
from .padded import CACHE_NAMES

_Key = tuple[int, int]  # a prefix's length and hash
_States = dict[int, Any]  # by layer, transformers' own cache of it, for one sequence

_STATE_NAMES = ("conv_states", "recurrent_states")
_KEPT_FOR_EACH = 4  # states of a running sequence, to which it may go back
_MOST_PREFIXES = 16
_LEAST_PREFIX = 64  # tokens to go over, for which a state counts as a shared prefix's
_MOST_AT_ONCE = 1024  # tokens


def mixers_of(module: Any) -> list[Any]:
    def is_mixer(part: Any) -> bool:
        has_convolution = any(isinstance(child, torch.nn.Conv1d) for child in part.children())
        return has_convolution and hasattr(part, "layer_idx") and bool(_cache_name(part))

    return list(filter(is_mixer, module.modules()))


def _cache_name(mixer: Any) -> str:
    return next(iter(CACHE_NAMES & inspect.signature(type(mixer).forward).parameters.keys()), "")


class _Run(NamedTuple):
    """Sequences that take the same number of tokens."""

    before: list[_States]
    after: list[_States]


class Mixers:
    def __init__(self, model: Any, block_size: int) -> None:
        """Takes over those of a private copy."""
        from transformers import DynamicCache

        self._blank, self._block_size = DynamicCache(config=model.config.get_text_config()), block_size
        self._recent: OrderedDict[_Key, _States] = OrderedDict()
        self._prefixes: OrderedDict[_Key, _States] = OrderedDict()
        self._most_recent = _KEPT_FOR_EACH
        for mixer in mixers_of(model):
            vars(mixer)["forward"] = partial(self._forward, copy.copy(mixer), _cache_name(mixer))

    def plan(self, feeds: Sequence[Feed], starts: Sequence[int]) -> list[np.ndarray]:
        """Arrays that are to be sent to the device, and given back through `bind`."""
        self._replays: list[_Run] = []
        slots, groups = [], defaultdict(list)
        for feed, start in zip(feeds, starts, strict=False):
            known, states = self._nearest(feed)
            if known < feed.start:
                self._replays.append(_Run([states], [states := {}]))
                at = np.arange(known, feed.start)
                slots.append(
                    np.array(feed.blocks)[at // self._block_size] * self._block_size + at % self._block_size
                )
                store = self._prefixes if len(at) >= _LEAST_PREFIX else self._recent
                store[_key(feed.tokens, feed.start)] = states
            groups[feed.stop - feed.start, bool(feed.start)].append((feed, start, states))
        self._runs = [_Run([each[2] for each in group], [{} for _ in group]) for group in groups.values()]
        for run, group in zip(self._runs, groups.values(), strict=True):
            for (feed, _, _), states in zip(group, run.after, strict=True):
                self._recent[_key(feed.tokens, feed.stop)] = states
        self._most_recent = max(self._most_recent, _KEPT_FOR_EACH * len(feeds))
        for store, most in ((self._recent, self._most_recent), (self._prefixes, _MOST_PREFIXES)):
            while len(store) > most:
                store.popitem(last=False)
        indices = [
            np.add.outer([each[1] for each in group], np.arange(length))
            for (length, _), group in groups.items()
        ]
        return [np.concatenate([each.ravel() for each in indices]).argsort(), *slots, *indices]

    def bind(self, tensors: list[torch.Tensor], packed: Pass) -> None:
        self._order, *rest = tensors
        self._slots, self._indices, self._pass = (
            rest[: len(self._replays)],
            rest[len(self._replays) :],
            packed,
        )

    def _nearest(self, feed: Feed) -> tuple[int, _States]:
        """The longest prefix whose state is known."""
        stores = self._prefixes, self._recent
        shorter = (length for store in stores for length, _ in store if length < feed.start)
        for lengths in ([feed.start], shorter):
            for length in sorted(set(lengths), reverse=True):
                key = _key(feed.tokens, length)
                for store in (each for each in stores if key in each):
                    store.move_to_end(key)
                    return length, store[key]
        return 0, {}

    def _forward(self, mixer: Any, cache_name: str, hidden_states: torch.Tensor, **_: Any) -> torch.Tensor:
        inputs = self._pass.stored(hidden_states[0])
        for run, slots in zip(self._replays, self._slots, strict=True):
            for piece in slots.split(_MOST_AT_ONCE):
                self._advance(mixer, cache_name, run, inputs[piece][None])
                run = run._replace(before=run.after)
        outputs = [
            self._advance(mixer, cache_name, run, hidden_states[0][indices]).flatten(0, 1)
            for run, indices in zip(self._runs, self._indices, strict=True)
        ]
        return torch.cat(outputs).index_select(0, self._order)[None]

    def _advance(self, mixer: Any, cache_name: str, run: _Run, inputs: torch.Tensor) -> torch.Tensor:
        index, cache = mixer.layer_idx, copy.copy(self._blank)
        layers = [states.get(index, self._blank.layers[index]) for states in run.before]
        layer = _with_states(
            layers[0], lambda name, at: torch.cat([getattr(each, name)[at] for each in layers])
        )
        cache.layers = [*cache.layers[:index], layer, *cache.layers[index + 1 :]]
        output = mixer.forward(inputs, **{cache_name: cache})
        for row, states in enumerate(run.after):
            states[index] = _with_states(
                layer, lambda name, at, row=row: getattr(layer, name)[at][row : row + 1]
            )
        return output


def _with_states(layer: Any, tensor: Any) -> Any:
    """A layer's cache that shares nothing that a pass changes. `tensor` gives each of its states."""
    twin = copy.copy(layer)
    for name, value in vars(layer).items():
        if name in _STATE_NAMES:
            vars(twin)[name] = {at: None if each is None else tensor(name, at) for at, each in value.items()}
        elif isinstance(value, dict):
            vars(twin)[name] = value.copy()
    return twin


def _key(tokens: list[int], length: int) -> _Key:
    return length, hash(tuple(tokens[:length]))
