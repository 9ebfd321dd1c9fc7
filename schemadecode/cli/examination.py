"""Finds out whether the paths chosen for this machine work, and how fast they are."""

from __future__ import annotations

import platform
import time
from collections.abc import Iterator
from importlib import metadata
from typing import Any, NamedTuple

from ..devices.facts import describe
from ..errors import SchemaDecodeError
from ..models.loading import load_model
from ..models.transformers.random_model import random_model
from ..requests.request import parse_request
from ..sampling.dispatch import agrees_with_reference, load_kernel
from ..scheduling.runtime import Runtime

_PACKAGES = ("schemadecode", "torch", "transformers", "llguidance", "numba", "triton")
_TOKENS = 16


class Finding(NamedTuple):
    topic: str
    text: str
    is_fault: bool = False


def examine(name: str | None, device: Any, dtype: Any) -> Iterator[Finding]:
    """With no `name`, on a small model of random weights, which needs no download."""
    versions = [f"{package} {_version(package)}" for package in _PACKAGES]
    yield Finding("Versions", ", ".join([f"Python {platform.python_version()}", *versions]))
    model = load_model(name, device, dtype) if name else random_model(device, dtype)
    runtime = Runtime(model)
    yield Finding("Device", describe(model.device))
    yield Finding(
        "Model", f"{model.name} in {model.precision}, with a cache of {runtime.cache_tokens:,} tokens"
    )

    kernel = runtime.kernel
    agrees = agrees_with_reference(load_kernel(kernel.name), model.device)
    yield Finding("Kernel", f"{kernel.name}, since {kernel.reason}", kernel.is_mismatch)
    yield Finding(
        "", f"it {'agrees with' if agrees else 'differs from'} the reference on the CPU", not agrees
    )
    for topic, path in model.paths().items():
        yield Finding(topic, f"{path.name}, since {path.reason}", path.is_mismatch)
    try:
        _tokens_per_second(runtime, 1)  # the first pass compiles and allocates
        alone, together = _tokens_per_second(runtime, 1), _tokens_per_second(runtime, 32)
    except SchemaDecodeError as error:
        yield Finding("Speed", f"generation failed: {error}", True)
    else:
        yield Finding("Speed", f"{alone:,.0f} tokens a second for one request, {together:,.0f} for 32")


def _tokens_per_second(runtime: Runtime, rows: int) -> float:
    schema = {"type": "array", "items": {"type": "integer"}, "minItems": _TOKENS // 2, "maxItems": _TOKENS}
    keywords = {"max_tokens": 2 * _TOKENS, "show_schema": False, "temperature": 1.0, "penalty": 1.3}
    prepared = runtime.prepare(parse_request(schema, keywords))
    sequences = [runtime.sequence(prepared, "List some numbers.") for _ in range(rows)]
    started = time.perf_counter()
    results = [sequence.result() for _, sequence in runtime.run(enumerate(sequences), rows)]
    return sum(len(result.tokens) for result in results) / (time.perf_counter() - started)


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed)"
