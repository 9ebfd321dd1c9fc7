"""The command that makes a page to check a job's records by."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..settings.defaults import IMAGE_MEGABYTES
from . import options

_READING = ("text_field", "id_field", "template", "format", "encoding", "sheet")


@options.with_options({name: (str, Option(help="[default: as in the job]")) for name in _READING})
def review(
    output: Annotated[Path, Argument(help="The JSONL file that `extract` wrote.")],
    page: Annotated[Path, Option("--page", "-o", help="The HTML file to write.")],
    input: Annotated[Path | None, Option(help="The job's input.  [default: where the job read it]")] = None,
    expected: Annotated[Path | None, Option(help="Rows with an id and an `expected` record.")] = None,
    fields: options.Fields = None,
    skip: options.Skip = None,
    image_megabytes: Annotated[
        float, Option(min=0, help="For the images of PDFs and pictures.")
    ] = IMAGE_MEGABYTES,
    **reading: Any,
) -> None:
    """Write one page that shows each document beside its record, and takes corrections."""
    from ..batch.review.saved import write_review

    count = write_review(output, page, input, reading, expected, fields or (), skip or (), image_megabytes)
    print(f"{count:,} row{'s' * (count != 1)} in {page}", file=sys.stderr)
