"""`extract`: one schema over many documents, with resume."""

from __future__ import annotations

import glob
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeGuard

from tqdm import tqdm
from typing_extensions import Unpack

from .. import storage
from ..decoding.evidence.lessons import Lessons
from ..engine import fitted_of
from ..errors import InputError, SettingsError
from ..models.files import hub_commit
from ..settings.checks import check
from ..settings.defaults import JOB_DEFAULTS
from ..settings.keywords import JobKeywords
from .output import migration
from .output.job_file import describe_job, job_file, read_job
from .output.tables import saved_rows
from .output.writer import Output, check_same_job
from .readers.documents import Reading
from .readers.feed import Feed
from .readers.objects import Objects
from .readers.opening import Opening
from .readers.records import Input
from .summary import Results, Summary, with_results
from .task import (
    Examples,
    PathLike,
    loaded_unless_named,
    make_task,
    may_see,
    model_for,
    task_identity,
    template_for,
)
from .worker import Worker


def extract(
    input: Any,
    *,
    schema: Any = None,
    output: PathLike | None = None,
    model: Any = None,
    text_field: str = "text",
    id_field: str | None = None,
    keep: str | Iterable[str] | None = None,
    instruction: str | None = None,
    template: str | None = None,
    examples: Examples = None,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    on_long: str | None = None,
    chunk_tokens: int | None = None,
    images: bool | None = None,
    retry_failed: bool = False,
    overwrite: bool = False,
    rerun_changed: bool = False,
    batch_size: int | None = None,
    device: Any = None,
    dtype: Any = None,
    workers: int | None = None,
    ray_address: str | None = None,
    progress: bool = True,
    **keywords: Unpack[JobKeywords],
) -> Summary:
    """Makes a record of each row of `input`: a file, a folder, a glob, "-" for stdin, a table or an iterable.

    Rows are saved in `output` as JSON lines, and the same call again resumes the job. The further keywords
    are those of `generate_json`. A `model` that `fit` wrote brings its schema and settings.
    `workers` or `ray_address` runs it on Ray. A document that is too long
    is read in pieces, unless `on_long` is "error" or "truncate". `chunk_tokens` splits at a size of your own.
    A vision model is shown the pages of PDFs and pictures, unless `images` is False.

        extract("reviews.csv", schema="review.json", output="records.jsonl")
        extract(frame, schema=Review, keep=["shop"]).to_pandas()
    """
    started = time.monotonic()
    is_resumed = (
        output is not None and not overwrite and os.path.isfile(output) and os.path.getsize(output) > 0
    )
    earlier = read_job(Path(output)) if output and is_resumed else {}
    defaults = earlier.get("defaults") or JOB_DEFAULTS
    model = model_for(model, defaults, earlier.get("job", {}))
    fitted = fitted_of(model)
    reading = Reading(
        text_field, id_field, template_for(template, fitted), format, encoding, sheet, _names(keep)
    )
    given = {**keywords, "instruction": instruction, "on_long": on_long, "chunk_tokens": chunk_tokens}
    task = make_task(schema, given, examples, reading, batch_size, fitted, defaults)
    by_default = bool(defaults.get("images")) and not fitted  # that has learnt from text alone
    shows_images = by_default if check("images", images, bool | None) is None else bool(images)
    on_ray = workers is not None or ray_address is not None
    if on_ray:
        from . import on_ray as ray_jobs

        ray_jobs.check_setup(model, workers)
    if output is None and (retry_failed or overwrite or rerun_changed):
        raise SettingsError(
            "retry_failed, rerun_changed and overwrite act on an earlier output, so give `output`"
        )
    paths = paths_of(input)
    own_files = [Path(each) for each in (examples, schema) if _exists(each)]
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        target = scratch / "output.jsonl" if output is None else Path(output)
        _check_target(target, own_files, paths)
        stack.enter_context(storage.locked(target))
        source = open_input(input, paths, reading, scratch, [target, *own_files])
        has_promise = task.request.settings.max_error is not None
        feed = Feed(reading, source, has_promise)
        model = loaded_unless_named(model, device, dtype)
        draws = shows_images and bool(images or feed.has_pages) and may_see(model, earlier.get("revision"))
        if images and (not draws or task.request.settings.max_error):
            raise SettingsError("images needs a vision model, and cannot go with max_error")
        job = task_identity(task, model, dtype) | {"rows": len(feed), "input": feed.digest}
        job |= {"keep": list(reading.keep)} if reading.keep else {}
        job |= {} if shows_images == by_default else {"images": shows_images}
        documents = task.request.check().documents
        header = describe_job(job, documents, [] if _is_piped(paths) else paths, reading, target)
        saved = Output(target, len(feed), has_promise)
        header |= {"defaults": defaults, "revision": earlier.get("revision")}
        header["conventions"] = Lessons(task.request.worked_examples).conventions  # for the review page
        if is_resumed:
            if "rows_version" in (earlier := check_same_job(target, header)):
                migration.rewrite(target, earlier, migration.mended(target, earlier, reading, source))
            saved.resume(header, feed.entries(), retry_failed, rerun_changed)
        resumed = sum(map(saved.has, range(len(feed))))
        opening = stack.enter_context(
            closing(Opening(feed.waiting(saved.has), draws))
        )  # it reads as the model loads
        left, todo = len(feed) - resumed, feed.documents(opening)
        rows: Iterator[dict[str, Any]] = iter(())
        if left:
            header["revision"] = header["revision"] or hub_commit(model)
        arguments = task, model, device, dtype, header["revision"]
        if left and on_ray:
            running = ray_jobs.rows(filter(None, todo), left, arguments, workers, ray_address)
            rows = stack.enter_context(closing(running))
        elif left:
            rows = Worker(*arguments).rows(todo)
        with tqdm(
            rows, total=len(feed), initial=resumed, unit="row", smoothing=0.02, disable=not progress
        ) as shown:
            saved.save(header, map(feed.completed, shown))
        feed.check()
        finished = list(saved_rows(target)) if output is None else target.absolute()
    index = input.index if hasattr(input, "iloc") else None
    counts: dict[str, Any] = {each.name: saved.counts[each.name] for each in fields(Summary)}
    counts |= {"rows": len(feed), "resumed": resumed, "seconds": time.monotonic() - started}
    summary = Summary(**counts)
    return with_results(summary, Results(finished, header, feed.preview, index))


