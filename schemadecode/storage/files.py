"""Files that survive a kill: atomic writes, versioned headers, and a journal of JSON lines."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import filelock

from ..errors import InputError, StorageError
from .versions import VERSIONS, upgraded

_SYNC_SECONDS = 5


def digest(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value, default=str).encode(), digest_size=8).hexdigest()


def to_json(value: Any, indent: int | None = None) -> bytes:
    # Half of a surrogate pair cannot be encoded, and backslashreplace gives its JSON escape.
    return (
        json.dumps(value, ensure_ascii=False, indent=indent, default=str).encode(errors="backslashreplace")
        + b"\n"
    )


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """The old file stays whole until the new one is. Its permissions and the links to it are kept."""
    with _writing(path):
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be renamed over
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        draft = target.with_name(target.name + ".tmp")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                if target.exists():
                    _copy_permissions(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists() and target.stat().st_nlink > 1:
                shutil.copyfile(draft, target)  # a rename would leave its other names with the old content
            else:
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only some users may give a file away
            os.chown(new, old.stat().st_uid, old.stat().st_gid)
    with suppress(OSError):  # some file systems have no permissions
        shutil.copystat(old, new)


def save(path: Path, kind: str, content: Mapping[str, Any]) -> dict[str, Any]:
    stored = stamped(kind, content)
    with replacing(path) as file:
        file.write(to_json(stored, indent=1))
    return stored


def stamped(kind: str, content: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": f"schemadecode-{kind}", "version": VERSIONS[kind], **content}


def read(path: Path, kind: str, *keys: str) -> dict[str, Any]:
    """`keys` are the members that the caller needs, each an object."""
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the {kind} file {path}: {error}") from error
    return current(stored, path, kind, *keys)


def current(stored: Any, path: Path, kind: str, *keys: str) -> dict[str, Any]:
    """In today's version."""
    if not isinstance(stored, dict) or stored.get("format") != f"schemadecode-{kind}":
        raise InputError(f"{path} is not a schemadecode {kind} file")
    if stored.get("version") not in range(1, VERSIONS[kind] + 1):
        raise InputError(
            f"{path} has format version {stored.get('version')}: upgrade schemadecode to read it"
        )
    if missing := [key for key in keys if not isinstance(stored.get(key), dict)]:
        raise InputError(f"{path} is damaged: it has no {missing[0]!r}")
    try:
        return upgraded(stored, kind)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from error


def changes(old: Any, new: Any, name: str = "") -> list[str]:
    """What differs between stored settings and today's, in words."""
    new = json.loads(to_json(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            each
            for key in old | new
            for each in changes(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
        ]
    return [] if old == new else [f"{name} was {json.dumps(old):.80} and is now {json.dumps(new):.80}"]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system frees the lock when its process dies, so a kill leaves none behind."""
    target = path.resolve()
    lock = filelock.FileLock(target.with_name(target.name + ".lock"), timeout=0)
    with _writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"another running job is writing {path}: wait for it, or choose another output"
            ) from None
    try:
        yield
    finally:
        lock.release()


def entries(path: Path, key: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Each whole line's start, end and object, which must hold `key`. A torn last line is passed over."""
    if not path.exists():
        return
    with path.open("rb") as file:
        start = 0
        for number, line in enumerate(file, 1):
            try:
                entry = json.loads(line) if line.endswith(b"\n") else None
            except ValueError:
                entry = None
            if isinstance(entry, dict) and key in entry:
                yield start, start + len(line), entry
            elif line.strip() and file.peek(1):
                raise InputError(
                    f"{path}, line {number} is damaged: delete that line, and its work is done again"
                )
            start += len(line)


class Journal:
    """Appends after the first `size` bytes. Each line reaches the system at once, and the disk soon."""

    def __init__(self, path: Path, size: int) -> None:
        self._path, self.size, self._synced = path, size, time.monotonic()
        with _writing(path):
            self._file = path.open("ab", buffering=0)
            self._file.truncate(size)

    def append(self, entry: Mapping[str, Any]) -> None:
        rest = line = to_json(entry)
        with _writing(self._path):
            while rest:
                rest = rest[self._file.write(rest) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        self.size += len(line)

    def close(self) -> None:
        with _writing(self._path), self._file:
            os.fsync(self._file.fileno())
