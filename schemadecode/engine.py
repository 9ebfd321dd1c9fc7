"""The front door: `generate_json`, `generate_text`, `Engine` and `AsyncEngine`."""

from __future__ import annotations

import asyncio
import os
import threading
import warnings
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing, closing
from functools import lru_cache, partial
from typing import Any

from typing_extensions import Unpack

from .calibration.folder import Fitted, read_fitted
from .decoding.result import Result, Update, Updates
from .errors import (
    AmbiguityWarning,
    BudgetWarning,
    InputError,
    ModelError,
    OverruledWarning,
    SchemaDecodeError,
    SettingsError,
)
from .models.files import sample_digest, weight_files
from .models.images import Images
from .models.loading import load_model
from .models.prompts import Prompt, with_images
from .requests.request import Request, parse_request, parse_text_request
from .scheduling import calls
from .scheduling.loop import CLOSED
from .scheduling.runtime import Prepared, Runtime
from .scheduling.sequence import Sequence, refused
from .settings.checks import Count, Natural, check
from .settings.defaults import DEFAULT_BATCH_SIZE
from .settings.keywords import Keywords, ManyKeywords, ManyTextKeywords, ModelKeywords, TextKeywords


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
        check("cache_tokens", cache_tokens, Count | None)
        loaded = load_model(model, device, dtype, revision, trust_remote_code)
        self._open_runtime: Runtime | None = Runtime(loaded, kernel, cache_tokens, read_fitted(model))

    def generate(
        self,
        schema: Any = None,
        prompt: Prompt = None,
        *,
        images: Images = None,
        **keywords: Unpack[Keywords],
    ) -> Result:
        """One document. The keywords are those of `generate_json`."""
        return self._generate(self._request(schema, keywords), with_images(prompt, images))

    def generate_many(
        self,
        schema: Any,
        prompts: Iterable[Prompt],
        *,
        images: Images = None,
        batch_size: int | None = None,
        return_errors: bool = False,
        seed: int | Iterable[int] | None = None,
        **keywords: Unpack[ManyKeywords],
    ) -> Iterator[Any]:
        """A `Result` for each prompt, lazily and in input order.

        A prompt that fails raises in its turn, or if `return_errors` is set, its error is yielded instead.
        `seed` is one number, or one per prompt. `images` go with every prompt.
        """
        return self._many(
            partial(self._request, schema), keywords, prompts, images, batch_size, return_errors, seed
        )

    def stream(
        self,
        schema: Any = None,
        prompt: Prompt = None,
        *,
        images: Images = None,
        **keywords: Unpack[Keywords],
    ) -> Iterator[Update]:
        """The document as it is written. Nothing is taken back, and the last update has the result."""
        return self._updates(self._sequence(schema, with_images(prompt, images), keywords), Updates())

    def generate_text(
        self, prompt: Prompt = None, *, images: Images = None, **keywords: Unpack[TextKeywords]
    ) -> Result:
        """One text. The keywords are those of the function `generate_text`."""
        return self._generate(parse_text_request(keywords), with_images(prompt, images))

    def generate_texts(
        self,
        prompts: Iterable[Prompt],
        *,
        images: Images = None,
        batch_size: int | None = None,
        return_errors: bool = False,
        seed: int | Iterable[int] | None = None,
        **keywords: Unpack[ManyTextKeywords],
    ) -> Iterator[Any]:
        """As `generate_many`, for texts."""
        return self._many(parse_text_request, keywords, prompts, images, batch_size, return_errors, seed)

    def stream_text(
        self, prompt: Prompt = None, *, images: Images = None, **keywords: Unpack[TextKeywords]
    ) -> Iterator[Update]:
        """As `stream`, for a text. Only the last update shows that the grammar accepts it."""
        return self._updates(
            self._text_sequence(with_images(prompt, images), keywords), Updates(is_json=False)
        )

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
        return self._runtime.single(self._request(schema, keywords), prompt)

    def _text_sequence(self, prompt: Prompt, keywords: Mapping[str, Any]) -> Sequence:
        return self._runtime.single(parse_text_request(keywords), prompt)

    def _many(
        self,
        parse: Callable[[Mapping[str, Any]], Request],
        keywords: Mapping[str, Any],
        prompts: Iterable[Prompt],
        images: Images,
        batch_size: int | None,
        return_errors: bool,
        seed: int | Iterable[int] | None,
    ) -> Iterator[Any]:
        if prompts is None or isinstance(prompts, str | bytes | Mapping):
            raise InputError(
                "prompts must be an iterable of prompts; for a single one, use generate or generate_text"
            )
        batch_size = check("batch_size", batch_size, Count | None) or DEFAULT_BATCH_SIZE
        check("return_errors", return_errors, bool)
        seeds = iter(seed) if isinstance(seed, Iterable) and not isinstance(seed, str) else None
        prepared = self._runtime.prepare(parse({**keywords, "seed": None if seeds else seed}))
        return self._outcomes(
            self._sequences(prepared, iter(prompts), images, seeds), batch_size, return_errors
        )

    def _sequences(
        self, prepared: Prepared, prompts: Iterator[Prompt], images: Images, seeds: Iterator[Any] | None
    ) -> Iterator[Sequence]:
        settings = prepared.request.settings
        for prompt in prompts:
            own = settings if seeds is None else settings.but(seed=_next_seed(seeds))
            try:
                pictured = with_images(prompt, images)
            except InputError as error:
                yield refused(error)
            else:
                yield self._runtime.sequence(prepared, pictured, own)

    def _outcomes(self, sequences: Iterator[Sequence], batch_size: int, return_errors: bool) -> Iterator[Any]:
        with closing(self._runtime.run(enumerate(sequences), batch_size)) as ended:
            for _, sequence in ended:
                try:
                    yield sequence.result()
                except SchemaDecodeError as error:
                    if not return_errors:
                        raise
                    yield error

    def _updates(self, sequence: Sequence, updates: Updates) -> Iterator[Update]:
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
        self,
        schema: Any = None,
        prompt: Prompt = None,
        *,
        images: Images = None,
        **keywords: Unpack[Keywords],
    ) -> Result:
        """One document. The keywords are those of `generate_json`."""
        return await self._result(
            partial(self._engine._sequence, schema, with_images(prompt, images), keywords)
        )

    def stream(
        self,
        schema: Any = None,
        prompt: Prompt = None,
        *,
        images: Images = None,
        **keywords: Unpack[Keywords],
    ) -> AsyncIterator[Update]:
        """The document as it is written. Nothing is taken back, and the last update has the result."""
        return self._updates(
            partial(self._engine._sequence, schema, with_images(prompt, images), keywords), Updates()
        )

    async def generate_text(
        self, prompt: Prompt = None, *, images: Images = None, **keywords: Unpack[TextKeywords]
    ) -> Result:
        """One text. The keywords are those of the function `generate_text`."""
        return await self._result(partial(self._engine._text_sequence, with_images(prompt, images), keywords))

    def stream_text(
        self, prompt: Prompt = None, *, images: Images = None, **keywords: Unpack[TextKeywords]
    ) -> AsyncIterator[Update]:
        """As `stream`, for a text. Only the last update shows that the grammar accepts it."""
        return self._updates(
            partial(self._engine._text_sequence, with_images(prompt, images), keywords),
            Updates(is_json=False),
        )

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

    async def _result(self, start: Callable[[], Sequence]) -> Result:
        sequence = await asyncio.to_thread(start)
        async with aclosing(calls.follow_async(self._engine._runtime.loop, sequence)) as snapshots:
            async for _ in snapshots:
                pass
        return await asyncio.to_thread(sequence.result)

    async def _updates(self, start: Callable[[], Sequence], updates: Updates) -> AsyncIterator[Update]:
        sequence = await asyncio.to_thread(start)
        async with aclosing(calls.follow_async(self._engine._runtime.loop, sequence)) as snapshots:
            async for snapshot in snapshots:
                if update := updates.after(snapshot):
                    yield update
        yield updates.last(await asyncio.to_thread(sequence.result))