def _names(keep: Any) -> tuple[str, ...]:
    if keep is None or isinstance(keep, str):
        return () if keep is None else (keep,)
    names = list(keep) if isinstance(keep, Iterable) else [keep]
    if not all(isinstance(name, str) for name in names):
        raise SettingsError(f"keep must be a list of the input's column names, not {keep!r:.80}")
    return tuple(dict.fromkeys(sorted(names) if isinstance(keep, set | frozenset) else names))


def _exists(value: Any) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike) and os.path.exists(value)


def paths_of(input: Any) -> list[Path]:
    """Empty for rows in memory. In a list, a string is a document and a `Path` is a file."""
    if isinstance(input, str | os.PathLike):
        return [Path(input)]
    if isinstance(input, list | tuple) and any(isinstance(each, os.PathLike) for each in input):
        if not all(isinstance(each, os.PathLike) for each in input):
            raise InputError("the list has both files and documents: to read files, give each as a `Path`")
        return [Path(each) for each in input]
    return []


def _is_piped(paths: list[Path]) -> bool:
    return len(paths) == 1 and (os.fspath(paths[0]) == "-" or (_exists(paths[0]) and paths[0].is_fifo()))


def open_input(input: Any, paths: list[Path], reading: Reading, scratch: Path, ignored: list[Path]) -> Input:
    """What can be read only once is copied, since a job reads its input through before it adds a row."""
    if not paths:
        for name in ("format", "encoding", "sheet"):
            if getattr(reading, name) is not None:
                raise SettingsError(
                    f"{name} says how to read a file, but the input is a {type(input).__name__}"
                )
        return Objects(input, scratch / "rows", refuses_names=reading.template is None)
    if not _is_piped(paths):
        return reading.files(paths, ignored)
    pipe = nullcontext(sys.stdin.buffer) if os.fspath(paths[0]) == "-" else paths[0].open("rb")
    with pipe as source, storage.replacing(scratch / "stdin") as file:
        shutil.copyfileobj(source, file)
    return reading.files([scratch / "stdin"])


def _check_target(target: Path, own_files: list[Path], paths: list[Path]) -> None:
    if target.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise SettingsError(f"the output is JSONL, not {target.suffix}: write a .jsonl file, then convert it")
    if os.fspath(target) == "-" or (target.exists() and not target.is_file()):
        raise SettingsError(
            f"the output must be a plain file, so that the job can resume, and {target} is not"
        )
    # A glob may match the output of the job that it resumes. Any other match would be lost to `overwrite`.
    is_one_file = len(paths) == 1 and os.path.isfile(paths[0])
    matches = [match for path in paths for match in [path, *glob.glob(str(path), recursive=True)]]
    inputs = [*own_files, *(matches if is_one_file or not job_file(target).exists() else [])]
    if target.exists() and any(target.samefile(each) for each in inputs if _exists(each)):
        raise SettingsError(f"the output {target} is also one of the job's inputs")
