"""The one file of ours in a fitted folder."""

from __future__ import annotations

import datetime
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import storage
from ..errors import InputError
from ..schema.load.schema_text import SchemaText
from .promise import Checked, Thresholds

FILE = "schemadecode.json"
ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")
FEATURES = 2  # the version of the scorer's features, which rises whenever one changes its meaning


@dataclass(frozen=True, eq=False)
class Fitted:
    base: str  # the model's name or path
    has_adapter: bool
    schema: SchemaText
    refs: dict[str, Any]  # the schemas that it refers to, by URI
    settings: dict[str, Any]  # keywords of `generate`
    template: str | None = None  # of a job's rows
    pin: str | None = None  # of the base's weights: their commit on the hub, or a digest of their files
    date: datetime.date | None = None  # for a chat template that prints today's
    precision: str = ""  # in which it was calibrated
    weights: dict[str, dict[str, float]] | None = None  # the scorer's
    scale: tuple[float, float] = (1.0, 0.0)  # the slope and the shift of a confidence's log-odds
    checked: tuple[Checked, ...] = ()  # the values that the promise is tested on
    planning: tuple[Checked, ...] = ()  # those that the scorer was fitted to
    features: int = FEATURES  # that the weights and the checked confidences rest on
    is_abridged: bool = False  # whether it was trained without the punctuation that the grammar forces

    @property
    def defaults(self) -> dict[str, Any]:
        return {"refs": self.refs or None} | self.settings

    @property
    def documents(self) -> int:
        return len({each.document for each in self.checked})

    def thresholds(self, max_error: float) -> Thresholds:
        return Thresholds.of(self.checked, self.planning, max_error)

    def save(self, folder: Path) -> None:
        schema = {name: getattr(self.schema, name) for name in ("text", "uri", "plain", "identity")}
        storage.save(folder / FILE, "fitted", vars(self) | {"schema": schema})


def read_fitted(model: Any) -> Fitted | None:
    """None for any other model."""
    if not isinstance(model, str | os.PathLike) or not os.path.isfile(path := Path(model) / FILE):
        return None
    stored = storage.read(path, "fitted", "schema", "settings", "refs")
    try:
        checked, planning = (
            tuple(Checked(int(a), float(b), bool(c), bool(d)) for a, b, c, d in stored[name])
            for name in ("checked", "planning")
        )
        return Fitted(
            os.fspath(stored["base"]),
            stored["has_adapter"],
            SchemaText(**stored["schema"]),
            stored["refs"],
            stored["settings"],
            stored["template"],
            stored["pin"],
            stored["date"] and datetime.date.fromisoformat(stored["date"]),
            stored["precision"],
            {
                group: {name: float(each) for name, each in own.items()}
                for group, own in stored["weights"].items()
            },
            (float(stored["scale"][0]), float(stored["scale"][1])),
            checked,
            planning,
            stored["features"],
            stored["is_abridged"] is True,
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from error
