"""Trains a LoRA adapter, with a checkpoint from which a killed fit goes on."""

from __future__ import annotations

import math
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.helpers import disable_input_dtype_casting
from safetensors.torch import load_file
from safetensors.torch import save as as_bytes
from tqdm import tqdm

from .. import storage
from ..calibration.folder import ADAPTER_FILES
from ..devices.facts import capabilities, without_cudnn_attention
from ..devices.memory import is_out_of_memory
from ..errors import ModelError
from ..models.transformers.loading import load_module
from .course import Course
from .passes import Passes, Weighted
from .workspace import Workspace

_RANK, _ALPHA = 16, 32
_RATE, _WIDTH = 1e-3, 576  # at this hidden size; a wider model takes a smaller one
_WARM_UP = 15  # steps
_NOISE = 0.2  # on the embeddings, as a share of their spread (NEFTune, Jain et al. 2023)
_READ_DIRECTLY = re.compile(r"\.(mixer|mamba)\.(out_proj|dt_proj)$")
_SAVE_SECONDS = 30
_SHORT = 1024  # tokens. Past this, attention's scores and the layers' activations are not kept


class Trainer:
    """Making one tries a step, so that a model which cannot be trained is refused before any other work."""

    def __init__(
        self, base: str, revision: str | None, course: Course, device: torch.device, seed: int
    ) -> None:
        self._course, self._device, self._seed = course, device, seed
        module = load_module(base, device, _dtype_for(device), revision)
        try:
            with self._own_draws():
                self._module = _adapted(module, revision, max(each.size for each in course.plain))
                with _in_its_precision(self._module, device):
                    self._passes = Passes(self._module, course.plain)
                    first = min(course.plain, key=lambda each: each.size)
                    next(self._passes.losses([Weighted(first, [1.0] * len(first.answer))])).backward()
        except Exception as error:  # peft and each family of models raise their own kinds
            if is_out_of_memory(error):
                raise
            kind = module.config.model_type
            raise ModelError(f"a {kind} model cannot be trained here, so use train=False: {error}") from error
        self._module.zero_grad()

    def train(self, place: Workspace, seconds: float, progress: bool) -> int:
        """Gives the steps that it took. With too few `seconds`, the rate falls by the clock."""
        module, course = self._module, self._course
        state = _State(module, place.scratch / "checkpoint.safetensors")
        rate = _RATE * min(math.sqrt(_WIDTH / module.config.get_text_config().hidden_size), 1.0)
        module.get_input_embeddings().register_forward_hook(_with_noise)
        module.train()
        bar = tqdm(
            total=course.steps,
            initial=state.step,
            unit="step",
            desc="Training",
            smoothing=0.05,
            disable=not progress,
        )
        with bar, self._own_draws():
            while (done := max(state.step / course.steps, state.seconds / seconds)) < 1:
                torch.manual_seed(self._seed * 1_000_003 % 2**62 + state.step)
                rows = course.step(state.step)
                with _in_its_precision(module, self._device):
                    for loss in self._passes.losses(rows):
                        (loss / len(rows)).backward()
                state.advance(rate * min((state.step + 1) / _WARM_UP, 1 - done))
                bar.update(max(state.step, round(done * course.steps)) - bar.n)
        state.save()
        _save_adapter(module, place.draft)
        return state.step

    @contextmanager
    def _own_draws(self) -> Iterator[None]:
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            torch.manual_seed(self._seed)
            yield


def _adapted(module: Any, revision: str | None, longest: int) -> Any:
    if module.device.type == "cpu" and longest <= _SHORT:
        module.set_attn_implementation("eager")  # twice as fast there as torch's fused attention
    if longest > _SHORT and module.supports_gradient_checkpointing:
        module.gradient_checkpointing_enable({"use_reentrant": False})
    is_gpt2 = not any(isinstance(part, torch.nn.Linear) for part in module.base_model.modules())
    # A state-space layer reads these weights itself, and would pass their adapters by.
    direct = [name for name, _ in module.named_modules() if _READ_DIRECTLY.search(name)]
    settings = LoraConfig(
        task_type="CAUSAL_LM",
        r=_RANK,
        lora_alpha=_ALPHA,
        target_modules="all-linear",
        exclude_modules=direct or None,
        fan_in_fan_out=is_gpt2,
    )
    return get_peft_model(module, settings, revision=revision)


def _dtype_for(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        is_quick = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_quick = device.type == "cpu" and any(
            capabilities().get(name) for name in ("amx_bf16", "avx512_bf16")
        )
    return torch.bfloat16 if is_quick else torch.float32


@contextmanager
def _in_its_precision(module: Any, device: torch.device) -> Iterator[None]:
    """The adapter's own weights stay in float32."""
    is_half = module.dtype == torch.bfloat16
    with (
        torch.autocast(device.type, torch.bfloat16, enabled=is_half, cache_enabled=False),
        disable_input_dtype_casting(module),
        without_cudnn_attention(),
    ):
        yield


def _with_noise(_layer: Any, _inputs: Any, embedded: torch.Tensor) -> torch.Tensor:
    return embedded + torch.randn_like(embedded) * _NOISE * embedded.std()


class _State:
    """All that a checkpoint holds."""

    def __init__(self, module: Any, path: Path) -> None:
        self._path = path
        self._weights = [each for each in module.parameters() if each.requires_grad]
        self._optimiser = torch.optim.AdamW(
            self._weights, weight_decay=0.0, fused=self._weights[0].device.type in ("cpu", "cuda")
        )
        self.step, self.seconds = 0, 0.0
        if path.exists():
            self._load()
        self._clock = self._saved = time.monotonic()

    def advance(self, rate: float) -> None:
        if not torch.nn.utils.clip_grad_norm_(self._weights, 1.0).isfinite():
            raise ModelError(f"training broke down at step {self.step + 1}: its gradients are not finite")
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._optimiser.zero_grad()
        now = time.monotonic()
        self.step, self.seconds, self._clock = self.step + 1, self.seconds + now - self._clock, now
        if now - self._saved > _SAVE_SECONDS:
            self.save()
            self._saved = now

    def save(self) -> None:
        tensors = {"progress": torch.tensor([self.step, self.seconds], dtype=torch.float64)}
        for index, weight in enumerate(self._weights):
            own = {"weight": weight.detach(), **self._optimiser.state[weight]}
            tensors |= {f"{index}.{name}": each.cpu().contiguous() for name, each in own.items()}
        with storage.replacing(self._path) as file:
            file.write(as_bytes(tensors))

    def _load(self) -> None:
        tensors = load_file(self._path)
        step, self.seconds = tensors.pop("progress").tolist()
        self.step, state = int(step), self._optimiser.state_dict()
        for key, tensor in tensors.items():
            index, name = key.split(".")
            if name == "weight":
                self._weights[int(index)].data.copy_(tensor)
            else:
                state["state"].setdefault(int(index), {})[name] = tensor
        self._optimiser.load_state_dict(state)


def _save_adapter(module: Any, folder: Path) -> None:
    settings = module.peft_config["default"]
    settings.target_modules = sorted(settings.target_modules)  # a set's order differs from run to run
    settings.exclude_modules = settings.exclude_modules and sorted(settings.exclude_modules)
    module.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # a model card with nothing filled in
    # safetensors writes for the owner alone, but a server often runs as another user.
    shutil.copymode(*(folder / name for name in ADAPTER_FILES))