def runtime_of(model: Any, device: Any = None, dtype: Any = None, revision: str | None = None) -> Runtime:
    if isinstance(model, Runtime):
        return model
    if isinstance(model, AsyncEngine):
        model = model._engine
    if not isinstance(model, Engine):
        return Runtime(load_model(model, device, dtype, revision), fitted=read_fitted(model))
    if device is not None or dtype is not None:
        raise SettingsError("an Engine already has its device and dtype: set them when you make it")
    return model._runtime


def model_identity(model: Any) -> str:
    """A hub name as it is. A path or a loaded model by a sample of its content, so that it may move."""
    if isinstance(model, Runtime):
        return f"weights {model.model.fingerprint()}"
    return f"weights {sample_digest(weight_files(model))}" if os.path.exists(model) else os.fspath(model)


def fitted_of(model: Any) -> Fitted | None:
    """Loads nothing."""
    return (
        runtime_of(model).fitted if isinstance(model, Runtime | Engine | AsyncEngine) else read_fitted(model)
    )


def _next_seed(seeds: Iterator[Any]) -> Any:
    for seed in seeds:
        return check("seed", seed, Natural | None)
    raise SettingsError("there are fewer seeds than prompts")


def _places(pointers: Iterable[str]) -> str:
    return ", ".join(pointer or "the root" for pointer in pointers)


