"""`read`: what the model will see of a file."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit

from . import options
from .options import FAILED, with_options


@with_options(options.ROWS | options.FILES)
def read(
    input: Annotated[list[Path], Argument(help="Whatever `extract` takes.", readable=False)], **keywords: Any
) -> None:
    """Print the text that the model will see. What it will not see goes to stderr."""
    import tempfile
    from itertools import chain, islice

    from ..batch.job import open_input
    from ..batch.readers.documents import Reading
    from ..batch.readers.opening import opened

    reading, is_whole = Reading(**keywords), True
    with tempfile.TemporaryDirectory() as scratch:
        entries = opened(reading.entries(open_input(input, input, reading, Path(scratch), [])))
        first = list(islice(entries, 2))
        for entry in chain(first, entries):
            notes = [f"unread: {entry.place}, {each.part}: {each.why}" for each in entry.unread]
            if entry.document.fault:
                notes = [f"error: {entry.place}: {entry.document.fault}"]
            else:
                print(f"==> {entry.place} <==\n" * (len(first) > 1) + entry.document.text)
            for note in notes:
                is_whole = False
                print(note, file=sys.stderr)
    if not is_whole:
        raise Exit(FAILED)
