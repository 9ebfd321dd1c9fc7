"""Opens a GGUF file, once a trial has shown that it is safe to."""

from __future__ import annotations

import logging
import os
import re
import signal
import subprocess
import sys
from functools import lru_cache, partial
from pathlib import Path

from ...errors import ModelError, SettingsError
from ...settings.extras import how_to_install
from ..protocol import Model

_log = logging.getLogger(__name__)

_MAGIC = b"GGUF"
_LEAST_VERSION = (0, 3, 36)
_LOG_PREFIX = re.compile(r"^(\w+_\w+: |error loading model[\w ]*: )+")
_SOURCE_LINE = re.compile(r"^\S+\.(?:c|cpp|h):\d+: (.*)|what\(\): +(.*)", re.MULTILINE)


def is_gguf(model: object) -> bool:
    """Any file counts, since Ollama and the hub's cache keep theirs under names with no suffix."""
    if not isinstance(model, str | os.PathLike):
        return False
    has_suffix = os.fspath(model).lower().endswith(".gguf")
    return os.path.isfile(model) or (has_suffix and not os.path.isdir(model))


def load_gguf(path: str, device: object, dtype: object, revision: str | None) -> Model:
    if dtype not in (None, "auto"):
        raise SettingsError(f"a GGUF file runs in the precision that it holds, so leave out dtype={dtype!r}")
    if revision is not None:
        raise SettingsError(f"revision is for a model on the hub, and {path} is a file")
    _check_magic(path)
    _check_library()
    from .model import LlamaCppModel

    _log.info("Loading %s", path)
    status = os.stat(path)
    repacks = _try_apart(os.path.abspath(path), status.st_size, status.st_mtime_ns)
    return LlamaCppModel(path, device, repacks)


def _check_magic(path: str) -> None:
    try:
        with open(path, "rb") as file:
            start = file.read(64)
    except OSError as error:
        raise ModelError(f"cannot read the model {path!r}: {error.strerror}") from error
    if start.startswith(b"version https://git-lfs"):
        raise ModelError(f"{path} is only Git LFS's pointer to a model: run `git lfs pull`")
    if not start.startswith(_MAGIC):
        raise ModelError(f"{path} is not a GGUF file; for a transformers model, give its folder")


def _check_library() -> None:
    advice = how_to_install("gguf")
    try:
        import llama_cpp
    except ImportError as error:
        raise ModelError(f"a GGUF file needs llama-cpp-python: {advice}") from error
    except (OSError, RuntimeError) as error:  # how it reports a shared library that does not load
        raise ModelError(f"llama-cpp-python is installed, but does not work: {error}") from error
    if tuple(map(int, re.findall(r"\d+", llama_cpp.__version__))) < _LEAST_VERSION:
        raise ModelError(f"llama-cpp-python {llama_cpp.__version__} is too old: {advice}")


@lru_cache(16)
def _try_apart(path: str, *_version: int) -> bool:
    """Whether its weights can be repacked for this processor."""
    command = [sys.executable, str(Path(__file__).with_name("trial.py")), path]
    # On an abort, llama.cpp would otherwise start a debugger.
    environment = os.environ | {"GGML_NO_BACKTRACE": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    trial = partial(subprocess.run, capture_output=True, text=True, errors="replace", env=environment)
    run = trial(command)
    if run.returncode in (-signal.SIGILL, -signal.SIGSEGV) and not trial([*command, "plain"]).returncode:
        _log.warning("This build of llama.cpp crashes on its kernels for repacked weights: using slower ones")
        return False
    if run.returncode:
        raise ModelError(
            f"llama.cpp cannot use {path}, which may be cut off, broken or of a kind that it lacks: "
            f"{_reason(run):.300}"
        )
    return True


def _reason(run: subprocess.CompletedProcess[str]) -> str:
    if run.stdout.strip():
        return _LOG_PREFIX.sub("", run.stdout.strip().splitlines()[0])
    if failed := _SOURCE_LINE.search(run.stderr):
        return failed[1] or failed[2]
    return run.stderr.strip().rpartition("\n")[2] or f"its trial ended with status {run.returncode}"
