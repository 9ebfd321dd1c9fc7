"""Which files of a folder or a glob are the input: each a document, or each a shard of rows."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import PurePath

from ...documents.kinds import KINDS, kind_of
from ...errors import InputError
from .records import listed

TEXT = "text"
_SUFFIXES = {
    "jsonl": (".jsonl", ".ndjson"),
    "json": (".json",),
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
    "xlsx": (".xlsx", ".xlsm"),
    TEXT: (".txt", ".md", ".text", ".rst", ".html", ".htm", ".xml", ".eml", ".log", ""),
}
CONVERTED = tuple(kind for kind in KINDS if kind not in _SUFFIXES)  # whose text has to be worked out
FORMATS = (*_SUFFIXES, *CONVERTED)
_COMPRESSED = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd)$")
# What people, Spark, Excel and Hugging Face leave beside shards.
_SIDE_FILE = re.compile(
    r"(^|/)((readme|licen[cs]e|notice|citation|changelog)(\.(md|txt|rst|cff))?"
    r"|dataset_(infos?|dict)\.json|cache-\w+\.arrow|~\$[^/]*|_(success|(common_)?metadata|(started|committed)_\d+))$"
    r"|(^|/)_(temporary|delta_log|spark_metadata)/",
    re.IGNORECASE,
)


def suffix_of(name: str) -> str:
    return PurePath(_COMPRESSED.sub("", name.lower())).suffix


def format_by_name(name: str) -> str | None:
    return next((format for format, suffixes in _SUFFIXES.items() if suffix_of(name) in suffixes), None)


def converted_by_name(name: str, head: bytes = b"") -> str | None:
    return kind_of(_COMPRESSED.sub("", name.lower()), head)


def choose(
    names: list[str],
    format: str | None,
    is_folder: bool,
    place: object,
    warn: Callable[[str], None],
) -> tuple[list[str], bool]:
    """The files to read, in order, and whether each is one document."""

    def is_document(name: str) -> bool:
        if format in CONVERTED:
            return converted_by_name(name) == format
        is_converted = format is None and converted_by_name(name) in CONVERTED and "~$" not in name
        return format_by_name(name) == TEXT or bool(is_converted)

    states = {name.replace("dataset_info", "state") for name in names if name.endswith("dataset_info.json")}
    data = [name for name in names if not _SIDE_FILE.search(name) and name not in states]
    texts = list(filter(is_document, data))
    shards = [name for name in data if format_by_name(name) not in (TEXT, None)]
    if format is None:
        # Labels or a manifest may lie beside documents, and notes beside shards.
        are_documents = len(texts) >= len(shards) and (bool(texts) or is_folder)
    else:
        are_documents = format in (TEXT, *CONVERTED)
    if are_documents:
        is_picked = format is not None and not is_folder
        rest = set(data) if format is None else ()  # each has a row, if only to say why it is not read
        chosen = sorted(name for name in names if is_picked or is_document(name) or name in rest)
    else:
        chosen = _shards(data, shards, format, is_folder, place)
    others = sorted(set(data) - set(chosen))
    if others:
        kind = "documents" if are_documents else "shards"
        warn(
            f"Reading {len(chosen):,} files of {place} as {kind}, and passing over {len(others):,}: "
            f"{listed(others)}. If that is wrong, set the format or give a glob"
        )
    return chosen, are_documents


def _shards(
    data: list[str], shards: list[str], format: str | None, is_folder: bool, place: object
) -> list[str]:
    if format is not None:
        return [name for name in shards if format_by_name(name) == format] or data
    if not is_folder:
        return shards or data
    # A .json file beside shards of another kind describes them.
    rows = [name for name in shards if format_by_name(name) != "json"] or shards
    formats = sorted({str(format_by_name(name)) for name in rows})
    if len(formats) > 1:
        raise InputError(
            f"{place} holds {' and '.join(formats)} files, which may be the same rows twice: "
            "set the format, or give a glob"
        )
    return rows


def counting_order(path: PurePath) -> list[int | str]:
    """So that part-2 comes before part-10."""
    parts = re.split(r"(\d+)", path.as_posix())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
