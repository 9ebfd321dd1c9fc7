"""The front door: `generate_json`, `Engine` and `AsyncEngine`."""

from __future__ import annotations

import asyncio
import os
import threading
import warnings
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import aclosing, closing
from dataclasses import replace
from functools import lru_cache
from typing import Any

from typing_extensions import Unpack

from .checks import check_choice, check_count
from .decoding.result import Result, Update, Updates
from .errors import BudgetWarning, InputError, ModelError, OverruledWarning, SchemaDecodeError, SettingsError
from .fitted.folder import Fitted, read_fitted
from .identity import model_identity
from .keywords import Keywords, ModelKeywords, PromptKeywords
from .models.loading import load_model
from .models.prompts import Prompt
from .request import Request, parse_request
from .runtime import Prepared, Runtime
from .scheduling import calls
from .scheduling.loop import CLOSED
from .scheduling.sequence import Sequence
from .settings import DEFAULT_BATCH_SIZE, DEFAULT_MAX_TOKENS, Penalty


class Engine:
    """Keeps a model, its cache and one running batch, which calls from any thread join.

    `model` is a hub name, a folder, one that `fit` wrote, a GGUF file, a transformers model, a
    (model, tokenizer) pair, or an Outlines model. `kernel` is "auto", "numba", "triton" or "torch".
    `cache_tokens` bounds the KV cache.

        with Engine("HuggingFaceTB/SmolLM2-135M-Instruct") as engine:
            engine.generate({"type": "boolean"}, "Is the sea salty?").value
    """

    def __init__(
        self,
        model: Any,
        *,
        device: Any = None,
        dtype: Any = None,
        kernel: str = "auto",
        cache_tokens: int | None = None,
        revision: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        if cache_tokens is not None:
            check_count("cache_tokens", cache_tokens)
        loaded = load_model(model, device, dtype, revision, trust_remote_code)
        self._open_runtime: Runtime | None = Runtime(loaded, kernel, cache_tokens, read_fitted(model))

    def generate(self, schema: Any = None, prompt: Prompt = None, **keywords: Unpack[Keywords]) -> Result:
        """One document. The keywords are those of `generate_json`."""
        return self._generate(self._request(schema, _with_one_seed(keywords)), prompt)

    def generate_many(
        self,
        schema: Any,
        prompts: Iterable[Prompt],
        *,
        batch_size: int | None = None,
        return_errors: bool = False,
        **keywords: Unpack[Keywords],
    ) -> Iterator[Any]:
        """A `Result` for each prompt, lazily and in input order.

        A prompt that fails raises in its turn, or if `return_errors` is set, its error is yielded instead.
        `seed` is one number, or one per prompt.
        """
        if prompts is None or isinstance(prompts, str | bytes | Mapping):
            raise InputError("prompts must be an iterable of prompts; for a single one, use generate")
        batch_size = DEFAULT_BATCH_SIZE if batch_size is None else batch_size
        check_count("batch_size", batch_size)
        check_choice("return_errors", return_errors, True, False)
        given: dict[str, Any] = dict(keywords)
        seeds = iter(given.pop("seed")) if _is_several(given.get("seed")) else None
        prepared = self._runtime.prepare(self._request(schema, given))
        return self._outcomes(self._sequences(prepared, iter(prompts), seeds), batch_size, return_errors)

    def stream(
        self, schema: Any = None, prompt: Prompt = None, **keywords: Unpack[Keywords]
    ) -> Iterator[Update]:
        """The document as it is written. Nothing is taken back, and the last update has the result."""
        return self._updates(self._sequence(schema, prompt, keywords))

    def close(self) -> None:
        """Frees the model and the cache. Calls that are still running, and later ones, raise."""
        runtime, self._open_runtime = self._open_runtime, None
        if runtime:
            runtime.loop.close()

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _runtime(self) -> Runtime:
        runtime = self._open_runtime
        if runtime is None:
            raise ModelError(CLOSED)
        return runtime

    def _request(self, schema: Any, keywords: Mapping[str, Any]) -> Request:
        return parse_request(schema, keywords, self._runtime.fitted)

    def _generate(self, request: Request, prompt: Prompt) -> Result:
        runtime = self._runtime
        ((_, sequence),) = runtime.run([(None, runtime.single(request, prompt))], 1)
        return sequence.result()

    def _sequence(self, schema: Any, prompt: Prompt, keywords: Mapping[str, Any]) -> Sequence:
        return self._runtime.single(self._request(schema, _with_one_seed(keywords)), prompt)

    def _sequences(
        self, prepared: Prepared, prompts: Iterator[Prompt], seeds: Iterator[Any] | None
    ) -> Iterator[Sequence]:
        settings = prepared.request.settings
        for prompt in prompts:
            own = settings if seeds is None else replace(settings, seed=_next_seed(seeds))
            yield self._runtime.sequence(prepared, prompt, own)

    def _outcomes(self, sequences: Iterator[Sequence], batch_size: int, return_errors: bool) -> Iterator[Any]:
        with closing(self._runtime.run(enumerate(sequences), batch_size)) as ended:
            for _, sequence in ended:
                try:
                    yield sequence.result()
                except SchemaDecodeError as error:
                    if not return_errors:
                        raise
                    yield error

    def _updates(self, sequence: Sequence) -> Iterator[Update]:
        updates = Updates()
        with closing(calls.follow(self._runtime.loop, sequence)) as snapshots:
            yield from filter(None, map(updates.after, snapshots))
        yield updates.last(sequence.result())


class AsyncEngine:
    """An `Engine` for asyncio. Cancelling a call, or leaving a stream, frees its row.

    It takes the arguments of `Engine`, or an `Engine` whose batch it is to share, and which it leaves open.

        async with AsyncEngine("HuggingFaceTB/SmolLM2-135M-Instruct") as engine:
            await engine.generate({"type": "boolean"}, "Is the sea salty?")
    """

    def __init__(self, model: Any, **keywords: Unpack[ModelKeywords]) -> None:
        if isinstance(model, Engine) and keywords:
            raise SettingsError(f"an Engine already has its {', '.join(keywords)}: set that when you make it")
        self._is_borrowed = isinstance(model, Engine)
        self._engine = model if isinstance(model, Engine) else Engine(model, **keywords)

    async def generate(
        self, schema: Any = None, prompt: Prompt = None, **keywords: Unpack[Keywords]
    ) -> Result:
        """One document. The keywords are those of `generate_json`."""
        sequence = await asyncio.to_thread(self._engine._sequence, schema, prompt, keywords)
        async with aclosing(calls.follow_async(self._engine._runtime.loop, sequence)) as snapshots:
            async for _ in snapshots:
                pass
        return await asyncio.to_thread(sequence.result)

    async def stream(
        self, schema: Any = None, prompt: Prompt = None, **keywords: Unpack[Keywords]
    ) -> AsyncIterator[Update]:
        """The document as it is written. Nothing is taken back, and the last update has the result."""
        sequence = await asyncio.to_thread(self._engine._sequence, schema, prompt, keywords)
        updates = Updates()
        async with aclosing(calls.follow_async(self._engine._runtime.loop, sequence)) as snapshots:
            async for snapshot in snapshots:
                if update := updates.after(snapshot):
                    yield update
        yield updates.last(await asyncio.to_thread(sequence.result))

    def close(self) -> None:
        """Closes an engine that it made. That waits for a step, which `async with` does on a thread."""
        if not self._is_borrowed:
            self._engine.close()

    def __enter__(self) -> AsyncEngine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> AsyncEngine:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)


