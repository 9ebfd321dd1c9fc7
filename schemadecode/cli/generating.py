"""The commands that run a model for its output."""

from __future__ import annotations

import csv
import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..errors import SettingsError
from ..settings.defaults import DEFAULT_MODEL
from . import options
from .options import FAILED, INTERRUPTED, read_lines, with_options

_INPUT_HELP = "JSONL, JSON, CSV, TSV, Parquet, Arrow or Excel files, documents, a folder, a glob, or '-'."
_GRAMMAR_HELP = (
    "Write a text that fits this Lark or GBNF grammar: a file, its text, or sql, csv or arithmetic."
)


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


@with_options(options.GENERATION)
def generate(
    prompt: Annotated[str | None, Argument(help="'-' reads stdin.  [default: ask for an example]")] = None,
    schema: options.SchemaOrFitted = None,
    regex: Annotated[str | None, Option(help="Write a text that matches this, and not JSON.")] = None,
    grammar: Annotated[str | None, Option(help=_GRAMMAR_HELP)] = None,
    choice: Annotated[list[str] | None, Option(help="One of the answers allowed. Repeat it.")] = None,
    image: Annotated[
        list[Path] | None, Option(help="A picture for a vision model. It may be repeated.")
    ] = None,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    **keywords: Any,
) -> None:
    """Print one document that fits a schema, or a text that fits a grammar. Notes on it go to stderr."""
    from ..calibration.folder import read_fitted
    from ..requests.request import parse_request, parse_text_request

    keywords["examples"] = options.read_examples(keywords.get("examples"))
    if is_text := (regex, grammar, choice or None) != (None, None, None):
        if schema is not None:
            raise SettingsError("--schema cannot go with --regex, --grammar or --choice: give only one")
        keywords |= {"regex": regex, "grammar": grammar, "choices": choice or None}
        parse_text_request(keywords)
    else:
        parse_request(schema, keywords, read_fitted(model)).check()
    from ..engine import Engine

    prompt = sys.stdin.read() if prompt == "-" else prompt
    engine, keywords["images"] = Engine(model, device=device, dtype=dtype), image
    result = (
        engine.generate_text(prompt, **keywords) if is_text else engine.generate(schema, prompt, **keywords)
    )
    print(result.text, end="\n" * (not result.text.endswith("\n")))
    for pointer in result.closed:
        _tell(f"warning: {pointer or 'the root'} was closed early to fit the budget: raise --max-tokens")
    for pointer in result.loops:
        _tell(f"note: a loop was broken at {pointer or 'the root'}")
    for pointer in result.overruled:
        rule = "grammar" if is_text else "schema"
        _tell(f"warning: the {rule} overruled the model" + f" at {pointer or 'the root'}" * (not is_text))
    for pointer in result.ungrounded:
        _tell(f"warning: the value at {pointer or 'the root'} is not in the source")
    for pointer, readings in result.ambiguous.items():
        _tell(
            f"warning: the value at {pointer or 'the root'} may as well be {' or '.join(map(str, readings))}"
        )
    for pointer in result.needs_review:
        _tell(f"note: the value at {pointer or 'the root'} needs review")
    for pointer, (start, end) in result.spans.items():
        _tell(f"span: {start} to {end} at {pointer or 'the root'}")
    if result.reasoning is not None:
        _tell(f"reasoning: {result.reasoning}")
    for pointer, probability in (result.confidence or {}).items():
        others = "".join(
            f", or {json.dumps(each, ensure_ascii=False)} ({chance:.3f})"
            for each, chance in (result.alternatives or {}).get(pointer, [])[:3]
        )
        _tell(f"confidence: {probability:.3f} at {pointer or 'the root'}{others}")


