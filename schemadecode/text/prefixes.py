"""How far two runs of tokens agree."""

from __future__ import annotations

import os
from typing import TypeVar

Run = TypeVar("Run", list[int], tuple[int, ...], str)


def common_length(first: Run, second: Run) -> int:
    return len(first) if first == second else len(os.path.commonprefix([first, second]))  # noqa: RUF071
