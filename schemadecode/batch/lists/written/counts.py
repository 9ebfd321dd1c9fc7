"""A count that begins a line, as in `2 Tea`. Where other lines are read so, it is no part of the name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ...chunking.merging import Found

_COUNT = re.compile(r"(\d{1,3}) +(?=\S)")

Order = tuple[str, str]  # the keys of the count and of the name after it


def orders_in(pairs: Iterable[tuple[str, Any]]) -> set[Order]:
    """Those that some lines show, each with its item."""
    return {
        (first, second)
        for text, item in pairs
        if isinstance(item, dict)
        for first, count in item.items()
        for second, name in item.items()
        if type(count) is int and isinstance(name, str) and text.startswith(f"{count} {name}")
    }


def with_count(item: Found, start: int, orders: set[Order]) -> Found:
    """Only where the count's own field has nothing from the line."""
    for first, second in sorted(orders):
        count, name = item.value.get(first), item.value.get(second)
        if (
            count
            and name
            and name.span
            and name.span[0] == start
            and (match := _COUNT.match(str(name.value)))
        ):
            is_elsewhere = count.span and start + match.end() <= count.span[0] < name.span[1] + 2
            if not is_elsewhere:
                own = name._replace(value=int(match[1]), span=(start, start + match.end(1)), alternatives=())
                rest = name._replace(
                    value=name.value[match.end() :], span=(start + match.end(), name.span[1])
                )
                return item._replace(value=item.value | {first: own, second: rest})
    return item