def runtime_of(model: Any, device: Any = None, dtype: Any = None) -> Runtime:
    if isinstance(model, Runtime):
        return model
    if isinstance(model, AsyncEngine):
        model = model._engine
    if not isinstance(model, Engine):
        return Runtime(load_model(model, device, dtype), fitted=read_fitted(model))
    if device is not None or dtype is not None:
        raise SettingsError("an Engine already has its device and dtype: set them when you make it")
    return model._runtime


def fitted_of(model: Any) -> Fitted | None:
    """Loads nothing."""
    return (
        runtime_of(model).fitted if isinstance(model, Runtime | Engine | AsyncEngine) else read_fitted(model)
    )


def _is_several(seed: Any) -> bool:
    return isinstance(seed, Iterable) and not isinstance(seed, str)


def _with_one_seed(keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    seed = keywords.get("seed")
    return {**keywords, "seed": _next_seed(iter(keywords["seed"]))} if _is_several(seed) else keywords


def _next_seed(seeds: Iterator[Any]) -> Any:
    for seed in seeds:
        return seed
    raise SettingsError("there are fewer seeds than prompts")


def _places(pointers: Iterable[str]) -> str:
    return ", ".join(pointer or "the root" for pointer in pointers)


_naming = threading.Lock()  # threads that name one model are to share one engine


@lru_cache(1)
def _engine_named(name: str, content: str | None) -> Engine:
    """`content` changes when a folder is fitted again."""
    return Engine(name)


def generate_json(
    model: Any,
    schema: Any = None,
    prompt: Prompt = None,
    *,
    penalty: Penalty | float | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    seed: int | None = None,
    **options: Unpack[PromptKeywords],
) -> Any:
    """A value that fits the schema, or an instance if the schema is a type.

    It warns if the budget forced the document's end, or if the schema overruled the model.
    The last model given by name stays loaded.

        generate_json("HuggingFaceTB/SmolLM2-135M-Instruct", list[str], "Name three fruits.", penalty=1.3)
    """
    sampling = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p, "seed": seed}
    budget = (
        {} if max_tokens == DEFAULT_MAX_TOKENS else {"max_tokens": max_tokens}
    )  # a folder may have its own
    keywords = {"penalty": penalty, **budget, **sampling, **options}
    request = parse_request(schema, _with_one_seed(keywords), fitted_of(model))
    if isinstance(model, str | os.PathLike):
        request.check()
        with _naming:
            model = _engine_named(os.fspath(model), request.fitted and model_identity(model))
    result = (model if isinstance(model, Engine) else Engine(model))._generate(request, prompt)
    if result.overruled:
        message = f"the schema overruled the model at {_places(result.overruled)}"
        warnings.warn(message, OverruledWarning, stacklevel=2)
    if result.needs_review:
        message = f"a person should check {_places(result.needs_review)}, which max_error does not cover"
        warnings.warn(message, stacklevel=2)
    if result.closed:
        warnings.warn(
            f"the document was closed early to fit its budget, at {_places(result.closed)}: raise max_tokens",
            BudgetWarning,
            stacklevel=2,
        )
    return result.value
