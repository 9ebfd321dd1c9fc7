"""Tells stored models apart without reading them whole."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

_SAMPLE = 1 << 20
_TEXT_FILES = (".json", ".jinja")
_MODEL_FILES = (*_TEXT_FILES, ".safetensors", ".bin", ".model")
_FIRST_PART = re.compile(r"(.*)-00001-of-(\d{5})\.gguf")


def weight_files(model: str | os.PathLike[str]) -> list[Path]:
    """Those of a transformers folder, or the parts of a GGUF file."""
    path = Path(model)
    if path.is_dir():
        files = sorted(path.iterdir())
        return [each for each in files if each.suffix in _MODEL_FILES and not each.name.endswith(".job.json")]
    first = _FIRST_PART.fullmatch(path.name)
    if not first:
        return [path]
    names = (f"{first[1]}-{part:05}-of-{first[2]}.gguf" for part in range(1, int(first[2]) + 1))
    return [each for each in map(path.with_name, names) if each.exists()]


def sample_digest(files: Iterable[Path]) -> str:
    hashed = hashlib.blake2b(digest_size=8)
    for path in files:
        with path.open("rb") as file:
            for start in range(0, path.stat().st_size, max(_SAMPLE, path.stat().st_size // 16)):
                file.seek(start)
                hashed.update(file.read(_SAMPLE))
    return hashed.hexdigest()


def hub_commit(model: Any, revision: str | None = None) -> str | None:
    """What a name on the hub stands for now. None for anything else, and if loading it will fail anyway."""
    from huggingface_hub import hf_hub_download

    if not isinstance(model, str) or os.path.exists(model):
        return None
    for name in ("config.json", "adapter_config.json"):
        with suppress(Exception):  # the hub's client raises many kinds
            return Path(hf_hub_download(model, name, revision=revision)).parent.name
    return None


def config_of(model: str, revision: str | None = None) -> dict[str, Any]:
    """Empty if it has none, or if loading it will fail anyway."""
    from huggingface_hub import hf_hub_download

    with suppress(Exception):
        is_here = os.path.exists(model)
        path = (
            Path(model, "config.json")
            if is_here
            else hf_hub_download(model, "config.json", revision=revision)
        )
        return json.loads(Path(path).read_bytes())
    return {}


def pin_of(model: str, revision: str | None = None) -> str | None:
    """What tells a model's weights from any others. A folder's other files may change."""
    if not os.path.exists(model):
        return hub_commit(model, revision)
    return sample_digest(each for each in weight_files(model) if each.suffix not in _TEXT_FILES)
