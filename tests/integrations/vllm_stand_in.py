"""What a logits processor sees of vLLM 0.35's Model Runner V2, which does not run without a GPU.

It follows vllm/v1/worker/gpu: states.py for slots, and sample/logits_processor/interface.py for the calls.
"""

import abc
import importlib
import sys
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

import numpy as np
import torch

NAME = "schemadecode.integrations.vllm:PenaltyProcessor"


class LogitsProcessor(abc.ABC):
    @abc.abstractmethod
    def apply(self, logits, ctx): ...


def load(monkeypatch):
    """By name, as vLLM's loader does."""
    members = {
        "vllm.tokenizers": {"cached_tokenizer_from_config": lambda config: config.tokenizer},
        "vllm.v1.worker.gpu.sample.logits_processor": {"LogitsProcessor": LogitsProcessor},
    }
    for name, own in members.items():
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
        vars(sys.modules[name]).update(own)
    module, name = NAME.split(":")
    found = getattr(importlib.import_module(module), name)
    assert issubclass(found, LogitsProcessor)
    return found


@dataclass
class StructuredOutputs:
    json: str | dict | None = None
    json_object: bool | None = None
    regex: str | None = None


@dataclass
class SamplingParams:
    extra_args: dict | None = None
    structured_outputs: StructuredOutputs | None = None
    repetition_penalty: float = 1.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0


class Runner:
    """A freed slot keeps its old contents and is the next to be used. The processor is never told."""

    def __init__(self, processor, tokenizer, slots=1, length=512):
        self.free = list(range(slots))
        self._tokens = torch.zeros(slots, length, dtype=torch.int32)
        self._total = torch.zeros(slots, dtype=torch.int32)
        self._prompt, self._prefill = np.zeros((2, slots), np.int32)
        self._staged = {}
        self._is_wanted = np.zeros(slots, bool)
        states = SimpleNamespace(
            vocab_size=len(tokenizer),
            all_token_ids=SimpleNamespace(gpu=self._tokens),
            total_len=SimpleNamespace(gpu=self._total),
            prompt_len=SimpleNamespace(np=self._prompt),
            prefill_len=SimpleNamespace(np=self._prefill),
        )
        self._processor = processor(
            SimpleNamespace(model_config=SimpleNamespace(tokenizer=tokenizer)), states
        )

    def add(self, params, prompt, output=()):
        """A preempted request comes back with its `output`. Tokens reach the device only before the step."""
        type(self._processor).validate_params(params)
        slot = self.free.pop()
        self._prompt[slot], self._staged[slot] = len(prompt), [*prompt, *output]
        self._prefill[slot] = len(self._staged[slot])
        self._is_wanted[slot] = self._processor.add_request(slot, params)
        return slot

    def remove(self, slot):
        self.free.append(slot)

    def commit(self, slot, tokens):
        start = int(self._total[slot])
        self._tokens[slot, start : start + len(tokens)] = torch.tensor(tokens, dtype=torch.int32)
        self._total[slot] += len(tokens)

    def step(self, drafts, logits):
        """`drafts` is by slot, in the batch's order. A slot has a row, and one more per draft token."""
        for slot, tokens in self._staged.items():
            self._total[slot] = 0
            self.commit(slot, tokens)
        self._staged = {}
        if not self._is_wanted[list(drafts)].any():
            return logits
        rows = [
            (slot, offset, token)
            for slot, draft in drafts.items()
            for offset, token in enumerate([int(self._tokens[slot, self._total[slot] - 1]), *draft])
        ]
        slots, offsets, fed = torch.tensor(rows, dtype=torch.int32).T
        context = SimpleNamespace(
            idx_mapping_np=np.array(list(drafts), np.int32),
            expanded_idx_mapping=slots,
            expanded_local_pos=offsets,
            input_ids=fed,
        )
        return self._processor.apply(logits.clone(), context)
