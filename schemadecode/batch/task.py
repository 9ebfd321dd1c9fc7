"""What a job does with each document, checked before any model is loaded."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..calibration.folder import Fitted
from ..engine import model_identity, runtime_of
from ..errors import SettingsError
from ..models.files import config_of
from ..requests.identity import examples_identity, schema_identity, settings_identity
from ..requests.max_error import thresholds_for
from ..requests.request import Request, parse_request
from ..settings.checks import Count, check
from ..settings.defaults import DEFAULT_BATCH_SIZE
from .chunking.chunks import Chunking
from .output.sources import examples_in
from .readers.documents import Reading

PathLike = str | os.PathLike[str]
Examples = PathLike | Iterable[tuple[str, Any]] | None


@dataclass(frozen=True)
class Task:
    """What to do with each document."""

    request: Request
    batch_size: int
    chunking: Chunking
    defaults: Mapping[str, Any]  # from which its stored settings differ


def make_task(
    schema: Any,
    keywords: dict[str, Any],
    examples: Examples,
    reading: Reading,
    batch_size: int | None,
    fitted: Fitted | None,
    defaults: Mapping[str, Any],
) -> Task:
    batch_size = check("batch_size", batch_size, Count | None) or DEFAULT_BATCH_SIZE
    keywords = keywords | {"examples": examples}
    if isinstance(examples, str | os.PathLike):
        keywords["examples"] = examples_in(Path(examples), reading) if examples else None
    chunking = Chunking(keywords.pop("on_long", None), keywords.pop("chunk_tokens", None))
    request = parse_request(schema, keywords, fitted, defaults)
    if chunking.is_on and request.settings.source is not None:
        raise SettingsError(
            "on_long and chunk_tokens cut each row's own text, so they cannot go with `source`"
        )
    request.check()
    thresholds_for(request)
    if request.settings.max_error and request.fitted:
        if chunking.is_on:
            raise SettingsError(
                "max_error was calibrated on whole documents, so it cannot go with on_long or chunk_tokens"
            )
        if reading.template != request.fitted.template:
            raise SettingsError(
                "max_error was calibrated with another template: leave that out, or fit again"
            )
    return Task(request, batch_size, chunking, defaults)


def model_for(given: Any, defaults: Mapping[str, Any], earlier: Mapping[str, Any]) -> Any:
    """A run that is resumed has its own, unless that was known only by its weights."""
    name = str(earlier.get("model", ""))
    return given if given is not None else name if name and " " not in name else defaults["model"]


def template_for(given: str | None, fitted: Fitted | None) -> str | None:
    return fitted.template if fitted and given is None else given


def loaded_unless_named(model: Any, device: Any, dtype: Any) -> Any:
    """A name is loaded only once there is work for it, and under Ray only by the workers."""
    return model if isinstance(model, str | os.PathLike) else runtime_of(model, device, dtype)


def may_see(model: Any, revision: str | None) -> bool:
    """Of what `loaded_unless_named` gives. Nothing is loaded."""
    if isinstance(model, str | os.PathLike):
        return "vision_config" in config_of(os.fspath(model), revision)
    return runtime_of(model).model.sight is not None


def task_identity(task: Task, model: Any, dtype: Any) -> dict[str, Any]:
    return {
        "schema": schema_identity(task.request),
        "model": model_identity(model),
        "dtype": str(dtype or "auto").removeprefix("torch."),
        "settings": settings_identity(task.request, task.defaults),
        "instruction": task.request.settings.instruction,
        "examples": examples_identity(task.request),
    } | task.chunking.identity
