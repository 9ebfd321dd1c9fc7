"""`schemadecode doctor`."""

from __future__ import annotations

from typing import Annotated

from typer import Exit, Option

from . import options
from .options import FAILED


def doctor(
    model: Annotated[
        str | None, Option(help="A hub name, a folder or a GGUF file.  [default: a small random one]")
    ] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
) -> None:
    """Check and time the kernel and the attention that this machine gets. A mismatch exits with 1."""
    from .examination import examine

    faults = 0
    for finding in examine(model, device, dtype):
        print(f"{finding.topic:<10} {'MISMATCH: ' * finding.is_fault}{finding.text}", flush=True)
        faults += finding.is_fault
    if faults:
        raise Exit(FAILED)
