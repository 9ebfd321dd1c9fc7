"""A GGUF file, as a `Model`."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import partial

import llama_cpp as llama
import torch

from ...devices.facts import Path
from ...errors import ModelError
from ..chat import Chat
from ..files import sample_digest, weight_files
from ..protocol import Runner, Traits
from .context import BATCH_TOKENS, Context
from .runner import Cache, LlamaCppRunner
from .tokenizer import GgufTokenizer
from .weights import Weights, open_weights, wants_gpu

_FIRST_CELLS = 2048
_LEAST_ROWS, _MOST_ROWS = 8, 64
_RECURRENT_ROWS = 16  # each takes a whole state, used or not
_CELLS_PER_ROW = 400  # four times what a short row holds
_CPU_DRAFT_TOKENS = 8
_CACHE_NUMBER_BYTES = 2


class LlamaCppModel:
    device = torch.device("cpu")  # where its logits come, wherever its layers run

    sight = None

    def __init__(self, path: str, device: object, repacks: bool = True) -> None:
        self.name, self._uses_gpu = path, wants_gpu(device)
        tokenizer = GgufTokenizer(path)
        self.vocabulary = tokenizer.vocabulary()
        self.chat = Chat(tokenizer)
        self._weights = weights = open_weights(path, self._uses_gpu, repacks)
        if weights.architecture_setting("attention.causal") == "false":
            raise ModelError(f"{path} cannot be used: it is not a causal language model")
        self._fingerprint = sample_digest(weight_files(path))
        self._traits = _traits(weights, self._uses_gpu)
        self.context: float = llama.llama_model_n_ctx_train(weights.handle) or math.inf
        self.token_bytes = _token_bytes(weights)
        self.precision = _precision(weights)

    def paths(self) -> dict[str, Path]:
        place = "a GPU" if self._uses_gpu else "the CPU"
        name = f"llama-cpp-python {llama.__version__} on {place}"
        if self._traits.is_lockstep:
            attention = Path("in lockstep", "a recurrent state can be neither shared nor cut back")
        else:
            attention = Path(
                f"{self._traits.most_rows} rows in one cache", "they can then share their prefixes"
            )
        return {"Runner": Path(name, "the model is a GGUF file"), "Attention": attention}

    def fingerprint(self) -> str:
        return self._fingerprint

    def version(self) -> Hashable:
        return torch.get_num_threads()  # a context keeps the number that it began with

    def runner(self, cache_tokens: int) -> Runner:
        weights, traits = self._weights, self._traits
        slots = _RECURRENT_ROWS if traits.is_lockstep else 2 * _MOST_ROWS
        cache = Cache(slots, llama.llama_model_n_swa(weights.handle), _first_cells(weights), cache_tokens)
        return LlamaCppRunner(partial(Context, weights, slots, self._uses_gpu), cache, traits)


def _traits(weights: Weights, uses_gpu: bool) -> Traits:
    handle = weights.handle
    if llama.llama_model_is_recurrent(handle) or llama.llama_model_is_hybrid(handle):
        return Traits(step_tokens=BATCH_TOKENS, is_lockstep=True, most_rows=_RECURRENT_ROWS)
    if uses_gpu:
        return Traits(step_tokens=BATCH_TOKENS, most_rows=_MOST_ROWS)
    # Each token attends to every row's cells. At this many, that costs as much as the weights do.
    cells = llama.llama_model_n_params(handle) // (
        2 * llama.llama_model_n_layer(handle) * llama.llama_model_n_embd(handle)
    )
    rows = min(max(cells // _CELLS_PER_ROW, _LEAST_ROWS), _MOST_ROWS)
    return Traits(step_tokens=BATCH_TOKENS, draft_tokens=_CPU_DRAFT_TOKENS, most_rows=rows)


def _first_cells(weights: Weights) -> int:
    # llama.cpp chooses LongRoPE's frequencies by the size of the cache, which must not grow past the change.
    is_long_rope = weights.architecture_setting("rope.scaling.type") not in ("linear", "yarn")
    short_length = weights.number("rope.scaling.original_context_length") if is_long_rope else 0
    return max(_FIRST_CELLS, short_length + 1)


def _token_bytes(weights: Weights) -> int:
    handle = weights.handle
    heads = max(llama.llama_model_n_head(handle), 1)
    width = weights.number("attention.key_length") or llama.llama_model_n_embd(handle) // heads
    key_heads = llama.llama_model_n_head_kv(handle) or heads
    return 2 * llama.llama_model_n_layer(handle) * key_heads * width * _CACHE_NUMBER_BYTES


def _precision(weights: Weights) -> str:
    kind = llama.llama_model_ftype(weights.handle) & ~llama.LLAMA_FTYPE_GUESSED
    return llama.llama_ftype_name(kind).decode().removeprefix("all ")
