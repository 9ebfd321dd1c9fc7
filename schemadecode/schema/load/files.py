"""Reads schema text and files, JSON or YAML, in the encodings that editors save."""

from __future__ import annotations

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from ...errors import SchemaError
from ...settings.parts import Limits


class LimitError(SchemaError):
    """A schema is over the limit that `limit` names."""

    limit = ""


def over_limit(what: str, name: str, limits: Limits, pointer: str = "") -> SchemaError:
    value = getattr(limits, name)
    error = LimitError(
        f"{what}: the limit is {value:,}. Simplify it, or raise limits={{{name!r}: ...}}", pointer
    )
    error.limit = name
    return error


def read_text(path: Path, most: int, failure: type[SchemaError] = SchemaError) -> str:
    """Of a long file, only enough to show that it has over `most` characters."""
    try:
        with path.open("rb") as file:
            raw = file.read(size := 4 * most + 8)
        return raw.decode(json.detect_encoding(raw), "replace" if len(raw) == size else "strict")
    except OSError as error:
        raise failure(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise failure(f"{path}, line {line}: the text is not UTF-8 or UTF-16; save it as UTF-8") from error


def read_file(path: Path, limits: Limits) -> Any:
    text = read_text(path, limits.schema_bytes)
    if len(text) > limits.schema_bytes:
        raise over_limit(f"{path} has too many bytes", "schema_bytes", limits)
    return (
        _parse_yaml(text, str(path))
        if path.suffix.lower() in (".yaml", ".yml")
        else parse_json(text, str(path))
    )


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff"), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"{name} is not valid JSON: {error}") from error


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} stands twice in one object, with different values")
    return members


def _parse_yaml(text: str, name: str) -> Any:
    import yaml

    try:
        return yaml.load(text, _yaml_loader())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SchemaError(f"{name} is not valid YAML: {error}") from error


@cache
def _yaml_loader() -> Any:
    """YAML 1.2's scalars, since 1.1 reads `no` as false, `2030-01-01` as a date and `1e3` as text."""
    import yaml

    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers: Any = {}  # noqa: RUF012

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            own = [(str(key.value), id(value)) for key, value in node.value if key.value != "<<"]
            without_repeats(own)
            self.flatten_mapping(node)
            return {str(key.value): self.construct_object(value, deep) for key, value in node.value}

    for tag, expression in {
        "null": "~|null|Null|NULL|",
        "bool": "true|True|TRUE|false|False|FALSE",
        "int": "[-+]?(0|[1-9][0-9]*)",
        "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
        "merge": "<<",
    }.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{expression})$"), None)
    return Loader
