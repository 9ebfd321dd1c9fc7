"""Spreads a job over Ray Data, with a model in each worker. Only the driver reads and writes files."""

from __future__ import annotations

import logging
import os
import pickle
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from ..errors import GenerationError, SchemaDecodeError, SettingsError
from ..settings.checks import Count, check
from ..settings.extras import require

if TYPE_CHECKING:  # the process that counts starts imports this module, and has no use for torch
    from .readers.entries import Document
    from .worker import Worker

# The driver holds one wave of the input at a time. A worker's chunk is what its death costs.
_WAVE_CHUNKS_PER_WORKER, _CHUNK = 100, 512
_MOST_RESTARTS = 10  # for each worker in a wave


def check_setup(model: Any, workers: int | None) -> None:
    require("ray", "a job with workers")
    if not isinstance(model, str | os.PathLike):
        raise SettingsError("each Ray worker loads its own model, so give a hub name or a path")
    check("workers", workers, Count | None)


class _Starts:
    """Ray Data restarts a dead worker without end, so a chunk that kills each one would hang the job."""

    def __init__(self) -> None:
        self._left = 0

    def allow(self, count: int) -> None:
        self._left = count

    def take(self) -> bool:
        self._left -= 1
        return self._left >= 0


class _Actor:
    def __init__(self, arguments: tuple[Any, ...], threads: int, starts: Any) -> None:
        self._arguments, self._threads, self._starts = arguments, threads, starts
        self._worker: Worker | None = None

    def __call__(self, item: dict[str, Any]) -> dict[str, Any]:
        try:
            # Loaded here, so that an error reaches the driver as it is.
            self._worker = self._worker or self._start()
            return {"rows": pickle.dumps(list(self._worker.rows(pickle.loads(item["documents"]))))}
        except SchemaDecodeError as error:
            return {"rows": pickle.dumps(error)}

    def _start(self) -> Worker:
        import ray

        if not ray.get(self._starts.take.remote()):
            raise GenerationError(
                "Ray's workers keep dying, perhaps for lack of memory; the same command resumes the job"
            )
        return self._load()

    def _load(self) -> Worker:
        import torch

        from .worker import Worker

        torch.set_num_threads(self._threads)
        return Worker(*self._arguments)


def _keep_local(stack: ExitStack) -> None:
    """Ray has no public switch for either of these."""
    # With the dashboard and usage reports off, its process still starts and asks cloud metadata services.
    stack.enter_context(patch("ray._private.node.Node.start_api_server"))
    # Ray's own mode for one machine: its address is the loopback one.
    stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    stack.enter_context(patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"))


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
            if address in (None, "local"):
                _keep_local(stack)
            try:
                ray.init(
                    address or "local",
                    include_dashboard=False,
                    logging_level=logging.WARNING,
                    log_to_driver=False,
                )
            except (ConnectionError, ValueError) as error:
                raise SettingsError(f"cannot reach Ray at {address}: {error}") from error
            stack.callback(ray.shutdown)
        elif address is not None:
            raise SettingsError("this process is already connected to Ray, so leave ray_address out")
        yield


def rows(
    documents: Iterator[Document],
    count: int,
    arguments: tuple[Any, ...],
    workers: int | None,
    address: str | None,
) -> Generator[dict[str, Any]]:
    import ray
    import ray.data
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task, model, device, *others = arguments
    arguments = task, os.path.abspath(model) if os.path.exists(model) else model, device, *others
    with _cluster(address):
        resources = ray.cluster_resources()
        cpus, gpus = int(resources.get("CPU", 1)), 0 if str(device) == "cpu" else int(resources.get("GPU", 0))
        workers = workers or gpus or len(ray.nodes())
        if workers > (gpus or cpus):
            raise SettingsError(
                f"workers={workers}, but Ray has only {gpus or cpus} {'GPUs' if gpus else 'CPUs'}"
            )
        smallest = min(
            int(each["Resources"]["CPU"])
            for each in ray.nodes()
            if each["Alive"] and each["Resources"].get("CPU")
        )
        threads = 1 if gpus else max(1, smallest // -(-workers * smallest // cpus))
        size = max(1, min(_CHUNK, count // (4 * workers)))
        chunks = iter(lambda: list(islice(documents, size)), [])
        # On the driver's node, where it outlives any worker's.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        starts: Any = ray.remote(_Starts).options(num_cpus=0, scheduling_strategy=here).remote()
        while wave := [
            {"documents": pickle.dumps(chunk)} for chunk in islice(chunks, _WAVE_CHUNKS_PER_WORKER * workers)
        ]:
            ray.get(starts.allow.remote(workers * (1 + _MOST_RESTARTS)))
            dataset: Any = ray.data.from_items(wave, override_num_blocks=len(wave))
            dataset.context.enable_progress_bars = False
            dataset = dataset.map(
                _Actor,
                fn_constructor_args=(arguments, threads, starts),
                compute=ray.data.ActorPoolStrategy(size=workers),
                num_cpus=threads,
                num_gpus=int(bool(gpus)),
            )
            try:
                for batch in dataset.iter_batches(
                    batch_size=None, prefetch_batches=0, batch_format="pyarrow"
                ):
                    for finished in map(pickle.loads, batch["rows"].to_pylist()):
                        if isinstance(finished, SchemaDecodeError):
                            raise finished
                        yield from finished
            except ray.exceptions.RayError as error:
                raise GenerationError(f"Ray gave up; the same command resumes the job: {error}") from error
