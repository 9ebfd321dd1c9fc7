"""The command that makes a page to check a job's records by."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options

_AS_IN_THE_JOB = "[default: as in the job]"


def review(
    output: Annotated[Path, Argument(help="The JSONL file that `extract` wrote.")],
    page: Annotated[Path, Option("--page", "-o", help="The HTML file to write.")],
    input: Annotated[Path | None, Option(help="The job's input.  [default: where the job read it]")] = None,
    expected: Annotated[Path | None, Option(help="Rows with an id and an `expected` record.")] = None,
    fields: options.Fields = None,
    skip: options.Skip = None,
    text_field: Annotated[str | None, Option(help=_AS_IN_THE_JOB)] = None,
    id_field: Annotated[str | None, Option(help=_AS_IN_THE_JOB)] = None,
    template: Annotated[str | None, Option(help=_AS_IN_THE_JOB)] = None,
    format: Annotated[str | None, Option(help=_AS_IN_THE_JOB)] = None,
    encoding: Annotated[str | None, Option(help=_AS_IN_THE_JOB)] = None,
    sheet: Annotated[str | None, Option(help=_AS_IN_THE_JOB)] = None,
) -> None:
    """Write one page that shows each document beside its record, and takes corrections."""
    from ..batch.review.saved import write_review

    reading = {"text_field": text_field, "id_field": id_field, "template": template}
    reading |= {"format": format, "encoding": encoding, "sheet": sheet}
    given = {name: value for name, value in reading.items() if value is not None}
    count = write_review(output, page, input, given, expected, fields or (), skip or ())
    print(f"{count:,} rows in {page}", file=sys.stderr)