_naming = threading.Lock()  # threads that name one model are to share one engine


@lru_cache(1)
def _engine_named(name: str, content: str | None) -> Engine:
    """`content` changes when a folder is fitted again."""
    return Engine(name)


def _engine_for(model: Any, fitted: Fitted | None) -> Engine:
    if not isinstance(model, str | os.PathLike):
        return model if isinstance(model, Engine) else Engine(model)
    with _naming:
        return _engine_named(os.fspath(model), fitted and model_identity(model))


def generate_text(
    model: Any, prompt: Prompt = None, *, images: Images = None, **keywords: Unpack[TextKeywords]
) -> str:
    """A text that fits `regex`, `grammar` (Lark or GBNF: text, a path or a ready-made name) or `choices`.

    With none of them the text is free. It warns if it overruled the model, or a budget cut a free text.

        generate_text("HuggingFaceTB/SmolLM2-135M-Instruct", "Is the sea salty?", choices=["Yes", "No"])
    """
    request = parse_text_request(keywords)
    result = _engine_for(model, read_fitted(model))._generate(request, with_images(prompt, images))
    if result.overruled:
        warnings.warn("the grammar overruled the model", OverruledWarning, stacklevel=2)
    if result.finish == "closed":
        warnings.warn("the text was cut to fit its budget: raise max_tokens", BudgetWarning, stacklevel=2)
    return result.text


def generate_json(
    model: Any,
    schema: Any = None,
    prompt: Prompt = None,
    *,
    images: Images = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """A value that fits the schema, or an instance if the schema is a type.

    It warns if a budget forced the document's end, the schema overruled the model, or a value is ambiguous.
    The last model given by name stays loaded.

        generate_json("HuggingFaceTB/SmolLM2-135M-Instruct", list[str], "Name three fruits.", penalty=1.3)
    """
    fitted = fitted_of(model)
    request = parse_request(schema, keywords, fitted)
    if isinstance(model, str | os.PathLike):
        request.check()
    result = _engine_for(model, fitted)._generate(request, with_images(prompt, images))
    if result.overruled:
        message = f"the schema overruled the model at {_places(result.overruled)}"
        warnings.warn(message, OverruledWarning, stacklevel=2)
    if result.ambiguous:
        others = "; ".join(f"{at or 'the root'} may be {each[0]}" for at, each in result.ambiguous.items())
        warnings.warn(f"the source can be read in another way: {others}", AmbiguityWarning, stacklevel=2)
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
