"""Finds the schemas that a validity run uses."""

from __future__ import annotations

import json
import random
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, SchemaError
from ..models.transformers.loading import load_tokenizer
from ..schema.load.schema_text import SchemaText
from ..schema.loading import load
from ..settings.checks import Count, check, check_choice
from ..settings.parts import Limits

# The recipe of Hollows 2026 (arXiv 2607.09791).
_PAPER_SPLITS, _PAPER_SCHEMAS, _PAPER_TOKENS = ("Github_easy", "Github_medium"), 200, 600
_PAPER_TOKENIZER = "openai-community/gpt2"


class SchemaFile(NamedTuple):
    name: str
    split: str
    schema: SchemaText | None
    fault: str | None = None


def schema_files(path: Path, preset: str | None, limit: int | None, seed: int) -> list[SchemaFile]:
    """A seeded sample of `limit`, or all. A schema's split is the folder that it is in."""
    check_choice("preset", preset, [None, "paper"])
    check("limit", limit, Count | None)
    root = path / "data" if (path / "data" / _PAPER_SPLITS[0]).is_dir() else path
    files = sorted(file for file in root.rglob("*") if file.suffix.lower() in (".json", ".yaml", ".yml"))
    random.Random(seed).shuffle(files)
    if preset:
        files, limit = [file for file in files if file.parent.name in _PAPER_SPLITS], limit or _PAPER_SCHEMAS
    found: Iterator[SchemaFile] = (_read(file, root) for file in files)
    chosen = list(islice(filter(_paper_filter(), found) if preset and files else found, limit))
    if not any(each.schema for each in chosen):
        what = (
            f"schemas of {' or '.join(_PAPER_SPLITS)} that fit the paper's recipe"
            if preset
            else "readable schemas"
        )
        raise InputError(f"{path} holds no {what}" + (f": {chosen[0].fault}" if chosen else ""))
    return sorted(chosen, key=lambda each: each.name)


def _read(file: Path, root: Path) -> SchemaFile:
    name = file.relative_to(root)
    split = name.parts[0] if len(name.parts) > 1 else "all"
    try:
        return SchemaFile(name.as_posix(), split, load(file, Limits()))
    except SchemaError as error:
        return SchemaFile(name.as_posix(), split, None, str(error))


def _paper_filter() -> Callable[[SchemaFile], bool]:
    tokenizer = load_tokenizer(_PAPER_TOKENIZER)

    def fits(file: SchemaFile) -> bool:
        text = file.schema.text if file.schema else "true"
        is_object = text.startswith("{") and json.loads(text).get("type") == "object"
        is_local = not re.search(r'"\$ref": "[^#]', text)
        return is_object and is_local and len(tokenizer.encode(text, verbose=False)) <= _PAPER_TOKENS

    return fits
