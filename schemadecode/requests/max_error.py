"""Whether a request may have `max_error`: the promise holds only for the task that was calibrated."""

from __future__ import annotations

from ..calibration.folder import FEATURES
from ..calibration.promise import Thresholds, documents_needed
from ..calibration.splits import rows_needed
from ..errors import SettingsError, concerning
from ..settings.model import Settings
from .request import Request, parse_request

# None of these changes a finished value or its confidence.
_HARMLESS = (
    "max_error",
    "confidence",
    "timeout",
    "source",
    "seed",
    "max_tokens",
    "on_budget",
    "backend",
    "refs",
    "limits",
)


def thresholds_for(request: Request, precision: str | None = None) -> Thresholds | None:
    """Raises if the promise cannot be made. `precision` is the model's, once that is loaded."""
    max_error, fitted = request.settings.max_error, request.fitted
    if max_error is None:
        return None
    with concerning("max_error"):
        if fitted is None:
            raise SettingsError(
                "max_error needs a calibration for this schema: make one with `fit`, "
                "and give its folder as the model"
            )
        if fitted.features != FEATURES:
            raise SettingsError(
                "this folder must be calibrated again before max_error is used, since another release "
                "worked out its confidences: run `fit` on its rows again. It works as it is without max_error"
            )
        if changed := _changes(request, parse_request(None, {}, fitted)):
            raise SettingsError(
                f"max_error was calibrated with another {changed[0]}: leave that as it was, or fit again"
            )
        if precision and (precision == "int8") != (fitted.precision == "int8"):
            raise SettingsError(
                f"max_error was calibrated in {fitted.precision}, and the model runs in {precision}: "
                "give `fit` the same dtype"
            )
        if fitted.documents < documents_needed(max_error):
            raise SettingsError(too_few(max_error, fitted.documents, fitted.has_adapter))
    return fitted.thresholds(max_error)


def too_few(max_error: float, documents: int, trains: bool) -> str:
    needed = documents_needed(max_error)
    rows = rows_needed(needed, trains)
    advice = f"fit at least {rows:,} labelled rows" if rows else "allow more errors"
    kept = f"{needed:,} rows that were kept back to check it, and there were {documents}"
    return f"max_error={max_error} takes {kept}: {advice}"


def _changes(request: Request, own: Request) -> list[str]:
    changed = ["schema"] * (request.check().documents.identity() != own.check().documents.identity())
    changed += ["set of examples"] * (request.worked_examples != own.worked_examples)
    changed += ["set of tools"] * bool(request.chat and request.chat.tools)
    names = [name for name in Settings.model_fields if name not in (*_HARMLESS, "examples")]
    return changed + [
        name for name in names if getattr(request.settings, name) != getattr(own.settings, name)
    ]
