"""Finds the data in grammars/: inside the package when installed, and beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
GRAMMARS = _PACKAGE / "grammars" if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent / "grammars"


def ready_made() -> dict[str, Path]:
    return {path.stem: path for path in sorted((GRAMMARS / "schemas").glob("*.json"))}
