"""An input's values as a prompt, an id and an output row hold them."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Mapping
from datetime import date, time
from typing import Any


def as_text(value: Any) -> str:
    return as_given(value).replace("\r\n", "\n").strip()


def as_given(value: Any) -> str:
    if _is_missing(value := _whole(value)):
        return ""
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    return (
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict | list) else str(value)
    )


def as_id(value: Any) -> Any:
    value = _whole(value)
    return value if type(value) is int else as_text(value) or None


def as_json(value: Any) -> Any:
    """Dates are ISO text, and bytes Base64. What JSON has no form for is text."""
    if _is_missing(value):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return as_json(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if isinstance(value, str | int) else str(value)


def is_whole_float(value: Any) -> bool:
    return repr(_whole(value)) != repr(value.tolist() if hasattr(value, "tolist") else value)


def _whole(value: Any) -> Any:
    """pandas makes floats of a column of whole numbers that has a gap."""
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's and torch's numbers and arrays
    if isinstance(value, dict):
        return {key: _whole(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_whole(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")  # pandas' own
