"""Trains a LoRA adapter, with a checkpoint from which a killed fit goes on."""

from __future__ import annotations

import math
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
from ..devices import capabilities
from ..errors import ModelError
from ..fitted.folder import ADAPTER_FILES
from ..models.transformers.loading import load_module
from .course import Course
from .passes import Passes
from .workspace import Workspace

_RANK, _ALPHA = 16, 32
_RATE, _WIDTH = 1e-3, 576  # at this hidden size; a wider model takes a smaller one
_WARM_UP = 15  # steps
_NOISE = 0.2  # on the embeddings, as a share of their spread (NEFTune, Jain et al. 2023)
_SAVE_SECONDS = 30
_SHORT = 1024  # tokens. Past this, attention's scores and the layers' activations are not kept


def train(
    base: str,
    course: Course,
    device: torch.device,
    place: Workspace,
    *,
    seed: int,
    seconds: float,
    progress: bool,
) -> int:
    """Gives the steps that it took. With too few `seconds`, the rate falls by the clock, to end in time."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        module = _adapted(base, device, max(each.size for each in course.plain))
        state = _State(module, place.scratch / "checkpoint.safetensors")
        width = module.config.get_text_config().hidden_size
        rate = _RATE * min(math.sqrt(_WIDTH / width), 1.0)
        with _in_its_precision(module, device):
            passes = Passes(module, course.plain)
        module.get_input_embeddings().register_forward_hook(_with_noise)
        module.train()
        with tqdm(
            total=course.steps,
            initial=state.step,
            unit="step",
            desc="Training",
            smoothing=0.05,
            disable=not progress,
        ) as bar:
            while (done := max(state.step / course.steps, state.seconds / seconds)) < 1:
                torch.manual_seed(seed * 1_000_003 % 2**62 + state.step)
                rows = course.step(state.step)
                with _in_its_precision(module, device):
                    for loss in passes.losses(rows):
                        (loss / len(rows)).backward()
                state.advance(rate * min((state.step + 1) / _WARM_UP, 1 - done))
                bar.update(max(state.step, round(done * course.steps)) - bar.n)
    state.save()
    _save_adapter(module, place.draft)
    return state.step


def _adapted(base: str, device: torch.device, longest: int) -> Any:
    module = load_module(base, device, _dtype_for(device))
    if device.type == "cpu" and longest <= _SHORT:
        module.set_attn_implementation("eager")  # twice as fast there as torch's fused attention
    if longest > _SHORT and module.supports_gradient_checkpointing:
        module.gradient_checkpointing_enable({"use_reentrant": False})
    is_gpt2 = not any(isinstance(part, torch.nn.Linear) for part in module.base_model.modules())
    settings = LoraConfig(
        task_type="CAUSAL_LM", r=_RANK, lora_alpha=_ALPHA, target_modules="all-linear", fan_in_fan_out=is_gpt2
    )
    return get_peft_model(module, settings)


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
    module.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # a model card with nothing filled in
    # safetensors writes for the owner alone, but a server often runs as another user.
    shutil.copymode(*(folder / name for name in ADAPTER_FILES))
