"""The one file of ours in a fitted folder."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import storage
from ..errors import InputError
from ..schema.load.schema_text import SchemaText
from .promise import Checked

FILE = "schemadecode.json"
ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")


@dataclass(frozen=True, eq=False)
class Fitted:
    base: str  # the model's name or path
    has_adapter: bool
    schema: SchemaText
    refs: dict[str, Any]  # the schemas that it refers to, by URI
    settings: dict[str, Any]  # keywords of `generate`
    template: str | None = None  # of a job's rows
    precision: str = ""  # in which it was calibrated
    weights: dict[str, dict[str, float]] | None = None  # the scorer's
    scale: tuple[float, float] = (1.0, 0.0)  # the slope and the shift of a confidence's log-odds
    checked: tuple[Checked, ...] = ()

    @property
    def documents(self) -> int:
        return len({each.document for each in self.checked})

    def save(self, folder: Path) -> None:
        schema = {name: getattr(self.schema, name) for name in ("text", "uri", "plain", "identity")}
        storage.save(folder / FILE, "fitted", vars(self) | {"schema": schema})


def read_fitted(model: Any) -> Fitted | None:
    """None for any other model."""
    if not isinstance(model, str | os.PathLike) or not os.path.isfile(path := Path(model) / FILE):
        return None
    stored = storage.read(path, "fitted", "schema", "settings", "refs")
    try:
        return Fitted(
            os.fspath(stored["base"]),
            stored["has_adapter"],
            SchemaText(**stored["schema"]),
            stored["refs"],
            stored["settings"],
            stored["template"],
            stored["precision"],
            {
                group: {name: float(each) for name, each in own.items()}
                for group, own in stored["weights"].items()
            },
            (float(stored["scale"][0]), float(stored["scale"][1])),
            tuple(Checked(int(a), float(b), bool(c), bool(d)) for a, b, c, d in stored["checked"]),
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from error
