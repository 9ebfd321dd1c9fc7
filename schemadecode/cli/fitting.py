"""The command that teaches a model a task."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..settings.defaults import DEFAULT_MODEL
from . import options
from .options import INTERRUPTED, with_options


@with_options(options.ROWS | options.FILES | options.FITTING)
def fit(
    rows: Annotated[
        list[Path], Argument(help="As for extract, with an `expected` record in each row.", readable=False)
    ],
    output: Annotated[Path, Option(help="The folder to write.")],
    schema: options.SchemaOrFitted = None,
    model: options.Model = DEFAULT_MODEL,
    revision: Annotated[str | None, Option(help="A branch, a tag or a commit of a model on the hub.")] = None,
    train: Annotated[
        bool, Option(help="Without training, it chooses worked examples and calibrates.")
    ] = True,
    abridge: Annotated[bool, Option(help="Spare the model the punctuation that the grammar forces.")] = True,
    max_minutes: Annotated[float | None, Option(help="Train less, to end in about this time.")] = None,
    seed: Annotated[int, Option(help="On a CPU, the same one gives the same folder.")] = 0,
    device: options.Device = None,
    dtype: options.Dtype = None,
    progress: options.Progress = True,
    **keywords: Any,
) -> None:
    """Train a model on labelled rows, and calibrate it. The folder then serves as --model."""
    given = locals().copy()
    try:
        from ..fitting.fit import fit as run_fit
        from ..fitting.report import printed

        report = run_fit(**given.pop("keywords"), **given)
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from the last checkpoint.", file=sys.stderr)
        raise Exit(INTERRUPTED) from None
    if not progress:
        print(printed(report))
