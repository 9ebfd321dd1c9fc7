"""Where a fit works: beside its output, which is replaced only once the new folder is whole."""

from __future__ import annotations

import datetime
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .. import storage
from ..calibration.folder import ADAPTER_FILES, FILE
from ..errors import SettingsError, StorageError

REPORT = "report"


class Workspace(NamedTuple):
    scratch: Path  # what a killed fit goes on from
    draft: Path  # becomes the output

    @property
    def date(self) -> datetime.date:
        """On which the fit began, so that one that is resumed has the same prompts."""
        mark = self.scratch / "date"
        if not mark.exists():
            with storage.replacing(mark) as file:
                file.write(datetime.date.today().isoformat().encode())
        return datetime.date.fromisoformat(mark.read_text("ascii"))


@contextmanager
def workspace(output: Path, identity: str) -> Iterator[Workspace]:
    """What an earlier fit left is kept only if that had the same `identity`."""
    output = output.resolve()
    home = output.with_name(output.name + ".fitting")
    old, scratch = home / "old", home / identity
    # Before the lock, whose file would be left beside somebody else's folder.
    is_empty = not os.path.exists(output) or (os.path.isdir(output) and not any(output.glob("*")))
    if not is_empty and not os.path.exists(output / FILE):
        raise SettingsError(f"{output} exists, and is not a fitted folder: choose another output")
    with storage.locked(output):
        try:
            if old.exists() and not output.exists():  # a fit was killed between its two renames
                old.rename(output)
            _move_others(old, output)
            for stale in (each for each in home.glob("*") if each != scratch):
                shutil.rmtree(stale)
            (scratch / "draft").mkdir(parents=True, exist_ok=True)
            yield Workspace(scratch, scratch / "draft")
            if output.exists():
                output.rename(old)
            (scratch / "draft").rename(output)
            _move_others(old, output)
            shutil.rmtree(home)
        except OSError as error:
            raise StorageError(f"cannot write {output}: {error.strerror or error}") from error


def _move_others(old: Path, new: Path) -> None:
    """Files that the user keeps in the folder."""
    for path in old.glob("*"):
        if path.name not in (FILE, REPORT, *ADAPTER_FILES):
            path.rename(new / path.name)