@with_options(options.ROWS | options.FILES | options.JOB | options.GENERATION)
def extract(
    input: Annotated[list[Path], Argument(help=_INPUT_HELP, readable=False)],
    output: Annotated[Path, Option(help="The JSONL file to write or resume.")],
    schema: options.SchemaOrFitted = None,
    model: options.JobModel = None,
    id_field: Annotated[str | None, Option(help="[default: id, or else the row's number]")] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Copy these to the output.")] = None,
    images: Annotated[
        bool | None,
        Option("--images/--no-images", help="Show a vision model the pages.  [default: if it is one]"),
    ] = None,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Run error rows, and unread parts, again.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Start again instead of resuming.")] = False,
    rerun_changed: Annotated[
        bool, Option("--rerun-changed", help="Run changed rows again, and drop those that have gone.")
    ] = False,
    workers: Annotated[int | None, Option(help="Run this many models on Ray.")] = None,
    ray_address: Annotated[str | None, Option(help="A Ray cluster.  [default: a local Ray]")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    progress: options.Progress = True,
    **keywords: Any,
) -> None:
    """Write a record for each document of a file. The same command again resumes the job."""
    given = locals().copy()
    given["keep"] = [name for names in csv.reader(keep or [], skipinitialspace=True) for name in names]
    try:
        from ..batch.job import extract as run_job

        summary = run_job(**given.pop("keywords"), **given)
    except KeyboardInterrupt:
        _tell(f"Stopped. The finished rows are in {output}, and the same command goes on from there.")
        raise Exit(INTERRUPTED) from None
    resumed = f", {summary.resumed:,} of them from before" if summary.resumed else ""
    _tell(
        f"{summary.rows:,} rows in {output} after {summary.seconds:,.1f} s{resumed}: "
        f"{summary.complete:,} complete, {summary.flagged:,} flagged, {summary.closed:,} closed early, "
        f"{summary.errors:,} failed."
    )
    for count, note in (
        (
            summary.ambiguous,
            "have a number or a date that can be read in two ways; see `ambiguous`, and set --locale",
        ),
        (summary.missed, "have lines that look like items, and that no item covers; see `missed`"),
        (summary.unread, "have a part that the model did not see; see `unread`"),
        (summary.closed, "ran out of budget; see `closed`, and raise --max-tokens"),
        (summary.loops, "had a loop broken; see `loops`"),
        (summary.overruled, "have a value in which the schema overruled the model; see `overruled`"),
        (
            summary.ungrounded,
            "have a value that is not in the document; see `ungrounded`, or quote all text with --grounded",
        ),
        (summary.duplicates, "repeat an earlier id; see `duplicate_of`"),
        (
            summary.drafts,
            "were refused by the type's own validator; see `draft`, and mend them with `review`",
        ),
        (summary.errors - summary.drafts, "failed; see `error`, and run them again with --retry-failed"),
    ):
        if count:
            _tell(f"  {count:,} {note}")
    if summary.values:
        _tell(
            f"  {summary.values_passed:,} of {summary.values:,} values and {summary.rows_passed:,} whole "
            "rows passed; for the rest, see `needs_review`"
        )
    if summary.errors:
        raise Exit(FAILED)


def convert(
    output: Annotated[Path, Argument(help="The JSONL file that `extract` wrote.")],
    table: Annotated[Path, Argument(help="A .csv or .parquet file to write.")],
    corrections: Annotated[Path | None, Option(help="A file that the review page saved.")] = None,
    explode: Annotated[str | None, Option(metavar="LIST", help="A line for each item of this list.")] = None,
) -> None:
    """Turn a job's output into a table."""
    from ..batch.output.tables import convert as write_table

    _tell(f"{write_table(output, table, corrections=corrections, explode=explode):,} rows in {table}")


def calibrate(
    prompts: Annotated[Path, Argument(help="A text file with a prompt on each line.")],
    stock: Annotated[float, Option(help="The repetition_penalty that you use now.")],
    model: options.Model = DEFAULT_MODEL,
    max_tokens: int = 128,
    device: options.Device = None,
    dtype: options.Dtype = None,
) -> None:
    """Find the penalty that suppresses as much repetition as your stock one."""
    from ..evaluation.calibration import calibrate as search

    found = search(model, read_lines(prompts), stock, max_tokens=max_tokens, device=device, dtype=dtype)
    frequency = f",frequency={found.penalty.frequency}" if found.penalty.frequency else ""
    print(f"--penalty {found.penalty.repetition}{frequency}")
    _tell(
        f"Repetition: {found.rate:.1%} with it, {found.stock_rate:.1%} stock, "
        f"{found.unpenalised_rate:.1%} with none."
    )
    if not found.factor_suffices:
        _tell("The factor alone cannot match the stock penalty here, so it takes a frequency term.")
    if not found.matches:
        _tell("Even so, it repeats more than the stock penalty does.")
        raise Exit(FAILED)
