"""The command line. Commands import what they need late, so that `--help` and `check` start at once."""

from __future__ import annotations

import gc
import logging
import sys
import warnings
from importlib import metadata
from typing import Annotated, Any

import typer

from ..errors import SchemaDecodeError
from . import doctor, evaluations, fitting, generating, reading, review, schemas, serving
from .options import APP_SETTINGS, BAD_INPUT

app = typer.Typer(**APP_SETTINGS)
app.command()(generating.generate)
app.command()(generating.extract)
app.command()(reading.read)
app.command()(fitting.fit)
app.command()(generating.convert)
app.command()(review.review)
app.command()(serving.serve)
app.command()(generating.calibrate)
app.command()(schemas.check)
app.command()(schemas.export)
app.command()(doctor.doctor)
app.add_typer(evaluations.app, name="eval")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(metadata.version("schemadecode"))
        raise typer.Exit


@app.callback()
def _root(version: Annotated[bool, typer.Option("--version", callback=_print_version)] = False) -> None:
    """Make a language model write JSON that fits a JSON Schema.

    Exit codes: 0 done, 1 failed rows or cases, 2 an error, 130 interrupted.
    """


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    log, handler = logging.getLogger("schemadecode"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # JSON is UTF-8 in any locale
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="schemadecode")
    except SchemaDecodeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    finally:
        log.removeHandler(handler)


def run() -> None:
    """As a process of its own. Each full collection would walk half a million objects of the libraries."""
    gc.set_threshold(100_000)
    main()
