"""The front door: `generate_json` and `Engine`."""

from __future__ import annotations

import codecs
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from .decoding.grammar import compile_source
from .decoding.request import Request
from .errors import BudgetWarning, InputError, SchemaDecodeError, SettingsError
from .runtime.loading import load_model
from .runtime.packed import PackedRunner, can_pack
from .runtime.plain import PlainRunner
from .runtime.prompts import Prompt, Prompter
from .runtime.results import Result, Update, partial_value, result_of
from .runtime.scheduler import Job, Scheduler
from .sampling.dispatch import kernel_name, load_kernel
from .schema.compiled import CompiledSchema
from .schema.source import load, load_refs
from .settings import DEFAULT_MAX_TOKENS, Penalty, as_settings, check_choice, check_count

_DEFAULT_BATCH_SIZE = 64


class Engine:
    """Keeps a model and its compiled schemas. Threads may share one.

    `model` is a hub name or folder, a transformers model, a (model, tokenizer) pair, or an Outlines
    transformers model. `kernel` is "auto", "numba", "triton" or "torch".

        engine = Engine("HuggingFaceTB/SmolLM2-135M-Instruct")
        engine.generate({"type": "boolean"}, "Is the sea salty?").value
    """

    def __init__(self, model: Any, *, device: Any = None, dtype: Any = None, kernel: str = "auto") -> None:
        self._model = load_model(model, device, dtype)
        self._kernel = kernel_name(self._model.device, kernel)
        self._prompter = Prompter(self._model.tokenizer)

    def generate(self, schema: Any, prompt: Prompt = None, **keywords: Any) -> Result:
        """One document. The keywords are those of `generate_json`."""
        jobs, adapter = self._jobs(schema, [prompt], keywords)
        (job,) = itertools.chain.from_iterable(self._run(jobs, 1))
        return _finished(job, adapter)

    def generate_many(
        self,
        schema: Any,
        prompts: Iterable[Prompt],
        *,
        batch_size: int | None = None,
        return_errors: bool = False,
        **keywords: Any,
    ) -> Iterator[Any]:
        """A `Result` for each prompt, lazily and in input order.

        A prompt that fails raises in its turn, or if `return_errors` is set, its error is yielded instead.
        `seed` is one number, or one per prompt.
        """
        if prompts is None or isinstance(prompts, str | bytes | Mapping):
            raise InputError("prompts must be an iterable of prompts; for a single one, use generate")
        batch_size = _DEFAULT_BATCH_SIZE if batch_size is None else batch_size
        check_count("batch_size", batch_size)
        check_choice("return_errors", return_errors, True, False)
        jobs, adapter = self._jobs(schema, prompts, keywords)
        return _outcomes(itertools.chain.from_iterable(self._run(jobs, batch_size)), adapter, return_errors)

    def stream(self, schema: Any, prompt: Prompt = None, **keywords: Any) -> Iterator[Update]:
        """The document as it is written. Nothing yielded is taken back, and the last update has the result."""
        jobs, adapter = self._jobs(schema, [prompt], keywords)
        job = next(jobs)
        return _updates(job, self._run(iter([job]), 1), adapter)

    def _jobs(
        self, schema: Any, prompts: Iterable[Prompt], keywords: dict[str, Any]
    ) -> tuple[Iterator[Job], Any]:
        """Checks the settings and the schema now, and each prompt when its turn comes."""
        model, seeds = self._model, keywords.get("seed")
        per_prompt = iter(seeds) if isinstance(seeds, Iterable) and not isinstance(seeds, str) else None
        settings, options = as_settings(
            keywords | {"seed": None} if per_prompt else keywords, model.vocabulary.size
        )
        source = load(schema, options.limits)
        compiled = compile_source(source, model.vocabulary, options)
        compiled.schema.validator  # noqa: B018  (built now, so that a schema it refuses fails before the model runs)
        Request(compiled, settings, [])  # the same for a budget that no document fits

        def job(prompt: Prompt) -> Job:
            own = settings if per_prompt is None else replace(settings, seed=_next_seed(per_prompt))
            try:
                tokens, counted = self._prompter.encode(prompt, source.text, own)
                if len(tokens) >= model.context:
                    raise InputError(
                        f"the prompt is too long: it has {len(tokens):,} tokens, and the model takes {model.context:,} with its output"
                    )
                return Job(
                    Request(compiled, own, counted, model.context - len(tokens)), tokens, seed=own.seed
                )
            except SchemaDecodeError as error:
                return Job(None, error=error)

        return map(job, prompts), source.adapter

    def _run(self, jobs: Iterator[Job], batch_size: int) -> Iterator[list[Job]]:
        model = self._model
        scheduler = Scheduler(
            lambda: (PackedRunner if can_pack(model.module) else PlainRunner)(model.module),
            load_kernel(self._kernel),
            model.vocabulary.size,
            batch_size,
            overlaps=model.device.type != "cpu",
        )
        return scheduler.run(jobs)


def _next_seed(seeds: Iterator[Any]) -> Any:
    for seed in seeds:
        return seed
    raise SettingsError("there are fewer seeds than prompts")


def _finished(job: Job, adapter: Any) -> Result:
    if job.error or not job.request:
        raise job.error or AssertionError
    return result_of(job.request, adapter, len(job.prompt))


def _outcomes(jobs: Iterator[Job], adapter: Any, return_errors: bool) -> Iterator[Any]:
    for job in jobs:
        try:
            yield _finished(job, adapter)
        except SchemaDecodeError as error:
            if not return_errors:
                raise
            yield error


def _updates(job: Job, steps: Iterator[list[Job]], adapter: Any) -> Iterator[Update]:
    decoder, text, taken = codecs.getincrementaldecoder("utf-8")(), "", 0
    for _ in steps:
        if job.is_over or not job.request:
            result = _finished(job, adapter)
            yield Update(result.text[len(text) :], result.value, result)
            return
        new, taken = decoder.decode(bytes(job.request.text[taken:])), len(job.request.text)
        if new:
            text += new
            yield Update(new, partial_value(text))


@lru_cache(1)
def _engine_named(name: str) -> Engine:
    return Engine(name)


def generate_json(
    model: Any,
    schema: Any,
    prompt: Prompt = None,
    *,
    penalty: Penalty | float | None = None,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    seed: int | None = None,
    **options: Any,
) -> Any:
    """A value that fits the schema, or an instance if the schema is a type.

    It warns if the budget forced the document's end. The last model given by name stays loaded.

        generate_json("HuggingFaceTB/SmolLM2-135M-Instruct", list[str], "Name three fruits.", penalty=1.3)
    """
    sampling = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p, "seed": seed}
    keywords = {"penalty": penalty, "max_tokens": max_tokens, **sampling, **options}
    if isinstance(model, str | os.PathLike):
        check_before_loading(schema, keywords)
        model = _engine_named(os.fspath(model))
    result = (model if isinstance(model, Engine) else Engine(model)).generate(schema, prompt, **keywords)
    if result.closed:
        places = ", ".join(pointer or "the root" for pointer in result.closed)
        warnings.warn(
            f"the document was closed early to fit its budget, at {places}: raise max_tokens",
            BudgetWarning,
            stacklevel=2,
        )
    return result.value


def check_before_loading(schema: Any, keywords: Mapping[str, Any]) -> None:
    """A mistake in the settings or the schema should not cost a download."""
    _, options = as_settings(keywords)
    CompiledSchema(load(schema, options.limits), load_refs(options), options)
